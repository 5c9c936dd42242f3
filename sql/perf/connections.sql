-- Client connections by application, user and location, with their high-water marks.

INSERT INTO sqldi_perf._defaults VALUES
    ('connection_headroom', 1.5, 'The suggested limit, as a multiple of the high-water mark'),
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

CREATE OR REPLACE FUNCTION sqldi_perf._sample_connections(moment timestamptz) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    today timestamptz := date_trunc('day', moment, 'UTC');
BEGIN
    INSERT INTO sqldi_perf._history_connection_marks
    SELECT today, dimension, name, connections FROM sqldi_perf._connections c
    WHERE NOT EXISTS (SELECT FROM sqldi_perf._history_connection_marks m
                      WHERE (day, m.dimension, m.name) = (today, c.dimension, c.name)
                        AND mark >= connections)
    ON CONFLICT (day, dimension, name) DO UPDATE SET mark = excluded.mark;
END
$$;

CREATE OR REPLACE FUNCTION sqldi_perf._forget_connections(before timestamptz) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM sqldi_perf._history_connection_marks WHERE day < before - interval '24 hours';
END;

CREATE OR REPLACE VIEW sqldi_perf.client_connections WITH (security_barrier) AS
SELECT dimension, name, coalesce(connections, 0) AS connections, coalesce(active, 0) AS active,
       coalesce(idle_in_transaction, 0) AS idle_in_transaction, tls_pct,
       clock_timestamp() - first_xact_start AS oldest_xact, mark AS high_water_mark,
       mark + 1 AS warning_limit,
       ceil(mark * (SELECT sqldi_perf._setting('connection_headroom')))::bigint AS suggested_limit,
       nullif(concat_ws(' ',
           CASE WHEN date_part('epoch', clock_timestamp() - idle_since)
                     > (SELECT sqldi_perf._setting('idle_transaction_seconds'))
                THEN 'A session sits idle in a transaction, keeping locks and holding up VACUUM.'
           END,
           CASE WHEN sum(mark) OVER (PARTITION BY dimension)
                     > current_setting('max_connections')::integer
                THEN 'If all peaked at once, they would exceed max_connections: pool or limit them.'
           END), '') AS advice
FROM sqldi_perf._connections
FULL JOIN (SELECT dimension, name, max(mark) AS mark FROM sqldi_perf._history_connection_marks
           WHERE (SELECT sqldi_perf._uses_history()) GROUP BY dimension, name) marks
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
    'The first count that would be a new record';
COMMENT ON COLUMN sqldi_perf.client_connections.suggested_limit IS
    'A connection limit with room above the mark';
COMMENT ON COLUMN sqldi_perf.client_connections.advice IS 'What to do, if anything';
