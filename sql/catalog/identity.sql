-- How the catalog recognizes a table, its columns and a role after DDL, and after a restore.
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

-- `neighbors` is what a restore finds a column by: the names before and after it, its place among
-- the columns, and then the next eight names.
CREATE OR REPLACE FUNCTION sqldi._live_columns(object regclass)
RETURNS TABLE (column_number smallint, column_name name, neighbors name[])
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT attnum, attname,
           ARRAY[lag(attname) OVER in_order, lead(attname) OVER in_order,
                 (row_number() OVER in_order)::name]
           || array_agg(attname) OVER (in_order ROWS BETWEEN 1 FOLLOWING AND 8 FOLLOWING)
    FROM pg_attribute WHERE attrelid = object AND attnum > 0 AND NOT attisdropped
    WINDOW in_order AS (ORDER BY attnum);
END;

-- The number of a column whose name may have changed before a dump. NULL if that is not certain.
--
-- New columns come last. So if a later column still has its place, or this is a view, none was
-- dropped up to there, and the place tells. Otherwise the name does, if its column has moved up
-- together with the next one, or has passed neither neighbor. A restore may reorder the columns of
-- an inheritance child, which therefore goes by name alone.
--
-- So if DDL was not followed before the dump, a renamed column says to retrain if it was the last, a
-- child's, or also moved up by a drop. Last columns that were dropped and added again go by name.
CREATE OR REPLACE FUNCTION sqldi._column_number(object regclass, column_name name, neighbors name[])
RETURNS smallint
LANGUAGE sql IMMUTABLE
RETURN (
    WITH live AS (
        SELECT attnum, attname, row_number() OVER (ORDER BY attnum) AS place
        FROM pg_attribute WHERE attrelid = object AND attnum > 0 AND NOT attisdropped
    )
    SELECT CASE
        WHEN NOT relispartition AND EXISTS (SELECT FROM pg_inherits WHERE inhrelid = object)
            THEN named.attnum
        WHEN relkind = 'v' AND placed.place IS NOT NULL OR EXISTS (
            SELECT FROM live
            WHERE place > placed.place AND attname = neighbors[3 + place - placed.place])
            THEN placed.attnum
        WHEN named.place < placed.place
            AND EXISTS (SELECT FROM live WHERE place = named.place + 1 AND attname = neighbors[2])
            THEN named.attnum
        WHEN NOT EXISTS (
            SELECT FROM live WHERE attname = neighbors[1] AND attnum > named.attnum
                                OR attname = neighbors[2] AND attnum < named.attnum)
            THEN named.attnum
    END
    FROM pg_class
    LEFT JOIN live named ON named.attname = column_name
    LEFT JOIN live placed ON placed.place::name = neighbors[3]
    WHERE oid = object);

-- The number of each column that training options name.
CREATE OR REPLACE FUNCTION sqldi._option_columns(object regclass, options jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE
RETURN (
    SELECT jsonb_object_agg(column_name, column_number) FROM sqldi._live_columns(object)
    WHERE EXISTS (
        SELECT FROM unnest('{key, categorical, numeric, text, set, ignore, column_null_values,
                             weights, buckets, predict}'::text[]) AS option
        WHERE options -> option ? column_name));

-- An enum's labels, in order. NULL for any other type.
CREATE OR REPLACE FUNCTION sqldi._labels_of(type regtype) RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT array_agg(enumlabel::text COLLATE "default" ORDER BY enumsortorder)
        FROM pg_enum WHERE enumtypid = type);

-- The OID of each member that had one of these labels, which may have changed before a dump. Members
-- are never dropped or moved, so their places tell unless one was added. Otherwise their names do.
CREATE OR REPLACE FUNCTION sqldi._label_ids(type regtype, labels text[]) RETURNS oid[]
LANGUAGE sql IMMUTABLE
RETURN CASE
    WHEN cardinality(sqldi._labels_of(type)) = cardinality(labels)
        THEN ARRAY(SELECT oid FROM pg_enum WHERE enumtypid = type ORDER BY enumsortorder)
    WHEN labels IS NOT NULL
        THEN ARRAY(SELECT (SELECT oid FROM pg_enum WHERE enumtypid = type AND enumlabel = label::name)
                   FROM unnest(labels) AS label)
