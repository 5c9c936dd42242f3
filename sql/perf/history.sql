-- The history. A file that stores some adds its tables, named _history_*, and functions that are
-- found by their names: _collect_*(snapshot_id bigint) for each snapshot, _sample_*(sampled_at
-- timestamptz) for each sample, and _forget_*(before timestamptz) for what has grown too old.

INSERT INTO sqldi_perf._defaults VALUES
    ('snapshot_seconds', 60, 'How often a worker takes a snapshot; 0 for never'),
    ('sample_seconds', 1, 'How often activity is sampled; 0 for never'),
    ('retention_days', 14, 'How long history is kept');

CREATE TABLE sqldi_perf._history_snapshots (
    snapshot_id    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    taken_at       timestamptz NOT NULL,
    -- Two snapshots can be compared only if this is the same: no restart or restore lies between.
    server_started timestamptz NOT NULL
);
CREATE INDEX ON sqldi_perf._history_snapshots (taken_at);

CREATE FUNCTION sqldi_perf._call_all(prefix text, argument anyelement) RETURNS void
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

CREATE FUNCTION sqldi_perf.take_snapshot() RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    new_id bigint;
    oldest timestamptz := now() - sqldi_perf._setting('retention_days') * interval '1 day';
BEGIN
    PERFORM pg_stat_clear_snapshot();
    INSERT INTO sqldi_perf._history_snapshots (taken_at, server_started)
    VALUES (clock_timestamp(), pg_postmaster_start_time())
    RETURNING snapshot_id INTO new_id;
    PERFORM sqldi_perf._call_all('_collect_', new_id);
    PERFORM sqldi_perf._call_all('_forget_', oldest);
    DELETE FROM sqldi_perf._history_snapshots WHERE taken_at < oldest;
    RETURN new_id;
END
$$;
COMMENT ON FUNCTION sqldi_perf.take_snapshot IS 'Store the counters, and forget old history';

CREATE FUNCTION sqldi_perf.sample_activity() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
BEGIN
    PERFORM pg_stat_clear_snapshot();
    PERFORM sqldi_perf._call_all('_sample_', clock_timestamp());
END
$$;
COMMENT ON FUNCTION sqldi_perf.sample_activity IS 'Store what each session is doing now';
