-- The life of a model version: staged, filled and sealed. A trainer holds the
-- object's lock throughout, so whatever is staged or running without that lock is a leftover.

CREATE OR REPLACE FUNCTION sqldi._require_trainable(object regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM sqldi._require_owner(object);
    PERFORM FROM pg_class
    WHERE oid = object AND relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't'
      AND relnamespace <> 'sqldi_models'::regnamespace;
    IF NOT FOUND THEN
        RAISE wrong_object_type USING
            MESSAGE = format('%s is not a permanent table or view', object),
            HINT = 'Train a table, a partitioned table, a view or a materialized view.';
    END IF;
END
$$;

-- Gives the object's lock to another connection's transaction, as pg_locks names it. See jobs.sql.
CREATE OR REPLACE FUNCTION sqldi._lock_for_training(
    target regclass, holder_pid integer, holder_virtualxid text, job bigint)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM sqldi._require_trainable(target);
    PERFORM sqldi._require_unpublished();
    -- DDL can change the columns while the model is trained, so _seal_model compares them with these.
    INSERT INTO sqldi._owned_locks AS held (object, pid, virtualxid, job_id, column_numbers)
    SELECT target, holder_pid, holder_virtualxid, job, jsonb_object_agg(column_name, column_number)
    FROM sqldi._live_columns(target)
    ON CONFLICT (object) DO UPDATE
    SET pid = excluded.pid, virtualxid = excluded.virtualxid, job_id = excluded.job_id,
        column_numbers = excluded.column_numbers
    WHERE NOT sqldi._is_open(held.pid, held.virtualxid);
    IF NOT FOUND THEN
        RAISE object_in_use USING
            MESSAGE = format('%s is being trained already', target),
            HINT = 'Wait for that run to end; sqldi.training_jobs shows how far it is.';
    END IF;
END
$$;

-- Registers a version. Commit this, and its empty parts, before filling them.
CREATE OR REPLACE FUNCTION sqldi._stage_model(
    object regclass, dimensions integer, options jsonb,
    token_version integer DEFAULT sqldi._token_version())
RETURNS uuid
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    new_id uuid := gen_random_uuid();
BEGIN
    PERFORM sqldi._require_trainable(object);
    PERFORM sqldi._require_unpublished();
    INSERT INTO sqldi._owned_objects (object, label) VALUES (object, sqldi._label_of(object))
    ON CONFLICT DO NOTHING;
    INSERT INTO sqldi._models (model_id, object, dimensions, token_version, options)
    VALUES (new_id, object, dimensions, token_version, options);
    RETURN new_id;
END
$$;

-- Makes a filled model a version that can be deployed, and returns its number.
CREATE OR REPLACE FUNCTION sqldi._seal_model(
    model_id uuid, source_rows bigint, activity jsonb, sources jsonb,
    refreshed_from integer DEFAULT NULL, learned_at timestamptz DEFAULT NULL)
RETURNS integer
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stored record;
    source regclass;
    new_version integer;
    numbers_at_start jsonb;
BEGIN
    SELECT m.object INTO source FROM sqldi._owned_models m
    WHERE m.model_id = _seal_model.model_id AND m.version IS NULL;
    IF NOT FOUND THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'the table or its models were dropped during training',
            HINT = 'Train again.';
    END IF;

    SELECT column_numbers INTO numbers_at_start FROM sqldi._owned_locks
    WHERE object = source AND sqldi._is_open(pid, virtualxid);
    PERFORM FROM sqldi._owned_columns c
    WHERE (c.object, c.model_id) = (source, _seal_model.model_id) AND numbers_at_start IS NOT NULL
      AND path IS NULL
      AND NOT coalesce((numbers_at_start ->> c.column_name)::smallint = c.column_number, false);
    IF FOUND THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('a column of %s was renamed or dropped during training', source),
            HINT = 'Train again.';
    END IF;
    PERFORM FROM sqldi._owned_columns c
    WHERE (c.object, c.model_id) = (source, _seal_model.model_id) AND labels <> ARRAY(
        SELECT label FROM unnest(sqldi._labels_of(label_type)) AS label WHERE label = ANY (labels));
    IF FOUND THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('an enum label of %s was renamed during training', source),
            HINT = 'Train again.';
    END IF;
    PERFORM sqldi._follow_names(source);

    PERFORM sqldi._index_parts(model_id);
    FOR stored IN
        SELECT * FROM sqldi._part_tables(model_id) JOIN sqldi._parts USING (part)
        WHERE sqldi._owns(part_table)
    LOOP
        EXECUTE format('ANALYZE %s (%s)', stored.part_table, stored.analyzed);
    END LOOP;

    UPDATE sqldi._owned_objects SET last_version = last_version + 1 WHERE object = source
    RETURNING last_version INTO new_version;
    UPDATE sqldi._owned_models m
    SET version = new_version, source_rows = _seal_model.source_rows,
        trained_at = statement_timestamp(),
        activity = _seal_model.activity, sources = _seal_model.sources,
        refreshed_from = _seal_model.refreshed_from,
        learned_at = coalesce(_seal_model.learned_at, statement_timestamp())
    WHERE m.model_id = _seal_model.model_id;
    RETURN new_version;
END
$$;
