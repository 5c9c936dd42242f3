-- Training runs, and the workers that take the queued ones.
--
-- A run that `sqldi train` starts has no worker, and is dead once nobody holds its object's lock.
-- A worker's attempt is dead once its lease has run out, and is then tried again.

CREATE OR REPLACE VIEW sqldi._owned_jobs WITH (security_barrier) AS
SELECT * FROM sqldi._jobs WHERE sqldi._owns(object) WITH CHECK OPTION;
-- INSERT ... ON CONFLICT DO UPDATE can reach rows that a view hides. So these grants let nobody
-- choose a job's id, change a job's object, or change a worker's role.
CALL pg_temp.grant_once('SELECT', 'sqldi._owned_jobs');
CALL pg_temp.grant_once('INSERT', 'sqldi._owned_jobs', columns =>
    '{object, task, state, options, percent, started_at, attempts}');
CALL pg_temp.grant_once('UPDATE', 'sqldi._owned_jobs', columns =>
    '{state, options, phase, percent, version, queued_at, started_at, finished_at, phase_seconds,
      cpu_seconds, peak_memory_bytes, error, cancel_requested, attempts, retry_at, worker_id,
      claim, lease_until, backend_pid}');

CREATE OR REPLACE TRIGGER refuse_foreign_row BEFORE INSERT ON sqldi._jobs
    FOR EACH ROW EXECUTE FUNCTION sqldi._refuse_foreign_row();

CREATE OR REPLACE VIEW sqldi._owned_workers WITH (security_barrier) AS
SELECT * FROM sqldi._workers w
WHERE EXISTS (SELECT FROM pg_roles WHERE oid = w.role_id AND pg_has_role(oid, 'USAGE'))
WITH CHECK OPTION;
CALL pg_temp.grant_once('SELECT, INSERT', 'sqldi._owned_workers');
CALL pg_temp.grant_once('UPDATE', 'sqldi._owned_workers', columns =>
    '{heartbeat_at, lease_until}');

-- An object's lock is a row that only its owner can write, and that names an open transaction. So it
-- works through a pooler, and ends as soon as the trainer or its connection does.
CREATE OR REPLACE VIEW sqldi._owned_locks WITH (security_barrier) AS
SELECT * FROM sqldi._locks WHERE sqldi._owns(object) WITH CHECK OPTION;
CALL pg_temp.grant_once('SELECT', 'sqldi._locks', 'pg_database_owner');
CALL pg_temp.grant_once('SELECT, INSERT', 'sqldi._owned_locks');
CALL pg_temp.grant_once('UPDATE', 'sqldi._owned_locks', columns =>
    '{pid, virtualxid, job_id, column_numbers}');

CREATE OR REPLACE TRIGGER refuse_foreign_row BEFORE INSERT ON sqldi._locks
    FOR EACH ROW EXECUTE FUNCTION sqldi._refuse_foreign_row();

CREATE OR REPLACE FUNCTION sqldi._is_open(pid integer, virtualxid text) RETURNS boolean
LANGUAGE sql
RETURN EXISTS (
    SELECT FROM pg_locks l
    WHERE (l.pid, l.virtualtransaction) = (_is_open.pid, _is_open.virtualxid));

-- The role that upgrades sqldi asks this of every role's objects.
CREATE OR REPLACE FUNCTION sqldi._is_being_trained(object regclass) RETURNS boolean
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN EXISTS (SELECT FROM sqldi._locks l
               WHERE l.object = _is_being_trained.object AND sqldi._is_open(pid, virtualxid));

-- An error can quote one of the table's values.
CREATE OR REPLACE FUNCTION sqldi._erase_job_errors(target regclass) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    UPDATE sqldi._owned_jobs SET error = '(erased)' WHERE object = target AND error IS NOT NULL;
END;

-- Forgets all but each object's last 100 finished jobs, and the workers and objects that are gone.
CREATE OR REPLACE FUNCTION sqldi._forget_old_jobs() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    DELETE FROM sqldi._jobs WHERE job_id IN (
        SELECT job_id FROM sqldi._jobs WHERE job_id IN (
            SELECT unnest((array_agg(job_id ORDER BY job_id DESC))[101:]) FROM sqldi._jobs
            WHERE state NOT IN ('queued', 'running') GROUP BY object)
        FOR UPDATE SKIP LOCKED);
    DELETE FROM sqldi._workers WHERE worker_id IN (
        SELECT worker_id FROM sqldi._workers WHERE lease_until < now() - interval '1 hour'
        FOR UPDATE SKIP LOCKED);
    -- Any role may call this and leave its transaction open, so it must lock no live object's row.
    DELETE FROM sqldi._locks WHERE object IN (
        SELECT object FROM sqldi._locks WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = object)
        FOR UPDATE SKIP LOCKED);
END
$$;

-- Also marks the runs of dead trainers.
CREATE OR REPLACE FUNCTION sqldi._prune_jobs() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    dead bigint[] := ARRAY(
        SELECT job_id FROM sqldi._owned_jobs
        WHERE state = 'running' AND claim IS NULL AND NOT sqldi._is_being_trained(object));
BEGIN
    UPDATE sqldi._owned_jobs
    SET state = 'failed', finished_at = now(), error = 'The trainer stopped before it was done.'
    WHERE job_id = ANY (ARRAY(SELECT job_id FROM sqldi._owned_jobs
                              WHERE job_id = ANY (dead) AND state = 'running' FOR UPDATE SKIP LOCKED));
    PERFORM sqldi._forget_old_jobs();
END
$$;
