-- Samples of what the active sessions wait for. Each snapshot adds them up, and removes them.

-- PostgreSQL 17 respelled some events, such as WALSync and BufFileRead.
CREATE OR REPLACE FUNCTION sqldi_perf._wait_category(event_type text, event text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN event_type IS NULL THEN 'running'
            WHEN event_type = 'Lock' THEN 'lock'
            WHEN event IN ('BufferContent', 'BufferPin') THEN 'page latch'
            WHEN event IN ('WALWrite', 'WalWrite', 'WALSync', 'WalSync') THEN 'log write'
            WHEN event_type = 'LWLock' THEN 'latch'
            WHEN event IN ('DataFileRead', 'AioIoCompletion') THEN 'synchronous read'
            WHEN event ^@ 'BufFile' OR event ^@ 'Buffile' THEN 'work file'
            WHEN event = 'SyncRep' THEN 'remote commit'
            ELSE 'other' END;

-- pg_locks and pg_blocking_pids hold up all locking for a moment, so they are asked only when
-- someone waits, and only about the longest wait in each database.
CREATE OR REPLACE FUNCTION sqldi_perf._describe_longest_locks(moment timestamptz) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    UPDATE sqldi_perf._samples s
    SET waiting_since = least(l.waitstart, moment), blocker_pid = first_blocker,
        resource = coalesce(l.relation, l.locktype), blocker = b.who, blocker_query_id = b.query_id
    FROM (SELECT DISTINCT ON (datid) * FROM sqldi_perf._ungranted_locks
          WHERE pid IN (SELECT pid FROM sqldi_perf._samples WHERE sampled_at = moment)
          ORDER BY datid, waitstart) l
    CROSS JOIN LATERAL (SELECT (pg_blocking_pids(l.pid))[1] OFFSET 0) f (first_blocker)
    LEFT JOIN sqldi_perf._sessions b ON b.pid = first_blocker
    WHERE s.sampled_at = moment AND s.pid = l.pid AND s.category = 'lock';
END;

CREATE OR REPLACE FUNCTION sqldi_perf._sample_waits(moment timestamptz) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
AS $$
DECLARE
    previous timestamptz := sqldi_perf._last_sampled_at();
    span double precision := sqldi_perf._seconds_sampled(moment);
    someone_is_blocked boolean;
BEGIN
    WITH before AS MATERIALIZED (
        SELECT pid, query_start, wait_event, waiting_since FROM sqldi_perf._samples
        WHERE sampled_at = previous AND previous >= moment - (span + 0.001) * interval '1 s'
    ), added AS (
        INSERT INTO sqldi_perf._samples
        SELECT moment, span, a.query_start,
               CASE WHEN a.wait_event_type <> 'Lock' THEN coalesce(b.waiting_since, moment) END,
               a.query_id, a.pid, NULL, a.datid, a.backend_type = 'parallel worker',
               a.application_name, sqldi_perf._wait_category(a.wait_event_type, a.wait_event),
               a.wait_event, a.wait_event
        FROM pg_stat_get_activity(NULL) a LEFT JOIN before b USING (pid, query_start, wait_event)
        WHERE a.state IN ('active', 'fastpath function call') AND a.pid <> pg_backend_pid()
          AND a.backend_type IN ('client backend', 'parallel worker')
        RETURNING category
    )
    SELECT bool_or(category = 'lock') INTO someone_is_blocked FROM added;
    IF someone_is_blocked THEN
        PERFORM sqldi_perf._describe_longest_locks(moment);
    END IF;
    -- Snapshots remove the samples. This bounds the table where nobody takes snapshots.
    DELETE FROM sqldi_perf._samples WHERE sampled_at < (SELECT sqldi_perf._oldest_kept());
END
$$;

CREATE OR REPLACE FUNCTION sqldi_perf._collect_waits(snapshot_id bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    taken_at timestamptz := sqldi_perf._taken_at(snapshot_id);
BEGIN
    WITH removed AS (
        DELETE FROM sqldi_perf._samples RETURNING *
    ), kept AS (
        -- The latest sample is kept, with no weight, so that the next can tell how long its waits
        -- have lasted.
        INSERT INTO sqldi_perf._samples (sampled_at, seconds, query_start, waiting_since, pid,
                                         is_worker, category, wait_event)
        SELECT sampled_at, 0, query_start, waiting_since, pid, is_worker, category, wait_event
        FROM removed WHERE sampled_at >= (SELECT sqldi_perf._last_sampled_at())
    ), totals AS (
        INSERT INTO sqldi_perf._history_waits
        SELECT taken_at, sum(seconds), datid, is_worker, application_name, category, wait_event
        FROM removed WHERE seconds > 0
        GROUP BY datid, is_worker, application_name, category, wait_event
    )
    INSERT INTO sqldi_perf._history_longest_waits
    SELECT DISTINCT ON (datid, category) (SELECT sqldi_perf._taken_before(snapshot_id)), taken_at,
           1000 * extract(epoch FROM sampled_at - waiting_since), query_id, datid, blocker_pid,
           category, resource, blocker, blocker_query_id
    FROM removed WHERE seconds > 0 AND waiting_since < sampled_at
    ORDER BY datid, category, sampled_at - waiting_since DESC;
END
$$;

CREATE OR REPLACE FUNCTION sqldi_perf._forget_waits(before timestamptz) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM sqldi_perf._history_waits WHERE ended_at < before;
    DELETE FROM sqldi_perf._history_longest_waits WHERE ended_at < before;
END;

CREATE OR REPLACE VIEW sqldi_perf._visible_samples WITH (security_barrier) AS
SELECT * FROM sqldi_perf._samples
WHERE seconds > 0 AND sampled_at > (SELECT sqldi_perf._period_start())
  AND sampled_at <= (SELECT sqldi_perf._period_end()) AND (SELECT sqldi_perf._may_monitor());
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._visible_samples');

-- The period's samples since the last snapshot. A standby cannot even plan to read them.
CREATE OR REPLACE FUNCTION sqldi_perf._recent_samples() RETURNS SETOF sqldi_perf._visible_samples
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT pg_is_in_recovery() THEN
        RETURN QUERY SELECT * FROM sqldi_perf._visible_samples;
    END IF;
END
$$;

CREATE OR REPLACE VIEW sqldi_perf._waits_in_period WITH (security_barrier) AS
SELECT * FROM sqldi_perf._history_waits
WHERE ended_at > (SELECT sqldi_perf._period_start())
  AND ended_at <= (SELECT sqldi_perf._period_end()) AND (SELECT sqldi_perf._uses_history())
UNION ALL
SELECT statement_timestamp(), sum(seconds), datid, is_worker, application_name, category, wait_event
FROM sqldi_perf._recent_samples()
GROUP BY datid, is_worker, application_name, category, wait_event;

CREATE OR REPLACE VIEW sqldi_perf.wait_profile AS
SELECT application_name, category, wait_event, sum(seconds) AS seconds,
       100 * sum(seconds) / sum(sum(seconds)) OVER () AS pct
FROM sqldi_perf._waits_in_period
GROUP BY application_name, category, wait_event
ORDER BY seconds DESC;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.wait_profile');
COMMENT ON VIEW sqldi_perf.wait_profile IS
    'What do sessions wait for? From the period''s samples (Db2: class 3 suspensions)';
COMMENT ON COLUMN sqldi_perf.wait_profile.application_name IS 'As the sessions gave it';
COMMENT ON COLUMN sqldi_perf.wait_profile.category IS
    'lock, page latch, log write, latch, synchronous read, work file, remote commit, other or '
    'running. running is on a CPU, or waiting for one';
COMMENT ON COLUMN sqldi_perf.wait_profile.wait_event IS
    'PostgreSQL''s name for the wait; see pg_wait_events, or on 16 the manual';
COMMENT ON COLUMN sqldi_perf.wait_profile.seconds IS
    'Estimated time, over all sessions and parallel workers. Totals under a few sampling periods '
    'are noise';
COMMENT ON COLUMN sqldi_perf.wait_profile.pct IS 'Share of all sampled time';
