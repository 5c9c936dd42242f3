-- Maintenance commands, running and finished. A finished one is known from the library's hook, from
-- the tables' counters, or from samples; where several saw it, the first of those is kept.

INSERT INTO sqldi_perf._defaults VALUES
    ('utility_min_runs', 3, 'Timed runs of a command on a relation before they have a median');

CREATE OR REPLACE VIEW sqldi_perf._running_utilities AS
SELECT p.pid, p.relid, p.phase, 100 * sqldi_perf._ratio(p.done, p.total) AS pct_done,
       CASE a.backend_type WHEN 'autovacuum worker' THEN 'AUTO' ELSE '' END || p.utility AS utility,
       -- VACUUM starts a transaction for each table, so that tells when it began this one.
       CASE WHEN p.utility IN ('VACUUM', 'ANALYZE') THEN greatest(a.xact_start, a.query_start)
            ELSE a.query_start END AS started_at
FROM (SELECT pid, datname, relid, 'VACUUM', phase, heap_blks_scanned, heap_blks_total
      FROM pg_stat_progress_vacuum
      UNION ALL
      SELECT pid, datname, relid, 'ANALYZE', phase, sample_blks_scanned, sample_blks_total
      FROM pg_stat_progress_analyze
      UNION ALL
      SELECT pid, datname, relid, command, phase, heap_blks_scanned, heap_blks_total
      FROM pg_stat_progress_cluster
      UNION ALL
      SELECT pid, datname, relid, replace(command, ' CONCURRENTLY', ''), phase,
             CASE blocks_total WHEN 0 THEN tuples_done ELSE blocks_done END,
             CASE blocks_total WHEN 0 THEN tuples_total ELSE blocks_total END
      FROM pg_stat_progress_create_index
      UNION ALL
      SELECT pid, datname, relid, command, NULL, bytes_processed, bytes_total
      FROM pg_stat_progress_copy
      UNION ALL
      SELECT pid, current_database(), 0, 'BASE BACKUP', phase, backup_streamed, backup_total
      FROM pg_stat_progress_basebackup
     ) p (pid, datname, relid, utility, phase, done, total)
JOIN pg_stat_activity a USING (pid)
WHERE p.datname = current_database() AND a.query_start IS NOT NULL AND p.utility IS NOT NULL;

CREATE OR REPLACE FUNCTION sqldi_perf._relation_name(relid oid) RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT format('%s.%I', relnamespace::regnamespace, relname)
        FROM pg_class WHERE oid = relid);

CREATE OR REPLACE VIEW sqldi_perf._hooked_utilities AS
SELECT 'hook' AS source, utility, coalesce(relid, 0) AS relid,
       sqldi_perf._relation_name(relid) AS relation, pid, started_at,
       started_at + elapsed_ms * interval '1 ms' AS ended_at, 1::bigint AS runs, elapsed_ms, cpu_ms,
       CASE WHEN succeeded THEN 'succeeded' ELSE 'failed' END AS status
FROM sqldi_perf._hook_utilities()
WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND NOT EXISTS (SELECT FROM pg_class
                  WHERE oid = relid AND relnamespace = to_regnamespace('sqldi_perf'));

-- The stored rows of runs that the library's hook has recorded too. The hook's record is exact, and
-- replaces them.
CREATE OR REPLACE VIEW sqldi_perf._superseded_utilities AS
WITH hooked AS MATERIALIZED (
    SELECT pid, relid, started_at, ended_at FROM sqldi_perf._hooked_utilities
), recent AS MATERIALIZED (
    SELECT ctid AS row_id, * FROM sqldi_perf._history_utilities
    WHERE source <> 'hook' AND ended_at >= (SELECT min(started_at) FROM hooked)
)
SELECT row_id FROM recent u JOIN hooked h USING (pid)
WHERE u.started_at <= h.ended_at AND u.ended_at >= h.started_at
UNION
SELECT row_id FROM recent u JOIN hooked h USING (relid)
WHERE u.utility IN ('VACUUM', 'ANALYZE') AND u.source = 'counters'
  AND u.ended_at BETWEEN h.started_at AND h.ended_at + interval '10 ms';

CREATE OR REPLACE FUNCTION sqldi_perf._sample_utilities(sampled_at timestamptz) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    INSERT INTO sqldi_perf._history_utilities
    SELECT 'samples', utility, relid, sqldi_perf._relation_name(relid), pid, started_at, seen_at, 1,
           1000 * extract(epoch FROM seen_at - started_at), NULL, 'ended'
    FROM sqldi_perf._running_utilities,
         LATERAL (SELECT greatest(sampled_at, started_at)) s (seen_at)
    ON CONFLICT (started_at, pid, relid, utility, source)
    DO UPDATE SET ended_at = excluded.ended_at, elapsed_ms = excluded.elapsed_ms;
