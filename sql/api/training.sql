-- Asking for training from SQL. `sqldi worker` does the work.

-- Repeats those checks of training/sqldi/options.py and engines/plan.py that need not read the
-- table, so that a bad option is refused before its job is queued.
CREATE OR REPLACE FUNCTION sqldi._check_run_options(options jsonb) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    wrong record;
    size text[] := regexp_match(
        options ->> 'memory', '^\s*([0-9]{1,9}(?:\.[0-9]+)?)\s*([kmgt])(?:i?b)?\s*$', 'i');
BEGIN
    SELECT * INTO wrong
    FROM (VALUES ('dimensions', 2, 2000), ('epochs', 0, 1000), ('seed', 0, 4294967295),
                 ('threads', 1, 1024)) AS allowed (name, lowest, highest)
    WHERE (options ->> name)::bigint NOT BETWEEN lowest AND highest;
    IF FOUND THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s cannot be %s', wrong.name, options ->> wrong.name),
            HINT = format('Give a whole number from %s to %s.', wrong.lowest, wrong.highest);
    END IF;
    IF options ->> 'engine' NOT IN ('local', 'spark') THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('engine cannot be %L', options ->> 'engine'),
            HINT = 'Give local or spark. The worker''s --master says where Spark is.';
    END IF;
    IF options ->> 'memory' IS NOT NULL
        AND coalesce(pg_size_bytes(size[1] || size[2] || 'B'), 0) < pg_size_bytes('512MB')
    THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('memory cannot be %L', options ->> 'memory'),
            HINT = 'Give a size of 512MB or more, such as 2GB.';
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._column_type(object regclass, column_name text) RETURNS regtype
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    type regtype;
BEGIN
    SELECT sqldi._base_type(atttypid) INTO type FROM pg_attribute
    WHERE attrelid = object AND attname = column_name COLLATE "C" AND attnum > 0
      AND NOT attisdropped;
    IF NOT FOUND THEN
        RAISE undefined_column USING
            MESSAGE = format('%s has no column "%s"', object, coalesce(column_name, 'NULL')),
            HINT = 'Give names as they are stored, without quotes: ' || (
                SELECT string_agg(attname, ', ' ORDER BY attnum) FROM pg_attribute
                WHERE attrelid = object AND attnum > 0 AND NOT attisdropped) || '.';
    END IF;
    RETURN type;
END
$$;

-- A name, or a list of the names between its commas, unless the whole of it is a column's name.
CREATE OR REPLACE FUNCTION sqldi._key_option(object regclass, key_column text) RETURNS jsonb
LANGUAGE sql STABLE
RETURN (
    WITH stored (names) AS (
        SELECT ARRAY(SELECT column_name::text FROM sqldi._live_columns(object)))
    SELECT CASE WHEN count(*) > 1 THEN jsonb_agg(name ORDER BY place) ELSE to_jsonb(min(name)) END
    FROM (SELECT CASE WHEN part = ANY (names) THEN part ELSE btrim(part) END, min(place)
          FROM stored, unnest(CASE WHEN key_column = ANY (names || ''::text) THEN ARRAY[key_column]
                                   ELSE string_to_array(key_column, ',') END)
              WITH ORDINALITY AS given (part, place)
          GROUP BY 1) AS parts (name, place));

CREATE OR REPLACE FUNCTION sqldi._check_column_kinds(object regclass, kinds jsonb) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    given record;
    type regtype;
BEGIN
    FOR given IN
        SELECT name, array_agg(DISTINCT kind) AS kinds
        FROM jsonb_each(jsonb_strip_nulls(kinds)) AS option (kind, names),
             jsonb_array_elements_text('[]' || names) AS name
        GROUP BY name
    LOOP
        type := sqldi._column_type(object, given.name);
        IF cardinality(given.kinds) > 1 THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('column "%s" is given as both %s and %s',
                                 given.name, given.kinds[1], given.kinds[2]),
                HINT = 'Name each column in one argument only.';
        END IF;
        CONTINUE WHEN given.kinds = '{ignore}';
        IF (sqldi._kind(given.kinds[1])).has_positions
            AND sqldi._position_sql('x', type, NULL) IS NULL
        THEN
            RAISE datatype_mismatch USING
                MESSAGE = format('column "%s" has the type %s, which cannot be %s',
                                 given.name, type, given.kinds[1]),
                HINT = 'Make it categorical, or train a view that casts it to a number or a date.';
        ELSIF (sqldi._kind(given.kinds[1])).has_elements AND sqldi._element_type(type) = type THEN
            RAISE datatype_mismatch USING
                MESSAGE = format('column "%s" has the type %s, which cannot be a set', given.name, type),
                HINT = 'Make it categorical or text, or train a view that makes an array of it.';
        END IF;
    END LOOP;
