-- The tables that a version has learned from by following foreign keys: who may use it, and how it
-- keeps up with their DDL. related_cells.sql reads them.
--
-- sqldi._models.related has, under "tables", each one's "schema", "name" and the "columns" that were
-- read. The first is the object. "sources" is as in sources.sql, and "is_own" tells that the object's
-- owner owned it. "asked" has the names of the paths that the user gave.
--
-- sqldi._columns.path has the "steps" to a followed column: each one's "table", whether it "is_down"
-- to a child, and the columns that it joins, "near" and "far". The last table's "column" is read, or
-- without one its rows are counted. "names" has the column's name, and others that it is known by.
-- "token_share" is the mean share of a cell that one token has.
--
-- Tables and columns are given by their places in those lists, from 0. A name is a list of texts,
-- [table] and [table, column], so that it follows a rename.

-- The listed tables. `relation` is NULL for one that has been dropped, or was not restored.
CREATE OR REPLACE FUNCTION sqldi._related_tables(ids jsonb)
RETURNS TABLE (place integer, relation regclass, numbers smallint[], sources jsonb, is_own boolean)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 4
BEGIN ATOMIC
    SELECT place - 1, (SELECT oid FROM pg_class WHERE oid = id), numbers, sources, is_own
    FROM ROWS FROM (jsonb_to_recordset(ids) AS (id oid, numbers smallint[], sources jsonb, is_own boolean))
        WITH ORDINALITY AS listed (id, numbers, sources, is_own, place);
END;

