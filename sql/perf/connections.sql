-- Client connections by application, user and location, with their high-water marks.

INSERT INTO sqldi_perf._defaults VALUES
    ('connection_headroom', 1.5, 'The suggested limit, as a multiple of the normal peak'),
    ('connection_flood_factor', 2, 'The multiple of its normal peak above which a count is a flood'),
    ('finding_connections_pct', 90, 'Share of the usable connections in use that is a finding'),
    ('idle_transaction_seconds', 300, 'Time idle in a transaction, above which it gets advice');

CREATE OR REPLACE VIEW sqldi_perf._connections AS
SELECT CASE 0 WHEN grouping(application_name) THEN 'application'
              WHEN grouping(usename) THEN 'user' ELSE 'location' END AS dimension,
       coalesce(application_name, usename, location, '') AS name, count(*) AS connections,
       count(*) FILTER (WHERE state = 'active') AS active,
       count(*) FILTER (WHERE starts_with(state, 'idle in')) AS idle_in_transaction,
       100 * avg(ssl::integer)::float8 AS tls_pct, min(xact_start) AS first_xact_start,
       min(state_change) FILTER (WHERE starts_with(state, 'idle in')) AS idle_since
FROM pg_stat_activity LEFT JOIN pg_stat_ssl USING (pid),
     LATERAL (SELECT coalesce(host(client_addr), 'local')) l (location)
WHERE backend_type = 'client backend'
GROUP BY GROUPING SETS (application_name, usename, location);

CREATE OR REPLACE FUNCTION sqldi_perf._usable_connections() RETURNS integer
LANGUAGE sql STABLE PARALLEL SAFE
RETURN current_setting('max_connections')::integer - current_setting('superuser_reserved_connections')::integer
     - current_setting('reserved_connections')::integer;

-- The normal peak is the highest that earlier days had outside a flood, or that most days had. A
-- flood is judged against that. On a name's first day it is judged against the level before the
-- latest rise, so that it cannot raise its own limit step by step.
CREATE OR REPLACE VIEW sqldi_perf._connection_norms AS
SELECT dimension, name, mark, coalesce(learned, today_calm) AS normal_peak, learned IS NOT NULL AS is_learned,
       coalesce(learned, today_settled) AS settled
FROM (SELECT dimension, name, max(mark) AS mark,
             greatest(max(calm) FILTER (WHERE is_past),
                      CASE WHEN count(*) FILTER (WHERE is_past) > 2 OR bool_or(is_past AND calm IS NULL)
                           THEN percentile_disc(0.5) WITHIN GROUP (ORDER BY mark) FILTER (WHERE is_past) END) AS learned,
             max(coalesce(calm, mark)) AS today_calm,
             max(CASE WHEN raised_at > now() - interval '5 min' THEN settled ELSE coalesce(calm, mark) END) AS today_settled
      FROM sqldi_perf._history_connection_marks, LATERAL (SELECT day < date_trunc('day', now(), 'UTC')) p (is_past)
      GROUP BY dimension, name) days;

-- More connections than this are a flood. Without earlier days, only a good share of the server's is.
CREATE OR REPLACE FUNCTION sqldi_perf._alert_limit(settled integer, is_learned boolean) RETURNS integer
LANGUAGE sql STABLE
RETURN greatest(settled * sqldi_perf._setting('connection_flood_factor'),
                coalesce(settled, 0) + sqldi_perf._setting('floor_connections'),
                CASE WHEN is_learned IS NOT TRUE THEN sqldi_perf._usable_connections() / 5 END);

CREATE OR REPLACE FUNCTION sqldi_perf._limit_role(role text, normal_peak integer) RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT format('ALTER ROLE %I CONNECTION LIMIT %s;', rolname,
                      ceil(normal_peak * sqldi_perf._setting('connection_headroom')))
               || CASE WHEN rolsuper THEN ' -- it does not bind a superuser, so use another role' ELSE '' END
        FROM pg_roles WHERE rolname = role AND normal_peak > 0);

