-- Training runs, and the workers that take the queued ones.
--
-- A run that `sqldi train` starts has no worker, and is dead once nobody holds its object's lock.
-- A worker's attempt is dead once its lease has run out, and is then tried again.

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

CREATE VIEW sqldi._owned_jobs WITH (security_barrier) AS
SELECT * FROM sqldi._jobs WHERE sqldi._owns(object) WITH CHECK OPTION;
-- ON CONFLICT DO UPDATE reaches rows that a view hides. So nobody may choose a job's id, or give a
-- job another object or a worker another role.
GRANT SELECT, DELETE,
    INSERT (object, task, state, options, percent, started_at, attempts),
    UPDATE (state, options, phase, percent, version, queued_at, started_at, finished_at,
            phase_seconds, cpu_seconds, peak_memory_bytes, error, cancel_requested, attempts,
            retry_at, worker_id, claim, lease_until, backend_pid)
    ON sqldi._owned_jobs TO PUBLIC;

GRANT SELECT, INSERT ON sqldi._jobs TO pg_database_owner;
GRANT SELECT, UPDATE ON SEQUENCE sqldi._jobs_job_id_seq TO pg_database_owner;
CREATE TRIGGER refuse_foreign_row BEFORE INSERT ON sqldi._jobs
    FOR EACH ROW EXECUTE FUNCTION sqldi._refuse_foreign_row();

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

CREATE VIEW sqldi._owned_workers WITH (security_barrier) AS
SELECT * FROM sqldi._workers w
WHERE EXISTS (SELECT FROM pg_roles WHERE rolname = w.role AND pg_has_role(oid, 'USAGE'))
WITH CHECK OPTION;
GRANT SELECT, INSERT, UPDATE (heartbeat_at, lease_until), DELETE ON sqldi._owned_workers TO PUBLIC;

-- The first half of our advisory lock keys: "sqdi" in ASCII.
CREATE FUNCTION sqldi._lock_space() RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN x'73716469'::integer;

-- The backend that holds the object's lock, if any.
CREATE FUNCTION sqldi._trainer_of(object regclass) RETURNS integer
LANGUAGE sql
RETURN (
    SELECT min(pid) FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND objsubid = 2
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND classid = sqldi._lock_space()::oid AND objid = object::oid);

CREATE FUNCTION sqldi._is_being_trained(object regclass) RETURNS boolean
LANGUAGE sql
RETURN sqldi._trainer_of(object) IS NOT NULL;

-- Marks the runs of dead trainers, and forgets all but each object's last 100 finished jobs.
CREATE FUNCTION sqldi._prune_jobs() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    dead bigint[] := ARRAY(
        SELECT job_id FROM sqldi._owned_jobs
        WHERE state = 'running' AND claim IS NULL AND NOT sqldi._is_being_trained(object));
    forgotten bigint[] := ARRAY(
        SELECT unnest((array_agg(job_id ORDER BY job_id DESC))[101:]) FROM sqldi._owned_jobs
        WHERE state NOT IN ('queued', 'running') GROUP BY object);
BEGIN
    UPDATE sqldi._owned_jobs
    SET state = 'failed', finished_at = now(), error = 'The trainer stopped before it was done.'
    WHERE job_id = ANY (dead) AND state = 'running';
    DELETE FROM sqldi._owned_jobs WHERE job_id = ANY (forgotten);
    DELETE FROM sqldi._owned_workers WHERE lease_until < now() - interval '1 hour';
END
$$;