-- NULL if it has been dropped. An owner can write a path, so its places may be any text.
CREATE OR REPLACE FUNCTION sqldi._related_attribute(
    ids jsonb, table_place text, place text, OUT name name, OUT type regtype, OUT collation_id oid)
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT attname, sqldi._base_type(atttypid), attcollation FROM pg_attribute
    WHERE attrelid = (ids #>> ARRAY[table_place, 'id'])::oid AND NOT attisdropped
      AND attnum = (ids #>> ARRAY[table_place, 'numbers', place])::smallint;
END;

-- Why the caller might not see all that the version has from these tables. NULL if they would.
CREATE OR REPLACE FUNCTION sqldi._hidden_in_related(ids jsonb, is_owner boolean) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
BEGIN
    RETURN (
        SELECT min(CASE
            WHEN relation IS NULL THEN
                CASE WHEN NOT is_owner THEN 'a table that it learned from has been dropped' END
            WHEN row_security_active(relation)
                THEN format('it learned from %s, which has row security', relation)
            WHEN NOT has_schema_privilege(relnamespace, 'USAGE')
                OR NOT has_table_privilege(relation, 'SELECT') AND EXISTS (
                    SELECT FROM unnest(numbers) AS number
                    WHERE has_column_privilege(relation, number, 'SELECT') IS NOT TRUE)
                THEN format('it learned from %s, which you may not read', relation)
            WHEN place > 0 AND sources <> '{}' AND NOT pg_has_role(relowner, 'USAGE')
                THEN sqldi._hidden_from_reader(relation, sources) END)
        FROM sqldi._related_tables(ids) LEFT JOIN pg_class ON oid = relation);
END
$$;

-- A table among these that the role could not show to others. NULL if there is none.
CREATE OR REPLACE FUNCTION sqldi._ungrantable(ids jsonb, role oid) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
BEGIN
    RETURN (
        WITH listed AS (SELECT * FROM sqldi._related_tables(ids)),
        learned (relation, numbers, is_own) AS (
            SELECT relation, numbers, is_own FROM listed
            UNION ALL
            -- A grant on a parent does not cover a detached partition, whose columns are not listed.
            SELECT child.relation, '{NULL}', false
            FROM listed JOIN pg_class ON oid = listed.relation,
                 sqldi._trained_children(listed.relation, sources) AS child
            WHERE sources <> '{}' AND NOT pg_has_role(role, relowner, 'USAGE') AND (is_lost
                OR child.relation NOT IN (SELECT s.relation FROM sqldi._sources(listed.relation) AS s)))
        SELECT min(coalesce(relation::text, 'a dropped table'))
        FROM learned LEFT JOIN pg_class ON oid = relation
        WHERE CASE
            WHEN relation IS NULL THEN is_own IS NOT TRUE
            WHEN pg_has_role(role, relowner, 'USAGE') THEN false
            ELSE relrowsecurity OR NOT has_schema_privilege(role, relnamespace, 'USAGE')
                OR NOT has_table_privilege(role, relation, 'SELECT WITH GRANT OPTION') AND EXISTS (
                    SELECT FROM unnest(numbers) AS number WHERE has_column_privilege(
                        role, relation, number, 'SELECT WITH GRANT OPTION') IS NOT TRUE) END);
END
$$;

CREATE OR REPLACE FUNCTION sqldi._require_grantable(object regclass, ids jsonb) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    owner regrole := (SELECT relowner FROM pg_class WHERE oid = object);
    withheld text := sqldi._ungrantable(ids, owner);
BEGIN
    IF withheld IS NOT NULL THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('a model of %s that learns from %s cannot be shared, because %s may '
                             'not grant all of its rows', object, withheld, owner),
            HINT = format('That takes GRANT SELECT ON %s TO %s WITH GRANT OPTION, and no row '
                          'security. Or do without shares, and grant each reader SELECT.',
                          withheld, owner);
    END IF;
END
$$;

-- The object's owner can read a model's tables, and so needs the right too, whoever trains it.
CREATE OR REPLACE FUNCTION sqldi._require_followable(object regclass, related regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    lacking record;
BEGIN
    SELECT quote_ident(rolname) AS role, is_filtered INTO lacking
    FROM pg_class c, pg_roles r, LATERAL (
        SELECT relrowsecurity AND NOT (rolsuper OR rolbypassrls)
            AND (relforcerowsecurity OR NOT pg_has_role(r.oid, relowner, 'USAGE'))) AS rows (is_filtered)
    WHERE c.oid = related
      AND (rolname = current_user OR r.oid = (SELECT relowner FROM pg_class WHERE oid = object))
      AND (is_filtered OR NOT has_table_privilege(r.oid, related, 'SELECT')
           OR NOT has_schema_privilege(r.oid, relnamespace, 'USAGE'));
    IF FOUND THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('a model of %s cannot learn from %s, because %s may not read %s',
                             object, related, lacking.role,
                             CASE WHEN lacking.is_filtered THEN 'all of its rows' ELSE 'it' END),
            HINT = CASE WHEN lacking.is_filtered THEN 'It has row security. Train'
                        ELSE format('Ask for GRANT SELECT ON %s TO %s, with USAGE on its schema. '
                                    'Or train', related, lacking.role) END
                || ' with other paths, named by --follow-path, or with --no-follow.';
    END IF;
END
$$;

-- Completes a list of tables and columns that a new version is to learn from.
CREATE OR REPLACE FUNCTION sqldi._describe_related(object regclass, related jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    ids jsonb := sqldi._related_ids(object, related);
    owner oid := (SELECT relowner FROM pg_class WHERE oid = object);
    listed record;
BEGIN
    FOR listed IN SELECT * FROM sqldi._related_tables(ids) LEFT JOIN pg_class ON oid = relation LOOP
        IF listed.relation IS NULL OR array_position(listed.numbers, NULL) IS NOT NULL THEN
            RAISE undefined_table USING
                MESSAGE = format('the model learns from a table %s with the columns %s, and there is none',
                                 related -> 'tables' -> listed.place -> 'name',
                                 related -> 'tables' -> listed.place -> 'columns'),
                HINT = format('Create it, or train %s here.', object);
        END IF;
        PERFORM sqldi._require_followable(object, listed.relation);
        related['tables'][listed.place]['is_own'] := to_jsonb(pg_has_role(owner, listed.relowner, 'USAGE'));
        related['tables'][listed.place]['sources'] :=
            CASE listed.relkind WHEN 'p' THEN sqldi._describe_sources(listed.relation) ELSE '{}' END;
    END LOOP;
    PERFORM sqldi._require_grantable(o.object, ids) FROM sqldi._owned_objects o
    WHERE o.object = _describe_related.object AND shared_with <> '{}';
    RETURN related;
END
$$;

-- The description under today's names. What has been dropped has none, so that nothing takes its place.
CREATE OR REPLACE FUNCTION sqldi._current_related(related jsonb, ids jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN related || jsonb_build_object('tables', (
        SELECT jsonb_agg(related -> 'tables' -> place || CASE
            -- The object may be rebuilt.
            WHEN place = 0 AND relation IS NULL THEN '{}'
            ELSE jsonb_build_object(
                'schema', nspname, 'name', relname,
                'columns', ARRAY(SELECT (sqldi._related_attribute(ids, place::text, (n - 1)::text)).name
                                 FROM generate_subscripts(numbers, 1) AS n),
                'sources', CASE WHEN relation IS NULL THEN '{}'
                                ELSE sqldi._followed_sources(relation, sources) END)
            END ORDER BY place)
        FROM sqldi._related_tables(ids)
        LEFT JOIN pg_class c ON c.oid = relation LEFT JOIN pg_namespace n ON n.oid = relnamespace));
END
$$;

-- NULL if it names something that has been dropped.
CREATE OR REPLACE FUNCTION sqldi._related_name(related jsonb, name jsonb) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (
    SELECT CASE WHEN count(piece) = count(*) THEN string_agg(piece, '' ORDER BY place) END
    FROM jsonb_array_elements(name) WITH ORDINALITY AS listed (part, place), LATERAL (SELECT CASE
        WHEN jsonb_typeof(part) = 'string' THEN part #>> '{}'
        WHEN part -> 1 IS NULL THEN related #>> ARRAY['tables', part ->> 0, 'name']
        ELSE related #>> ARRAY['tables', part ->> 0, 'columns', part ->> 1] END) AS spelled (piece));

-- A name that is too long for the catalog keeps its end, after a mark that keeps it distinct.
CREATE OR REPLACE FUNCTION sqldi._short_name(whole text) RETURNS name
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN octet_length(whole) < 64 THEN whole ELSE (
    SELECT left(sqldi._digest(whole), 4) || '...' || right(whole, max(kept))
    FROM generate_series(1, 56) AS kept WHERE octet_length(right(whole, kept)) <= 56) END;

-- The type that a followed column is trained as. A role's own types are read as text.
CREATE OR REPLACE FUNCTION sqldi._related_type(type regtype, is_mean boolean) RETURNS regtype
LANGUAGE sql STABLE STRICT PARALLEL SAFE
RETURN CASE
    WHEN is_mean AND (SELECT typcategory FROM pg_type WHERE oid = type) = 'N' THEN 'float8'
    WHEN (SELECT typtype = 'b' AND typcategory <> 'A' FROM pg_type WHERE oid = type) THEN type
    ELSE 'text' END::regtype;

-- Whether a followed column can no longer be read as it was.
CREATE OR REPLACE FUNCTION sqldi._is_path_lost(ids jsonb, path jsonb, kind text, trained regtype)
RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    step jsonb;
    before text := '0';
    present regtype;
BEGIN
    FOR step IN SELECT jsonb_path_query(path, '$.steps[*]') LOOP
        PERFORM FROM ROWS FROM (jsonb_path_query(step, '$.near[*]'), jsonb_path_query(step, '$.far[*]'))
            AS joined (near, far)
        WHERE (sqldi._related_attribute(ids, before, near::text)).name IS NULL
           OR (sqldi._related_attribute(ids, step ->> 'table', far::text)).name IS NULL;
        IF FOUND THEN
            RETURN true;
        END IF;
        before := step ->> 'table';
    END LOOP;
    IF path ->> 'column' IS NULL THEN
        RETURN path -> 'steps' IS NULL;
    END IF;
    present := (sqldi._related_attribute(ids, before, path ->> 'column')).type;
    present := sqldi._related_type(
        present, (sqldi._kind(kind)).has_positions AND path @? '$.steps[*] ? (@.is_down == true)');
    RETURN NOT sqldi._is_lossless(kind, trained, present);
END
$$;

-- Writes nothing unless something has changed.
CREATE OR REPLACE FUNCTION sqldi._follow_related(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    UPDATE sqldi._owned_models SET related = sqldi._current_related(related, related_ids)
    WHERE object = target AND related <> sqldi._current_related(related, related_ids);
    UPDATE sqldi._owned_columns c
    SET column_name = sqldi._short_name(sqldi._related_name(related, path -> 'names' -> 0))
    FROM sqldi._owned_models m
    WHERE (c.object, m.object, m.model_id) = (target, target, c.model_id) AND path IS NOT NULL
      AND column_name <> sqldi._short_name(sqldi._related_name(related, path -> 'names' -> 0));
END
$$;

-- The followed column that a name means: any of its names, or the end of one. The nearest wins.
-- The name of one of the object's own columns means no other, even if that one is not trained.
CREATE OR REPLACE FUNCTION sqldi._related_named(target regclass, asked text) RETURNS name
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    nearest name[];
BEGIN
    SELECT array_agg(DISTINCT column_name) INTO nearest
    FROM sqldi._usable_columns c, jsonb_array_elements(path -> 'names') AS known,
         sqldi._related_name(related, known) AS spelled
    WHERE c.object = target AND is_deployed AND path IS NOT NULL
      AND NOT EXISTS (SELECT FROM pg_attribute WHERE (attrelid, attname) = (target, asked::name))
      AND right('.' || spelled, length(asked) + 1) = '.' || asked COLLATE "C"
    GROUP BY spelled <> asked COLLATE "C", jsonb_array_length(path -> 'steps')
    ORDER BY spelled <> asked COLLATE "C", jsonb_array_length(path -> 'steps') LIMIT 1;
    IF cardinality(nearest) > 1 THEN
        RAISE ambiguous_column USING
            MESSAGE = format('"%s" could mean several columns of the model of %s', asked, target),
            HINT = format('Name one of %s.', array_to_string(nearest, ', '));
    END IF;
    RETURN nearest[1];
END
$$;