END
$$;

-- PostgreSQL 18 added these timers.
CREATE OR REPLACE FUNCTION sqldi_perf._total_utility_ms(relid oid, utility text)
RETURNS double precision
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    timer regproc := to_regproc(format('pg_stat_get_total_%s_time', lower(utility)));
    total double precision;
BEGIN
    IF timer IS NOT NULL THEN
        EXECUTE format('SELECT %s($1)', timer) INTO total USING relid;
    END IF;
    RETURN total;
END
$$;

CREATE OR REPLACE FUNCTION sqldi_perf._store_counted_utilities(previous_at timestamptz) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    this_epoch bigint := sqldi_perf._relation_epoch();
BEGIN
    WITH moved AS MATERIALIZED (
        SELECT r.relid, r.name, c.*, sqldi_perf._total_utility_ms(r.relid, c.utility) AS total_ms,
               old.runs AS old_runs, old.total_ms AS old_ms, old.epoch <> this_epoch AS was_reset,
               c.last_at > coalesce(old.last_at, previous_at) AS is_new
        FROM sqldi_perf._relations r
        CROSS JOIN LATERAL (VALUES
            ('VACUUM', pg_stat_get_last_vacuum_time(relid), pg_stat_get_vacuum_count(relid)),
            ('ANALYZE', pg_stat_get_last_analyze_time(relid), pg_stat_get_analyze_count(relid)),
            ('AUTOVACUUM', pg_stat_get_last_autovacuum_time(relid),
             pg_stat_get_autovacuum_count(relid)),
            ('AUTOANALYZE', pg_stat_get_last_autoanalyze_time(relid),
             pg_stat_get_autoanalyze_count(relid))) c (utility, last_at, runs)
        LEFT JOIN sqldi_perf._history_utility_counts old USING (relid, utility)
        WHERE r.relkind <> 'i' AND NOT r.is_internal AND c.last_at IS NOT NULL
          AND (c.last_at, this_epoch) IS DISTINCT FROM (old.last_at, old.epoch)
    ), remembered AS (
        INSERT INTO sqldi_perf._history_utility_counts
        SELECT relid, utility, this_epoch, last_at, runs, total_ms FROM moved
        ON CONFLICT (relid, utility) DO UPDATE
        SET (epoch, last_at, runs, total_ms)
          = (excluded.epoch, excluded.last_at, excluded.runs, excluded.total_ms)
    ), sampled AS (
        DELETE FROM sqldi_perf._history_utilities u USING moved m
        WHERE u.source = 'samples' AND (u.relid, u.utility) = (m.relid, m.utility) AND m.is_new
          AND u.ended_at > previous_at - interval '1 minute' AND u.started_at <= m.last_at
          AND u.ended_at > m.last_at - 3 * sqldi_perf._setting('sample_seconds') * interval '1 s'
        RETURNING u.relid, u.utility, u.started_at
    )
    INSERT INTO sqldi_perf._history_utilities
    SELECT 'counters', utility, relid, name, NULL, last_at - ms * interval '1 ms', last_at, added,
           ms, NULL, 'succeeded'
    FROM moved
    LEFT JOIN (SELECT relid, utility, max(started_at) AS seen_starting FROM sampled GROUP BY 1, 2) s
         USING (relid, utility),
    LATERAL (SELECT CASE WHEN was_reset IS NOT TRUE AND runs > coalesce(old_runs, 0)
                         THEN runs - coalesce(old_runs, 0) END) a (added),
    LATERAL (SELECT coalesce((total_ms - coalesce(old_ms, 0)) / added,
                             1000 * extract(epoch FROM last_at - seen_starting))) e (ms)
    WHERE is_new;

    DELETE FROM sqldi_perf._history_utility_counts c
    WHERE epoch <> this_epoch OR NOT EXISTS (SELECT FROM pg_class WHERE oid = c.relid);
END
$$;

