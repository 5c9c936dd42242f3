-- See sql/catalog/composite_keys.sql.
ALTER TABLE sqldi._columns ADD key_place smallint CHECK (key_place > 0);
-- The names and the present types of a composite key's parts. NULL for any other column.
ALTER TYPE sqldi._model_column ADD ATTRIBUTE part_names text[], ADD ATTRIBUTE part_types regtype[];
