-- What the views of time, memory, I/O and locks have found.

INSERT INTO sqldi_perf._defaults VALUES
    ('finding_min_seconds', 600, 'Time that the pool and the log must be watched for a finding'),
    ('finding_regression_ms', 1000, 'Time lost that makes any kind of regression a finding'),
    ('finding_spill_mb', 1024, 'Temporary files of a statement in the period that are a finding'),
    ('finding_timeouts', 10, 'Lock and statement timeouts in the period that are a finding');

CREATE OR REPLACE FUNCTION sqldi_perf._statement_labels(queryids bigint[]) RETURNS text
LANGUAGE sql
RETURN (SELECT string_agg(sqldi_perf._statement_label(queryid, query), '; ' ORDER BY place)
        FROM unnest(queryids) WITH ORDINALITY asked (queryid, place)
        LEFT JOIN (SELECT queryid, min(query) AS query FROM sqldi_perf._statement_totals(true)
                   WHERE queryid = ANY (queryids) GROUP BY queryid) texts USING (queryid)
        WHERE queryid IS NOT NULL AND NOT sqldi_perf._is_own_statement(query));

CREATE OR REPLACE FUNCTION sqldi_perf._for_period(view_name text) RETURNS text
LANGUAGE sql STABLE
RETURN concat(CASE WHEN sqldi_perf._period_is_chosen() THEN format(
                  'SELECT sqldi_perf.set_period(%L, %L); ', to_json(sqldi_perf._period_start()) #>> '{}',
                  to_json(nullif(sqldi_perf._period_end(), 'infinity')) #>> '{}') END,
              format('TABLE sqldi_perf.%I;', view_name));

-- Where a chosen period's time went, and the longest lock wait of any period once it has ended.
CREATE OR REPLACE VIEW sqldi_perf._period_findings AS
SELECT 1 AS severity, 'wait_profile' AS source, 'where the time went' AS subject,
       concat('wait classes: ', classes, '. Costliest statements: ' || sqldi_perf._statement_labels(ARRAY(
           SELECT queryid FROM (
               SELECT queryid, sum(elapsed_ms) FROM sqldi_perf._statement_sums
               WHERE NOT sqldi_perf._is_own_statement(query) GROUP BY queryid
               UNION ALL
               -- Older statements have been merged into hours, but each interval has kept its first three.
               SELECT queryid, -1.0 / count(*) FROM sqldi_perf._metric_intervals, unnest(top_queryids) queryid
               WHERE ended_at > (SELECT sqldi_perf._period_start()) AND ended_at <= (SELECT sqldi_perf._period_end())
               GROUP BY queryid) costs (queryid, ms)
           GROUP BY queryid ORDER BY max(ms) DESC LIMIT 3))) AS evidence,
       sqldi_perf._for_period('statement_accounting') AS command
FROM (SELECT string_agg(format('%s %s%% (%s s)', category, round(pct), round(seconds)), ', ' ORDER BY pct DESC)
      FROM (SELECT category, sum(pct) AS pct, sum(seconds) AS seconds FROM sqldi_perf.wait_profile
            WHERE (SELECT sqldi_perf._period_is_chosen()) GROUP BY category ORDER BY 2 DESC LIMIT 3) most) c (classes)
WHERE classes IS NOT NULL
UNION ALL
SELECT CASE WHEN longest_ms >= 1000 * seconds AND sqldi_perf._period_is_chosen() THEN 2 ELSE 1 END,
       'longest_waits', 'the longest lock wait',
       concat('the blocker was ', sqldi_perf._blocker_label(blocker_pid, blocker, resource, longest_ms),
              ', by ', date_trunc('second', ended_at),
              '. It had run: ' || sqldi_perf._statement_labels(ARRAY[blocker_query_id]),
              '. The waiter ran: ' || sqldi_perf._statement_labels(ARRAY[query_id])),
       sqldi_perf._for_period('longest_waits')
FROM (SELECT * FROM sqldi_perf.longest_waits
      WHERE category = 'lock' AND blocker_pid IS NOT NULL AND datname = current_database()
        AND (SELECT sqldi_perf._period_is_chosen()
             OR resource NOT IN ('advisory', 'virtualxid')
                AND blocker_pid NOT IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_locks WHERE NOT granted))
      ORDER BY longest_ms DESC LIMIT 1) longest, sqldi_perf._setting('finding_lock_seconds') seconds
