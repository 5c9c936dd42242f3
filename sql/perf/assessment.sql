-- Rates for each interval, what is usual for them at each hour, and the exceptions.

INSERT INTO sqldi_perf._defaults VALUES
    ('baseline_min_intervals', 30, 'Intervals that a work period needs before it has thresholds'),
    ('baseline_deviations', 5, 'Robust standard deviations from the median to the threshold'),
    ('baseline_margin_pct', 50, 'The least rise that is an exception, as a share of the median'),
    ('baseline_learning', 1, 'Whether snapshots learn the baselines by themselves; 0 for no'),
    ('exception_min_intervals', 2, 'Consecutive abnormal intervals that make an exception');

WITH metrics (metric, floor, source, advice) AS (VALUES
    ('transactions_per_s', 10, 'throughput', 'More work arrives than usual.'),
    ('cpu_busy_pct', 20, 'statement_accounting', 'The CPUs are busier than usual.'),
    ('getpages_per_commit', 1000, 'plan_regressions', 'Transactions touch more pages than usual.'),
    ('class2_ms_per_s', 500, 'statement_accounting', 'More statements run at once than usual.'),
    ('class2_ms_per_transaction', 50, 'database_accounting', 'Transactions are slower than usual.'),
    ('idle_in_transaction_ms_per_s', 1000, 'database_accounting',
     'Applications keep their transactions open longer than usual.'),
    ('lock_wait_ms_per_s', 200, 'longest_waits', 'Sessions wait for locks more than usual.'),
    ('latch_wait_ms_per_s', 200, 'wait_profile', 'Sessions contend for latches more than usual.'),
    ('commit_wait_ms_per_s', 200, 'wait_profile',
     'Commits wait for the log or a standby more than usual.'),
    ('miss_pct', 5, 'buffer_pool', 'More getpages need a read than usual.'),
    ('pool_turnovers_per_hour', 12, 'buffer_pool', 'Pages leave the pool sooner than usual.'),
    ('read_ms_per_page', 1, 'io_latency', 'Reads are slower than usual.'),
    ('log_bytes_per_s', 1e6, 'log_writes', 'More is logged than usual.'),
    ('log_sync_ms', 2, 'log_writes', 'Log syncs are slower than usual.'),
    ('connections', 10, 'client_connections', 'More clients are connected than usual.'),
    ('temp_bytes_per_s', 1e6, 'sort_spills', 'More spills to temporary files than usual.'),
    ('replication_lag_bytes', 16e6, 'replication_latency', 'A replica lags more than usual.')
), floors AS (
    INSERT INTO sqldi_perf._defaults
    SELECT 'floor_' || metric, floor, format('The least rise of %s that is an exception', metric)
    FROM metrics
)
INSERT INTO sqldi_perf._metrics SELECT metric, source, advice FROM metrics;

