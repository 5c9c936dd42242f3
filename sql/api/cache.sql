-- The shared cache of model columns.

CREATE OR REPLACE FUNCTION sqldi._cached_columns(model_id uuid)
RETURNS TABLE (column_id smallint, size_bytes bigint, loaded_at timestamptz,
               last_used_at timestamptz, uses bigint, in_use boolean)
LANGUAGE c STRICT ROWS 2 AS 'MODULE_PATHNAME', 'sqldi_cached_columns';

CREATE OR REPLACE VIEW sqldi.cache AS
SELECT m.object, m.version, c.column_name, c.tokens,
       cached.size_bytes, cached.loaded_at, cached.last_used_at, cached.uses, cached.in_use
FROM sqldi._listed_models m
-- A column's working vectors, which rows are scored with, are an entry of their own.
CROSS JOIN LATERAL (
    SELECT column_id, sum(size_bytes)::bigint AS size_bytes, min(loaded_at) AS loaded_at,
           max(last_used_at) AS last_used_at, sum(uses)::bigint AS uses, bool_or(in_use) AS in_use
    FROM sqldi._cached_columns(m.model_id) GROUP BY column_id) AS cached
JOIN sqldi._usable_columns c
    ON (c.object, c.model_id, c.column_id) = (m.object, m.model_id, cached.column_id);
COMMENT ON VIEW sqldi.cache IS 'This database''s model columns that are in shared memory';
CALL pg_temp.grant_once('SELECT', 'sqldi.cache');

CREATE OR REPLACE FUNCTION sqldi._evict_model() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'sqldi_evict_model';
-- The function reads a row's first column as a UUID, so users must not attach it to other tables.
CALL pg_temp.restrict_once('sqldi._evict_model');

CREATE OR REPLACE TRIGGER evict_model AFTER DELETE ON sqldi._models
    FOR EACH ROW EXECUTE FUNCTION sqldi._evict_model();
