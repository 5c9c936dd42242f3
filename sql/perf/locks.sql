-- Who waits for a lock, and for whom.

-- A parallel worker is reported under its leader's pid, as in pg_blocking_pids.
CREATE OR REPLACE VIEW sqldi_perf._ungranted_locks AS
WITH locks AS MATERIALIZED (
    SELECT * FROM pg_locks WHERE NOT granted OR locktype = 'tuple'
)
SELECT DISTINCT ON (1) coalesce(a.leader_pid, l.pid) AS pid, a.datid, l.waitstart, l.locktype,
       l.mode,
       -- Names can be looked up only for the relations of this database.
       coalesce((SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class
                 WHERE oid = relid AND (a.datname = current_database() OR relisshared)),
                relid::text) AS relation
FROM locks l
LEFT JOIN pg_stat_activity a USING (pid)
-- A wait for a row shows as a wait for a transaction, which names no table. The tuple lock that the
-- waiter holds meanwhile does.
LEFT JOIN locks t ON t.pid = l.pid AND t.granted AND l.locktype = 'transactionid',
LATERAL (SELECT coalesce(l.relation, t.relation)) r (relid)
WHERE NOT l.granted
ORDER BY 1, l.waitstart;

CREATE OR REPLACE VIEW sqldi_perf.lock_waits AS
WITH RECURSIVE waiters AS MATERIALIZED (
    SELECT *, pg_blocking_pids(pid) AS blockers FROM sqldi_perf._ungranted_locks
), sessions AS MATERIALIZED (
    SELECT pid, datname, state, xact_start, CASE WHEN state IS NOT NULL THEN query END AS query
    FROM pg_stat_activity
), edges AS MATERIALIZED (
    -- Following one blocker each keeps the walk short in a queue of hundreds.
    SELECT DISTINCT ON (w.pid) w.pid, blocker, ahead.pid IS NULL AS is_root
    FROM waiters w CROSS JOIN unnest(w.blockers) blocker
    LEFT JOIN waiters ahead ON ahead.pid = blocker AND ahead.blockers <> '{}'
    LEFT JOIN sessions s ON s.pid = blocker
    ORDER BY w.pid, is_root DESC, ahead.waitstart, s.xact_start, blocker
), rooted (pid, root) AS (
    -- The walk starts at the roots, so it never enters a deadlock's cycle.
    SELECT pid, blocker FROM edges WHERE is_root
    UNION
    SELECT e.pid, r.root FROM rooted r JOIN edges e ON e.blocker = r.pid
)
SELECT pid, s.datname, clock_timestamp() - waitstart AS waiting_for, locktype, mode, relation,
       s.query, blocker AS blocker_pid, b.state AS blocker_state,
       clock_timestamp() - b.xact_start AS blocker_xact_age, b.query AS blocker_query,
       root AS root_blocker_pid,
       CASE WHEN root IS NOT NULL THEN count(*) OVER (PARTITION BY root) END AS sessions_behind
FROM waiters JOIN edges USING (pid) LEFT JOIN rooted USING (pid) LEFT JOIN sessions s USING (pid)
LEFT JOIN sessions b (blocker) USING (blocker)
ORDER BY waitstart;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.lock_waits');
COMMENT ON VIEW sqldi_perf.lock_waits IS 'Who blocks whom now? (Db2: lock suspensions)';
COMMENT ON COLUMN sqldi_perf.lock_waits.pid IS 'The waiting session';
COMMENT ON COLUMN sqldi_perf.lock_waits.datname IS 'Its database';
COMMENT ON COLUMN sqldi_perf.lock_waits.waiting_for IS 'How long it has waited for this lock';
COMMENT ON COLUMN sqldi_perf.lock_waits.locktype IS
    'What it waits for. A row shows as transactionid or tuple';
COMMENT ON COLUMN sqldi_perf.lock_waits.mode IS 'The lock mode that it asked for';
COMMENT ON COLUMN sqldi_perf.lock_waits.relation IS
    'The table or index. In another database, its OID';
COMMENT ON COLUMN sqldi_perf.lock_waits.query IS 'The waiting statement';
COMMENT ON COLUMN sqldi_perf.lock_waits.blocker_pid IS
    'A session directly in its way, preferring one that is not waiting. 0 is a prepared '
    'transaction';
COMMENT ON COLUMN sqldi_perf.lock_waits.blocker_state IS 'What the blocker is doing';
COMMENT ON COLUMN sqldi_perf.lock_waits.blocker_xact_age IS
    'How long the blocker''s transaction has been open';
COMMENT ON COLUMN sqldi_perf.lock_waits.blocker_query IS 'The blocker''s latest statement';
COMMENT ON COLUMN sqldi_perf.lock_waits.root_blocker_pid IS
    'The session at the head of the chain. NULL in a deadlock. Where several are in the way it '
    'follows one, so another can appear when that one ends';
COMMENT ON COLUMN sqldi_perf.lock_waits.sessions_behind IS
    'How many sessions wait behind that root';
