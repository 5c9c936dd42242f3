-- The history. A file that stores some adds its tables, named _history_*, and functions that are
-- found by their names: _collect_*(snapshot_id bigint) for each snapshot, _sample_*(sampled_at
-- timestamptz) for each sample, and _forget_*(before timestamptz) for what has grown too old.
-- _derive_*(snapshot_id bigint) runs after every _collect_*, and may read what they stored.
--
-- Only owners are granted the tables. A function that writes them is SECURITY DEFINER, revoked
-- from PUBLIC and granted to pg_monitor. The steps above are plain functions that run inside one,
-- perhaps as a superuser, so they must never read a user's table or run a user's code. What does
-- (inspect) measures with the caller's rights, and hands the result to such a function to store.

INSERT INTO sqldi_perf._defaults VALUES
    ('snapshot_seconds', 60, 'How often a worker takes a snapshot; 0 for never'),
    ('sample_seconds', 1, 'How often activity is sampled; 0 for never'),
    ('retention_days', 14, 'How long history is kept');

CREATE OR REPLACE FUNCTION sqldi_perf._call_all(prefix text, argument anyelement) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    step name;
BEGIN
    FOR step IN
        SELECT proname FROM pg_proc JOIN pg_namespace n ON n.oid = pronamespace
        WHERE nspname = 'sqldi_perf' AND proowner = nspowner AND starts_with(proname, prefix)
        ORDER BY proname
    LOOP
        EXECUTE format('SELECT sqldi_perf.%I($1)', step) USING argument;
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION sqldi_perf._require_primary() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF pg_is_in_recovery() THEN
        RAISE read_only_sql_transaction USING
            MESSAGE = 'a standby cannot store history',
            HINT = 'Run this on the primary.';
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION sqldi_perf._oldest_kept() RETURNS timestamptz
LANGUAGE sql STABLE PARALLEL SAFE
RETURN now() - least(sqldi_perf._setting('retention_days'), 36500) * interval '1 day';

-- NULL before the first sample. A standby cannot read what is unlogged.
CREATE OR REPLACE FUNCTION sqldi_perf._last_sampled_at() RETURNS timestamptz
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF pg_is_in_recovery() THEN
        RETURN NULL;
    END IF;
    RETURN (SELECT timestamptz 'epoch' + last_value * interval '1 microsecond'
            FROM sqldi_perf._latest_sample WHERE is_called);
END
$$;

CREATE OR REPLACE FUNCTION sqldi_perf.take_snapshot(cpu_busy_pct double precision DEFAULT NULL)
RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    new_id bigint;
    oldest timestamptz := sqldi_perf._oldest_kept();
BEGIN
    IF NOT cpu_busy_pct BETWEEN 0 AND 100 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('cpu_busy_pct cannot be %s', cpu_busy_pct),
            HINT = 'Give how busy the CPUs were since the last snapshot, from 0 to 100.';
    END IF;
    PERFORM sqldi_perf._require_primary();
    LOCK sqldi_perf._snapshot_turn IN EXCLUSIVE MODE;
    PERFORM pg_stat_clear_snapshot();
    INSERT INTO sqldi_perf._history_snapshots (taken_at, server_started, cpu_busy_pct, sampled_at)
    VALUES (clock_timestamp(), pg_postmaster_start_time(), cpu_busy_pct,
            sqldi_perf._last_sampled_at())
    RETURNING snapshot_id INTO new_id;
    PERFORM sqldi_perf._call_all('_collect_', new_id);
    PERFORM sqldi_perf._call_all('_derive_', new_id);
    PERFORM sqldi_perf._call_all('_forget_', oldest);
    DELETE FROM sqldi_perf._history_snapshots WHERE taken_at < oldest;
    RETURN new_id;
END
$$;
COMMENT ON FUNCTION sqldi_perf.take_snapshot IS
    'Store the counters, and forget old history. cpu_busy_pct replaces the measured figure';

-- The time that the sample being taken stands for: that since the one before, so that two samplers
-- count nothing twice, or one period after a pause.
CREATE OR REPLACE FUNCTION sqldi_perf._seconds_sampled(sampled_at timestamptz)
RETURNS double precision
LANGUAGE sql
RETURN (SELECT CASE WHEN gap BETWEEN 0 AND 3 * period THEN gap ELSE period END
        FROM sqldi_perf._latest_sample,
             LATERAL (SELECT extract(epoch FROM sampled_at) - last_value / 1e6,
                             coalesce(nullif(sqldi_perf._setting('sample_seconds'), 0), 1)
                     ) t (gap, period));

CREATE OR REPLACE FUNCTION sqldi_perf.sample_activity() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    sampled_at timestamptz;
BEGIN
    PERFORM sqldi_perf._require_primary();
    BEGIN
        LOCK sqldi_perf._sample_turn IN EXCLUSIVE MODE NOWAIT;
    EXCEPTION WHEN lock_not_available THEN
        RETURN;  -- Another caller is sampling this moment.
    END;
    PERFORM pg_stat_clear_snapshot();
    sampled_at := clock_timestamp();
    PERFORM sqldi_perf._call_all('_sample_', sampled_at);
    PERFORM setval('sqldi_perf._latest_sample', (extract(epoch FROM sampled_at) * 1e6)::bigint);
END
$$;
COMMENT ON FUNCTION sqldi_perf.sample_activity IS 'Store what each session is doing now';

CALL pg_temp.restrict_once('sqldi_perf.take_snapshot', 'pg_monitor');
CALL pg_temp.restrict_once('sqldi_perf.sample_activity', 'pg_monitor');
