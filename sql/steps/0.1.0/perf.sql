-- The schema and tables of sqldi_perf. Released, so change it only through a later step.

---- For perf/base.sql

CREATE SCHEMA sqldi_perf;
COMMENT ON SCHEMA sqldi_perf IS 'The Db2 performance model, over PostgreSQL''s statistics';
GRANT USAGE ON SCHEMA sqldi_perf TO PUBLIC;

-- Each file adds the thresholds of its own views. Only what the user has changed is dumped.
CREATE TABLE sqldi_perf._defaults (
    name        text PRIMARY KEY,
    value       double precision NOT NULL,
    description text NOT NULL
);

CREATE TABLE sqldi_perf._overrides (
    name  text PRIMARY KEY,
    value double precision NOT NULL
);
GRANT SELECT ON sqldi_perf._defaults, sqldi_perf._overrides TO PUBLIC;

---- For perf/history.sql

CREATE TABLE sqldi_perf._history_snapshots (
    snapshot_id    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    taken_at       timestamptz NOT NULL,
    -- Two snapshots can be compared only if this is the same: no restart or restore lies between.
    server_started timestamptz NOT NULL,
    cpu_busy_pct   double precision,
    -- A sample of an idle server leaves no row, so this tells "no waits" from "not sampled".
    sampled_at     timestamptz
);
CREATE INDEX ON sqldi_perf._history_snapshots (taken_at);

-- Empty tables, locked to make callers take turns. Any role could hold an advisory lock, and a lock
-- on a table with rows would keep autovacuum from it.
CREATE TABLE sqldi_perf._snapshot_turn ();
CREATE TABLE sqldi_perf._sample_turn ();

-- The time of the latest sample, in microseconds. Setting an unlogged sequence takes no transaction
-- ID, so sampling an idle server writes no WAL.
CREATE UNLOGGED SEQUENCE sqldi_perf._latest_sample;
GRANT SELECT ON sqldi_perf._latest_sample TO PUBLIC;

---- For perf/periods.sql

CREATE TABLE sqldi_perf._counter_sources (source text PRIMARY KEY);

CREATE TABLE sqldi_perf._last_readings (
    source       text,
    subject      text,
    server_epoch text NOT NULL,
    epoch        text NOT NULL,
    read_at      timestamptz NOT NULL,
    counts       jsonb NOT NULL,
    was_compared boolean NOT NULL,  -- with the reading before it
    PRIMARY KEY (source, subject)
);

---- For perf/waits.sql

-- Unlogged, so that a sample waits neither for the log nor for a synchronous standby.
CREATE UNLOGGED TABLE sqldi_perf._samples (
    sampled_at       timestamptz NOT NULL,
    seconds          double precision NOT NULL,  -- 0 once a snapshot has counted the row
    query_start      timestamptz,
    waiting_since    timestamptz,
    query_id         bigint,
    pid              integer NOT NULL,
    blocker_pid      integer,
    datid            oid,
    is_worker        boolean NOT NULL,
    application_name text,
    category         text NOT NULL,
    wait_event       text,
    resource         text
);
CREATE INDEX ON sqldi_perf._samples (sampled_at);

CREATE TABLE sqldi_perf._history_waits (
    ended_at         timestamptz NOT NULL,
    seconds          double precision NOT NULL,
    datid            oid,
    is_worker        boolean NOT NULL,
    application_name text,
    category         text NOT NULL,
    wait_event       text
);
CREATE INDEX ON sqldi_perf._history_waits (ended_at);

CREATE TABLE sqldi_perf._history_longest_waits (
    started_at  timestamptz,
    ended_at    timestamptz NOT NULL,
    longest_ms  double precision NOT NULL,
    query_id    bigint,
    datid       oid,
    blocker_pid integer,
    category    text NOT NULL,
    resource    text
);
CREATE INDEX ON sqldi_perf._history_longest_waits (ended_at);

---- For perf/databases.sql

