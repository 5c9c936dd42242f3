-- The two schemas, and the version that clients check.

CREATE SCHEMA sqldi;
COMMENT ON SCHEMA sqldi IS 'Catalog and functions of sqldi';
GRANT USAGE ON SCHEMA sqldi TO PUBLIC;

CREATE SCHEMA sqldi_models;
COMMENT ON SCHEMA sqldi_models IS 'One vector table per sqldi model version';
GRANT USAGE, CREATE ON SCHEMA sqldi_models TO PUBLIC;

CREATE FUNCTION sqldi.schema_version() RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 1;
COMMENT ON FUNCTION sqldi.schema_version IS 'Version of the catalog format';
