-- What each top-level statement costs. The history has a row for each interval in which a statement
-- ran, and later one for each such hour. It holds no text, which can contain passwords.

INSERT INTO sqldi_perf._defaults VALUES
    ('statement_detail_hours', 1, 'Age at which the history of statements is merged into hours'),
    ('spill_mb', 1, 'Temporary files per call, above which a statement gets advice');

-- No rows unless pg_stat_statements is installed, preloaded, up to date and open to the caller.
CREATE OR REPLACE FUNCTION sqldi_perf._statement_totals(with_text boolean)
RETURNS TABLE (since timestamptz, dbid oid, userid oid, queryid bigint, calls float8, plans float8,
               elapsed_ms float8, io_ms float8, temp_io_ms float8, getpages float8, rows float8,
               wal_bytes float8, temp_blocks float8, query text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    home text := sqldi_perf._schema_of('pg_stat_statements');
    since_sql text := 'stats_since';
    table_io_sql text :=
        'shared_blk_read_time + shared_blk_write_time + local_blk_read_time + local_blk_write_time';
BEGIN
    -- PostgreSQL 16 knows only when all statements were reset, and does not time temporary tables.
    IF sqldi_perf._is_postgres_16() THEN
        since_sql := format('(SELECT stats_reset FROM %s.pg_stat_statements_info())', home);
        table_io_sql := 'CASE WHEN local_blks_read + local_blks_written = 0 '
                        'THEN blk_read_time + blk_write_time END';
    END IF;
    IF home IS NOT NULL THEN
        RETURN QUERY EXECUTE format($query$
            SELECT %s, dbid, userid, queryid, calls::float8, plans::float8,
                   total_plan_time + total_exec_time,
                   %s + temp_blk_read_time + temp_blk_write_time,
                   temp_blk_read_time + temp_blk_write_time,
                   (shared_blks_hit + shared_blks_read + local_blks_hit + local_blks_read)::float8,
                   rows::float8, wal_bytes::float8, temp_blks_written::float8, query
            FROM %s.pg_stat_statements($1) WHERE toplevel AND queryid IS NOT NULL
            $query$, since_sql, table_io_sql, home) USING with_text;
    END IF;
EXCEPTION WHEN object_not_in_prerequisite_state OR undefined_column OR undefined_function
               OR insufficient_privilege THEN
    RETURN;
END
$$;

CREATE OR REPLACE VIEW sqldi_perf._statement_readings AS
SELECT s.since AS started_at, statement_timestamp() AS ended_at, dbid, userid, queryid, s.calls,
       plans, elapsed_ms, io_ms, temp_io_ms, getpages, rows, wal_bytes, temp_blocks,
       h.calls::float8 AS cpu_calls, h.cpu_ms, h.plan_id, h.since AS cpu_since
FROM sqldi_perf._statement_totals(false) s
LEFT JOIN sqldi_perf._hook_statements() h USING (dbid, userid, queryid);

CREATE OR REPLACE VIEW sqldi_perf._earlier_statements WITH (security_barrier) AS
SELECT * FROM sqldi_perf._last_statements WHERE (SELECT sqldi_perf._uses_history());
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._earlier_statements');

-- Whether a statement has gone on counting since the earlier reading. On PostgreSQL 16, a counter
-- that has gone down is the only sign that the statement was evicted and has come back.
CREATE OR REPLACE FUNCTION sqldi_perf._continues(
    later sqldi_perf._last_statements, earlier sqldi_perf._last_statements) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN later.started_at = earlier.started_at
   AND least(later.calls - earlier.calls, later.plans - earlier.plans, later.rows - earlier.rows,
             later.elapsed_ms - earlier.elapsed_ms, later.io_ms - earlier.io_ms,
             later.temp_io_ms - earlier.temp_io_ms, later.getpages - earlier.getpages,
             later.wal_bytes - earlier.wal_bytes, later.temp_blocks - earlier.temp_blocks) >= 0;

-- The roles whose statements the latest snapshot could see. A statement of theirs that the snapshot
-- lacks must be newer. The snapshot ran as the schema's owner, who sees other roles' statements
-- only as a superuser or with pg_monitor.
CREATE OR REPLACE FUNCTION sqldi_perf._roles_in_snapshot() RETURNS SETOF oid
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT seen.oid
    FROM pg_namespace JOIN pg_roles owner ON owner.oid = nspowner, pg_roles seen
    WHERE nspname = 'sqldi_perf' AND EXISTS (SELECT FROM sqldi_perf._earlier_statements)
      AND (seen.oid = nspowner OR owner.rolsuper
           OR EXISTS (SELECT FROM sqldi_perf._earlier_statements WHERE userid <> nspowner));
END;

-- What the readings add to those of the snapshot at previous_at. A statement that was reset or
-- evicted since then counts from zero.
CREATE OR REPLACE FUNCTION sqldi_perf._statement_changes(
    readings sqldi_perf._last_statements[], previous_at timestamptz)
RETURNS SETOF sqldi_perf._history_statements
LANGUAGE sql STABLE SET enable_nestloop = off SET jit = off
BEGIN ATOMIC
    SELECT greatest(previous_at, r.started_at), r.ended_at, r.dbid, r.userid, r.queryid,
           r.calls - coalesce(e.calls, 0),
           -- A utility statement is never planned.
           CASE WHEN r.plans > 0 AND (SELECT sqldi_perf._is_on('pg_stat_statements.track_planning'))
                THEN r.plans - coalesce(e.plans, 0) END,
           r.elapsed_ms - coalesce(e.elapsed_ms, 0),
           CASE WHEN is_timed THEN r.io_ms - coalesce(e.io_ms, 0) END,
           CASE WHEN is_timed THEN r.temp_io_ms - coalesce(e.temp_io_ms, 0) END,
           r.getpages - coalesce(e.getpages, 0), r.rows - coalesce(e.rows, 0),
           r.wal_bytes - coalesce(e.wal_bytes, 0), r.temp_blocks - coalesce(e.temp_blocks, 0),
           r.cpu_calls - CASE WHEN r.cpu_since = e.cpu_since THEN e.cpu_calls ELSE 0 END,
           r.cpu_ms - CASE WHEN r.cpu_since = e.cpu_since THEN e.cpu_ms ELSE 0 END, r.plan_id
    FROM unnest(readings) r
    LEFT JOIN sqldi_perf._earlier_statements e
        ON (e.queryid, e.dbid, e.userid) = (r.queryid, r.dbid, r.userid)
       AND sqldi_perf._continues(r, ROW(e.*)),
    LATERAL (SELECT (SELECT sqldi_perf._is_on('track_io_timing'))) timing (is_timed)
    WHERE r.calls > coalesce(e.calls, 0)
      AND (e.calls IS NOT NULL OR r.started_at >= previous_at
           OR sqldi_perf._is_postgres_16()
              AND r.userid IN (SELECT sqldi_perf._roles_in_snapshot()));
END;

CREATE OR REPLACE FUNCTION sqldi_perf._read_statements() RETURNS sqldi_perf._last_statements[]
LANGUAGE sql
RETURN ARRAY(SELECT ROW(r.*)::sqldi_perf._last_statements FROM sqldi_perf._statement_readings r);
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._statement_readings');

CREATE OR REPLACE FUNCTION sqldi_perf._collect_statements(snapshot_id bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off
AS $$
DECLARE
    taken_at timestamptz := sqldi_perf._taken_at(snapshot_id);
    previous_at timestamptz := sqldi_perf._taken_before(snapshot_id);
    readings sqldi_perf._last_statements[] := sqldi_perf._read_statements();
BEGIN
    INSERT INTO sqldi_perf._history_statements
    SELECT started_at, taken_at, dbid, userid, queryid, calls, plans, elapsed_ms, io_ms, temp_io_ms,
           getpages, rows, wal_bytes, temp_blocks, cpu_calls, cpu_ms, plan_id
    FROM sqldi_perf._statement_changes(readings, previous_at) WHERE previous_at IS NOT NULL;

    DELETE FROM sqldi_perf._last_statements l
    WHERE NOT EXISTS (SELECT FROM unnest(readings) r
                      WHERE (r.queryid, r.dbid, r.userid, r.calls)
                          = (l.queryid, l.dbid, l.userid, l.calls)
                        AND sqldi_perf._continues(r, l));
    INSERT INTO sqldi_perf._last_statements SELECT * FROM unnest(readings) ON CONFLICT DO NOTHING;
END
$$;

-- True if there was anything to merge.
CREATE OR REPLACE FUNCTION sqldi_perf._merge_statement_hours() RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    hours double precision := least(sqldi_perf._setting('statement_detail_hours'), 1e6);
    cut timestamptz := date_trunc('hour', now() - hours * interval '1 hour', 'UTC');
BEGIN
    WITH merged AS (
        DELETE FROM sqldi_perf._history_statements WHERE ended_at < cut RETURNING *
    )
    INSERT INTO sqldi_perf._history_statement_hours
    SELECT min(started_at), max(ended_at), dbid, userid, queryid, sum(calls),
           CASE count(plans) WHEN count(*) THEN sum(plans) END, sum(elapsed_ms),
           CASE count(io_ms) WHEN count(*) THEN sum(io_ms) END,
           CASE count(temp_io_ms) WHEN count(*) THEN sum(temp_io_ms) END, sum(getpages), sum(rows),
           sum(wal_bytes), sum(temp_blocks), sum(cpu_calls), sum(cpu_ms),
           mode() WITHIN GROUP (ORDER BY plan_id)
    FROM merged GROUP BY date_trunc('hour', ended_at, 'UTC'), queryid, dbid, userid;
    RETURN FOUND;
END
$$;

CREATE OR REPLACE FUNCTION sqldi_perf._forget_statements(before timestamptz) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM sqldi_perf._history_statements WHERE ended_at < before;
    DELETE FROM sqldi_perf._history_statement_hours WHERE ended_at < before;
END;

CREATE OR REPLACE VIEW sqldi_perf._stored_statements AS
SELECT * FROM sqldi_perf._history_statements
UNION ALL
SELECT * FROM sqldi_perf._history_statement_hours;

-- With no snapshot to go by, this is each statement's total.
CREATE OR REPLACE VIEW sqldi_perf._statements_in_period WITH (security_barrier) AS
SELECT * FROM sqldi_perf._stored_statements
WHERE ended_at > (SELECT sqldi_perf._period_start())
  AND ended_at <= (SELECT sqldi_perf._period_end()) AND (SELECT sqldi_perf._uses_history())
UNION ALL
SELECT * FROM sqldi_perf._statement_changes(
    sqldi_perf._read_statements(),
    coalesce((SELECT max(taken_at) FROM sqldi_perf._snapshots
              WHERE EXISTS (SELECT FROM sqldi_perf._earlier_statements)
                 OR EXISTS (SELECT FROM sqldi_perf._stored_statements)), '-infinity'))
WHERE (SELECT sqldi_perf._period_is_open());

CREATE OR REPLACE VIEW sqldi_perf._statement_sums AS
WITH sums AS (
    SELECT dbid, userid, queryid, min(started_at) AS since, sum(calls) AS calls,
           sum(elapsed_ms) AS elapsed_ms, sum(getpages) AS getpages, sum(wal_bytes) AS wal_bytes,
           sum(temp_blocks) * current_setting('block_size')::integer AS temp_bytes,
           sum(plans) / sum(calls) FILTER (WHERE plans IS NOT NULL) AS plans_per_call,
           CASE count(io_ms) WHEN count(*) THEN sum(io_ms) END AS io_ms,
           CASE count(temp_io_ms) WHEN count(*) THEN sum(temp_io_ms) END AS temp_io_ms,
           sum(calls) * sqldi_perf._ratio(sum(cpu_ms), sum(cpu_calls)) AS cpu_ms
    FROM sqldi_perf._statements_in_period GROUP BY queryid, dbid, userid
)
SELECT sums.*, datname, rolname AS usename, query
FROM sums
LEFT JOIN (SELECT dbid, userid, queryid, query FROM sqldi_perf._statement_totals(true)) texts
     USING (dbid, userid, queryid)
LEFT JOIN pg_database d ON d.oid = dbid LEFT JOIN pg_roles r ON r.oid = userid;

CREATE OR REPLACE VIEW sqldi_perf.statement_accounting AS
SELECT queryid, datname, usename, query, since, calls::bigint, elapsed_ms AS class2_ms,
       io_ms AS class3_io_ms, cpu_ms,
       greatest(0, elapsed_ms - coalesce(io_ms, 0) - coalesce(cpu_ms, 0)) AS other_ms,
       getpages / calls AS getpages_per_call, wal_bytes / calls AS wal_bytes_per_call,
       CASE WHEN plans_per_call > 1 THEN 0 ELSE 100 * (1 - plans_per_call) END AS plan_reuse_pct,
       100 * sqldi_perf._ratio(elapsed_ms, sum(elapsed_ms) OVER ()) AS pct_of_total
FROM sqldi_perf._statement_sums
ORDER BY elapsed_ms DESC;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.statement_accounting');
COMMENT ON VIEW sqldi_perf.statement_accounting IS
    'Which statement costs most, and why? For the period. Needs pg_stat_statements (Db2: package '
    'accounting)';
COMMENT ON COLUMN sqldi_perf.statement_accounting.queryid IS 'As in pg_stat_statements';
COMMENT ON COLUMN sqldi_perf.statement_accounting.datname IS 'The database';
COMMENT ON COLUMN sqldi_perf.statement_accounting.usename IS 'The role that ran it';
COMMENT ON COLUMN sqldi_perf.statement_accounting.query IS
    'Its text, while pg_stat_statements has it';
COMMENT ON COLUMN sqldi_perf.statement_accounting.since IS 'Where its figures begin';
COMMENT ON COLUMN sqldi_perf.statement_accounting.calls IS
    'Successful executions. On PostgreSQL 16, this and the times can be too low for a statement '
    'that pg_stat_statements evicted between two snapshots. Nested statements have no rows';
COMMENT ON COLUMN sqldi_perf.statement_accounting.class2_ms IS 'Time planning and executing';
COMMENT ON COLUMN sqldi_perf.statement_accounting.class3_io_ms IS
    'Time reading and writing blocks, parallel workers'' included. Needs track_io_timing. On '
    'PostgreSQL 16, NULL for a statement that has read or written a temporary table';
COMMENT ON COLUMN sqldi_perf.statement_accounting.cpu_ms IS
    'CPU time, parallel workers'' included, from the library. Planning and execution, not parsing '
    'or the commit. In a quick run of statements under 0.25 ms, one in 31 reads the clock for all';
COMMENT ON COLUMN sqldi_perf.statement_accounting.other_ms IS
    'class2_ms less I/O and CPU time where those are known, and at least 0';
COMMENT ON COLUMN sqldi_perf.statement_accounting.getpages_per_call IS 'Buffer hits and reads';
COMMENT ON COLUMN sqldi_perf.statement_accounting.wal_bytes_per_call IS 'Log written';
COMMENT ON COLUMN sqldi_perf.statement_accounting.plan_reuse_pct IS
    'Calls that needed no planning. Needs pg_stat_statements.track_planning';
COMMENT ON COLUMN sqldi_perf.statement_accounting.pct_of_total IS
    'Its share of all statements'' class2_ms';

-- These sort in maintenance_work_mem.
CREATE OR REPLACE FUNCTION sqldi_perf._is_maintenance(query text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(query ~* '^(\s|/\*.*?\*/|--[^\n]*\n)*(CREATE\s+(UNIQUE\s+)?INDEX|REINDEX|CLUSTER|VACUUM|ALTER\s+TABLE)\M', false);

CREATE OR REPLACE VIEW sqldi_perf.sort_spills AS
SELECT queryid, datname, usename, query, calls::bigint, temp_bytes / calls AS temp_bytes_per_call,
       temp_io_ms, 100 * sqldi_perf._ratio(temp_io_ms, elapsed_ms) AS pct_of_elapsed,
       CASE WHEN NOT is_large THEN NULL
            WHEN needed_mb <= present_mb
            THEN format('It would fit in the usual %s of %sMB: its session has less, or only some calls spill.',
                        setting, round(present_mb))
            WHEN needed_mb <= 1024
            THEN format('Raise %s for this statement alone, or index the order that it needs.', setting)
            ELSE 'Too large for memory: have it sort or hash fewer rows or columns, or give it an '
                 'index in the order it needs.' END AS advice,
       CASE WHEN is_large AND needed_mb > present_mb AND needed_mb <= 1024
            THEN format('SET %s = ''%sMB''; -- in the session that runs it', setting, needed_mb)
       END AS command
FROM sqldi_perf._statement_sums,
-- Rows take about three times the room in memory that they take in a file.
LATERAL (SELECT temp_bytes / calls > 2 ^ 20 * (SELECT sqldi_perf._setting('spill_mb')),
                2 ^ ceil(ln(greatest(8, 3 * temp_bytes / calls / 2 ^ 20)) / ln(2)),
                CASE WHEN sqldi_perf._is_maintenance(query) THEN 'maintenance_work_mem' ELSE 'work_mem' END
        ) size (is_large, needed_mb, setting),
-- The value for the statement's role and database, or else this session's.
LATERAL (SELECT coalesce(
    (SELECT split_part(item, '=', 2) FROM pg_db_role_setting, unnest(setconfig) item
     WHERE setrole IN (0, userid) AND setdatabase IN (0, dbid) AND starts_with(item, setting || '=')
     ORDER BY setrole DESC, setdatabase DESC LIMIT 1), current_setting(setting))) g (given),
LATERAL (SELECT pg_size_bytes(regexp_replace(given, '^([\d.]+)$', '\1kB')) / 2 ^ 20) p (present_mb)
WHERE temp_bytes > 0
ORDER BY temp_bytes DESC;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.sort_spills');
COMMENT ON VIEW sqldi_perf.sort_spills IS
    'What outgrows work_mem? For the period. Needs pg_stat_statements (Db2: sort pool and work '
    'files)';
COMMENT ON COLUMN sqldi_perf.sort_spills.queryid IS 'As in pg_stat_statements';
COMMENT ON COLUMN sqldi_perf.sort_spills.datname IS 'The database';
COMMENT ON COLUMN sqldi_perf.sort_spills.usename IS 'The role that ran it';
COMMENT ON COLUMN sqldi_perf.sort_spills.query IS 'Its text, while pg_stat_statements has it';
COMMENT ON COLUMN sqldi_perf.sort_spills.calls IS 'Executions, whether they spilled or not';
COMMENT ON COLUMN sqldi_perf.sort_spills.temp_bytes_per_call IS
    'Written to temporary files by sorts, hashes and materializations';
COMMENT ON COLUMN sqldi_perf.sort_spills.temp_io_ms IS
    'Time reading and writing them. Needs track_io_timing';
COMMENT ON COLUMN sqldi_perf.sort_spills.pct_of_elapsed IS
    'temp_io_ms as a share of the statement''s time';
COMMENT ON COLUMN sqldi_perf.sort_spills.advice IS 'What to do, if anything';
COMMENT ON COLUMN sqldi_perf.sort_spills.command IS 'A value to try: three times the spill, for that statement alone, since each sort may take as much';
