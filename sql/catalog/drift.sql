-- Bringing the catalog in line with DDL that has happened. The extension does so at once, by event
-- triggers; the portable edition in its next management call.

CREATE OR REPLACE FUNCTION sqldi._drifted_columns(object regclass)
RETURNS TABLE (model_id uuid, column_id smallint, column_name name, neighbors name[])
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT c.model_id, c.column_id, live.column_name, live.neighbors
    FROM sqldi._owned_columns c
    LEFT JOIN sqldi._live_columns(_drifted_columns.object) AS live USING (column_number)
    WHERE c.object = _drifted_columns.object AND NOT c.is_dropped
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
        WHEN key = 'key' THEN names -> (value #>> '{}')
        WHEN key IN ('categorical', 'numeric', 'text', 'ignore') THEN (
            SELECT coalesce(jsonb_agg(names -> old ORDER BY place), '[]')
            FROM jsonb_array_elements_text(value) WITH ORDINALITY AS listed (old, place)
            WHERE names ->> old IS NOT NULL)
        WHEN key = 'column_null_values' THEN (
            SELECT coalesce(jsonb_object_agg(names ->> old, nulls), '{}')
            FROM jsonb_each(value) AS listed (old, nulls) WHERE names ->> old IS NOT NULL)
        ELSE value END)
    FROM jsonb_each(options));

-- Writes nothing unless something has changed.
CREATE OR REPLACE FUNCTION sqldi._follow_names(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    model uuid;
BEGIN
    PERFORM FROM sqldi._owned_objects WHERE object = target AND NOT is_stray;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    UPDATE sqldi._owned_objects SET label = sqldi._label_of(target)
    WHERE object = target AND label IS DISTINCT FROM sqldi._label_of(target);

    UPDATE sqldi._owned_models
    SET options = sqldi._renamed_options(options, sqldi._current_names(target, option_columns))
    WHERE object = target AND EXISTS (
        SELECT FROM jsonb_each_text(sqldi._current_names(target, option_columns))
        WHERE key IS DISTINCT FROM value);

    FOR model IN SELECT DISTINCT model_id FROM sqldi._drifted_columns(target) ORDER BY 1 LOOP
        UPDATE sqldi._owned_columns c
        SET column_name = coalesce(now.column_name, c.column_name), neighbors = now.neighbors,
            is_dropped = now.column_name IS NULL
        FROM sqldi._drifted_columns(target) AS now
        WHERE (c.object, c.model_id) = (target, model)
          AND (now.model_id, now.column_id) = (model, c.column_id);

        -- If another trained column now has a dropped column's name, the dropped one is renamed.
        UPDATE sqldi._owned_columns c SET column_name = format('(dropped column %s)', column_id)
        WHERE (object, model_id) = (target, model) AND is_dropped AND EXISTS (
            SELECT FROM sqldi._owned_columns heir
            WHERE (heir.object, heir.model_id, heir.column_name) = (target, model, c.column_name)
              AND NOT heir.is_dropped);

        UPDATE sqldi._owned_models SET column_names = sqldi._column_names(target, model)
        WHERE (object, model_id) = (target, model);
    END LOOP;
END
$$;

-- A dropped column is listed as NULL, so that a grant on a new column of the same name does not
-- give access to the old one's values.
CREATE OR REPLACE FUNCTION sqldi._column_names(target regclass, model uuid) RETURNS name[]
LANGUAGE sql STABLE
RETURN ARRAY(SELECT CASE WHEN NOT is_dropped THEN column_name END FROM sqldi._owned_columns
             WHERE (object, model_id) = (target, model) ORDER BY column_id);

-- Users write their own catalog rows, and could name another role's vector table in one. So a
-- vector table is moved or dropped only for a role that owns it.
CREATE OR REPLACE FUNCTION sqldi._may_dispose_of(stored regclass) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (
    SELECT FROM pg_class WHERE oid = stored AND relkind = 'r'
      AND pg_has_role(relowner, 'USAGE') AND pg_has_role(session_user, relowner, 'MEMBER'));

CREATE OR REPLACE FUNCTION sqldi._follow_owner(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    owner regrole := (SELECT relowner FROM pg_class WHERE oid = target);
    stored regclass;
BEGIN
    FOR stored IN
        SELECT c.oid FROM sqldi._owned_models m
        JOIN sqldi._owned_objects o USING (object)
        CROSS JOIN sqldi._part_tables(m.model_id)
        JOIN pg_class c ON c.oid = part_table
        WHERE object = target AND NOT o.is_stray AND c.relowner <> owner
          AND sqldi._may_dispose_of(c.oid) AND m.model_id NOT IN (TABLE sqldi._orphans)
    LOOP
        EXECUTE format('ALTER TABLE %s OWNER TO %s', stored, owner);
    END LOOP;
END
$$;

-- Removes the catalog rows of dropped tables, and no others. They have no owner any more, so any
-- role may call this.
CREATE OR REPLACE FUNCTION sqldi._forget_dead_objects() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    dead regclass[] := ARRAY(
        SELECT object FROM (SELECT object, is_stray FROM sqldi._objects
                            UNION SELECT object, false FROM sqldi._jobs) AS known
        WHERE is_stray OR NOT EXISTS (SELECT FROM pg_class WHERE oid = object));
BEGIN
    IF dead <> '{}' THEN
        DELETE FROM sqldi._objects WHERE object = ANY (dead);
        WITH gone AS (DELETE FROM sqldi._models WHERE object = ANY (dead) RETURNING model_id)
        INSERT INTO sqldi._orphans TABLE gone ON CONFLICT DO NOTHING;
        DELETE FROM sqldi._columns WHERE object = ANY (dead);
        DELETE FROM sqldi._jobs WHERE object = ANY (dead);
    END IF;
    DELETE FROM sqldi._orphans
    WHERE NOT EXISTS (SELECT FROM sqldi._part_tables(model_id))
       OR model_id IN (SELECT model_id FROM sqldi._models);
END
$$;

-- Also drops the vector tables of dropped tables. One that belongs to another role, is in use, or
-- has a view over it is left for a later call.
CREATE OR REPLACE FUNCTION sqldi._remove_dead_objects() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stored regclass;
BEGIN
    PERFORM sqldi._forget_dead_objects();
    FOR stored IN SELECT part_table FROM sqldi._orphans, sqldi._part_tables(model_id) LOOP
        CONTINUE WHEN NOT sqldi._may_dispose_of(stored);
        BEGIN
            EXECUTE format('DROP TABLE %s', stored);
            -- Forget the orphan at once. Otherwise a table of this name that is restored later
            -- would be dropped as one.
            PERFORM sqldi._forget_dead_objects();
        EXCEPTION WHEN lock_not_available OR dependent_objects_still_exist OR undefined_table THEN
            NULL;
        END;
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION sqldi.follow_ddl() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    target regclass;
BEGIN
    PERFORM sqldi._remove_dead_objects();
    FOR target IN SELECT object FROM sqldi._owned_objects ORDER BY 1 LOOP
        PERFORM sqldi._follow_names(target);
        BEGIN
            PERFORM sqldi._follow_owner(target);
        EXCEPTION WHEN insufficient_privilege THEN
            NULL;
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION sqldi.follow_ddl IS
    'Catch up with renames, drops and changes of owner. The extension does this by itself';
