-- What the views of time, memory, I/O and locks have found.

INSERT INTO sqldi_perf._defaults VALUES
    ('finding_lock_seconds', 5, 'Lock wait above which the root blocker is a finding'),
    ('finding_min_seconds', 600, 'Time that the pool and the log must be watched for a finding'),
    ('finding_regression_ms', 1000, 'Time lost that makes any kind of regression a finding'),
    ('finding_spill_mb', 1024, 'Temporary files of a statement in the period that are a finding'),
    ('finding_timeouts', 10, 'Lock and statement timeouts in the period that are a finding'),
    ('finding_connections_pct', 90, 'Share of max_connections in use that is a finding');

CREATE OR REPLACE FUNCTION sqldi_perf._statement_label(queryid bigint, query text) RETURNS text
LANGUAGE sql STABLE
RETURN coalesce(left(regexp_replace(left(query, 1000), '\s+', ' ', 'g'), 80), 'query ' || queryid);

-- Findings about statements and failures cover this database. The others cover the whole server.
CREATE OR REPLACE VIEW sqldi_perf._activity_findings
    (severity, source, subject, evidence, command) AS
SELECT 3, 'lock_waits',
       CASE root WHEN 0 THEN 'a prepared transaction' ELSE 'session ' || root END,
       concat(format('blocks %s session(s), for up to %s s', sessions, round(seconds)),
              ', on ' || relations, '; it is ' || state),
       CASE WHEN root = 0 THEN 'TABLE pg_prepared_xacts; -- then COMMIT or ROLLBACK PREPARED'
            ELSE format('SELECT pg_terminate_backend(%s); -- rolls its transaction back', root) END
FROM (SELECT root_blocker_pid AS root, count(*) AS sessions,
             date_part('epoch', max(waiting_for)) AS seconds,
             string_agg(DISTINCT relation, ', ') AS relations,
             max(blocker_state) FILTER (WHERE blocker_pid = root_blocker_pid) AS state
      FROM sqldi_perf.lock_waits WHERE root_blocker_pid IS NOT NULL GROUP BY 1) roots
WHERE seconds >= (SELECT sqldi_perf._setting('finding_lock_seconds'))
UNION ALL
SELECT CASE WHEN verdict = 'access path' AND (plan_changed OR is_costly) THEN 3 ELSE 2 END,
       'plan_regressions', sqldi_perf._statement_label(queryid, query),
       format('%s: %s ms and %s getpages per call, up from %s ms and %s%s', verdict,
              round(current_ms::numeric, 2), round(current_getpages),
              round(baseline_ms::numeric, 2), round(baseline_getpages),
              CASE WHEN plan_changed THEN '; the plan has changed' END),
       -- The command never includes the slow statement, since even planning it can run its author's
       -- code.
       CASE verdict
           WHEN 'access path' THEN 'ANALYZE; -- if that does not mend it, look for a dropped index'
           WHEN 'waiting' THEN 'TABLE sqldi_perf.wait_profile;'
           ELSE format('SELECT * FROM sqldi_perf.plan_regressions WHERE queryid = %s;', queryid) END
FROM sqldi_perf.plan_regressions,
LATERAL (SELECT extra_ms_total >= sqldi_perf._setting('finding_regression_ms')) cost (is_costly)
WHERE datname = current_database() AND (verdict = 'access path' OR is_costly)
UNION ALL
SELECT 1, 'sort_spills', sqldi_perf._statement_label(queryid, query),
       format('%s of temporary files in each of %s call(s). %s',
              pg_size_pretty(temp_bytes_per_call::bigint), calls, advice),
       coalesce(command,
                format('SELECT * FROM sqldi_perf.sort_spills WHERE queryid = %s;', queryid))
FROM sqldi_perf.sort_spills
WHERE datname = current_database() AND advice IS NOT NULL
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
SELECT 2, 'client_connections', 'session ' || pid,
       format('%s has been idle in a transaction for %s s, keeping its locks and holding up VACUUM',
              coalesce(nullif(application_name, ''), usename), round(seconds)),
       format('SELECT pg_terminate_backend(%s); -- rolls its transaction back', pid)
FROM pg_stat_activity, date_part('epoch', clock_timestamp() - state_change) seconds
WHERE starts_with(state, 'idle in')
  AND seconds > (SELECT sqldi_perf._setting('idle_transaction_seconds'))
UNION ALL
SELECT 3, 'client_connections', 'max_connections',
       format('%s of %s connections are in use', sum(connections), allowed),
       format('ALTER SYSTEM SET max_connections = %s; -- then restart; or pool the connections',
              ceil(1.5 * allowed))
FROM sqldi_perf._connections, CAST(current_setting('max_connections') AS integer) allowed
WHERE dimension = 'user' GROUP BY allowed
HAVING 100 * sum(connections) >= allowed * sqldi_perf._setting('finding_connections_pct')
UNION ALL
(SELECT DISTINCT ON (metric) 2, 'system_assessment', metric,
        format('%s against a usual %s, until %s. %s', round(value::numeric, 1),
               round(baseline::numeric, 1), date_trunc('second', ended_at), m.advice),
        format('SELECT sqldi_perf.set_period(%L, %L); TABLE sqldi_perf.%I;',
               to_json(started_at) #>> '{}', to_json(ended_at) #>> '{}', m.source)
 FROM sqldi_perf._exceptions(sqldi_perf._period_start() - interval '1 day')
 JOIN sqldi_perf._metrics m USING (metric)
 WHERE ended_at > (SELECT sqldi_perf._period_start())
   AND started_at < (SELECT sqldi_perf._period_end()) AND (SELECT sqldi_perf._uses_history())
 ORDER BY metric, ended_at DESC);
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._activity_findings');
