-- See sql/catalog/related.sql. Both are NULL unless the version follows foreign keys.
ALTER TABLE sqldi._models ADD related jsonb;
ALTER TABLE sqldi._models
    ADD related_ids jsonb GENERATED ALWAYS AS (sqldi._related_ids(object, related)) STORED;
-- NULL for a column of the object itself.
ALTER TABLE sqldi._columns ADD path jsonb;
