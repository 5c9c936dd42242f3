-- Each sample raises the day's marks, and opens or closes an alert for each flood of connections.

CREATE OR REPLACE FUNCTION sqldi_perf._sample_connections(moment timestamptz) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    today timestamptz := date_trunc('day', moment, 'UTC');
    least_flood double precision := sqldi_perf._setting('floor_connections');
BEGIN
    WITH counts AS MATERIALIZED (
        SELECT dimension, name, connections FROM sqldi_perf._connections
    ), judged AS MATERIALIZED (
        -- The very first sample has nothing to go by, and is taken for normal.
        SELECT c.*, n.normal_peak, coalesce(n.is_learned, false) AS is_learned, n.settled,
               connections > least_flood AND connections > sqldi_perf._alert_limit(n.settled, n.is_learned)
                   AND EXISTS (SELECT FROM sqldi_perf._history_connection_marks) AS is_flood
        FROM counts c LEFT JOIN sqldi_perf._history_connection_marks m
             ON (m.day, m.dimension, m.name) = (today, c.dimension, c.name)
        LEFT JOIN LATERAL (SELECT * FROM sqldi_perf._connection_norms n
                           WHERE (n.dimension, n.name) = (c.dimension, c.name) OFFSET 0) n ON true
        WHERE connections > least(least_flood, coalesce(m.calm, m.mark, 0))
    ), marked AS (
        INSERT INTO sqldi_perf._history_connection_marks AS m
        SELECT today, dimension, name, connections, level, coalesce(settled, level), moment
        FROM judged j, LATERAL (SELECT CASE WHEN is_flood THEN 0 ELSE connections END) l (level)
        WHERE NOT EXISTS (SELECT FROM sqldi_perf._history_connection_marks m
                          WHERE (day, m.dimension, m.name) = (today, j.dimension, j.name)
                            AND mark >= connections AND coalesce(calm, mark) >= level)
        ON CONFLICT (day, dimension, name) DO UPDATE
        SET mark = greatest(m.mark, excluded.mark), calm = greatest(coalesce(m.calm, m.mark), excluded.calm),
            settled = excluded.settled, raised_at = moment
    ), floods AS MATERIALIZED (
        SELECT dimension, name, connections, normal_peak, is_learned FROM judged
        WHERE is_flood AND dimension <> 'location'
        UNION ALL
        SELECT 'server', '', sum(connections), NULL, false FROM counts WHERE dimension = 'user'
        HAVING sum(connections) > least_flood AND 100 * sum(connections)
               >= sqldi_perf._usable_connections() * sqldi_perf._setting('finding_connections_pct')
    ), changed AS (
        UPDATE sqldi_perf._history_connection_alerts a
        SET peak = greatest(a.peak, f.connections), ended_at = CASE WHEN f.connections IS NULL THEN moment END
        FROM sqldi_perf._history_connection_alerts open LEFT JOIN floods f USING (dimension, name)
        WHERE open.ended_at IS NULL AND coalesce(f.connections > open.peak, true)
          AND (a.started_at, a.dimension, a.name) = (open.started_at, open.dimension, open.name)
    )
    INSERT INTO sqldi_perf._history_connection_alerts
    SELECT moment, dimension, name, NULL, connections, normal_peak, is_learned FROM floods f
    WHERE NOT EXISTS (SELECT FROM sqldi_perf._history_connection_alerts a
                      WHERE (a.dimension, a.name) = (f.dimension, f.name) AND ended_at IS NULL);
END
$$;

CREATE OR REPLACE VIEW sqldi_perf.connection_alerts WITH (security_barrier) AS
WITH stored AS MATERIALIZED (
    SELECT * FROM sqldi_perf._history_connection_alerts WHERE (SELECT sqldi_perf._uses_history())
), alerts AS (
    TABLE stored
    UNION ALL
    -- A flood that no sample has seen yet.
    SELECT statement_timestamp(), dimension, name, NULL, connections::integer, normal_peak, is_learned
    FROM sqldi_perf._connections JOIN sqldi_perf._connection_norms USING (dimension, name)
    WHERE dimension <> 'location' AND connections > sqldi_perf._alert_limit(settled, is_learned)
      AND (dimension, name) NOT IN (SELECT dimension, name FROM stored WHERE ended_at IS NULL)
      AND (SELECT sqldi_perf._uses_history())
)
SELECT started_at, ended_at, dimension, name, peak, normal_peak, is_learned,
       CASE WHEN dimension = 'user' THEN sqldi_perf._limit_role(name, normal_peak) END AS limit_statement
FROM alerts ORDER BY started_at DESC, dimension DESC, name;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.connection_alerts');
COMMENT ON VIEW sqldi_perf.connection_alerts IS
    'When did connections flood? From the samples (Db2ZAI: distributed connection control)';
COMMENT ON COLUMN sqldi_perf.connection_alerts.started_at IS 'The first sample above the limit';
COMMENT ON COLUMN sqldi_perf.connection_alerts.ended_at IS 'The first below it again. NULL while it lasts';
COMMENT ON COLUMN sqldi_perf.connection_alerts.dimension IS
    'application or user; or server, when nearly all usable connections were taken';
COMMENT ON COLUMN sqldi_perf.connection_alerts.name IS 'The application_name or role';
COMMENT ON COLUMN sqldi_perf.connection_alerts.peak IS 'The most connections in it';
COMMENT ON COLUMN sqldi_perf.connection_alerts.normal_peak IS 'As in client_connections, when it began';
COMMENT ON COLUMN sqldi_perf.connection_alerts.is_learned IS 'Whether that came from earlier days';
COMMENT ON COLUMN sqldi_perf.connection_alerts.limit_statement IS
    'For a role, the SQL that would have stopped it. Nothing runs it for you';