CREATE OR REPLACE FUNCTION sqldi_perf._collect_utilities(snapshot_id bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM sqldi_perf._store_counted_utilities((
        SELECT taken_at FROM sqldi_perf._history_snapshots s
        WHERE s.snapshot_id < _collect_utilities.snapshot_id ORDER BY s.snapshot_id DESC LIMIT 1));
    DELETE FROM sqldi_perf._history_utilities
    WHERE ctid = ANY (ARRAY(TABLE sqldi_perf._superseded_utilities));
    INSERT INTO sqldi_perf._history_utilities
    SELECT * FROM sqldi_perf._hooked_utilities WHERE ended_at >= (SELECT sqldi_perf._oldest_kept())
    ON CONFLICT DO NOTHING;
END
$$;

CREATE OR REPLACE FUNCTION sqldi_perf._forget_utilities(before timestamptz) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM sqldi_perf._history_utilities WHERE ended_at < before;
END;

CREATE OR REPLACE VIEW sqldi_perf._finished_utilities WITH (security_barrier) AS
SELECT * FROM (
    SELECT * FROM sqldi_perf._history_utilities u
    WHERE ctid NOT IN (TABLE sqldi_perf._superseded_utilities)
      AND (source <> 'samples' OR (pid, started_at, relid) NOT IN (
               SELECT pid, started_at, relid FROM sqldi_perf._running_utilities))
    UNION ALL
    SELECT * FROM sqldi_perf._hooked_utilities h
    WHERE NOT EXISTS (
        SELECT FROM sqldi_perf._history_utilities u
        WHERE (u.started_at, u.pid, u.relid, u.source) = (h.started_at, h.pid, h.relid, 'hook'))
) finished
WHERE (SELECT sqldi_perf._may_monitor());

CREATE OR REPLACE VIEW sqldi_perf.utility_history AS
WITH runs AS MATERIALIZED (
    SELECT utility, relation, started_at, ended_at, runs, elapsed_ms, cpu_ms, status,
           NULL AS phase, NULL::float8 AS pct_done, source
    FROM sqldi_perf._finished_utilities
    UNION ALL
    SELECT utility, sqldi_perf._relation_name(relid), started_at, NULL, 1,
           1000 * extract(epoch FROM clock_timestamp() - started_at)::float8, NULL, 'running',
           phase, pct_done, 'progress'
    FROM sqldi_perf._running_utilities
), medians AS MATERIALIZED (
    -- Arrays can be gathered by hashing, where a percentile would have all runs sorted by name.
    SELECT utility, relation,
           (SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY ms) FROM unnest(times) ms)
               AS median_ms
    FROM (SELECT utility, relation, array_agg(elapsed_ms) AS times
          FROM runs WHERE status IN ('succeeded', 'ended') AND elapsed_ms IS NOT NULL
          GROUP BY utility, relation) timed
    WHERE cardinality(times) >= (SELECT sqldi_perf._setting('utility_min_runs'))
)
SELECT utility, relation, started_at, ended_at, runs, elapsed_ms, cpu_ms, status, phase, pct_done,
       sqldi_perf._ratio(elapsed_ms, median_ms) AS ratio_to_median, source
FROM runs LEFT JOIN medians USING (utility, relation)
ORDER BY ended_at DESC;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.utility_history');
COMMENT ON VIEW sqldi_perf.utility_history IS
    'What maintenance ran in this database, and was it slower than usual? (Db2: SYSUTILITIES)';
COMMENT ON COLUMN sqldi_perf.utility_history.utility IS
    'The command. AUTOVACUUM and AUTOANALYZE are autovacuum''s';
COMMENT ON COLUMN sqldi_perf.utility_history.relation IS 'What it worked on';
COMMENT ON COLUMN sqldi_perf.utility_history.started_at IS 'When it began';
COMMENT ON COLUMN sqldi_perf.utility_history.ended_at IS 'When it ended, or was last sampled';
COMMENT ON COLUMN sqldi_perf.utility_history.runs IS
    '1, unless counters show several runs between two snapshots. NULL across a reset';
COMMENT ON COLUMN sqldi_perf.utility_history.elapsed_ms IS
    'Time so far, or the mean of the runs. From samples it is a lower bound';
COMMENT ON COLUMN sqldi_perf.utility_history.cpu_ms IS 'CPU time, from the hook';
COMMENT ON COLUMN sqldi_perf.utility_history.status IS
    'running, succeeded, failed, or ended when the outcome is unknown';
COMMENT ON COLUMN sqldi_perf.utility_history.phase IS 'What a running command is doing';
COMMENT ON COLUMN sqldi_perf.utility_history.pct_done IS 'How far its scan or phase has come';
COMMENT ON COLUMN sqldi_perf.utility_history.ratio_to_median IS
    'elapsed_ms over the median for this command and relation. NULL until there are three runs';
COMMENT ON COLUMN sqldi_perf.utility_history.source IS
    'progress, hook, counters or samples. The library (hook) gives each table of a command the '
    'whole time; counters include autovacuum; samples lack the outcome';
