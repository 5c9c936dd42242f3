-- Where each database's time goes.

-- Calls of the native AI functions are counted by the library. Those of the portable ones, and all
-- of them without the library, are counted by track_functions, which sees only the current
-- database.
CREATE OR REPLACE VIEW sqldi_perf._database_readings AS
SELECT d.datid AS subject, d.stats_reset AS since, extract(epoch FROM h.since) AS epoch,
       d.xact_commit + d.xact_rollback AS transactions, d.active_time::numeric AS active_ms,
       d.idle_in_transaction_time::numeric AS idle_ms,
       CASE WHEN sqldi_perf._is_on('track_io_timing')
            THEN d.blk_read_time::numeric + d.blk_write_time::numeric END AS io_ms,
       d.blks_hit + d.blks_read AS getpages, d.blks_read AS pages_read, d.temp_bytes, d.deadlocks,
       h.cpu_ms::numeric, h.lock_timeouts, h.statement_timeouts,
       coalesce(h.ai_calls + f.calls, h.ai_calls, f.calls) AS ai_calls,
       coalesce(h.ai_ms::numeric + f.ms, h.ai_ms::numeric, f.ms) AS ai_ms
FROM pg_stat_database d
LEFT JOIN sqldi_perf._hook_databases() h ON h.dbid = d.datid
LEFT JOIN LATERAL (
    SELECT coalesce(sum(pg_stat_get_function_calls(p.oid)), 0)::bigint AS calls,
           coalesce(sum(pg_stat_get_function_total_time(p.oid)::numeric), 0) AS ms
    FROM pg_proc p
    WHERE d.datname = current_database()
      AND proname IN ('similarity', 'semantic_cluster', 'analogy', 'commonality', 'most_similar',
                      'ai_similarity', 'ai_semantic_cluster', 'ai_analogy', 'ai_commonality',
                      'ai_predict', 'ai_probability', 'ai_surprise', 'recommend', 'recommend_for')
      AND CASE WHEN starts_with(proname, 'ai_') THEN h.ai_calls IS NULL AND probin LIKE '%sqldi'
               ELSE pronamespace = to_regnamespace('sqldi')
                    AND (proname NOT IN ('most_similar', 'recommend', 'recommend_for')
                         OR h.ai_calls IS NULL) END
) f ON d.datname = current_database() AND current_setting('track_functions') <> 'none'
WHERE d.datid <> 0;
CALL pg_temp.add_counter_source('database');

-- A reset of PostgreSQL's statistics does not reset the library's totals. The two then cover
-- different spans of time, so the library's are left out.
CREATE OR REPLACE VIEW sqldi_perf._database_intervals AS
SELECT started_at, ended_at, subject AS datid, is_total, transactions, active_ms, idle_ms, io_ms,
       deadlocks, CASE WHEN agree THEN cpu_ms END AS cpu_ms,
       CASE WHEN agree THEN lock_timeouts END AS lock_timeouts,
       CASE WHEN agree THEN statement_timeouts END AS statement_timeouts,
       CASE WHEN agree OR cpu_ms IS NULL THEN ai_calls END AS ai_calls,
       CASE WHEN agree OR cpu_ms IS NULL THEN ai_ms END AS ai_ms
FROM sqldi_perf._database_in_period,
LATERAL (SELECT (is_total AND started_at > pg_postmaster_start_time()) IS NOT TRUE) spans (agree);

