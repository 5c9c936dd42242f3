-- The worst wait of each interval, and the work that failed in it.

CREATE OR REPLACE VIEW sqldi_perf.longest_waits WITH (security_barrier) AS
WITH waits AS (
    SELECT * FROM sqldi_perf._history_longest_waits
    WHERE ended_at > (SELECT sqldi_perf._period_start())
      AND ended_at <= (SELECT sqldi_perf._period_end()) AND (SELECT sqldi_perf._uses_history())
    UNION ALL
    (SELECT DISTINCT ON (datid, category) (SELECT max(taken_at) FROM sqldi_perf._snapshots),
            statement_timestamp(), 1000 * date_part('epoch', sampled_at - waiting_since), query_id,
            datid, blocker_pid, category, resource, blocker, blocker_query_id
     FROM sqldi_perf._recent_samples() WHERE waiting_since < sampled_at
     ORDER BY datid, category, sampled_at - waiting_since DESC)
), failures AS (
    SELECT started_at, ended_at, datid, 'lock' AS category, deadlocks, lock_timeouts,
           statement_timeouts
    FROM sqldi_perf._database_intervals
)
SELECT coalesce(f.started_at, w.started_at) AS started_at, ended_at, datname, category, longest_ms,
       resource, query_id, blocker_pid, deadlocks, lock_timeouts, statement_timeouts,
       blocker, blocker_query_id
FROM waits w FULL JOIN failures f USING (ended_at, datid, category)
JOIN pg_database ON oid = datid
WHERE longest_ms IS NOT NULL OR greatest(deadlocks, lock_timeouts, statement_timeouts) > 0
ORDER BY ended_at DESC, longest_ms DESC NULLS LAST;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.longest_waits');
COMMENT ON VIEW sqldi_perf.longest_waits IS
    'What was the worst wait, and did work fail? For each interval of the period (Db2: IFCID 3, '
    '172, 196)';
COMMENT ON COLUMN sqldi_perf.longest_waits.started_at IS 'The start of the interval';
COMMENT ON COLUMN sqldi_perf.longest_waits.ended_at IS 'Its end. The latest ends now';
COMMENT ON COLUMN sqldi_perf.longest_waits.datname IS 'The database';
COMMENT ON COLUMN sqldi_perf.longest_waits.category IS
    'As in wait_profile. The row for lock also counts the failures';
COMMENT ON COLUMN sqldi_perf.longest_waits.longest_ms IS
    'The longest wait, when last sampled. Except for locks, a run of samples with one statement '
    'and event';
COMMENT ON COLUMN sqldi_perf.longest_waits.resource IS
    'The locked relation, else the lock type or wait event';
COMMENT ON COLUMN sqldi_perf.longest_waits.query_id IS
    'The waiting statement: queryid in statement_accounting';
COMMENT ON COLUMN sqldi_perf.longest_waits.blocker_pid IS 'A session that was in its way';
COMMENT ON COLUMN sqldi_perf.longest_waits.blocker IS 'Its role and application';
COMMENT ON COLUMN sqldi_perf.longest_waits.blocker_query_id IS 'Its latest statement';
COMMENT ON COLUMN sqldi_perf.longest_waits.deadlocks IS 'Deadlocks detected';
COMMENT ON COLUMN sqldi_perf.longest_waits.lock_timeouts IS
    'Expiries of lock_timeout, and NOWAIT failures, from the library';
COMMENT ON COLUMN sqldi_perf.longest_waits.statement_timeouts IS
    'Expiries of statement_timeout, and cancelled statements, from the library. Both count errors '
    'that reach the log: none that PL/pgSQL catches, and none if log_min_messages is above error';