-- Such steps run in the order of their names, so this follows _derive_interval_throughput. A mean
-- over too few events is left out, because it would be noise.
CREATE OR REPLACE FUNCTION sqldi_perf._derive_metrics(snapshot_id bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    began timestamptz := sqldi_perf._taken_before(snapshot_id);
    ended timestamptz := sqldi_perf._taken_at(snapshot_id);
    span double precision := date_part('epoch', ended - began);
    was_sampled boolean := sqldi_perf._last_sampled_at() > began;
BEGIN
    INSERT INTO sqldi_perf._history_metrics
    SELECT began, ended,
           jsonb_strip_nulls(to_jsonb(work) || to_jsonb(times) || to_jsonb(waits) || to_jsonb(pool)
                             || to_jsonb(reads) || to_jsonb(log) || to_jsonb(gauges)),
           ARRAY(SELECT queryid FROM sqldi_perf._history_statements WHERE ended_at = ended
                 GROUP BY queryid ORDER BY sum(elapsed_ms) DESC LIMIT 3)
    FROM (SELECT transactions / span AS transactions_per_s, cpu_busy_pct,
                 CASE WHEN transactions >= 10 THEN getpages::float8 / transactions END
                     AS getpages_per_commit
          FROM sqldi_perf._history_throughput WHERE ended_at = ended) work,
         (SELECT coalesce(sum(active_ms), 0) / span AS class2_ms_per_s,
                 coalesce(sum(idle_ms), 0) / span AS idle_in_transaction_ms_per_s,
                 coalesce(sum(temp_bytes), 0) / span AS temp_bytes_per_s,
                 CASE WHEN sum(transactions) >= 10 THEN sum(active_ms) / sum(transactions) END
                     AS class2_ms_per_transaction
          FROM sqldi_perf._history_database WHERE ended_at = ended) times,
         (SELECT coalesce(sum(seconds) FILTER (WHERE category = 'lock'), 0) * scale
                     AS lock_wait_ms_per_s,
                 coalesce(sum(seconds) FILTER (WHERE category IN ('latch', 'page latch')), 0)
                     * scale AS latch_wait_ms_per_s,
                 coalesce(sum(seconds) FILTER (WHERE category IN ('log write', 'remote commit')), 0)
                     * scale AS commit_wait_ms_per_s
          FROM (SELECT CASE WHEN was_sampled THEN 1000 / span END) s (scale)
          LEFT JOIN sqldi_perf._history_waits ON ended_at = ended GROUP BY scale) waits,
         (SELECT CASE WHEN sum(hits + pages_read) >= 1000
                      THEN 100 * sum(pages_read) / sum(hits + pages_read) END AS miss_pct,
                 3600 * sum(evictions) / span / sqldi_perf._pool_pages() AS pool_turnovers_per_hour
          FROM sqldi_perf._history_pool WHERE ended_at = ended) pool,
         (SELECT CASE WHEN sum(pages_read) >= 100 THEN sum(read_ms) / sum(pages_read) END
                     AS read_ms_per_page
          FROM sqldi_perf._history_io
          WHERE ended_at = ended AND starts_with(subject, 'client backend/relation/')) reads,
         (SELECT sum(wal_bytes) / span AS log_bytes_per_s,
                 CASE WHEN sum(syncs) >= 10 THEN sum(sync_ms) / sum(syncs) END AS log_sync_ms
          FROM sqldi_perf._history_log WHERE ended_at = ended) log,
         (SELECT (SELECT sum(numbackends) FROM pg_stat_database) AS connections,
                 (SELECT max(lag_bytes) FROM sqldi_perf.replication_latency)
                     AS replication_lag_bytes) gauges;
END
$$;

CREATE OR REPLACE FUNCTION sqldi_perf._forget_metrics(before timestamptz) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM sqldi_perf._history_metrics WHERE ended_at < before;
END;

-- False if there is no history in that time.
CREATE OR REPLACE FUNCTION sqldi_perf._learn_baselines(first timestamptz, last timestamptz) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
BEGIN
    LOCK sqldi_perf._history_baselines IN EXCLUSIVE MODE;
    DELETE FROM sqldi_perf._history_baselines;
    INSERT INTO sqldi_perf._history_baselines
    SELECT metric, is_weekend, hour, cardinality(seen), median,
           (SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY abs(x - median))
            FROM unnest(seen) x),
           current_setting('TimeZone'), now(), isfinite(first) OR isfinite(last)
    FROM (SELECT key AS metric, date_part('isodow', m.ended_at) > 5 AS is_weekend,
                 date_part('hour', m.ended_at) AS hour, array_agg(value::float8) AS seen
          FROM sqldi_perf._history_metrics m, jsonb_each(metrics)
          WHERE m.ended_at BETWEEN first AND last
          GROUP BY 1, 2, 3) periods,
    LATERAL (SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY x) FROM unnest(seen) x) m (median);
    RETURN FOUND;
END
$$;

