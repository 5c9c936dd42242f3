-- The worker's side of the queue.
--
-- Through a security barrier, FOR UPDATE locks every row that passes the plain comparisons. So rows
-- are chosen first, and then locked by their keys.

CREATE OR REPLACE FUNCTION sqldi._queue_job(object regclass, task text, options jsonb)
RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    new_id bigint;
BEGIN
    INSERT INTO sqldi._owned_jobs (object, task, state, options)
    VALUES (object, task, 'queued', jsonb_strip_nulls(options))
    RETURNING job_id INTO new_id;
    NOTIFY sqldi_jobs;
    -- Otherwise this session's writes could be reported after the read, and count as changes.
    PERFORM pg_stat_force_next_flush();
    RETURN new_id;
END
$$;

-- A worker trains only what its login role owns, even if it is a superuser or a member of the
-- owner. Reading a view can run the code of the view's owner, with the worker's rights.
CREATE OR REPLACE FUNCTION sqldi._is_for_this_worker(object regclass) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM pg_class WHERE oid = object AND pg_get_userbyid(relowner) = session_user);

-- Ends an attempt that did not succeed. `outcome` is 'failed'; 'retry', which fails the job at its
-- third attempt; or 'released', which does not count as one.
CREATE OR REPLACE FUNCTION sqldi._end_attempt(claim uuid, outcome text, error text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    job record;
    next_state text;
BEGIN
    SELECT * INTO job FROM sqldi._owned_jobs j
    WHERE j.claim = _end_attempt.claim AND j.state = 'running' FOR UPDATE;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    next_state := CASE
        WHEN job.cancel_requested THEN 'cancelled'
        WHEN outcome = 'released' OR outcome = 'retry' AND job.attempts < 3 THEN 'queued'
        ELSE 'failed'
    END;
    UPDATE sqldi._owned_jobs j
    SET state = next_state, claim = NULL, lease_until = NULL,
        error = CASE WHEN next_state <> 'cancelled' THEN _end_attempt.error END,
        attempts = attempts - (outcome = 'released')::integer,
        retry_at = CASE WHEN outcome = 'retry' THEN now() + attempts ^ 4 * interval '1 s' END,
        finished_at = CASE WHEN next_state <> 'queued' THEN now() END
    WHERE j.job_id = job.job_id;

    -- A trainer that hangs, or whose machine has gone, would hold the object's lock for good.
    BEGIN
        PERFORM pg_terminate_backend(l.pid, 1000) FROM sqldi._owned_locks l
        WHERE l.object = job.object AND l.job_id = job.job_id AND sqldi._is_open(l.pid, l.virtualxid);
    EXCEPTION WHEN insufficient_privilege THEN
        NULL;
    END;
    NOTIFY sqldi_jobs;
    RETURN next_state;
END
$$;

-- Takes the oldest job that can run now. An object's jobs run one at a time, in their order.
CREATE OR REPLACE FUNCTION sqldi._claim_job(worker uuid, lease interval, worker_version integer)
RETURNS TABLE (job_id bigint, object oid, name text, task text, options jsonb, claim uuid)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_column
DECLARE
    candidate bigint;
BEGIN
    -- A worker that has stayed connected through an upgrade would fail every job that it took.
    IF worker_version <> sqldi.schema_version() THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'this worker and the database have different releases of sqldi',
            HINT = 'Start a worker of the database''s release.';
    END IF;

    PERFORM sqldi._end_attempt(claim, 'retry', 'The worker stopped answering.')
    FROM (SELECT claim FROM sqldi._owned_jobs
          WHERE state = 'running' AND lease_until < now() AND sqldi._is_for_this_worker(object)
          FOR UPDATE SKIP LOCKED) AS expired;

    FOR candidate IN
        SELECT j.job_id FROM sqldi._owned_jobs j
        WHERE j.state = 'queued' AND coalesce(j.retry_at <= now(), true)
          AND sqldi._is_for_this_worker(j.object) AND NOT sqldi._is_being_trained(j.object)
          AND NOT EXISTS (
              SELECT FROM sqldi._owned_jobs earlier
              WHERE earlier.object = j.object AND earlier.job_id < j.job_id
                AND (earlier.state = 'queued'
                     OR earlier.state = 'running' AND earlier.claim IS NOT NULL))
        ORDER BY j.job_id
    LOOP
        PERFORM FROM sqldi._owned_jobs WHERE job_id = candidate AND state = 'queued'
        FOR UPDATE SKIP LOCKED;
        CONTINUE WHEN NOT FOUND;
        RETURN QUERY
        UPDATE sqldi._owned_jobs
        SET state = 'running', attempts = attempts + 1, worker_id = worker,
            claim = gen_random_uuid(), lease_until = now() + lease, started_at = now(),
            phase = 'inspect', percent = 0, retry_at = NULL
        WHERE job_id = candidate
        RETURNING job_id, object::oid, object::text, task,
                  sqldi._current_options(object, options, option_columns), claim;
        RETURN;
    END LOOP;
END
$$;

-- An object is left alone while a newer version than the deployed one exists, as after a rollback,
-- and for a while after a job that did not succeed.
CREATE OR REPLACE FUNCTION sqldi._queue_due_refreshes() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    due regclass;
    engine text;
BEGIN
    FOR due, engine IN
        SELECT o.object, m.options ->> 'engine'
        FROM sqldi._owned_objects o
        JOIN sqldi._owned_models m
            ON (m.object, m.model_id, m.version) = (o.object, o.deployed_model, o.last_version)
        CROSS JOIN LATERAL sqldi._all_changes_since(
            m.object, m.activity, m.sources, m.source_rows, m.related_ids, false) AS changes
        WHERE o.refresh_share IS NOT NULL AND sqldi._is_for_this_worker(o.object)
          -- A refresh starts a lost count anew. What cannot be counted is refreshed daily.
          AND coalesce(changed_share >= o.refresh_share,
                       is_count_lost OR m.trained_at < now() - interval '1 day')
    LOOP
        PERFORM FROM sqldi._owned_objects WHERE object = due FOR UPDATE SKIP LOCKED;
        CONTINUE WHEN NOT FOUND;
        -- A statement of its own, so that it sees what the last holder of the lock queued.
        PERFORM FROM sqldi._owned_jobs
        WHERE object = due AND task <> 'match'
          AND (state IN ('queued', 'running')
               OR state <> 'succeeded' AND finished_at > now() - interval '10 minutes');
        IF NOT FOUND THEN
            PERFORM sqldi._queue_job(due, 'refresh', jsonb_build_object('engine', engine));
        END IF;
    END LOOP;
END
$$;