CREATE TABLE sqldi_perf._history_database (
    started_at         timestamptz,
    ended_at           timestamptz NOT NULL,
    subject            oid,
    transactions       bigint,
    active_ms          numeric,
    idle_ms            numeric,
    io_ms              numeric,
    getpages           bigint,
    pages_read         bigint,
    temp_bytes         bigint,
    deadlocks          bigint,
    cpu_ms             numeric,
    lock_timeouts      bigint,
    statement_timeouts bigint,
    ai_calls           bigint,
    ai_ms              numeric
);
CREATE INDEX ON sqldi_perf._history_database (ended_at);

---- For perf/throughput.sql

CREATE TABLE sqldi_perf._history_cpu (
    started_at        timestamptz,
    ended_at          timestamptz NOT NULL,
    subject           text,
    busy_seconds      numeric,
    available_seconds numeric
);
CREATE INDEX ON sqldi_perf._history_cpu (ended_at);

CREATE TABLE sqldi_perf._history_throughput (
    started_at   timestamptz NOT NULL,
    ended_at     timestamptz NOT NULL,
    transactions bigint NOT NULL,
    getpages     bigint,
    pages_read   bigint,
    cpu_busy_pct double precision,
    cpu_seconds  double precision
);
CREATE INDEX ON sqldi_perf._history_throughput (ended_at);

---- For perf/statements.sql

CREATE TABLE sqldi_perf._history_statements (
    started_at  timestamptz NOT NULL,
    ended_at    timestamptz NOT NULL,
    dbid        oid NOT NULL,
    userid      oid NOT NULL,
    queryid     bigint NOT NULL,
    calls       double precision NOT NULL,
    plans       double precision,
    elapsed_ms  double precision NOT NULL,
    io_ms       double precision,
    temp_io_ms  double precision,
    getpages    double precision,
    rows        double precision,
    wal_bytes   double precision,
    temp_blocks double precision,
    -- The library counts calls of its own, since it may have started at another time.
    cpu_calls   double precision,
    cpu_ms      double precision,
    plan_id     bigint
);
CREATE INDEX ON sqldi_perf._history_statements (ended_at);

CREATE TABLE sqldi_perf._history_statement_hours (LIKE sqldi_perf._history_statements);
CREATE INDEX ON sqldi_perf._history_statement_hours (ended_at);

-- The totals that the latest snapshot found. started_at is when pg_stat_statements began them.
CREATE TABLE sqldi_perf._last_statements (
    LIKE sqldi_perf._history_statements,
    cpu_since timestamptz,
    PRIMARY KEY (queryid, dbid, userid)
) WITH (fillfactor = 50);

---- For perf/regressions.sql

-- Medians over the merged hours, which are too many to sort for each query of the view.
CREATE TABLE sqldi_perf._statement_baselines (
    queryid  bigint,
    dbid     oid,
    userid   oid,
    ms       double precision NOT NULL,
    getpages double precision,
    rows     double precision,
    plan_id  bigint,
    hours    bigint NOT NULL,
    PRIMARY KEY (queryid, dbid, userid)
);

---- For perf/io.sql

CREATE TABLE sqldi_perf._history_io (
    started_at    timestamptz,
    ended_at      timestamptz NOT NULL,
    subject       text,
    hits          bigint,
    evictions     bigint,
    fsyncs        bigint,
    pages_read    bigint,
    read_calls    bigint,
    pages_written bigint,
    read_ms       numeric,
    write_ms      numeric,
    fsync_ms      numeric
);
CREATE INDEX ON sqldi_perf._history_io (ended_at);

CREATE TABLE sqldi_perf._history_pool (
    started_at        timestamptz,
    ended_at          timestamptz NOT NULL,
    subject           text,
    hits              bigint,
    pages_read        bigint,
    evictions         bigint,
    random_hits       bigint,
    random_pages_read bigint
);
CREATE INDEX ON sqldi_perf._history_pool (ended_at);

---- For perf/log.sql

CREATE TABLE sqldi_perf._history_log (
    started_at            timestamptz,
    ended_at              timestamptz NOT NULL,
    subject               text,
    wal_bytes             numeric,
    wal_fpi               bigint,
    wal_buffers_full      bigint,
    transaction_ids       numeric,
    syncs                 bigint,
    sync_ms               numeric,
    checkpoints           bigint,
    requested_checkpoints bigint,
    page_writes           bigint,
    backend_writes        bigint
);
CREATE INDEX ON sqldi_perf._history_log (ended_at);

