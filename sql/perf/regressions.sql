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
       max(plan_id) FILTER (WHERE later_calls = 0) AS plan_id,
       sqldi_perf._ratio(sum(cpu_ms), sum(cpu_calls)) AS cpu_ms, sum(io_ms) / sum(calls) AS io_ms
FROM (SELECT queryid, dbid, userid, started_at, ended_at, calls, elapsed_ms, getpages, rows,
             plan_id, cpu_ms, cpu_calls, io_ms,
             sum(calls) OVER (PARTITION BY queryid, dbid, userid ORDER BY ended_at DESC
                              ROWS UNBOUNDED PRECEDING) - calls AS later_calls
      FROM sqldi_perf._statements_in_period
      -- What was slow before a restart is history, unless history is asked for.
      WHERE started_at >= (SELECT CASE WHEN sqldi_perf._period_is_chosen() THEN '-infinity'
                                       ELSE pg_postmaster_start_time() END)) intervals
WHERE later_calls < (SELECT greatest(1, sqldi_perf._setting('regression_min_calls')))
GROUP BY queryid, dbid, userid
HAVING sum(calls) >= (SELECT sqldi_perf._setting('regression_min_calls'));

CREATE OR REPLACE VIEW sqldi_perf._regressions WITH (security_barrier) AS
WITH latest AS MATERIALIZED (
    SELECT * FROM sqldi_perf._latest_calls
    WHERE calls * ms >= (SELECT sqldi_perf._setting('regression_min_ms'))
      AND (SELECT sqldi_perf._uses_history())
), young AS MATERIALIZED (
    SELECT queryid, dbid, userid, first_ended_at, plan_id AS latest_plan FROM latest l
    WHERE NOT EXISTS (SELECT FROM sqldi_perf._statement_baselines b
                      WHERE (b.queryid, b.dbid, b.userid) = (l.queryid, l.dbid, l.userid)
                        AND hours >= (SELECT sqldi_perf._setting('regression_min_hours')))
), earlier AS (
    SELECT s.*, bool_and(plan_id IS DISTINCT FROM latest_plan OR plan_id IS NULL)
                    OVER (PARTITION BY queryid, dbid, userid ORDER BY ended_at) AS is_before_change
    FROM sqldi_perf._history_statements s JOIN young USING (queryid, dbid, userid)
    WHERE ended_at < first_ended_at AND EXISTS (SELECT FROM young)
), young_baselines (queryid, dbid, userid, ms, getpages, rows, plan_id) AS (
    SELECT queryid, dbid, userid, percentile_cont(0.5) WITHIN GROUP (ORDER BY elapsed_ms / calls),
           percentile_cont(0.5) WITHIN GROUP (ORDER BY getpages / calls),
           percentile_cont(0.5) WITHIN GROUP (ORDER BY rows / calls),
           mode() WITHIN GROUP (ORDER BY plan_id)
    -- A bad plan must not become the usual one by lasting a few minutes.
    FROM (SELECT *, sum(calls) FILTER (WHERE is_before_change) OVER (PARTITION BY queryid, dbid, userid)
                        AS calls_before FROM earlier) e
    WHERE is_before_change OR coalesce(calls_before, 0) < (SELECT sqldi_perf._setting('regression_min_calls'))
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
            -- Under contention a statement touches more pages too, but spends its time waiting.
            WHEN l.getpages >= greatest(factor * b.getpages, b.getpages + 10)
                 AND coalesce(l.io_ms, 0) + coalesce(4 * l.cpu_ms, b.ms + 0.05 * l.getpages) >= l.ms
            THEN 'access path'
            ELSE 'waiting' END AS verdict,
       b.plan_id AS good_plan_id, l.plan_id
FROM latest l JOIN baselines b USING (queryid, dbid, userid)
LEFT JOIN (SELECT dbid, userid, queryid, query FROM sqldi_perf._statement_totals(true)) texts
     USING (queryid, dbid, userid)
LEFT JOIN pg_database d ON d.oid = dbid LEFT JOIN pg_roles r ON r.oid = userid,
LATERAL (SELECT (SELECT sqldi_perf._setting('regression_factor'))) f (factor)
WHERE l.ms >= factor * b.ms
  AND (l.ms - b.ms) * l.calls >= (SELECT sqldi_perf._setting('regression_min_ms'))
  AND NOT sqldi_perf._is_own_statement(query);
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._regressions');

-- Nested loops are switched off. The planner cannot tell how many statements lack a stored
-- baseline, and might read the history once for each.
CREATE OR REPLACE FUNCTION sqldi_perf._find_regressions() RETURNS SETOF sqldi_perf._regressions
LANGUAGE sql SET enable_nestloop = off SET jit = off
BEGIN ATOMIC
    SELECT * FROM sqldi_perf._regressions;
END;

CREATE OR REPLACE VIEW sqldi_perf.plan_regressions AS
SELECT queryid, datname, usename, query, since, calls, baseline_ms, current_ms, baseline_getpages,
       current_getpages, rows_ratio, extra_ms_total, is_changed AS plan_changed, verdict,
       (good).outline AS good_plan, (present).outline AS current_plan,
       CASE WHEN is_changed AND is_known THEN concat_ws(' became ',
           coalesce(sqldi_perf._steps_beyond((good).outline, (present).outline), 'the plan'),
           coalesce(sqldi_perf._steps_beyond((present).outline, (good).outline), 'one in another order or with fewer steps'))
       END AS plan_change,
       c.cause AS likely_cause, c.command
FROM sqldi_perf._find_regressions() r,
LATERAL (SELECT sqldi_perf._plan_of(CASE WHEN datname = current_database() THEN good_plan_id END),
                sqldi_perf._plan_of(CASE WHEN datname = current_database() THEN plan_id END) OFFSET 0) p (good, present),
-- A rebuilt index has another identity, but the same name.
LATERAL (SELECT plan_changed AND ((good).outline = (present).outline AND (good).outline NOT LIKE '%more steps)') IS NOT TRUE,
                (good).outline || (present).outline IS NOT NULL) k (is_changed, is_known)
LEFT JOIN LATERAL (SELECT * FROM sqldi_perf._cause_of_change(good, present) WHERE is_changed AND is_known) c ON true
ORDER BY extra_ms_total DESC;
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
    'Median time per call, over its earlier hours or intervals. Hours reach back 14 days, so a '
    'regression that lasts for a week becomes the baseline';
COMMENT ON COLUMN sqldi_perf.plan_regressions.current_ms IS 'Time per call since then';
COMMENT ON COLUMN sqldi_perf.plan_regressions.baseline_getpages IS 'Median getpages per call';
COMMENT ON COLUMN sqldi_perf.plan_regressions.current_getpages IS 'Getpages per call since then';
COMMENT ON COLUMN sqldi_perf.plan_regressions.rows_ratio IS 'Rows per call, over their median';
COMMENT ON COLUMN sqldi_perf.plan_regressions.extra_ms_total IS
    'Time that these calls lost against the baseline';
COMMENT ON COLUMN sqldi_perf.plan_regressions.plan_changed IS
    'Whether its latest plan differs from its usual one, from the library. A plan is its node '
    'types, tables and indexes, so pruning to another partition is a change';
COMMENT ON COLUMN sqldi_perf.plan_regressions.verdict IS
    'more data (more rows), access path (more getpages for the same rows, and time spent on them), or '
    'else waiting';
COMMENT ON COLUMN sqldi_perf.plan_regressions.good_plan IS 'The plan of its baseline, in this database';
COMMENT ON COLUMN sqldi_perf.plan_regressions.current_plan IS 'Its latest plan';
COMMENT ON COLUMN sqldi_perf.plan_regressions.plan_change IS 'The steps that went, and those that came';
COMMENT ON COLUMN sqldi_perf.plan_regressions.likely_cause IS
    'A dropped or invalid index, stale or new statistics, or another index';
COMMENT ON COLUMN sqldi_perf.plan_regressions.command IS 'The SQL that would undo that cause. No plan is ever pinned';
