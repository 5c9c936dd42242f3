-- What `sqldi worker` calls. Each function acts only if its period has passed, so that any number
-- of workers keep one history, and returns the seconds until it is next due: NULL for never.

-- A clock that has been set back must not hold up the history.
CREATE OR REPLACE FUNCTION sqldi_perf._seconds_until_due(
    latest timestamptz, period double precision)
RETURNS double precision
LANGUAGE sql
RETURN (SELECT CASE WHEN age BETWEEN 0 AND period THEN period - age ELSE 0 END
        FROM date_part('epoch', clock_timestamp() - latest) age);

CREATE OR REPLACE FUNCTION sqldi_perf._seconds_until_snapshot() RETURNS double precision
LANGUAGE sql
RETURN (SELECT sqldi_perf._seconds_until_due(
                   (SELECT taken_at FROM (SELECT * FROM sqldi_perf._history_snapshots
                                          ORDER BY snapshot_id DESC LIMIT 1) latest
                    WHERE server_started = pg_postmaster_start_time()), period)
        FROM sqldi_perf._setting('snapshot_seconds') period WHERE period > 0);

CREATE OR REPLACE FUNCTION sqldi_perf._seconds_until_sample() RETURNS double precision
LANGUAGE sql
RETURN (SELECT sqldi_perf._seconds_until_due(to_timestamp(last_value / 1e6), period)
        FROM sqldi_perf._latest_sample, sqldi_perf._setting('sample_seconds') period
        WHERE period > 0);

CREATE OR REPLACE FUNCTION sqldi_perf._take_due_snapshot() RETURNS double precision
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    BEGIN
        LOCK sqldi_perf._snapshot_turn IN EXCLUSIVE MODE NOWAIT;
    EXCEPTION WHEN lock_not_available THEN
        RETURN sqldi_perf._setting('snapshot_seconds');  -- Another caller is taking one.
    END;
    IF sqldi_perf._seconds_until_snapshot() = 0 THEN
        PERFORM sqldi_perf.take_snapshot();
    END IF;
    RETURN sqldi_perf._seconds_until_snapshot();
END
$$;

CREATE OR REPLACE FUNCTION sqldi_perf._take_due_sample() RETURNS double precision
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    BEGIN
        LOCK sqldi_perf._sample_turn IN EXCLUSIVE MODE NOWAIT;
    EXCEPTION WHEN lock_not_available THEN
        RETURN sqldi_perf._setting('sample_seconds');
    END;
    IF sqldi_perf._seconds_until_sample() = 0 THEN
        PERFORM sqldi_perf.sample_activity();
    END IF;
    RETURN sqldi_perf._seconds_until_sample();
END
$$;

CALL pg_temp.restrict_once('sqldi_perf._take_due_snapshot', 'pg_monitor');
CALL pg_temp.restrict_once('sqldi_perf._take_due_sample', 'pg_monitor');
