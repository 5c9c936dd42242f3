-- The life of a model version: staged, filled, sealed, and one day discarded. A trainer holds the
-- object's lock throughout, so whatever is staged or running without that lock is a leftover.

CREATE OR REPLACE FUNCTION sqldi._require_trainable(object regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM sqldi._require_owner(object);
    PERFORM FROM pg_class
    WHERE oid = object AND relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't';
    IF NOT FOUND THEN
        RAISE wrong_object_type USING
            MESSAGE = format('%s is not a permanent table or view', object),
            HINT = 'Train a table, a partitioned table, a view or a materialized view.';
    END IF;
END
$$;

-- The lock is held until the connection ends.
CREATE OR REPLACE FUNCTION sqldi._lock_for_training(object regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM sqldi._require_trainable(object);
    IF NOT pg_try_advisory_lock(sqldi._lock_space(), object::oid::integer) THEN
        RAISE object_in_use USING
            MESSAGE = format('%s is being trained already', object),
            HINT = 'Wait for that run to end; sqldi.training_jobs shows how far it is.';
    END IF;
    -- DDL can change the columns while the model is trained, so _seal_model compares them with
    -- these.
    PERFORM set_config('sqldi_trainer.columns', jsonb_build_object(
        object::oid, (SELECT jsonb_object_agg(column_name, column_number)
                      FROM sqldi._live_columns(object)))::text, false);
END
$$;

-- Registers a version. Commit this, and its empty parts, before filling them.
CREATE OR REPLACE FUNCTION sqldi._stage_model(object regclass, dimensions integer, options jsonb)
RETURNS uuid
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    new_id uuid := gen_random_uuid();
BEGIN
    PERFORM sqldi._require_owner(object);
    INSERT INTO sqldi._owned_objects (object, label) VALUES (object, sqldi._label_of(object))
    ON CONFLICT DO NOTHING;
    INSERT INTO sqldi._models (model_id, object, dimensions, token_version, options)
    VALUES (new_id, object, dimensions, sqldi._token_version(), options);
    RETURN new_id;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._stage_part(model_id uuid, part text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    staged record;
BEGIN
    SELECT format('sqldi_models.%I', sqldi._vector_table_name(m.model_id) || p.name_suffix) AS name,
           format(p.definition, m.dimensions, m.dimensions - 1) AS definition,
           c.relowner::regrole AS owner
    INTO STRICT staged
    FROM sqldi._owned_models m JOIN pg_class c ON c.oid = m.object, sqldi._parts p
    WHERE m.model_id = _stage_part.model_id AND m.version IS NULL AND p.part = _stage_part.part;

    EXECUTE format('CREATE TABLE %s (%s)', staged.name, staged.definition);
    EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY, OWNER TO %s',
                   staged.name, staged.owner);
END
$$;

-- Makes a filled model a version that can be deployed, and returns its number.
CREATE OR REPLACE FUNCTION sqldi._seal_model(
    model_id uuid, source_rows bigint, activity jsonb, refreshed_from integer DEFAULT NULL,
    learned_at timestamptz DEFAULT NULL)
RETURNS integer
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stored record;
    source regclass;
    new_version integer;
    numbers_at_start jsonb := nullif(current_setting('sqldi_trainer.columns', true), '');
BEGIN
    SELECT m.object INTO source FROM sqldi._owned_models m
    WHERE m.model_id = _seal_model.model_id AND m.version IS NULL;
    IF NOT FOUND THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'the table or its models were dropped during training',
            HINT = 'Train again.';
    END IF;

    numbers_at_start := numbers_at_start -> source::oid::text;
    PERFORM FROM sqldi._owned_columns c
    WHERE (c.object, c.model_id) = (source, _seal_model.model_id) AND numbers_at_start IS NOT NULL
      AND NOT coalesce((numbers_at_start ->> c.column_name)::smallint = c.column_number, false);
    IF FOUND THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('a column of %s was renamed or dropped during training', source),
            HINT = 'Train again.';
    END IF;
    PERFORM sqldi._follow_names(source);

    FOR stored IN
        SELECT * FROM sqldi._part_tables(model_id) JOIN sqldi._parts USING (part)
        WHERE sqldi._owns(part_table)
    LOOP
        EXECUTE format('CREATE INDEX ON %s (%s)', stored.part_table, stored.indexed);
        EXECUTE format('CREATE POLICY model_access ON %s FOR SELECT '
                       'USING (column_id > (SELECT sqldi._zero_if_readable(%L)))',
                       stored.part_table, model_id);
        EXECUTE format('GRANT SELECT ON %s TO PUBLIC', stored.part_table);
        EXECUTE format('ANALYZE %s (%s)', stored.part_table, stored.analyzed);
    END LOOP;

    UPDATE sqldi._owned_objects SET last_version = last_version + 1 WHERE object = source
    RETURNING last_version INTO new_version;
    UPDATE sqldi._owned_models m
    SET version = new_version, source_rows = _seal_model.source_rows, trained_at = now(),
        activity = _seal_model.activity, refreshed_from = _seal_model.refreshed_from,
        learned_at = coalesce(_seal_model.learned_at, now()),
        column_names = sqldi._column_names(source, _seal_model.model_id)
    WHERE m.model_id = _seal_model.model_id;
    RETURN new_version;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._discard_model(model_id uuid) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stored regclass;
    source regclass;
BEGIN
    DELETE FROM sqldi._owned_models m WHERE m.model_id = _discard_model.model_id
    RETURNING m.object INTO source;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    DELETE FROM sqldi._owned_columns c
    WHERE (c.object, c.model_id) = (source, _discard_model.model_id);
    DELETE FROM sqldi._owned_objects o
    WHERE o.object = source AND o.last_version = 0
      AND NOT EXISTS (SELECT FROM sqldi._owned_models m WHERE m.object = source);
    FOR stored IN SELECT part_table FROM sqldi._part_tables(model_id) WHERE sqldi._owns(part_table)
    LOOP
        EXECUTE format('DROP TABLE %s', stored);
    END LOOP;
END
$$;

-- Follows DDL, and removes what dead trainers staged and versions older than both the deployed one
-- and the one before it. A version that a reader holds, or a view depends on, waits for next time.
-- Call it before _lock_for_training: under that lock, leftovers look like work in progress.
CREATE OR REPLACE FUNCTION sqldi._prune() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '100ms'
AS $$
DECLARE
    unwanted uuid;
BEGIN
    BEGIN
        PERFORM sqldi.follow_ddl();
    EXCEPTION WHEN lock_not_available THEN
        NULL;
    END;
    PERFORM sqldi._prune_jobs();
    FOR unwanted IN
        SELECT m.model_id
        FROM sqldi._owned_models m
        JOIN sqldi._owned_objects o USING (object)
        LEFT JOIN sqldi._owned_models deployed ON deployed.model_id = o.deployed_model
        WHERE CASE WHEN m.version IS NULL THEN NOT sqldi._is_being_trained(m.object)
                   ELSE m.version < deployed.version
                        AND m.model_id IS DISTINCT FROM o.previous_model END
    LOOP
        BEGIN
            PERFORM sqldi._discard_model(unwanted);
        EXCEPTION WHEN lock_not_available OR dependent_objects_still_exist THEN
            NULL;
        END;
    END LOOP;
END
$$;
