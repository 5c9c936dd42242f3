-- The write-ahead log, checkpoints, and who writes dirty pages.

INSERT INTO sqldi_perf._defaults VALUES
    ('log_sync_ms', 10, 'Mean time of a log sync, above which the log gets advice'),
    ('log_buffers_full_per_s', 10, 'Rate of full log buffers, above which they get advice'),
    ('requested_checkpoint_pct', 50, 'Share of early checkpoints, above which they get advice'),
    ('backend_write_pct', 50, 'Share of page writes left to sessions, above which they get advice'),
    ('log_min_events', 100, 'Syncs or full buffers that advice on them needs');

-- PostgreSQL 17 moved these counters from pg_stat_bgwriter to pg_stat_checkpointer.
CREATE OR REPLACE FUNCTION sqldi_perf._checkpoints(
    OUT num_timed bigint, OUT num_requested bigint, OUT stats_reset timestamptz)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF sqldi_perf._is_postgres_16() THEN
        SELECT b.checkpoints_timed, b.checkpoints_req, b.stats_reset
        INTO num_timed, num_requested, stats_reset FROM pg_stat_bgwriter b;
    ELSE
        SELECT c.num_timed, c.num_requested, c.stats_reset
        INTO num_timed, num_requested, stats_reset FROM pg_stat_checkpointer c;
    END IF;
END
$$;

-- PostgreSQL 18 moved the log's syncs from pg_stat_wal to pg_stat_io.
CREATE OR REPLACE VIEW sqldi_perf._log_readings AS
SELECT '' AS subject, w.stats_reset AS since,
       concat(extract(epoch FROM io.stats_reset), '/', extract(epoch FROM c.stats_reset)) AS epoch,
       w.wal_bytes, w.wal_fpi, w.wal_buffers_full,
       -- Transaction IDs count the transactions that write. xact_commit includes those that only
       -- read.
       pg_snapshot_xmax(pg_current_snapshot())::text::numeric AS transaction_ids,
       coalesce((to_jsonb(w) ->> 'wal_sync')::bigint, io.syncs) AS syncs,
       CASE WHEN sqldi_perf._is_on('track_wal_io_timing')
            THEN coalesce((to_jsonb(w) ->> 'wal_sync_time')::numeric, io.sync_ms) END AS sync_ms,
       c.num_timed + c.num_requested AS checkpoints, c.num_requested AS requested_checkpoints,
       io.page_writes, io.backend_writes
FROM pg_stat_wal w, sqldi_perf._checkpoints() c,
     (SELECT max(stats_reset) AS stats_reset,
             sum(fsyncs) FILTER (WHERE object = 'wal' AND context = 'normal')::bigint AS syncs,
             sum(fsync_time::numeric) FILTER (WHERE object = 'wal' AND context = 'normal')
                 AS sync_ms,
             sum(writes) FILTER (WHERE object = 'relation' AND context = 'normal')::bigint
                 AS page_writes,
             sum(writes) FILTER (WHERE object = 'relation' AND context = 'normal'
                                   AND backend_type = 'client backend')::bigint AS backend_writes
      FROM pg_stat_io) io;
CALL pg_temp.add_counter_source('log');

CREATE OR REPLACE VIEW sqldi_perf.log_writes AS
WITH sums AS (
    SELECT min(started_at) AS since, sum(date_part('epoch', ended_at - started_at)) AS seconds,
           sum(wal_bytes) AS bytes, sum(wal_fpi) AS images, sum(syncs)::bigint AS syncs,
           sum(transaction_ids) FILTER (WHERE NOT is_total)::bigint AS commits,
           sqldi_perf._ratio(sum(sync_ms), sum(syncs) FILTER (WHERE sync_ms IS NOT NULL))
               AS sync_ms,
           sum(wal_buffers_full)::bigint AS buffers_full, sum(requested_checkpoints) AS requested,
           100 * sqldi_perf._ratio(sum(requested_checkpoints), sum(checkpoints)) AS requested_pct,
           sum(backend_writes) AS backend_writes,
           100 * sqldi_perf._ratio(sum(backend_writes), sum(page_writes)) AS backend_write_pct,
           pg_size_bytes(current_setting('max_wal_size')) AS max_wal_bytes,
           sqldi_perf._setting('log_min_events') AS min_events
    FROM sqldi_perf._log_in_period
)
SELECT since, seconds, sqldi_perf._ratio(bytes, seconds) AS bytes_per_s,
       commits AS write_transactions, sqldi_perf._ratio(bytes, commits) AS bytes_per_commit,
       sqldi_perf._ratio(images, commits) AS fpi_per_commit, syncs, sync_ms,
       sqldi_perf._ratio(commits, syncs) AS commits_per_sync, buffers_full,
       requested_pct AS requested_checkpoint_pct, backend_write_pct, advice, command