-- This follows _derive_metrics. It learns anew when the history has grown by a twentieth, and daily.
CREATE OR REPLACE FUNCTION sqldi_perf._derive_usual_metrics(snapshot_id bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    known record;
    session_zone text := current_setting('TimeZone');
BEGIN
    SELECT bool_or(is_pinned) AS is_pinned, min(trained_at) AS trained_at, min(time_zone) AS zone,
           coalesce(sum(intervals) FILTER (WHERE metric = 'transactions_per_s'), 0) AS intervals
    INTO known FROM sqldi_perf._history_baselines;
    IF known.is_pinned OR sqldi_perf._setting('baseline_learning') = 0
       OR known.trained_at > now() - interval '1 day'
          AND (SELECT count(*) FROM sqldi_perf._history_metrics) <= 1.05 * known.intervals THEN
        RETURN;
    END IF;
    PERFORM set_config('TimeZone', coalesce(known.zone, session_zone), true);
    PERFORM sqldi_perf._learn_baselines('-infinity', 'infinity');
    PERFORM set_config('TimeZone', session_zone, true);
END
$$;

CREATE OR REPLACE FUNCTION sqldi_perf.train_baselines(
    started_at timestamptz DEFAULT '-infinity', ended_at timestamptz DEFAULT 'infinity')
RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
BEGIN
    IF (started_at < ended_at) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'the time to learn from must start before it ends',
            HINT = 'Give a start and an end, or neither for all of the history.';
    END IF;
    PERFORM sqldi_perf._require_primary();
    IF NOT sqldi_perf._learn_baselines(started_at, ended_at) THEN
        RAISE no_data_found USING
            MESSAGE = 'there is no history to learn from in that time',
            HINT = 'Run sqldi worker, or call sqldi_perf.take_snapshot() every minute.';
    END IF;
    RETURN (SELECT count(threshold) FROM sqldi_perf.baselines);
END
$$;
COMMENT ON FUNCTION sqldi_perf.train_baselines IS
    'Replace the baselines with those of a normal stretch of history, by the hours of the '
    'session''s time zone. They then stay; without arguments, snapshots go on learning. Returns how many have a threshold';
CALL pg_temp.restrict_once('sqldi_perf.train_baselines', 'pg_monitor');

CREATE OR REPLACE VIEW sqldi_perf.baselines WITH (security_barrier) AS
SELECT metric, CASE WHEN is_weekend THEN 'weekend' ELSE 'weekday' END AS days, hour, time_zone,
       intervals, CASE WHEN is_ready THEN 'ready' ELSE 'learning' END AS status, median, mad,
       -- 1.4826 MAD estimates the standard deviation of a normal distribution.
       CASE WHEN is_ready
            THEN median + greatest(
                (SELECT sqldi_perf._setting('baseline_deviations')) * 1.4826 * mad,
                (SELECT sqldi_perf._setting('baseline_margin_pct')) / 100 * median,
                floor.value) END AS threshold,
       trained_at
FROM sqldi_perf._history_baselines JOIN sqldi_perf.settings floor ON name = 'floor_' || metric,
LATERAL (SELECT intervals >= (SELECT sqldi_perf._setting('baseline_min_intervals'))) r (is_ready)
WHERE (SELECT sqldi_perf._may_monitor());
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.baselines');
COMMENT ON VIEW sqldi_perf.baselines IS
    'What is usual, for each metric and work period. Snapshots learn it, or train_baselines';
COMMENT ON COLUMN sqldi_perf.baselines.metric IS 'The rate or level. Higher is worse';
COMMENT ON COLUMN sqldi_perf.baselines.days IS 'weekday or weekend';
COMMENT ON COLUMN sqldi_perf.baselines.hour IS 'The hour of the day';
COMMENT ON COLUMN sqldi_perf.baselines.time_zone IS 'The time zone of days and hour';
COMMENT ON COLUMN sqldi_perf.baselines.intervals IS 'How many intervals it was learned from';
COMMENT ON COLUMN sqldi_perf.baselines.status IS 'ready, or learning if they were too few';
COMMENT ON COLUMN sqldi_perf.baselines.median IS 'The usual value';
COMMENT ON COLUMN sqldi_perf.baselines.mad IS 'The median distance from it';
COMMENT ON COLUMN sqldi_perf.baselines.threshold IS
    'Values above this are abnormal: the median plus the largest of 5 x 1.4826 MAD, half the median and the '
    'metric''s floor. NULL while learning';
COMMENT ON COLUMN sqldi_perf.baselines.trained_at IS 'When it was learned';

CREATE OR REPLACE VIEW sqldi_perf._metric_intervals WITH (security_barrier) AS
SELECT * FROM sqldi_perf._history_metrics WHERE (SELECT sqldi_perf._may_monitor());
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._metric_intervals');

CREATE OR REPLACE VIEW sqldi_perf._baseline_standing AS
SELECT bool_or(is_pinned) OR (SELECT min(ended_at) < now() - interval '6 days' FROM sqldi_perf._history_metrics) AS is_sure
FROM sqldi_perf._history_baselines;

CREATE OR REPLACE FUNCTION sqldi_perf._exceptions(after timestamptz)
RETURNS TABLE (metric text, started_at timestamptz, ended_at timestamptz, value double precision,
               baseline double precision, threshold double precision, top_queryids bigint[])
LANGUAGE sql STABLE SET jit = off SET enable_mergejoin = off
BEGIN ATOMIC
    WITH periods AS MATERIALIZED (
        SELECT days = 'weekend' AS is_weekend, hour, time_zone, array_agg(metric) AS names,
               array_agg(median) AS medians, array_agg(threshold) AS thresholds,
               -- One jsonpath for all metrics rules out a normal interval faster than a test for
               -- each.
               string_agg(format('$.%s > %s', metric, threshold::numeric * 0.999), ' || ')::jsonpath
                   AS is_suspect
        FROM sqldi_perf.baselines WHERE threshold IS NOT NULL GROUP BY days, hour, time_zone
    ), breaches AS (
        SELECT metric, started_at, ended_at, (metrics -> metric)::float8 AS value, median,
               threshold, top_queryids,
               lag(ended_at) OVER (PARTITION BY metric ORDER BY ended_at) AS previous_end
        FROM sqldi_perf._metric_intervals
        CROSS JOIN LATERAL (SELECT ended_at AT TIME ZONE (SELECT min(time_zone) FROM periods)
                           ) l (clock)
        JOIN periods
             ON is_weekend = (date_part('isodow', clock) > 5) AND hour = date_part('hour', clock)
                AND metrics @@ is_suspect,
        unnest(names, medians, thresholds) b (metric, median, threshold)
        WHERE ended_at > after AND (metrics -> metric)::float8 > threshold
    ), runs AS (
        SELECT *, count(*) FILTER (WHERE started_at IS DISTINCT FROM previous_end)
                      OVER (PARTITION BY metric ORDER BY ended_at) AS run
        FROM breaches
    ), peaks AS (
        SELECT DISTINCT ON (metric, run) metric, min(started_at) OVER whole AS started_at,
               max(ended_at) OVER whole AS ended_at, count(*) OVER whole AS intervals, value,
               median, threshold, top_queryids
        FROM runs WINDOW whole AS (PARTITION BY metric, run)
        ORDER BY metric, run, value DESC
    )
    SELECT metric, started_at, ended_at, value, median, threshold, top_queryids FROM peaks
    WHERE intervals >= (SELECT sqldi_perf._setting('exception_min_intervals'));
END;

CREATE OR REPLACE VIEW sqldi_perf._past_waits WITH (security_barrier) AS
SELECT ended_at, category, seconds FROM sqldi_perf._history_waits
WHERE application_name IS DISTINCT FROM 'sqldi history' AND (SELECT sqldi_perf._may_monitor());
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._past_waits');

CREATE OR REPLACE VIEW sqldi_perf._past_lock_waits WITH (security_barrier) AS
SELECT * FROM sqldi_perf._history_longest_waits WHERE category = 'lock' AND (SELECT sqldi_perf._may_monitor());
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._past_lock_waits');

CREATE OR REPLACE FUNCTION sqldi_perf._blocker_label(pid integer, who text, resource text, ms double precision)
RETURNS text
LANGUAGE sql STABLE
RETURN format('%s, which held up %s for %s s',
              CASE pid WHEN 0 THEN 'a prepared transaction' ELSE concat('session ', pid, ' (' || who || ')') END,
              resource, round((ms / 1000)::numeric, 1));

-- Where the sessions spent most of the intervals between two times, and who was behind the longest
-- lock wait.
CREATE OR REPLACE FUNCTION sqldi_perf._behind(first timestamptz, last timestamptz)
RETURNS TABLE (wait_class text, wait_pct double precision, blocker text, blocker_query_id bigint)
LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
    SELECT category, pct, blocker, blocker_query_id
    FROM (SELECT category, 100 * sum(seconds) / sum(sum(seconds)) OVER () AS pct FROM sqldi_perf._past_waits
          WHERE ended_at > first AND ended_at <= last GROUP BY category ORDER BY 2 DESC LIMIT 1) most
    LEFT JOIN (SELECT sqldi_perf._blocker_label(blocker_pid, blocker, resource, longest_ms) AS blocker, blocker_query_id
               FROM sqldi_perf._past_lock_waits
               WHERE ended_at > first AND ended_at <= last AND blocker_pid IS NOT NULL
               ORDER BY longest_ms DESC LIMIT 1) longest ON category = 'lock' OR pct < 75;
END;

CREATE OR REPLACE VIEW sqldi_perf.system_assessment AS
SELECT e.*, format('%s See %s.', advice, source) AS advice, wait_class, blocker
FROM sqldi_perf._exceptions('-infinity') e JOIN sqldi_perf._metrics USING (metric)
LEFT JOIN LATERAL sqldi_perf._behind(e.started_at, e.ended_at) ON true
ORDER BY ended_at DESC, metric;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.system_assessment');
COMMENT ON VIEW sqldi_perf.system_assessment IS
    'What was abnormal for its hour? A row per exception in the history: two or more '
    'intervals above the threshold. The rule is sqldi''s (Db2ZAI: system assessment)';
COMMENT ON COLUMN sqldi_perf.system_assessment.wait_class IS
    'The category of wait_profile that took most time then';
COMMENT ON COLUMN sqldi_perf.system_assessment.blocker IS 'Who was behind the longest lock wait then';
COMMENT ON COLUMN sqldi_perf.system_assessment.metric IS 'The rate or level that was too high';
COMMENT ON COLUMN sqldi_perf.system_assessment.started_at IS
    'The start of the first interval above the threshold';
COMMENT ON COLUMN sqldi_perf.system_assessment.ended_at IS 'The end of the last';
COMMENT ON COLUMN sqldi_perf.system_assessment.value IS 'The peak';
COMMENT ON COLUMN sqldi_perf.system_assessment.baseline IS 'The median for the peak''s work period';
COMMENT ON COLUMN sqldi_perf.system_assessment.threshold IS 'The threshold for that period';
COMMENT ON COLUMN sqldi_perf.system_assessment.top_queryids IS
    'The three statements that took most time at the peak';
COMMENT ON COLUMN sqldi_perf.system_assessment.advice IS 'What it means, and which view tells more';
