-- Statements whose latest calls are much slower than their median.

INSERT INTO sqldi_perf._defaults VALUES
    ('regression_min_calls', 10, 'Calls that a statement needs, both lately and in its baseline'),
    ('regression_factor', 2, 'Growth in time, getpages or rows that counts as a regression'),
    ('regression_min_ms', 10, 'Time that the latest calls must have lost, all together'),
    ('regression_min_hours', 3, 'Merged hours that a statement needs to be judged by them alone');

CREATE OR REPLACE FUNCTION sqldi_perf._derive_statement_baselines(snapshot_id bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF sqldi_perf._merge_statement_hours()
       OR NOT EXISTS (SELECT FROM sqldi_perf._history_statement_hours) THEN
        DELETE FROM sqldi_perf._statement_baselines;
        INSERT INTO sqldi_perf._statement_baselines
        SELECT queryid, dbid, userid,
               percentile_cont(0.5) WITHIN GROUP (ORDER BY elapsed_ms / calls),
               percentile_cont(0.5) WITHIN GROUP (ORDER BY getpages / calls),
               percentile_cont(0.5) WITHIN GROUP (ORDER BY rows / calls),
               mode() WITHIN GROUP (ORDER BY plan_id), count(*)
        FROM sqldi_perf._history_statement_hours
        WHERE ended_at >= (SELECT greatest(now() - interval '14 days', sqldi_perf._oldest_kept()))
        GROUP BY queryid, dbid, userid
        HAVING sum(calls) >= (SELECT sqldi_perf._setting('regression_min_calls'));
    END IF;
END
$$;

-- For each statement, the fewest of its latest intervals in the period that add up to enough calls.
CREATE OR REPLACE VIEW sqldi_perf._latest_calls AS
SELECT queryid, dbid, userid, min(started_at) AS since, min(ended_at) AS first_ended_at,
       sum(calls) AS calls, sum(elapsed_ms) / sum(calls) AS ms,
       sum(getpages) / sum(calls) AS getpages, sum(rows) / sum(calls) AS rows,
       max(plan_id) FILTER (WHERE later_calls = 0) AS plan_id
FROM (SELECT queryid, dbid, userid, started_at, ended_at, calls, elapsed_ms, getpages, rows,
             plan_id,
             sum(calls) OVER (PARTITION BY queryid, dbid, userid ORDER BY ended_at DESC
                              ROWS UNBOUNDED PRECEDING) - calls AS later_calls
      FROM sqldi_perf._statements_in_period) intervals
WHERE later_calls < (SELECT greatest(1, sqldi_perf._setting('regression_min_calls')))
GROUP BY queryid, dbid, userid
HAVING sum(calls) >= (SELECT sqldi_perf._setting('regression_min_calls'));

CREATE OR REPLACE VIEW sqldi_perf._regressions WITH (security_barrier) AS
WITH latest AS MATERIALIZED (
    SELECT * FROM sqldi_perf._latest_calls
    WHERE calls * ms >= (SELECT sqldi_perf._setting('regression_min_ms'))
      AND (SELECT sqldi_perf._uses_history())
), young AS MATERIALIZED (
    SELECT queryid, dbid, userid, first_ended_at FROM latest l
    WHERE NOT EXISTS (SELECT FROM sqldi_perf._statement_baselines b
                      WHERE (b.queryid, b.dbid, b.userid) = (l.queryid, l.dbid, l.userid)
                        AND hours >= (SELECT sqldi_perf._setting('regression_min_hours')))
), young_baselines (queryid, dbid, userid, ms, getpages, rows, plan_id) AS (
    SELECT queryid, dbid, userid, percentile_cont(0.5) WITHIN GROUP (ORDER BY elapsed_ms / calls),
           percentile_cont(0.5) WITHIN GROUP (ORDER BY getpages / calls),
           percentile_cont(0.5) WITHIN GROUP (ORDER BY rows / calls),
           mode() WITHIN GROUP (ORDER BY plan_id)
    FROM sqldi_perf._history_statements JOIN young USING (queryid, dbid, userid)
    WHERE ended_at < first_ended_at AND EXISTS (SELECT FROM young)
    GROUP BY queryid, dbid, userid
    HAVING sum(calls) >= (SELECT sqldi_perf._setting('regression_min_calls'))
), baselines AS (
    SELECT DISTINCT ON (queryid, dbid, userid) *
    FROM (SELECT *, 0 AS hours FROM young_baselines
          UNION ALL SELECT * FROM sqldi_perf._statement_baselines) both_kinds
    ORDER BY queryid, dbid, userid, hours
)
SELECT queryid, datname, rolname AS usename, query, l.since, l.calls::bigint, b.ms AS baseline_ms,
       l.ms AS current_ms, b.getpages AS baseline_getpages, l.getpages AS current_getpages,
       sqldi_perf._ratio(l.rows, b.rows) AS rows_ratio, (l.ms - b.ms) * l.calls AS extra_ms_total,
       l.plan_id <> b.plan_id AS plan_changed,
       CASE WHEN l.rows >= greatest(factor * b.rows, 1) THEN 'more data'
            WHEN l.getpages >= greatest(factor * b.getpages, 1) THEN 'access path'
            ELSE 'waiting' END AS verdict
FROM latest l JOIN baselines b USING (queryid, dbid, userid)
LEFT JOIN (SELECT dbid, userid, queryid, query FROM sqldi_perf._statement_totals(true)) texts
     USING (queryid, dbid, userid)
LEFT JOIN pg_database d ON d.oid = dbid LEFT JOIN pg_roles r ON r.oid = userid,
LATERAL (SELECT (SELECT sqldi_perf._setting('regression_factor'))) f (factor)
WHERE l.ms >= factor * b.ms
  AND (l.ms - b.ms) * l.calls >= (SELECT sqldi_perf._setting('regression_min_ms'))
  -- Our own statements are left out, since they slow down whenever there is more to report.
  AND coalesce(query, '') !~ '\m(sqldi_perf|take_snapshot|sample_activity)\M';
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._regressions');

-- Nested loops are switched off. The planner cannot tell how many statements lack a stored
-- baseline, and might read the history once for each.
CREATE OR REPLACE FUNCTION sqldi_perf._find_regressions() RETURNS SETOF sqldi_perf._regressions
LANGUAGE sql SET enable_nestloop = off SET jit = off
BEGIN ATOMIC
    SELECT * FROM sqldi_perf._regressions;
END;

CREATE OR REPLACE VIEW sqldi_perf.plan_regressions AS
SELECT * FROM sqldi_perf._find_regressions() ORDER BY extra_ms_total DESC;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.plan_regressions');
COMMENT ON VIEW sqldi_perf.plan_regressions IS
    'Which statement got worse? Needs pg_stat_statements and snapshots (Db2ZAI: SQL optimization)';
COMMENT ON COLUMN sqldi_perf.plan_regressions.queryid IS 'As in pg_stat_statements';
COMMENT ON COLUMN sqldi_perf.plan_regressions.datname IS 'The database';
COMMENT ON COLUMN sqldi_perf.plan_regressions.usename IS 'The role that ran it';
COMMENT ON COLUMN sqldi_perf.plan_regressions.query IS 'Its text, while pg_stat_statements has it';
COMMENT ON COLUMN sqldi_perf.plan_regressions.since IS
    'The start of its latest intervals: as few as hold regression_min_calls';
COMMENT ON COLUMN sqldi_perf.plan_regressions.calls IS 'Calls since then';
COMMENT ON COLUMN sqldi_perf.plan_regressions.baseline_ms IS
    'Median time per call, over its earlier hours or intervals';
COMMENT ON COLUMN sqldi_perf.plan_regressions.current_ms IS 'Time per call since then';
COMMENT ON COLUMN sqldi_perf.plan_regressions.baseline_getpages IS 'Median getpages per call';
COMMENT ON COLUMN sqldi_perf.plan_regressions.current_getpages IS 'Getpages per call since then';
COMMENT ON COLUMN sqldi_perf.plan_regressions.rows_ratio IS 'Rows per call, over their median';
COMMENT ON COLUMN sqldi_perf.plan_regressions.extra_ms_total IS
    'Time that these calls lost against the baseline';
COMMENT ON COLUMN sqldi_perf.plan_regressions.plan_changed IS
    'Whether its latest plan differs from its usual one, from the library';
COMMENT ON COLUMN sqldi_perf.plan_regressions.verdict IS
    'more data (more rows), access path (more getpages for the same rows), or else waiting';