CREATE OR REPLACE FUNCTION sqldi_perf._forget_connections(before timestamptz) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM sqldi_perf._history_connection_marks WHERE day < before - interval '24 hours';
    DELETE FROM sqldi_perf._history_connection_alerts WHERE ended_at < before;
END;

CREATE OR REPLACE VIEW sqldi_perf.client_connections WITH (security_barrier) AS
SELECT dimension, name, coalesce(connections, 0) AS connections, coalesce(active, 0) AS active,
       coalesce(idle_in_transaction, 0) AS idle_in_transaction, tls_pct,
       clock_timestamp() - first_xact_start AS oldest_xact, mark AS high_water_mark,
       normal_peak + 1 AS warning_limit,
       ceil(nullif(normal_peak, 0) * (SELECT sqldi_perf._setting('connection_headroom')))::bigint AS suggested_limit,
       nullif(concat_ws(' ',
           CASE WHEN date_part('epoch', clock_timestamp() - idle_since)
                     > (SELECT sqldi_perf._setting('idle_transaction_seconds'))
                THEN 'A session sits idle in a transaction, keeping locks and holding up VACUUM.'
           END,
           CASE WHEN sum(normal_peak) OVER (PARTITION BY dimension)
                     > sqldi_perf._usable_connections()
                THEN 'If all peaked at once, they would exceed max_connections: pool or limit them.'
           END), '') AS advice,
       normal_peak,
       CASE WHEN mark IS NOT NULL THEN sqldi_perf._alert_limit(settled, is_learned) END AS alert_limit,
       CASE WHEN dimension = 'user' THEN sqldi_perf._limit_role(name, normal_peak) END AS limit_statement
FROM sqldi_perf._connections
FULL JOIN (SELECT * FROM sqldi_perf._connection_norms WHERE (SELECT sqldi_perf._uses_history())) marks
     USING (dimension, name)
ORDER BY dimension, connections DESC, name;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.client_connections');
COMMENT ON VIEW sqldi_perf.client_connections IS
    'Who holds the connections? (Db2: IFCID 365, 411, 412)';
COMMENT ON COLUMN sqldi_perf.client_connections.dimension IS
    'application, user or location. Each covers all connections';
COMMENT ON COLUMN sqldi_perf.client_connections.name IS
    'The application_name, role or client address. local is a Unix socket';
COMMENT ON COLUMN sqldi_perf.client_connections.connections IS 'Open now';
COMMENT ON COLUMN sqldi_perf.client_connections.active IS 'Running a statement';
COMMENT ON COLUMN sqldi_perf.client_connections.idle_in_transaction IS
    'Inside a transaction, waiting for the client';
COMMENT ON COLUMN sqldi_perf.client_connections.tls_pct IS 'Share that is encrypted by TLS';
COMMENT ON COLUMN sqldi_perf.client_connections.oldest_xact IS 'Age of the oldest open transaction';
COMMENT ON COLUMN sqldi_perf.client_connections.high_water_mark IS
    'The most connections in any sample that is kept';
COMMENT ON COLUMN sqldi_perf.client_connections.warning_limit IS
    'The first count above the normal peak';
COMMENT ON COLUMN sqldi_perf.client_connections.suggested_limit IS
    'A connection limit with room above the normal peak';
COMMENT ON COLUMN sqldi_perf.client_connections.normal_peak IS
    'The most on earlier days, or else today, leaving out floods. What most days have is normal';
COMMENT ON COLUMN sqldi_perf.client_connections.alert_limit IS 'More than this is a flood';
COMMENT ON COLUMN sqldi_perf.client_connections.limit_statement IS
    'For a role, the SQL that sets the suggested limit. Nothing runs it for you';
COMMENT ON COLUMN sqldi_perf.client_connections.advice IS 'What to do, if anything';