WHERE longest_ms >= 1000 * seconds OR sqldi_perf._period_is_chosen();

-- Findings about statements and failures cover this database. The others cover the whole server.
CREATE OR REPLACE VIEW sqldi_perf._activity_findings
    (severity, source, subject, evidence, command) AS
-- Only a new plan is urgent. More data, and more clients that wait their turn, are ordinary.
SELECT CASE WHEN verdict = 'access path' AND plan_changed THEN 3
            WHEN verdict = 'access path' AND plan_changed IS NULL
                 OR is_costly AND verdict = 'waiting' AND current_ms > greatest(10 * baseline_ms, 100) THEN 2
            ELSE 1 END,
       'plan_regressions', sqldi_perf._statement_label(queryid, query),
       concat(format('%s: %s ms and %s getpages per call, up from %s ms and %s',
                     CASE WHEN verdict = 'access path' AND NOT plan_changed THEN 'more pages' ELSE verdict END,
                     round(current_ms::numeric, 2), round(current_getpages),
                     round(baseline_ms::numeric, 2), round(baseline_getpages)),
              CASE WHEN plan_changed THEN '; the plan has changed' WHEN NOT plan_changed THEN '; the plan is the same' END,
              ': ' || plan_change, '. Likely cause: ' || CASE WHEN verdict = 'access path' THEN likely_cause END,
              '. Sessions wait most in the class ' || CASE WHEN verdict = 'waiting' THEN (
                  SELECT category FROM sqldi_perf.wait_profile GROUP BY category
                  ORDER BY category = 'running', sum(seconds) DESC LIMIT 1) END),
       -- The command never includes the slow statement, since even planning it can run its author's
       -- code.
       CASE WHEN verdict = 'waiting' THEN 'TABLE sqldi_perf.wait_profile;'
            WHEN verdict = 'access path' AND command IS NOT NULL THEN command
            WHEN verdict = 'access path' AND plan_changed IS NULL
            THEN 'ANALYZE; -- if that does not mend it, look for a dropped index'
            ELSE format('SELECT * FROM sqldi_perf.plan_regressions WHERE queryid = %s;', queryid) END
FROM sqldi_perf.plan_regressions,
LATERAL (SELECT extra_ms_total >= sqldi_perf._setting('finding_regression_ms')) cost (is_costly)
WHERE datname = current_database() AND (verdict = 'access path' AND plan_changed IS NOT FALSE OR is_costly)
UNION ALL
SELECT 1, 'sort_spills', sqldi_perf._statement_label(queryid, query),
       format('%s of temporary files in each of %s call(s). %s',
              pg_size_pretty(temp_bytes_per_call::bigint), calls, advice),
       coalesce(command,
                format('SELECT * FROM sqldi_perf.sort_spills WHERE queryid = %s;', queryid))
FROM sqldi_perf.sort_spills
WHERE datname = current_database() AND advice IS NOT NULL
  AND NOT (sqldi_perf._is_own_statement(query) OR sqldi_perf._is_maintenance(query) AND calls = 1)
  AND temp_bytes_per_call * calls >= 2 ^ 20 * (SELECT sqldi_perf._setting('finding_spill_mb'))
UNION ALL
SELECT 2, 'buffer_pool', 'shared_buffers',
       format('residency %s s, hit ratio %s%%. %s', round(residency_s), round(hit_pct::numeric, 1),
              advice),
       command
FROM sqldi_perf.buffer_pool
WHERE advice IS NOT NULL AND seconds >= (SELECT sqldi_perf._setting('finding_min_seconds'))
UNION ALL
SELECT 2, 'log_writes', 'write-ahead log',
       concat(pg_size_pretty(bytes_per_s::bigint), ' per second',
              ', ' || round(sync_ms::numeric, 1) || ' ms per sync',
              ', ' || round(requested_checkpoint_pct) || '% of checkpoints early', '. ', advice),
       command
