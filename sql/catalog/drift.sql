-- Bringing the catalog in line with DDL that has happened. The extension does so at once, by event
-- triggers; the portable edition in its next management call.

CREATE OR REPLACE FUNCTION sqldi._drifted_columns(object regclass)
RETURNS TABLE (model_id uuid, column_id smallint, column_name name, neighbors name[])
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH live AS MATERIALIZED (SELECT * FROM sqldi._live_columns(_drifted_columns.object))
    SELECT c.model_id, c.column_id, live.column_name, live.neighbors
    FROM sqldi._owned_columns c LEFT JOIN live USING (column_number)
    WHERE c.object = _drifted_columns.object AND NOT c.is_dropped AND c.path IS NULL
      AND (c.column_name, c.neighbors) IS DISTINCT FROM (live.column_name, live.neighbors);
END;

-- Maps each column name in a model's options to that column's present name, unless it was dropped.
CREATE OR REPLACE FUNCTION sqldi._current_names(object regclass, option_columns jsonb) RETURNS jsonb
LANGUAGE sql STABLE
RETURN (
    SELECT jsonb_object_agg(named.key, live.column_name)
    FROM jsonb_each_text(option_columns) AS named
    LEFT JOIN sqldi._live_columns(object) AS live ON live.column_number = named.value::smallint);

