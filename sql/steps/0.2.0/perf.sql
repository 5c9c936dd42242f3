-- What 0.2.0 changes in the tables of sqldi_perf, and the functions and views that it removes.
-- A new database runs this too. See docs/development.md.

CALL pg_temp.retire('sqldi_perf._add_counter_source(text)');
CALL pg_temp.retire('sqldi_perf._activity_findings');

-- Under a publication, PostgreSQL refuses to update or delete rows that have no replica identity.
DO $$
DECLARE
    keyless regclass;
BEGIN
    FOR keyless IN
        SELECT oid FROM pg_class c
        WHERE relnamespace = 'sqldi_perf'::regnamespace AND relkind = 'r' AND relreplident = 'd'
          AND pg_has_role(relowner, 'USAGE')
          AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)
    LOOP
        EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', keyless);
    END LOOP;
END
$$;

-- Who held the lock: the session's role and application, and its latest statement.
ALTER TABLE sqldi_perf._samples ADD blocker text, ADD blocker_query_id bigint;
ALTER TABLE sqldi_perf._history_longest_waits ADD blocker text, ADD blocker_query_id bigint;

-- Baselines from a stretch that the user chose are not learned anew.
ALTER TABLE sqldi_perf._history_baselines ADD is_pinned boolean NOT NULL DEFAULT true;

-- `calm` is the day's peak outside any flood. It last rose at `raised_at`, from `settled`.
ALTER TABLE sqldi_perf._history_connection_marks
    ADD calm integer, ADD settled integer, ADD raised_at timestamptz;

CREATE TABLE sqldi_perf._history_connection_alerts (
    started_at  timestamptz,
    dimension   text,
    name        text,
    ended_at    timestamptz,
    peak        integer NOT NULL,
    normal_peak integer,
    is_learned  boolean NOT NULL,  -- from earlier days
    PRIMARY KEY (started_at, dimension, name)
);
CREATE INDEX ON sqldi_perf._history_connection_alerts (ended_at);

-- The plans of this database's statements. `indexes` has each index's name, table and definition.
CREATE TABLE sqldi_perf._history_plans (
    plan_id    bigint PRIMARY KEY,
    first_seen timestamptz NOT NULL,
    last_seen  timestamptz NOT NULL,  -- to within a day
    outline    text NOT NULL,
    tables     text[] NOT NULL,
    indexes    jsonb NOT NULL
);
