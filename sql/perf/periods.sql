-- The period that the views of time, memory and I/O add up, and the history of cumulative counters.

INSERT INTO sqldi_perf._defaults VALUES
    ('period_minutes', 60, 'How far back the views add up, unless set_period says otherwise');

CREATE OR REPLACE FUNCTION sqldi_perf.set_period(
    started_at timestamptz DEFAULT NULL, ended_at timestamptz DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF started_at >= coalesce(ended_at, clock_timestamp())
       OR (started_at IS NULL AND ended_at IS NOT NULL) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'a period must start before it ends',
            HINT = 'Give a start in the past and perhaps an end, or neither for the default.';
    END IF;
    -- JSON's format reads back the same under any DateStyle.
    PERFORM set_config('sqldi_perf.period_start', to_json(started_at) #>> '{}', false),
            set_config('sqldi_perf.period_end', to_json(ended_at) #>> '{}', false);
END
$$;
COMMENT ON FUNCTION sqldi_perf.set_period IS
    'Choose the period that the views add up, for this session. No arguments restore the default';

CREATE OR REPLACE FUNCTION sqldi_perf._period_start() RETURNS timestamptz
LANGUAGE sql STABLE
RETURN coalesce(nullif(current_setting('sqldi_perf.period_start', true), '')::timestamptz,
                statement_timestamp() - sqldi_perf._setting('period_minutes') * interval '1 min');

CREATE OR REPLACE FUNCTION sqldi_perf._period_end() RETURNS timestamptz
LANGUAGE sql STABLE
RETURN coalesce(nullif(current_setting('sqldi_perf.period_end', true), '')::timestamptz,
                'infinity');

CREATE OR REPLACE FUNCTION sqldi_perf._period_is_chosen() RETURNS boolean
LANGUAGE sql STABLE
RETURN coalesce(current_setting('sqldi_perf.period_start', true), '') <> '';

CREATE OR REPLACE FUNCTION sqldi_perf._period_is_open() RETURNS boolean
LANGUAGE sql STABLE
RETURN sqldi_perf._period_end() >= statement_timestamp();

-- What was last done before this time is no longer going on.
CREATE OR REPLACE FUNCTION sqldi_perf._lately() RETURNS timestamptz
LANGUAGE sql STABLE
RETURN greatest(pg_postmaster_start_time(),
                statement_timestamp() - sqldi_perf._setting('period_minutes') * interval '1 min');

-- A standby holds the primary's history, which must not be added to its own counters.
CREATE OR REPLACE FUNCTION sqldi_perf._uses_history() RETURNS boolean
LANGUAGE sql STABLE
RETURN sqldi_perf._may_monitor() AND NOT pg_is_in_recovery();

-- The history of snapshots, for those who may use it.
CREATE OR REPLACE VIEW sqldi_perf._snapshots WITH (security_barrier) AS
SELECT * FROM sqldi_perf._history_snapshots WHERE (SELECT sqldi_perf._uses_history());
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._snapshots');

CREATE OR REPLACE FUNCTION sqldi_perf._taken_at(snapshot_id bigint) RETURNS timestamptz
LANGUAGE sql STABLE
RETURN (SELECT taken_at FROM sqldi_perf._history_snapshots s WHERE s.snapshot_id = $1);

CREATE OR REPLACE FUNCTION sqldi_perf._taken_before(snapshot_id bigint) RETURNS timestamptz
LANGUAGE sql STABLE
RETURN (SELECT taken_at FROM sqldi_perf._history_snapshots s WHERE s.snapshot_id < $1
        ORDER BY s.snapshot_id DESC LIMIT 1);

CREATE OR REPLACE FUNCTION sqldi_perf._is_on(setting text) RETURNS boolean
LANGUAGE sql STABLE
RETURN coalesce(current_setting(setting, true) = 'on', false);

CREATE OR REPLACE FUNCTION sqldi_perf._plus(total numeric, term numeric) RETURNS numeric
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN total + term;

-- A sum that is unknown if any of its terms is, as when timing was off for part of the period.
CREATE OR REPLACE AGGREGATE sqldi_perf._whole_sum(numeric)
    (SFUNC = sqldi_perf._plus, STYPE = numeric, INITCOND = '0');

-- Recovery from a backend's crash keeps the postmaster, but resets all statistics.
CREATE OR REPLACE FUNCTION sqldi_perf._server_epoch() RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT concat(extract(epoch FROM pg_postmaster_start_time()), '/',
                      extract(epoch FROM stats_reset)) FROM pg_stat_archiver);

CREATE OR REPLACE VIEW sqldi_perf._comparable_readings WITH (security_barrier) AS
SELECT source, subject, epoch, read_at, counts FROM sqldi_perf._last_readings
WHERE server_epoch = (SELECT sqldi_perf._server_epoch()) AND (SELECT sqldi_perf._uses_history());
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._comparable_readings');

-- NULL if any counter has gone back.
CREATE OR REPLACE FUNCTION sqldi_perf._difference(later jsonb, earlier jsonb) RETURNS jsonb
LANGUAGE sql STABLE
RETURN (SELECT jsonb_object_agg(key, change)
        FROM jsonb_each_text(later),
             LATERAL (SELECT value::numeric - (earlier ->> key)::numeric) c (change)
        HAVING coalesce(min(change), 0) >= 0);

-- Each subject's counts, and their change since the last snapshot: NULL across a reset or restart.
CREATE OR REPLACE FUNCTION sqldi_perf._read_counters(source text, read_at timestamptz)
RETURNS TABLE (subject text, since timestamptz, epoch text, counts jsonb, started_at timestamptz,
               change jsonb)
LANGUAGE plpgsql ROWS 10 SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
BEGIN
    RETURN QUERY EXECUTE format($query$
        WITH earlier AS (
            SELECT * FROM sqldi_perf._comparable_readings WHERE source = $1 AND read_at < $2
        ), later AS MATERIALIZED (
            SELECT subject::text, since, concat(extract(epoch FROM since), '/', epoch) AS epoch,
                   to_jsonb(r) - '{subject,since,epoch}'::text[] AS counts
            FROM sqldi_perf.%I r
        )
        SELECT l.*, started_at,
               CASE WHEN l.epoch = e.epoch THEN sqldi_perf._difference(l.counts, e.counts)
                    -- A new subject, such as a database, has counted from zero.
                    WHEN e.epoch IS NULL AND coalesce(l.since, '-infinity') < started_at
                    THEN l.counts END
        FROM later l LEFT JOIN earlier e USING (subject),
             (SELECT max(read_at) FROM earlier) previous (started_at)
        $query$, '_' || source || '_readings') USING source, read_at;
END
$$;

-- A source of counters is a view _SOURCE_readings with the columns subject (which row this is, or
-- '' if there is one), since (the last reset), epoch (whatever else must stay the same for two
-- readings to be compared) and then the counters: integers or numeric, whose text is exact.
-- Its table _history_SOURCE has a row for each interval and subject that moved.
--
-- This gives it the view _SOURCE_in_period, which adds the time since the last snapshot, or, with
-- no history to go by, gives the counts since their reset (is_total). is_total follows the counters,
-- and a view's columns cannot move, so a step that adds a counter must retire this view.
CREATE PROCEDURE pg_temp.add_counter_source(source text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    INSERT INTO sqldi_perf._counter_sources VALUES (source);
    CALL pg_temp.grant_once('SELECT', format('sqldi_perf.%I', '_' || source || '_readings'));
    EXECUTE format($ddl$
        CREATE OR REPLACE VIEW sqldi_perf.%2$I WITH (security_barrier) AS
        WITH stored AS (
            SELECT * FROM sqldi_perf.%1$I
            WHERE ended_at > (SELECT sqldi_perf._period_start())
              AND ended_at <= (SELECT sqldi_perf._period_end())
              AND (SELECT sqldi_perf._uses_history())
        )
        SELECT *, false AS is_total FROM stored
        UNION ALL
        SELECT latest.*, change IS NULL
        FROM sqldi_perf._read_counters(%3$L, statement_timestamp()) r,
             jsonb_build_object(
                 'subject', r.subject, 'ended_at', statement_timestamp(),
                 'started_at', CASE WHEN change IS NULL THEN since ELSE r.started_at END) label,
             jsonb_populate_record(NULL::sqldi_perf.%1$I, coalesce(change, counts) || label) latest
        WHERE (SELECT sqldi_perf._period_is_open())
          AND (change IS NOT NULL OR NOT EXISTS (SELECT FROM stored))
        $ddl$, '_history_' || source, '_' || source || '_in_period', source);
END
$$;

CREATE OR REPLACE FUNCTION sqldi_perf._collect_counters(snapshot_id bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    name text;
    taken_at timestamptz := sqldi_perf._taken_at(snapshot_id);
BEGIN
    FOR name IN TABLE sqldi_perf._counter_sources LOOP
        EXECUTE format($query$
            WITH readings AS MATERIALIZED (
                SELECT * FROM sqldi_perf._read_counters($1, $2)
            ), remembered AS (
                INSERT INTO sqldi_perf._last_readings
                SELECT $1, subject, (SELECT sqldi_perf._server_epoch()), epoch, $2, counts,
                       change IS NOT NULL
                FROM readings
                ON CONFLICT (source, subject) DO UPDATE
                SET (server_epoch, epoch, read_at, counts, was_compared)
                  = (excluded.server_epoch, excluded.epoch, excluded.read_at, excluded.counts,
                     excluded.was_compared)
            )
            INSERT INTO sqldi_perf.%1$I
            SELECT stored.*
            FROM readings r,
                 jsonb_populate_record(NULL::sqldi_perf.%1$I, change || jsonb_build_object(
                     'subject', r.subject, 'started_at', r.started_at, 'ended_at', $2)) stored
            WHERE change IS NOT NULL AND (r.subject = '' OR change @? '$.* ? (@ > 0)')
            $query$, '_history_' || name) USING name, taken_at;
    END LOOP;
    DELETE FROM sqldi_perf._last_readings WHERE read_at <> taken_at;
END
$$;

CREATE OR REPLACE FUNCTION sqldi_perf._forget_counters(before timestamptz) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    name text;
BEGIN
    FOR name IN TABLE sqldi_perf._counter_sources LOOP
        EXECUTE format('DELETE FROM sqldi_perf.%I WHERE ended_at < $1', '_history_' || name)
        USING before;
    END LOOP;
END
$$;
