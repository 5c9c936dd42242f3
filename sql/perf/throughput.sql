-- Work per second, and per second of CPU, for each interval between two snapshots.

INSERT INTO sqldi_perf._defaults VALUES
    ('itr_min_busy_pct', 10, 'CPU busy below which throughput is not extrapolated');

CREATE OR REPLACE VIEW sqldi_perf._cpu_readings AS
SELECT '' AS subject, NULL::timestamptz AS since, cpus::numeric AS epoch, busy_seconds::numeric,
       cpus::numeric * extract(epoch FROM clock_timestamp()) AS available_seconds
FROM sqldi_perf._cpu_clock();
CALL pg_temp.add_counter_source('cpu');

CREATE OR REPLACE FUNCTION sqldi_perf._derive_interval_throughput(snapshot_id bigint) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO sqldi_perf._history_throughput
    SELECT previous.taken_at, s.taken_at, work.*, busy.pct, busy.pct / 100 * cpu.available_seconds
    FROM sqldi_perf._history_snapshots s
    JOIN sqldi_perf._history_snapshots previous
         ON previous.taken_at = (SELECT sqldi_perf._taken_before($1))
    LEFT JOIN sqldi_perf._history_cpu cpu ON cpu.ended_at = s.taken_at,
    LATERAL (SELECT coalesce(sum(transactions), 0), coalesce(sum(getpages), 0),
                    coalesce(sum(pages_read), 0)
             FROM sqldi_perf._history_database WHERE ended_at = s.taken_at) work,
    LATERAL (SELECT coalesce(s.cpu_busy_pct, 100 * least(busy_seconds, available_seconds)
                                             / nullif(available_seconds, 0))) busy (pct)
    -- An interval that lacks one database's counts is left out, since it would look like a lull.
    WHERE s.snapshot_id = $1 AND (SELECT bool_and(was_compared) FROM sqldi_perf._last_readings
                                  WHERE source = 'database');
END;

CREATE OR REPLACE FUNCTION sqldi_perf._forget_throughput(before timestamptz) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM sqldi_perf._history_throughput WHERE ended_at < before;
END;

CREATE OR REPLACE VIEW sqldi_perf.throughput WITH (security_barrier) AS
SELECT started_at, ended_at, etr, cpu_busy_pct,
       CASE WHEN cpu_busy_pct >= (SELECT sqldi_perf._setting('itr_min_busy_pct'))
            THEN sqldi_perf._ratio(100 * etr, cpu_busy_pct) END AS itr,
       sqldi_perf._ratio(1000 * cpu_seconds, transactions) AS cpu_ms_per_commit,
       sqldi_perf._ratio(getpages, transactions) AS getpages_per_commit,
       sqldi_perf._ratio(pages_read, transactions) AS reads_per_commit
FROM sqldi_perf._history_throughput,
     sqldi_perf._ratio(transactions, date_part('epoch', ended_at - started_at)) etr
WHERE (SELECT sqldi_perf._may_monitor())
ORDER BY ended_at DESC;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.throughput');
COMMENT ON VIEW sqldi_perf.throughput IS
    'How much load can this server take? For each stored interval, over all databases (Db2: ETR '
    'and ITR)';
COMMENT ON COLUMN sqldi_perf.throughput.started_at IS 'The snapshot that began the interval';
COMMENT ON COLUMN sqldi_perf.throughput.ended_at IS 'The snapshot that ended it';
COMMENT ON COLUMN sqldi_perf.throughput.etr IS 'Transactions per second';
COMMENT ON COLUMN sqldi_perf.throughput.cpu_busy_pct IS
    'How busy the machine or container was, from the library or the argument of take_snapshot. A '
    'container is measured against its quota. Linux only';
COMMENT ON COLUMN sqldi_perf.throughput.itr IS
    'Transactions per second with the CPUs fully busy, if the work scales linearly. NULL below '
    '10% busy';
COMMENT ON COLUMN sqldi_perf.throughput.cpu_ms_per_commit IS
    'All CPU time of the machine or container, per transaction';
COMMENT ON COLUMN sqldi_perf.throughput.getpages_per_commit IS
    'Buffer hits and reads per transaction';
COMMENT ON COLUMN sqldi_perf.throughput.reads_per_commit IS 'Pages read per transaction';
