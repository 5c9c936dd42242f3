-- How far standbys, subscribers and unused slots are behind.

INSERT INTO sqldi_perf._defaults VALUES
    ('replication_lag_mb', 256, 'Log not yet applied, above which a replica gets advice'),
    ('replication_lag_seconds', 60, 'Replay lag above which a replica gets advice'),
    ('slot_retained_mb', 1024, 'Log kept for an unused slot, above which it gets advice');

CREATE OR REPLACE VIEW sqldi_perf._replicas AS
SELECT coalesce(s.slot_name::text, r.application_name) AS name,
       coalesce(s.slot_name::text, 'pid ' || r.pid) AS identity,
       coalesce(s.slot_type, 'physical') AS kind, coalesce(s.active, true) AS active,
       r.sync_state, r.write_lag, r.flush_lag, r.replay_lag, s.wal_status,
       (greatest(here, applied) - applied)::bigint AS lag_bytes,
       (greatest(here, s.restart_lsn) - s.restart_lsn)::bigint AS retained_bytes
FROM pg_stat_replication r FULL JOIN pg_replication_slots s ON s.active_pid = r.pid,
     LATERAL (SELECT CASE WHEN pg_is_in_recovery()
                          THEN greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn())
                          ELSE pg_current_wal_flush_lsn() END,
                     -- A receiver that only archives never replays.
                     CASE WHEN r.pid IS NULL THEN coalesce(s.confirmed_flush_lsn, s.restart_lsn)
                          ELSE coalesce(r.replay_lsn, r.flush_lsn) END) p (here, applied)
WHERE r.state IS DISTINCT FROM 'backup';

CREATE OR REPLACE FUNCTION sqldi_perf._collect_replica_lags(snapshot_id bigint) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM sqldi_perf._history_replica_lags
    WHERE taken_at < (SELECT max(taken_at) FROM sqldi_perf._history_replica_lags)
       OR identity NOT IN (SELECT identity FROM sqldi_perf._replicas);
    INSERT INTO sqldi_perf._history_replica_lags
    SELECT identity, (SELECT clock_timestamp()), pg_postmaster_start_time(), lag_bytes
    FROM sqldi_perf._replicas WHERE lag_bytes IS NOT NULL;
END;

CREATE OR REPLACE VIEW sqldi_perf._earlier_replica_lags WITH (security_barrier) AS
SELECT DISTINCT ON (identity) identity, taken_at, lag_bytes FROM sqldi_perf._history_replica_lags
WHERE server_started = pg_postmaster_start_time() AND (SELECT sqldi_perf._may_monitor())
ORDER BY identity, taken_at;

CREATE OR REPLACE VIEW sqldi_perf.replication_latency AS
SELECT name, kind, active, sync_state, r.lag_bytes, write_lag, flush_lag, replay_lag,
       retained_bytes,
       -- The apply rate less the log's rate is the rate at which the lag shrinks.
       CASE WHEN r.lag_bytes = 0 THEN 0
            WHEN r.lag_bytes < e.lag_bytes
            THEN r.lag_bytes * extract(epoch FROM clock_timestamp() - e.taken_at)::float8
                 / (e.lag_bytes - r.lag_bytes) END AS catch_up_s,
       CASE WHEN wal_status = 'lost'
            THEN 'The log that this slot needs is gone: drop it, and rebuild its replica.'
            WHEN NOT active AND retained_bytes > 2 ^ 20 * sqldi_perf._setting('slot_retained_mb')
            THEN 'Nothing reads this slot, and its log fills the disk: reconnect its replica, '
                 'or drop it.'
            WHEN active AND r.lag_bytes > 0
                 AND (r.lag_bytes > 2 ^ 20 * sqldi_perf._setting('replication_lag_mb')
                      OR extract(epoch FROM replay_lag)
                         > sqldi_perf._setting('replication_lag_seconds'))
            THEN 'The replica is behind: see whether replay is paused there, or waits for a query.'
       END AS advice
FROM sqldi_perf._replicas r LEFT JOIN sqldi_perf._earlier_replica_lags e USING (identity)
ORDER BY r.lag_bytes DESC NULLS LAST;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.replication_latency');
COMMENT ON VIEW sqldi_perf.replication_latency IS
    'How stale are the copies? (Db2: Integrated Synchronization latency)';
COMMENT ON COLUMN sqldi_perf.replication_latency.name IS
    'The slot, else the replica''s application_name';
COMMENT ON COLUMN sqldi_perf.replication_latency.kind IS 'physical or logical';
COMMENT ON COLUMN sqldi_perf.replication_latency.active IS 'Whether a replica is connected';
COMMENT ON COLUMN sqldi_perf.replication_latency.sync_state IS 'async, potential, sync or quorum';
COMMENT ON COLUMN sqldi_perf.replication_latency.lag_bytes IS
    'Log flushed here and not yet applied there';
COMMENT ON COLUMN sqldi_perf.replication_latency.write_lag IS
    'Time until the replica had written recent log. NULL when idle';
COMMENT ON COLUMN sqldi_perf.replication_latency.flush_lag IS
    'Time until it had flushed it. NULL when idle';
COMMENT ON COLUMN sqldi_perf.replication_latency.replay_lag IS
    'Time until it had applied it. NULL when idle';
COMMENT ON COLUMN sqldi_perf.replication_latency.retained_bytes IS 'Log that is kept for its slot';
COMMENT ON COLUMN sqldi_perf.replication_latency.catch_up_s IS
    'Seconds to catch up, at the pace since the snapshot before last. NULL unless it is '
    'gaining';
COMMENT ON COLUMN sqldi_perf.replication_latency.advice IS 'What to do, if anything';
