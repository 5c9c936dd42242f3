-- The catalog: the only contract between the trainer and the scoring functions.
-- Released, so change it only through a later step.
--
-- There are no foreign keys, because they lose rows in a parallel restore. Every row carries its
-- object, which decides who may write it, so every join between these tables must match the object
-- as well as the model. catalog/identity.sql explains the generated columns.

CREATE TABLE sqldi._objects (
    object         regclass PRIMARY KEY,
    deployed_model uuid,
    previous_model uuid,
    last_version   integer NOT NULL DEFAULT 0,
    -- Names, not regrole: a dump must restore where a role is missing.
    shared_with    name[] NOT NULL DEFAULT '{}',
    refresh_share  double precision,
    label          text,
    is_stray       boolean GENERATED ALWAYS AS (sqldi._is_stray(object, label)) STORED
);

CREATE TABLE sqldi._models (
    model_id       uuid PRIMARY KEY,
    object         regclass NOT NULL,
    -- NULL while the model is staged, that is registered but not complete.
    version        integer CHECK (version > 0),
    dimensions     integer NOT NULL CHECK (dimensions BETWEEN 2 AND 2000),
    token_version  integer NOT NULL,
    column_names   name[] NOT NULL DEFAULT '{}',
    source_rows    bigint,
    options        jsonb NOT NULL,
    trained_at     timestamptz NOT NULL DEFAULT now(),
    -- A refresh keeps the working vectors of an earlier version, and so its learned_at.
    refreshed_from integer,
    learned_at     timestamptz NOT NULL DEFAULT now(),
    -- sqldi._activity(object), as of the read.
    activity       jsonb,
    option_columns jsonb GENERATED ALWAYS AS (sqldi._option_columns(object, options)) STORED,
    UNIQUE (object, version)
);

CREATE TABLE sqldi._columns (
    object         regclass NOT NULL,
    model_id       uuid NOT NULL,
    column_id      smallint NOT NULL CHECK (column_id > 0),
    column_name    name NOT NULL,
    kind           text NOT NULL CHECK (kind IN ('key', 'categorical', 'numeric', 'text')),
    -- The base type, where the column has a domain.
    column_type    regtype NOT NULL,
    tokens         bigint NOT NULL,
    rows           bigint NOT NULL,
    -- NULL for a column without tokens.
    centroid       real[],
    -- These are for numeric columns, in positions (see positions.sql). Bucket i holds
    -- cuts[i - 1] <= position < cuts[i]; lows and highs are the extremes seen in it.
    origin         numeric,
    cuts           double precision[],
    bucket_tokens  text[],
    bucket_lows    double precision[],
    bucket_highs   double precision[],
    bucket_rows    bigint[],
    -- The configured null values: positions for a numeric column, and else tokens.
    null_positions double precision[],
    null_tokens    text[],
    -- The names of the object's columns before and after this one.
    neighbors      name[],
    is_dropped     boolean NOT NULL DEFAULT false,
    column_number  smallint GENERATED ALWAYS AS (
        CASE WHEN NOT is_dropped THEN sqldi._column_number(object, column_name, neighbors) END
    ) STORED,
    PRIMARY KEY (object, model_id, column_id)
);
-- Not unique, because one statement can swap two names.
CREATE INDEX ON sqldi._columns (object, model_id, column_name);

-- The models of dropped objects, until a role that may drop their vector tables has done so.
CREATE TABLE sqldi._orphans (model_id uuid PRIMARY KEY);
GRANT SELECT ON sqldi._orphans TO PUBLIC;

GRANT INSERT ON sqldi._models TO PUBLIC;

-- The database's owner must be able to dump the catalog, and to restore their own objects' rows.
GRANT SELECT, INSERT ON sqldi._objects, sqldi._models, sqldi._columns TO pg_database_owner;

CREATE TABLE sqldi._jobs (
    job_id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    object            regclass NOT NULL,
    task              text NOT NULL DEFAULT 'train' CHECK (task IN ('train', 'refresh')),
    state             text NOT NULL
        CHECK (state IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')),
    options           jsonb NOT NULL,
    phase             text,
    percent           real,
    version           integer,
    requested_by      name NOT NULL DEFAULT current_user,
    queued_at         timestamptz NOT NULL DEFAULT now(),
    started_at        timestamptz,
    finished_at       timestamptz,
    phase_seconds     jsonb,
    cpu_seconds       real,
    peak_memory_bytes bigint,
    error             text,
    cancel_requested  boolean NOT NULL DEFAULT false,
    attempts          integer NOT NULL DEFAULT 0,
    retry_at          timestamptz,
    worker_id         uuid,
    -- New with each claim, so that an attempt which was given up on can write nothing.
    claim             uuid,
    lease_until       timestamptz,
    backend_pid       integer
);
CREATE INDEX ON sqldi._jobs (object);
CREATE INDEX ON sqldi._jobs (job_id) WHERE state IN ('queued', 'running');

GRANT SELECT, INSERT ON sqldi._jobs TO pg_database_owner;
GRANT SELECT, UPDATE ON SEQUENCE sqldi._jobs_job_id_seq TO pg_database_owner;

CREATE TABLE sqldi._workers (
    worker_id    uuid PRIMARY KEY,
    role         name NOT NULL DEFAULT session_user,
    host         text NOT NULL,
    pid          integer NOT NULL,
    version      text NOT NULL,
    started_at   timestamptz NOT NULL DEFAULT now(),
    heartbeat_at timestamptz NOT NULL DEFAULT now(),
    lease_until  timestamptz NOT NULL
);
GRANT SELECT ON sqldi._workers TO pg_database_owner;

-- extension/src/model/column.c reads these fields by name.
CREATE TYPE sqldi._model_column AS (
    model_id       uuid,
    vector_table   regclass,
    dimensions     integer,
    source_rows    bigint,
    column_id      smallint,
    kind           text,
    column_type    regtype,
    tokens         bigint,
    centroid       real[],
    origin         numeric,
    cuts           double precision[],
    bucket_tokens  text[],
    null_positions double precision[],
    null_tokens    text[]
);