CREATE OR REPLACE VIEW sqldi_perf.database_accounting AS
WITH counted AS (
    SELECT datid, min(started_at) AS since,
           sum(transactions)::bigint AS transactions, sum(active_ms + idle_ms)::float8 AS class1_ms,
           sum(active_ms)::float8 AS class2_ms,
           sqldi_perf._whole_sum(io_ms)::float8 AS class3_io_ms,
           sqldi_perf._whole_sum(cpu_ms)::float8 AS cpu_ms,
           sqldi_perf._whole_sum(ai_calls)::bigint AS ai_calls,
           sqldi_perf._whole_sum(ai_ms)::float8 AS ai_ms
    FROM sqldi_perf._database_intervals GROUP BY datid
), waited AS (
    -- The I/O timers already hold the waits for data files.
    SELECT datid, 1000 * sum(seconds) AS ms
    FROM sqldi_perf._waits_in_period JOIN counted USING (datid)
    WHERE NOT is_worker AND category NOT IN ('running', 'synchronous read')
      AND wait_event NOT IN ('DataFileWrite', 'DataFileExtend') AND (ended_at <= since) IS NOT TRUE
    GROUP BY datid
), sampling AS MATERIALIZED (
    SELECT CASE WHEN sqldi_perf._period_is_open() THEN sqldi_perf._last_sampled_at()
                ELSE (SELECT max(sampled_at) FROM sqldi_perf._snapshots
                      WHERE taken_at <= (SELECT sqldi_perf._period_end())) END AS latest,
           sqldi_perf._period_start() AS period_start, sqldi_perf._uses_history() AS is_visible
)
SELECT datname, since, transactions, class1_ms, class2_ms, class3_io_ms, class3_other_ms, cpu_ms,
       unaccounted_ms, class1_ms / n AS class1_ms_per_transaction,
       class2_ms / n AS class2_ms_per_transaction, class3_io_ms / n AS class3_io_ms_per_transaction,
       class3_other_ms / n AS class3_other_ms_per_transaction, cpu_ms / n AS cpu_ms_per_transaction,
       unaccounted_ms / n AS unaccounted_ms_per_transaction, ai_calls, ai_ms
FROM counted JOIN pg_database ON oid = datid LEFT JOIN waited USING (datid), sampling,
LATERAL (SELECT nullif(transactions, 0),
                CASE WHEN is_visible AND latest > greatest(since, period_start)
                     THEN coalesce(ms, 0) END) parts (n, class3_other_ms),
LATERAL (SELECT greatest(0, class2_ms - coalesce(class3_io_ms, 0) - coalesce(class3_other_ms, 0)
                            - coalesce(cpu_ms, 0))) rest (unaccounted_ms)
WHERE datallowconn
ORDER BY class2_ms DESC;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.database_accounting');
COMMENT ON VIEW sqldi_perf.database_accounting IS
    'Is the time in the application or in the database? For the period (Db2: accounting report)';
COMMENT ON COLUMN sqldi_perf.database_accounting.datname IS 'The database';
COMMENT ON COLUMN sqldi_perf.database_accounting.since IS
    'Where the figures begin. NULL if they go back to the start of its statistics';
COMMENT ON COLUMN sqldi_perf.database_accounting.transactions IS 'Commits and rollbacks';
COMMENT ON COLUMN sqldi_perf.database_accounting.class1_ms IS
    'Time inside transactions, the application''s included';
COMMENT ON COLUMN sqldi_perf.database_accounting.class2_ms IS 'Time running statements';
COMMENT ON COLUMN sqldi_perf.database_accounting.class3_io_ms IS
    'Time reading and writing pages. Needs track_io_timing';
COMMENT ON COLUMN sqldi_perf.database_accounting.class3_other_ms IS
    'Other waits, estimated from samples';
COMMENT ON COLUMN sqldi_perf.database_accounting.cpu_ms IS
    'CPU time of statements, from the library';
COMMENT ON COLUMN sqldi_perf.database_accounting.unaccounted_ms IS
    'class2_ms less those of its three parts that are known, and at least 0. Mostly waiting for a '
    'CPU. The parts can exceed class 2, since waits are sampled and parallel workers add their '
    'time';
COMMENT ON COLUMN sqldi_perf.database_accounting.class1_ms_per_transaction IS
    'The mean of class1_ms';
COMMENT ON COLUMN sqldi_perf.database_accounting.class2_ms_per_transaction IS
    'The mean of class2_ms';
COMMENT ON COLUMN sqldi_perf.database_accounting.class3_io_ms_per_transaction IS
    'The mean of class3_io_ms';
COMMENT ON COLUMN sqldi_perf.database_accounting.class3_other_ms_per_transaction IS
    'The mean of class3_other_ms';
COMMENT ON COLUMN sqldi_perf.database_accounting.cpu_ms_per_transaction IS 'The mean of cpu_ms';
COMMENT ON COLUMN sqldi_perf.database_accounting.unaccounted_ms_per_transaction IS
    'The mean of unaccounted_ms';
COMMENT ON COLUMN sqldi_perf.database_accounting.ai_calls IS
    'Calls of the AI functions, from the library or track_functions';
COMMENT ON COLUMN sqldi_perf.database_accounting.ai_ms IS 'Time in the AI functions';