END;

-- The OID of the role with this name, or 0 for public.
CREATE OR REPLACE FUNCTION sqldi._role_id(role name) RETURNS oid
LANGUAGE sql IMMUTABLE
RETURN CASE role WHEN 'public' THEN 0 ELSE (SELECT oid FROM pg_roles WHERE rolname = role) END;

-- A role's OID, with the server and the timeline on which it means that role.
CREATE OR REPLACE FUNCTION sqldi._role_origin(role oid) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN concat_ws(' ', role, (pg_control_system()).system_identifier,
                     (pg_control_checkpoint()).timeline_id);
END
$$;

CREATE OR REPLACE FUNCTION sqldi._origins_of(roles name[]) RETURNS text[]
LANGUAGE sql STABLE
RETURN ARRAY(SELECT coalesce(sqldi._role_origin(sqldi._role_id(role)), '') FROM unnest(roles) AS role);

-- The role that each share is for, or NULL where that is not known. A name without an origin was
-- current when it was dumped. Any other may have passed to another role since it was stored, so its
-- OID counts, and only on the same server. A promoted copy can give one OID to another role, so on
-- another timeline the name must agree too.
CREATE OR REPLACE FUNCTION sqldi._shared_roles(names name[], origins text[]) RETURNS oid[]
LANGUAGE sql IMMUTABLE
RETURN ARRAY(
    SELECT CASE WHEN origin IS NULL OR name = 'public' THEN sqldi._role_id(name) ELSE (
        SELECT oid FROM pg_roles
        WHERE oid::text = split_part(origin, ' ', 1)
          AND (origin = sqldi._role_origin(oid) OR rolname = name
               AND split_part(origin, ' ', 2) = split_part(sqldi._role_origin(oid), ' ', 2))) END
    FROM unnest(names, origins) WITH ORDINALITY AS share (name, origin, place) ORDER BY place);

-- What a rebuild is recognized by: see rebuilds.sql. As a generated column it cannot be forged, and
-- it is computed again only when `last_version` is written.
CREATE OR REPLACE FUNCTION sqldi._trained_as(object regclass, last_version integer) RETURNS jsonb
LANGUAGE sql IMMUTABLE
RETURN (
    SELECT jsonb_build_object('schema', nspname, 'name', relname,
                              'is_plain', relkind IN ('r', 'm') AND NOT relhassubclass)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = object);

-- Whether a new row of sqldi._models names a vector table that another role owns.
CREATE OR REPLACE FUNCTION sqldi._claims_foreign_vectors(object regclass, model_id uuid)
RETURNS boolean
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM pg_class source, pg_class vectors
        WHERE source.oid = object AND vectors.oid = sqldi._vector_table(model_id)
          AND source.relowner <> vectors.relowner);
END
$$;

-- For each table that a version has learned from (see related.sql), its OID and its columns' numbers.
CREATE OR REPLACE FUNCTION sqldi._related_ids(object regclass, related jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE
RETURN (
    SELECT jsonb_agg(jsonb_build_object(
        'id', id::bigint, 'is_own', described -> 'is_own' = 'true', 'sources', described -> 'sources',
        'numbers', ARRAY(
            SELECT (SELECT attnum FROM pg_attribute
                    WHERE (attrelid, attname) = (id, name::name) AND attnum > 0 AND NOT attisdropped)
            FROM jsonb_array_elements_text(described -> 'columns') AS name)) ORDER BY place)
    FROM jsonb_array_elements(related -> 'tables') WITH ORDINALITY AS listed (described, place),
    LATERAL (SELECT CASE place WHEN 1 THEN object::oid ELSE (
        SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE nspname = (described ->> 'schema')::name AND relname = (described ->> 'name')::name
          AND relkind IN ('r', 'p')) END) AS found (id));