END
$$;

-- Whether a null value is valid for the column's type. An integer column accepts any number, since
-- one such as 1.5 just matches no row.
CREATE OR REPLACE FUNCTION sqldi._can_hold(type regtype, value text) RETURNS boolean
LANGUAGE sql STABLE
RETURN pg_input_is_valid(value, CASE WHEN type = ANY ('{int2, int4, int8}'::regtype[])
                                     THEN 'pg_catalog.numeric' ELSE format_type(type, -1) END);

CREATE OR REPLACE FUNCTION sqldi._check_null_values(
    object regclass, general text[], by_column jsonb)
RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    given record;
BEGIN
    IF array_ndims(general) > 1 OR num_nulls(VARIADIC general) > 0
        OR jsonb_typeof(by_column) <> 'object'
        OR by_column @? 'strict $.* ? (@.type() != "array")'
        OR by_column @? 'strict $.*[*] ? (@.type() != "string" && @.type() != "number")'
    THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'null values must be given as lists of strings or numbers',
            HINT = 'For example: null_values => ''{N/A}'', column_null_values => ''{"age": [-1]}''.';
    END IF;
    FOR given IN
        SELECT name, sqldi._column_type(object, name) AS type, value
        FROM jsonb_each(by_column) AS listed (name, nulls)
        LEFT JOIN jsonb_array_elements_text(nulls) AS value ON true
    LOOP
        -- The null values of a set are labels.
        IF NOT sqldi._can_hold(given.type, given.value)
            AND NOT sqldi._can_hold(sqldi._element_type(given.type), given.value)
        THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('the null value %L cannot occur in column "%s", of type %s',
                                 given.value, given.name, given.type),
                HINT = 'Write it as PostgreSQL would read it, or leave it out.';
        END IF;
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._check_column_numbers(
    object regclass, option text, by_column jsonb, lowest integer, highest integer, is_whole boolean)
RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF jsonb_typeof(by_column) <> 'object' OR jsonb_path_exists(
        by_column, 'strict $.* ? (@.type() != "number" || @ < $lowest || @ > $highest
                                  || $is_whole == true && @.floor() != @)',
        jsonb_build_object('lowest', lowest, 'highest', highest, 'is_whole', is_whole), true)
    THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s cannot be %s', option, by_column),
            HINT = format('Give a %snumber from %s to %s for each column, such as ''{"age": 4}''.',
                          CASE WHEN is_whole THEN 'whole ' END, lowest, highest);
    END IF;
    PERFORM sqldi._column_type(object, name) FROM jsonb_object_keys(by_column) AS name;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._notice_if_no_worker(object regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    owner name := (SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = object);
BEGIN
    PERFORM FROM sqldi._owned_workers WHERE role = owner AND lease_until > now();
    IF NOT FOUND THEN
        RAISE NOTICE 'no worker is running as %, the owner of %', owner, object
            USING HINT = 'Jobs wait until one is. Connected as that role, run: sqldi worker';
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION sqldi.enable_ai_query(
    object regclass,
    key_column text DEFAULT NULL,
    categorical_columns text[] DEFAULT NULL,
    numeric_columns text[] DEFAULT NULL,
    text_columns text[] DEFAULT NULL,
    ignored_columns text[] DEFAULT NULL,
    null_values text[] DEFAULT NULL,
    column_null_values jsonb DEFAULT NULL,
    dimensions integer DEFAULT NULL,
    epochs integer DEFAULT NULL,
    seed bigint DEFAULT NULL,
    threads integer DEFAULT NULL,
    memory text DEFAULT NULL,
    deploy boolean DEFAULT NULL,
    engine text DEFAULT NULL,
    reset_options boolean DEFAULT NULL,
    set_columns text[] DEFAULT NULL,
    weights jsonb DEFAULT NULL,
    buckets jsonb DEFAULT NULL,
    predicted_columns text[] DEFAULT NULL,
    follow boolean DEFAULT NULL,
    follow_paths text[] DEFAULT NULL)
RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    kinds jsonb := jsonb_build_object(
        'key', sqldi._key_option(object, key_column), 'categorical', categorical_columns, 'numeric', numeric_columns,
        'text', text_columns, 'set', set_columns, 'ignore', ignored_columns);
    options jsonb := kinds || jsonb_build_object(
        'null_values', null_values, 'column_null_values', column_null_values,
        'weights', weights, 'buckets', buckets, 'predict', predicted_columns,
        'follow', follow, 'follow_paths', follow_paths,
        'dimensions', dimensions, 'epochs', epochs, 'seed', seed, 'threads', threads,
        'memory', memory, 'deploy', deploy, 'engine', engine, 'reset_options', reset_options);
BEGIN
    PERFORM sqldi._require_trainable(object);
    PERFORM sqldi._require_unpublished();
    -- A part of a composite key may have a kind of its own too.
    IF jsonb_typeof(kinds -> 'key') = 'array' THEN
        PERFORM sqldi._column_type(object, jsonb_array_elements_text(kinds -> 'key'));
        kinds := kinds - 'key';
    END IF;
    PERFORM sqldi._check_column_kinds(object, kinds);
    PERFORM sqldi._check_null_values(object, null_values, column_null_values);
    PERFORM sqldi._check_column_numbers(object, 'weights', weights, 0, 100, false);
    PERFORM sqldi._check_column_numbers(object, 'buckets', buckets, 2, 1000, true);
    PERFORM sqldi._column_type(object, name) FROM unnest(array_remove(predicted_columns, 'all')) AS name;
    PERFORM sqldi._check_run_options(options);
    PERFORM sqldi._prune();
    IF reset_options IS NOT TRUE
        AND EXISTS (SELECT FROM sqldi._listed_models m WHERE m.object = enable_ai_query.object)
    THEN
        RAISE NOTICE 'options that are not given stay as the model of % has them', object
            USING HINT = 'sqldi.models shows them. To start afresh, pass reset_options => true.';
    END IF;
    PERFORM sqldi._notice_if_no_worker(object);
    RETURN sqldi._queue_job(object, 'train', options);
END
$$;
COMMENT ON FUNCTION sqldi.enable_ai_query IS
    'Queue the training of a table or view, and return the job''s id. NULL means as before';

CREATE OR REPLACE FUNCTION sqldi.refresh(
    object regclass, threads integer DEFAULT NULL, memory text DEFAULT NULL,
    deploy boolean DEFAULT NULL, engine text DEFAULT NULL)
RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    options jsonb := jsonb_build_object(
        'threads', threads, 'memory', memory, 'deploy', deploy, 'engine', engine);
BEGIN
    PERFORM sqldi._require_trained(object);
    PERFORM sqldi._require_unpublished();
    PERFORM sqldi._check_run_options(options);
    PERFORM sqldi._notice_if_no_worker(object);
    RETURN sqldi._queue_job(object, 'refresh', options);
END
$$;
COMMENT ON FUNCTION sqldi.refresh IS
    'Queue a new version from the current rows, without learning again, and return the job''s id';

CREATE OR REPLACE FUNCTION sqldi.auto_refresh(object regclass, changed_share double precision)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM sqldi._require_trained(object);
    IF NOT (changed_share > 0 AND changed_share <= 1) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('the share cannot be %s', changed_share),
            HINT = 'Give a number above 0 and up to 1, such as 0.1, or NULL to turn this off.';
    END IF;
    IF changed_share IS NOT NULL THEN
        IF sqldi._counting_epoch(object) IS NULL THEN
            RAISE NOTICE 'the server does not count the changes to %, so it is refreshed daily', object
                USING HINT = 'Counting takes track_counts and a local table.';
        END IF;
        PERFORM sqldi._notice_if_no_worker(object);
    END IF;
    UPDATE sqldi._owned_objects o SET refresh_share = changed_share
    WHERE o.object = auto_refresh.object;
    NOTIFY sqldi_jobs;
END
$$;
COMMENT ON FUNCTION sqldi.auto_refresh IS
    'Have a worker refresh the model whenever this share of the rows has changed; NULL for never';

CREATE OR REPLACE FUNCTION sqldi._own_job(id bigint) RETURNS sqldi._owned_jobs
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    job sqldi._owned_jobs;
BEGIN
    SELECT * INTO job FROM sqldi._owned_jobs WHERE job_id = id;
    IF NOT FOUND THEN
        RAISE undefined_object USING
            MESSAGE = format('there is no job %s on an object of yours', id),
            HINT = 'sqldi.training_jobs lists them.';
    END IF;
    RETURN job;
END
$$;

CREATE OR REPLACE FUNCTION sqldi.cancel_job(job_id bigint) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM sqldi._own_job(job_id);
    UPDATE sqldi._owned_jobs j
    SET cancel_requested = true,
        state = CASE state WHEN 'queued' THEN 'cancelled' ELSE state END,
        finished_at = CASE state WHEN 'queued' THEN now() END
    WHERE j.job_id = cancel_job.job_id AND state IN ('queued', 'running');
    RETURN FOUND;
END
$$;
COMMENT ON FUNCTION sqldi.cancel_job IS 'Stop a queued or running job. False if it had ended';

-- It commits, so that a worker sees a job that the same CALL has queued, and so that the wait holds no
-- snapshot. A procedure that commits can have no SET clause, so every name in it has its schema.
CREATE OR REPLACE PROCEDURE sqldi.wait_for_job(job_id bigint, timeout interval DEFAULT NULL)
LANGUAGE plpgsql
AS $$
DECLARE
    began pg_catalog.timestamptz := pg_catalog.clock_timestamp();
BEGIN
    LOOP
        COMMIT;
        EXIT WHEN sqldi._has_succeeded(job_id, began, timeout);
        PERFORM pg_catalog.pg_sleep(0.2);
    END LOOP;
END
$$;
COMMENT ON PROCEDURE sqldi.wait_for_job IS
    'Wait until a job has succeeded, and raise if it does not. Call it outside a transaction block';

CREATE OR REPLACE FUNCTION sqldi._has_succeeded(id bigint, began timestamptz, timeout interval)
RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    job sqldi._owned_jobs := sqldi._own_job(id);
BEGIN
    IF job.state IN ('failed', 'cancelled') THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('job %s on %s ', id, job.object)
                || coalesce('failed: ' || job.error, 'was cancelled'),
            HINT = 'The model is as it was. Queue the job again.';
    ELSIF job.state <> 'succeeded' AND clock_timestamp() - began > timeout THEN
        RAISE query_canceled USING
            MESSAGE = format('job %s on %s is still %s after %s', id, job.object, job.state, timeout),
            HINT = 'It goes on. sqldi.workers shows whether a worker runs as the table''s owner.';
    END IF;
    RETURN job.state = 'succeeded';
END
$$;

CREATE OR REPLACE VIEW sqldi.training_jobs AS
SELECT job_id, object, task, state, phase, percent, version, requested_by, queued_at, started_at,
       finished_at, phase_seconds, cpu_seconds, peak_memory_bytes, error, attempts, worker_id,
       options
FROM sqldi._owned_jobs;
COMMENT ON VIEW sqldi.training_jobs IS 'Training runs on the caller''s own objects';

CREATE OR REPLACE VIEW sqldi.workers AS
SELECT worker_id, role, lease_until > now() AS alive,
       (SELECT max(job_id) FROM sqldi._owned_jobs j
        WHERE j.worker_id = w.worker_id AND j.state = 'running') AS job_id,
       host, pid, version, started_at, heartbeat_at
FROM sqldi._owned_workers w;
COMMENT ON VIEW sqldi.workers IS 'The workers of the caller''s roles, and whether they still answer';

CALL pg_temp.grant_once('SELECT', 'sqldi.training_jobs');
CALL pg_temp.grant_once('SELECT', 'sqldi.workers');
