-- How the catalog recognizes a table and its columns after DDL, and after a restore.
--
-- A name can pass to another column, and a number or an OID changes in a restore. So names are
-- stored, and numbers are generated columns: a dump leaves those out and a restore computes them
-- anew. That is the only use of the functions that claim to be IMMUTABLE here.

CREATE OR REPLACE FUNCTION sqldi._label_of(object regclass) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT oid::text || ' ' || relname FROM pg_class WHERE oid = object);

-- A dropped table is dumped as its bare OID, which means nothing or another table once restored.
CREATE OR REPLACE FUNCTION sqldi._is_stray(object regclass, label text) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN coalesce(split_part(label, ' ', 1) = object::oid::text, false)
    AND label IS DISTINCT FROM sqldi._label_of(object);

CREATE OR REPLACE FUNCTION sqldi._live_columns(object regclass)
RETURNS TABLE (column_number smallint, column_name name, neighbors name[])
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT attnum, attname, ARRAY[lag(attname) OVER in_order, lead(attname) OVER in_order]
    FROM pg_attribute WHERE attrelid = object AND attnum > 0 AND NOT attisdropped
    WINDOW in_order AS (ORDER BY attnum);
END;

-- The number of the column with this name. It is NULL if the column now lies on the other side of
-- one of its stored neighbors, which shows that the name had passed to another column before the
-- dump. An inheritance child is exempt, because a restore itself may reorder its columns.
CREATE OR REPLACE FUNCTION sqldi._column_number(object regclass, column_name name, neighbors name[])
RETURNS smallint
LANGUAGE sql IMMUTABLE
RETURN (
    SELECT a.attnum FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid
    WHERE a.attrelid = object AND a.attname = column_name
      AND (NOT c.relispartition AND EXISTS (SELECT FROM pg_inherits WHERE inhrelid = object)
           OR NOT EXISTS (
               SELECT FROM pg_attribute other
               WHERE other.attrelid = object
                 AND (other.attname = neighbors[1] AND other.attnum > a.attnum
                      OR other.attname = neighbors[2] AND other.attnum < a.attnum))));

-- The number of each column that training options name.
CREATE OR REPLACE FUNCTION sqldi._option_columns(object regclass, options jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE
RETURN (
    SELECT jsonb_object_agg(column_name, column_number) FROM sqldi._live_columns(object)
    WHERE EXISTS (
        SELECT FROM unnest('{key, categorical, numeric, text, ignore, column_null_values}'::text[])
            AS option
        WHERE options -> option ? column_name));