CREATE OR REPLACE FUNCTION sqldi._renamed_options(options jsonb, names jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE
RETURN (
    SELECT jsonb_object_agg(key, CASE
        WHEN key = 'key' AND jsonb_typeof(value) = 'array' THEN (
            SELECT jsonb_agg(names -> old ORDER BY place)
            FROM jsonb_array_elements_text(value) WITH ORDINALITY AS listed (old, place)
            HAVING bool_and(names ->> old IS NOT NULL))
        WHEN key = 'key' THEN names -> (value #>> '{}')
        WHEN key = 'predict' AND value ? 'all' THEN '["all"]'
        WHEN key IN ('categorical', 'numeric', 'text', 'set', 'ignore', 'predict') THEN (
            SELECT coalesce(jsonb_agg(names -> old ORDER BY place), '[]')
            FROM jsonb_array_elements_text(value) WITH ORDINALITY AS listed (old, place)
            WHERE names ->> old IS NOT NULL)
        WHEN key IN ('column_null_values', 'weights', 'buckets') THEN (
            SELECT coalesce(jsonb_object_agg(names ->> old, setting), '{}')
            FROM jsonb_each(value) AS listed (old, setting) WHERE names ->> old IS NOT NULL)
        ELSE value END)
    FROM jsonb_each(options));

-- The options under their columns' present names.
CREATE OR REPLACE FUNCTION sqldi._current_options(object regclass, options jsonb, option_columns jsonb)
RETURNS jsonb
LANGUAGE sql STABLE
RETURN (
    SELECT CASE WHEN EXISTS (SELECT FROM jsonb_each_text(names) WHERE key IS DISTINCT FROM value)
                THEN sqldi._renamed_options(options, names) ELSE options END
    FROM sqldi._current_names(object, option_columns) AS names);

-- Writes nothing unless something has changed.
CREATE OR REPLACE FUNCTION sqldi._follow_names(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    model uuid;
    drifted jsonb;
BEGIN
    PERFORM FROM sqldi._owned_objects WHERE object = target AND NOT is_stray;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    UPDATE sqldi._owned_objects SET label = sqldi._label_of(target)
    WHERE object = target AND label IS DISTINCT FROM sqldi._label_of(target);

    UPDATE sqldi._owned_models SET options = sqldi._current_options(target, options, option_columns)
    WHERE object = target AND options <> sqldi._current_options(target, options, option_columns);
    UPDATE sqldi._owned_jobs SET options = sqldi._current_options(target, options, option_columns)
    WHERE object = target AND state = 'queued'
      AND options <> sqldi._current_options(target, options, option_columns);

    FOR model, drifted IN
        SELECT model_id, jsonb_object_agg(column_id, to_jsonb(now))
        FROM sqldi._drifted_columns(target) AS now GROUP BY 1 ORDER BY 1
    LOOP
        -- A join would be planned for a few columns, and take seconds for a thousand.
        UPDATE sqldi._owned_columns c SET (column_name, neighbors, is_dropped) = (
            SELECT coalesce(now.column_name, c.column_name), now.neighbors, now.column_name IS NULL
            FROM jsonb_to_record(drifted -> c.column_id::text) AS now (column_name name, neighbors name[]))
        WHERE (c.object, c.model_id) = (target, model) AND drifted ? c.column_id::text;

        -- If another trained column now has a dropped column's name, the dropped one is renamed.
        UPDATE sqldi._owned_columns c SET column_name = format('(dropped column %s)', column_id)
        WHERE (object, model_id) = (target, model) AND is_dropped AND EXISTS (
            SELECT FROM sqldi._owned_columns heir
            WHERE (heir.object, heir.model_id, heir.column_name) = (target, model, c.column_name)
              AND NOT heir.is_dropped);
    END LOOP;
    PERFORM sqldi._follow_labels(target);
    PERFORM sqldi._follow_related(target);
END
$$;

CREATE OR REPLACE FUNCTION sqldi._follow_sources(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    model record;
BEGIN
    FOR model IN
        SELECT model_id, followed
        FROM sqldi._owned_models, sqldi._followed_sources(object, sources) AS followed
        WHERE object = target AND followed <> sources
    LOOP
        PERFORM FROM sqldi._owned_models WHERE model_id = model.model_id FOR UPDATE SKIP LOCKED;
        IF FOUND THEN
            UPDATE sqldi._owned_models SET sources = model.followed WHERE model_id = model.model_id;
        END IF;
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._follow_owner(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    owner regrole := (SELECT relowner FROM pg_class WHERE oid = target);
    stored record;
BEGIN
    FOR stored IN
        SELECT part_table, c.relowner::regrole AS former_owner FROM sqldi._owned_models m
        JOIN sqldi._owned_objects o USING (object)
        CROSS JOIN sqldi._part_tables(m.model_id)
        JOIN pg_class c ON c.oid = part_table
        WHERE object = target AND NOT o.is_stray AND c.relowner <> owner
          AND sqldi._may_dispose_of(c.oid) AND m.model_id NOT IN (TABLE sqldi._orphans)
    LOOP
        PERFORM sqldi._prepare_to_store(owner);
        EXECUTE format('ALTER VIEW IF EXISTS %1$s OWNER TO %3$s; ALTER TABLE %2$s OWNER TO %3$s',
                       sqldi._view_of(stored.part_table), stored.part_table, owner);
        PERFORM sqldi._update_right_to_store(stored.former_owner);
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._warn_of_drift(reason text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE WARNING 'sqldi could not follow this change: %', reason
        USING HINT = 'If it concerns a trained table, run: SELECT sqldi.follow_ddl();';
END
$$;

-- An owner can lock or garble their own rows, so trouble with one object must not stop the caller.
CREATE OR REPLACE FUNCTION sqldi._follow_object(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    step name;
BEGIN
    FOREACH step IN ARRAY '{_follow_names, _follow_sources, _follow_owner, _store_shares}'::name[]
    LOOP
        BEGIN
            EXECUTE format('SELECT sqldi.%I($1)', step) USING target;
        EXCEPTION
            WHEN insufficient_privilege THEN NULL;
            WHEN OTHERS THEN PERFORM sqldi._warn_of_drift(format('%s: %s', target, SQLERRM));
        END;
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION sqldi.follow_ddl() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM sqldi._remove_dead_objects();
    PERFORM sqldi._follow_object(object) FROM (TABLE sqldi._owned_objects ORDER BY object) AS owned;
    PERFORM sqldi._mend_parts();
END
$$;
COMMENT ON FUNCTION sqldi.follow_ddl IS
    'Catch up with renames, drops, rebuilds and changes of owner. The extension does this by itself';