---- For perf/connections.sql

-- A row for each day, written only when its mark rises.
CREATE TABLE sqldi_perf._history_connection_marks (
    day       timestamptz,
    dimension text,
    name      text,
    mark      integer NOT NULL,
    PRIMARY KEY (day, dimension, name)
);

---- For perf/relations.sql

-- One row per relation, from the first snapshot that saw its present file.
CREATE TABLE sqldi_perf._history_first_sizes (
    relid       oid PRIMARY KEY,
    relfilenode oid NOT NULL,
    epoch       bigint NOT NULL,
    since       timestamptz NOT NULL,
    pages       bigint NOT NULL,
    inserts     bigint
);

---- For perf/inspect.sql

CREATE TABLE sqldi_perf._history_inspections (
    relid              oid PRIMARY KEY,
    relfilenode        oid NOT NULL,
    database_identity  text NOT NULL,
    inspected_at       timestamptz NOT NULL,
    table_id           oid NOT NULL,
    table_rows         double precision NOT NULL,
    table_writes       bigint NOT NULL,
    free_pct           double precision,
    levels             integer,
    inner_pages        bigint,
    leaf_density       double precision,
    leaf_fragmentation double precision,
    cluster_ratio_pct  double precision,
    column_samples     jsonb
);

-- What inspect has itself added to each index's counters. Its one long scan would otherwise make an
-- index of single-row lookups seem to serve range scans.
CREATE TABLE sqldi_perf._history_own_reads (
    relid    oid PRIMARY KEY,
    epoch    bigint NOT NULL,
    scans    bigint NOT NULL,
    entries  bigint NOT NULL,
    getpages bigint NOT NULL
);

---- For perf/utilities.sql

CREATE TABLE sqldi_perf._history_utilities (
    source     text NOT NULL,
    utility    text NOT NULL,
    relid      oid NOT NULL,
    relation   text,
    pid        integer,
    started_at timestamptz,
    ended_at   timestamptz NOT NULL,
    runs       bigint,
    elapsed_ms double precision,
    cpu_ms     double precision,
    status     text NOT NULL
);
CREATE UNIQUE INDEX ON sqldi_perf._history_utilities (started_at, pid, relid, utility, source);
CREATE INDEX ON sqldi_perf._history_utilities (ended_at);

-- Each table's counters, as the latest snapshot found them.
CREATE TABLE sqldi_perf._history_utility_counts (
    relid    oid,
    utility  text,
    epoch    bigint NOT NULL,
    last_at  timestamptz NOT NULL,
    runs     bigint NOT NULL,
    total_ms double precision,
    PRIMARY KEY (relid, utility)
);

---- For perf/replication.sql

-- Only the last two snapshots: a rate needs no more.
CREATE TABLE sqldi_perf._history_replica_lags (
    identity       text NOT NULL,
    taken_at       timestamptz NOT NULL,
    server_started timestamptz NOT NULL,
    lag_bytes      bigint NOT NULL
);

---- For perf/assessment.sql

-- For every metric, higher is worse.
CREATE TABLE sqldi_perf._metrics (
    metric text PRIMARY KEY,
    source text NOT NULL,  -- the view that tells more
    advice text NOT NULL
);

CREATE TABLE sqldi_perf._history_metrics (
    started_at   timestamptz NOT NULL,
    ended_at     timestamptz NOT NULL,
    metrics      jsonb NOT NULL,  -- A metric that is unknown is left out.
    top_queryids bigint[]
);
CREATE INDEX ON sqldi_perf._history_metrics (ended_at);

CREATE TABLE sqldi_perf._history_baselines (
    metric     text,
    is_weekend boolean,
    hour       integer,
    intervals  bigint NOT NULL,
    median     double precision NOT NULL,
    mad        double precision NOT NULL,
    time_zone  text NOT NULL,
    trained_at timestamptz NOT NULL,
    PRIMARY KEY (metric, is_weekend, hour)
);
GRANT SELECT ON sqldi_perf._metrics TO PUBLIC;
