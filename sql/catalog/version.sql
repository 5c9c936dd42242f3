-- The version that clients and the library check. It counts the directories in sql/steps.

CREATE OR REPLACE FUNCTION sqldi.schema_version() RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 2;
COMMENT ON FUNCTION sqldi.schema_version IS 'Version of the catalog format';
