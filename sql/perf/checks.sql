-- Settings and states that put the data or the server at risk.

INSERT INTO sqldi_perf._defaults VALUES
    ('archive_wait_seconds', 300, 'Time that a log file may wait to be archived'),
    ('archive_urgent_mb', 1024, 'Log waiting to be archived, above which that is urgent');

-- The log on disk, and what of it waits for the archiver. NULL without pg_monitor.
CREATE OR REPLACE FUNCTION sqldi_perf._log_files(
    OUT bytes numeric, OUT waiting_bytes bigint, OUT waiting_since timestamptz)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    SELECT sum(size) INTO bytes FROM pg_ls_waldir();
    SELECT count(*) * pg_size_bytes(current_setting('wal_segment_size')), min(modification)
    INTO waiting_bytes, waiting_since FROM pg_ls_archive_statusdir() WHERE name LIKE '%.ready';
EXCEPTION WHEN insufficient_privilege THEN
    RETURN;
END
$$;

CREATE OR REPLACE VIEW sqldi_perf.server_checks (severity, subject, evidence, command) AS
WITH log AS MATERIALIZED (
    SELECT *, pg_size_bytes(current_setting('max_wal_size')) + pg_size_bytes(current_setting('wal_keep_size'))
                  AS allowed_bytes
    FROM sqldi_perf._log_files()
)
SELECT 2, name, format('%s is %s: %s', name, bad, risk),
       format('ALTER SYSTEM SET %s = %s; SELECT pg_reload_conf();', name, CASE bad WHEN 'off' THEN 'on' ELSE 'off' END)
FROM (VALUES ('fsync', 'off', 'a power failure can corrupt every database'),
             ('full_page_writes', 'off', 'a power failure can leave pages half written'),
             ('autovacuum', 'off', 'dead rows pile up, and statistics go stale'),
             ('track_counts', 'off', 'autovacuum cannot tell which tables need it'),
             ('zero_damaged_pages', 'on', 'a damaged page is emptied, with all of its rows'),
             ('ignore_checksum_failure', 'on', 'damaged pages are read as if they were sound')
     ) risky (name, bad, risk)
WHERE current_setting(name) = bad
UNION ALL
SELECT 3, coalesce(datname, 'shared catalogs'),
       format('%s page(s) failed their checksum, the last at %s: the storage has damaged data',
              checksum_failures, date_trunc('second', checksum_last_failure)),
       'TABLE pg_stat_database; -- the server''s log names the files. Check your backups'
FROM pg_stat_database WHERE checksum_failures > 0
UNION ALL
SELECT CASE WHEN waiting_bytes > 2 ^ 20 * sqldi_perf._setting('archive_urgent_mb') THEN 3 ELSE 2 END, 'archiver',
       concat(CASE WHEN is_failing THEN format('archiving %s fails, %s time(s) in all', last_failed_wal, failed_count)
                   ELSE 'the log is not being archived' END,
              '; ' || pg_size_pretty(waiting_bytes) || ' waits', ': backups cannot be rolled forward, and the disk fills'),
       'SHOW archive_command; -- mend it. The server''s log has its errors'
FROM pg_stat_archiver, log,
LATERAL (SELECT last_failed_time > greatest(last_archived_time, pg_postmaster_start_time())) f (is_failing)
WHERE current_setting('archive_mode') = 'always' OR current_setting('archive_mode') = 'on' AND NOT pg_is_in_recovery()
GROUP BY waiting_bytes, waiting_since, is_failing, last_failed_wal, failed_count, last_archived_time
HAVING is_failing AND waiting_bytes IS DISTINCT FROM 0
    OR date_part('epoch', clock_timestamp() - waiting_since) > sqldi_perf._setting('archive_wait_seconds')
    -- A command that cannot be found ends the archiver before it counts the failure.
    OR waiting_since < clock_timestamp() - interval '5 s' AND last_archived_time IS NULL
UNION ALL
SELECT 2, 'pg_wal', format('the log takes %s, though max_wal_size and wal_keep_size allow %s',
                           pg_size_pretty(bytes), pg_size_pretty(allowed_bytes)),
       'TABLE sqldi_perf.replication_latency; -- if no slot keeps it, checkpoints or the archiver are behind'
FROM log WHERE bytes > 2 * allowed_bytes + 2 ^ 30
UNION ALL
SELECT 3, 'synchronous_standby_names',
       format('%s commit(s) have waited up to %s for a synchronous standby', count(*),
              sqldi_perf._span(date_part('epoch', clock_timestamp() - min(query_start)))),
       'TABLE pg_stat_replication; -- bring the standby back, or take it out of the setting'
FROM pg_stat_activity
WHERE wait_event = 'SyncRep'
  AND date_part('epoch', clock_timestamp() - query_start) > sqldi_perf._setting('finding_lock_seconds')
  AND NOT EXISTS (SELECT FROM pg_stat_replication WHERE sync_state IN ('sync', 'quorum'))
HAVING count(*) > 0
UNION ALL
SELECT 2, 'this standby', format('%s of log is received but not replayed, and the data is %s old',
                                 pg_size_pretty(behind), sqldi_perf._span(seconds)),
       'SELECT pg_wal_replay_resume(); -- if it is paused. Otherwise replay waits for a query'
FROM pg_wal_lsn_diff(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn()) behind,
     date_part('epoch', clock_timestamp() - pg_last_xact_replay_timestamp()) seconds
WHERE pg_is_in_recovery() AND current_setting('recovery_min_apply_delay') = '0'
  AND behind > 2 ^ 20 AND seconds > sqldi_perf._setting('replication_lag_seconds');
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.server_checks');
COMMENT ON VIEW sqldi_perf.server_checks IS
    'What puts the data at risk? Unsafe settings, damaged pages, the archiver, the log and standbys';
COMMENT ON COLUMN sqldi_perf.server_checks.severity IS 'As in findings';
COMMENT ON COLUMN sqldi_perf.server_checks.subject IS 'The setting, database or process';
COMMENT ON COLUMN sqldi_perf.server_checks.evidence IS 'What was found, and why it matters';
COMMENT ON COLUMN sqldi_perf.server_checks.command IS 'The SQL that would mend it, or show its cause';