FROM sums, LATERAL (
    SELECT string_agg(advice, ' ') AS advice, string_agg(command, E'\n') AS command
    FROM (VALUES
        -- CHECKPOINT, backups and DROP DATABASE request checkpoints too, however little was logged.
        (requested >= 2 AND requested_pct > sqldi_perf._setting('requested_checkpoint_pct')
             AND bytes > requested * max_wal_bytes / 4,
         'The log''s volume forces early checkpoints: raise max_wal_size.',
         format('ALTER SYSTEM SET max_wal_size = ''%sMB''; SELECT pg_reload_conf();',
                ceil(2 * max_wal_bytes / 2 ^ 20))),
        (syncs >= min_events AND sync_ms > sqldi_perf._setting('log_sync_ms'),
         'Commits wait for slow log syncs: put pg_wal on faster storage, or commit less often.',
         'SET synchronous_commit = off; -- only where a crash may lose the last commits'),
        (buffers_full >= min_events
             AND buffers_full > seconds * sqldi_perf._setting('log_buffers_full_per_s'),
         'The log buffers fill up: raise wal_buffers.',
         format('ALTER SYSTEM SET wal_buffers = ''%sMB''; -- then restart',
                ceil(4 * pg_size_bytes(current_setting('wal_buffers')) / 2 ^ 20))),
        (backend_writes >= sqldi_perf._pool_pages()
             AND backend_write_pct > sqldi_perf._setting('backend_write_pct'),
         'Sessions write dirty pages themselves: let the background writer do more.',
         format('ALTER SYSTEM SET bgwriter_lru_maxpages = %s; SELECT pg_reload_conf();',
                greatest(400, least(2 * current_setting('bgwriter_lru_maxpages')::bigint, 1e6))))
    ) rules (applies, advice, command)
    WHERE applies) found;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.log_writes');
COMMENT ON VIEW sqldi_perf.log_writes IS
    'Is commit waiting on the log? For the period (Db2: log statistics and castout)';
COMMENT ON COLUMN sqldi_perf.log_writes.since IS 'Where the figures begin';
COMMENT ON COLUMN sqldi_perf.log_writes.seconds IS 'The time that they cover';
COMMENT ON COLUMN sqldi_perf.log_writes.bytes_per_s IS 'Log written';
COMMENT ON COLUMN sqldi_perf.log_writes.write_transactions IS
    'Transactions and subtransactions that wrote, snapshots and samples included. Needs a '
    'snapshot';
COMMENT ON COLUMN sqldi_perf.log_writes.bytes_per_commit IS 'Log per such transaction';
COMMENT ON COLUMN sqldi_perf.log_writes.fpi_per_commit IS 'Full page images per such transaction';
COMMENT ON COLUMN sqldi_perf.log_writes.syncs IS
    'Syncs of the log. None with fsync off, or a wal_sync_method of open_*';
COMMENT ON COLUMN sqldi_perf.log_writes.sync_ms IS 'Mean time per sync. Needs track_wal_io_timing';
COMMENT ON COLUMN sqldi_perf.log_writes.commits_per_sync IS 'Above 1, commits share their syncs';
COMMENT ON COLUMN sqldi_perf.log_writes.buffers_full IS 'Writes forced by full log buffers';
COMMENT ON COLUMN sqldi_perf.log_writes.requested_checkpoint_pct IS
    'Checkpoints that came before their time';
COMMENT ON COLUMN sqldi_perf.log_writes.backend_write_pct IS
    'Page writes that sessions did themselves, bulk work aside';
COMMENT ON COLUMN sqldi_perf.log_writes.advice IS 'What to do, if anything';
COMMENT ON COLUMN sqldi_perf.log_writes.command IS 'The commands for it, one to a line';