FROM sqldi_perf.log_writes
WHERE advice IS NOT NULL AND seconds >= (SELECT sqldi_perf._setting('finding_min_seconds'))
UNION ALL
SELECT 2, 'longest_waits', current_database()::text,
       concat_ws(', ', nullif(sum(deadlocks), 0) || ' deadlock(s)',
                 nullif(sum(lock_timeouts), 0) || ' lock timeout(s)',
                 nullif(sum(statement_timeouts), 0) || ' statement(s) timed out or cancelled')
           || ' since ' || date_trunc('second', min(started_at)),
       'TABLE sqldi_perf.longest_waits; -- the server''s log names the statements'
FROM sqldi_perf._database_intervals JOIN pg_database ON oid = datid
WHERE datname = current_database() AND NOT is_total
HAVING sum(deadlocks) > 0
    OR sum(lock_timeouts + statement_timeouts)
       >= greatest(1, sqldi_perf._setting('finding_timeouts'))
UNION ALL
(SELECT DISTINCT ON (dimension, name)
        CASE WHEN is_learned OR dimension = 'server' OR 2 * peak >= sqldi_perf._usable_connections() THEN 2 ELSE 1 END,
        'connection_alerts', CASE dimension WHEN 'server' THEN 'max_connections'
                                            WHEN 'user' THEN 'role ' || name ELSE 'application ' || name END,
        concat('a flood of ', peak, ' connections',
               CASE WHEN dimension = 'server' THEN format(', of %s that are not reserved', sqldi_perf._usable_connections())
                    WHEN normal_peak > 0 THEN ', against a normal peak of ' || normal_peak END,
               ', from ', date_trunc('second', started_at),
               coalesce(' to ' || date_trunc('second', ended_at), ', and it goes on')),
        coalesce(limit_statement, 'TABLE sqldi_perf.connection_alerts;')
 FROM sqldi_perf.connection_alerts
 WHERE coalesce(ended_at, 'infinity') > (SELECT sqldi_perf._period_start())
   AND started_at <= (SELECT sqldi_perf._period_end()) AND (dimension <> 'server' OR ended_at IS NOT NULL)
 ORDER BY dimension, name, peak DESC)
UNION ALL
-- More work than usual is no fault, so of those metrics only the strongest is shown, as a hint. So
-- are the others, until the baselines have seen a week.
(SELECT CASE WHEN is_load OR NOT (TABLE sqldi_perf._baseline_standing) THEN 1 ELSE 2 END, 'system_assessment', metric,
        concat(format('%s against a usual %s, from %s until %s. %s', round(value::numeric, 1),
                      round(baseline::numeric, 1), date_trunc('second', started_at), date_trunc('second', ended_at), advice),
               ' Wait class: ' || wait_class || ', ' || round(wait_pct) || '%.', ' Blocker: ' || blocker,
               ', after: ' || sqldi_perf._statement_labels(ARRAY[blocker_query_id]), CASE WHEN blocker IS NOT NULL THEN '.' END,
               ' Statements: ' || sqldi_perf._statement_labels(top_queryids)),
        format('SELECT sqldi_perf.set_period(%L, %L); TABLE sqldi_perf.%I;',
               to_json(started_at) #>> '{}', to_json(ended_at) #>> '{}', source)
 FROM (SELECT DISTINCT ON (CASE WHEN NOT is_load THEN metric END) *
       FROM sqldi_perf._exceptions(sqldi_perf._period_start() - interval '1 day')
       JOIN sqldi_perf._metrics m USING (metric),
       LATERAL (SELECT metric !~ 'wait|idle|ms_per_(transaction|page)|sync|lag') l (is_load)
       WHERE ended_at > (SELECT sqldi_perf._period_start())
         AND started_at < (SELECT sqldi_perf._period_end()) AND (SELECT sqldi_perf._uses_history())
       ORDER BY CASE WHEN NOT is_load THEN metric END, value / threshold DESC) e
 LEFT JOIN LATERAL sqldi_perf._behind(started_at, ended_at) ON true
 ORDER BY value / threshold DESC)
UNION ALL
TABLE sqldi_perf._period_findings;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._activity_findings');
