-- The two schemas. Released, so change it only through a later step.

CREATE SCHEMA sqldi;
COMMENT ON SCHEMA sqldi IS 'Catalog and functions of sqldi';
GRANT USAGE ON SCHEMA sqldi TO PUBLIC;

CREATE SCHEMA sqldi_models;
COMMENT ON SCHEMA sqldi_models IS 'One vector table per sqldi model version';
GRANT USAGE, CREATE ON SCHEMA sqldi_models TO PUBLIC;
