-- What holds, fills or endangers the whole server at this moment.

CREATE OR REPLACE VIEW sqldi_perf._server_findings (severity, source, subject, evidence, command) AS
WITH locks AS MATERIALIZED (
    TABLE sqldi_perf._lock_findings
), idle AS MATERIALIZED (
    SELECT * FROM sqldi_perf._sessions
    WHERE starts_with(state, 'idle in') AND NOT is_long_work
      AND date_part('epoch', clock_timestamp() - state_change) > (SELECT sqldi_perf._setting('idle_transaction_seconds'))
), holders AS (
    SELECT h.*, seconds,
           age > least(current_setting('autovacuum_freeze_max_age')::integer / 2,
                       sqldi_perf._setting(CASE WHEN is_unattended THEN 'unattended_xmin_age' ELSE 'xmin_age' END)) AS is_old
    FROM sqldi_perf._holders h, date_part('epoch', clock_timestamp() - since) seconds
    WHERE coalesce(pid, -1) NOT IN (SELECT pid FROM idle UNION ALL SELECT root FROM locks WHERE severity = 3)
      AND coalesce(pid, -1) NOT IN (SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock')
)
SELECT severity, 'lock_waits', subject, evidence, command FROM locks
UNION ALL
(SELECT DISTINCT ON (counter) CASE WHEN age > 1e9 THEN 3 ELSE 2 END, 'wraparound',
        format('%s wraparound in %s', counter, datname),
        format('its oldest %s ID is %s old, %s%% of the way to where all writes stop%s. %s', counter, age,
               round(used_pct::numeric, 1),
               ', as in ' || nullif(count(*) OVER (PARTITION BY counter) - 1, 0) || ' other database(s)', advice),
        command
 FROM sqldi_perf.wraparound WHERE advice IS NOT NULL
 ORDER BY counter, age > 1e9 DESC, datname = current_database() DESC, age DESC)
UNION ALL
SELECT severity, 'server_checks', subject, evidence, command FROM sqldi_perf.server_checks
UNION ALL
SELECT 2, 'client_connections', 'session ' || pid,
       format('%s has been idle in a transaction for %s, keeping its locks and holding up VACUUM; %s',
              who, sqldi_perf._span(date_part('epoch', clock_timestamp() - state_change)), doing),
       format('SELECT pg_terminate_backend(%s); -- rolls its transaction back', pid)
FROM idle WHERE pid NOT IN (SELECT root FROM locks WHERE severity = 3)
UNION ALL
(SELECT CASE WHEN is_old OR NOT is_long_work AND seconds > sqldi_perf._setting(
                 CASE kind WHEN 'prepared' THEN 'prepared_seconds' ELSE 'long_transaction_seconds' END)
             THEN 2 ELSE 1 END,
        'xmin_holders', name,
        format('holds back the oldest xmin, so VACUUM keeps the dead rows of %s transaction(s); %s', age, detail),
        CASE WHEN kind <> 'session' OR is_old AND NOT is_long_work OR NOT is_long_work
                  AND seconds > sqldi_perf._setting('long_transaction_seconds') THEN command
             ELSE 'TABLE sqldi_perf.xmin_holders; -- let it finish, or ask its owner' END
 FROM holders
 WHERE is_old OR is_unattended AND coalesce(seconds > 1, true)
    OR seconds > sqldi_perf._setting(CASE WHEN is_long_work THEN 'long_transaction_seconds' ELSE 'long_statement_seconds' END)
 ORDER BY age DESC)
UNION ALL
SELECT 3, 'client_connections', 'max_connections',
       format('%s of the %s connections that are not reserved are in use; role %s has %s',
              total, usable, name, connections),
       coalesce(CASE WHEN connections > alert_limit THEN limit_statement END,
                format('ALTER SYSTEM SET max_connections = %s; -- then restart; or pool the connections',
                       ceil(1.5 * current_setting('max_connections')::integer)))
FROM (SELECT *, sum(connections) OVER () AS total FROM sqldi_perf.client_connections
      WHERE dimension = 'user' ORDER BY connections DESC LIMIT 1) largest,
     sqldi_perf._usable_connections() usable
WHERE 100 * total >= usable * sqldi_perf._setting('finding_connections_pct')
UNION ALL
SELECT 2, 'client_connections', format('%s %s', lower(kind), name),
       format('%s of its %s connections are in use', used, allowed),
       format('ALTER %s %I CONNECTION LIMIT %s; -- or find what leaks them', kind, name, ceil(1.5 * allowed))
FROM (SELECT 'ROLE', rolname, rolconnlimit, count(*) FROM pg_roles r JOIN pg_stat_activity ON usesysid = r.oid
      WHERE NOT rolsuper AND datid IS NOT NULL AND leader_pid IS NULL GROUP BY 2, 3
      UNION ALL
      SELECT 'DATABASE', datname, datconnlimit, pg_stat_get_db_numbackends(oid) FROM pg_database
     ) limits (kind, name, allowed, used)
-- A pool of a few connections fills its limit by design.
WHERE allowed >= 10 AND 100 * used >= allowed * sqldi_perf._setting('finding_connections_pct')
  AND NOT EXISTS (SELECT FROM sqldi_perf.client_connections c
                  WHERE kind = 'ROLE' AND (dimension, c.name) = ('user', limits.name) AND normal_peak >= used
                    AND used < allowed);
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._server_findings');
