-- Removing models: those that their owners discard, and those of dropped tables that have no heir.
--
-- No role is granted DELETE on the catalog or its views, because that would also let it lock them
-- against all others. An owner marks a row as discarded, and anyone may then have it deleted. Nothing
-- here waits for a row, so a role that leaves such a transaction open holds up no other.

CREATE OR REPLACE FUNCTION sqldi._forget_dead_objects() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    dead regclass[];
BEGIN
    PERFORM sqldi._follow_rebuilds(is_commit => false);
    dead := ARRAY(
        SELECT object FROM (SELECT object, is_stray FROM sqldi._objects
                            UNION SELECT object, false FROM sqldi._jobs) AS known
        WHERE is_stray OR NOT EXISTS (SELECT FROM pg_class WHERE oid = object)
        EXCEPT SELECT object FROM sqldi._dropped_objects WHERE heir IS NOT NULL
        EXCEPT SELECT unnest(sqldi._undecided_drops())::regclass);

    WITH gone AS (
        DELETE FROM sqldi._models WHERE model_id IN (
            SELECT model_id FROM sqldi._models WHERE is_discarded OR object = ANY (dead)
            FOR UPDATE SKIP LOCKED)
        RETURNING object, model_id
    ), its_columns AS (
        DELETE FROM sqldi._columns WHERE (object, model_id) IN (TABLE gone)
    )
    INSERT INTO sqldi._orphans SELECT model_id FROM gone ON CONFLICT DO NOTHING;

    DELETE FROM sqldi._objects WHERE object IN (
        SELECT object FROM sqldi._objects o
        WHERE (is_discarded OR object = ANY (dead))
          AND NOT EXISTS (SELECT FROM sqldi._models m WHERE m.object = o.object)
        FOR UPDATE SKIP LOCKED);
    DELETE FROM sqldi._jobs WHERE job_id IN (
        SELECT job_id FROM sqldi._jobs WHERE object = ANY (dead) FOR UPDATE SKIP LOCKED);
    DELETE FROM sqldi._orphans WHERE model_id IN (
        SELECT model_id FROM sqldi._orphans
        WHERE NOT EXISTS (SELECT FROM sqldi._part_tables(model_id))
           -- A restore has brought its model back. Another role's row with this id does not count.
           OR model_id IN (SELECT m.model_id FROM sqldi._models m
                           JOIN pg_class source ON source.oid = m.object
                           JOIN pg_class vectors ON vectors.oid = sqldi._vector_table(m.model_id)
                           WHERE vectors.relowner = source.relowner)
        FOR UPDATE SKIP LOCKED);
    PERFORM sqldi._drop_unused_spares();
END
$$;

-- Users write their own catalog rows, and could name another role's vector table in one. So a
-- part's table is moved or dropped only for a role that owns it.
CREATE OR REPLACE FUNCTION sqldi._may_dispose_of(stored regclass) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (
    SELECT FROM pg_class WHERE oid = stored AND relkind = 'r'
      AND pg_has_role(relowner, 'USAGE') AND pg_has_role(session_user, relowner, 'MEMBER'));

-- Also drops those models' tables. One that belongs to another role, is in use, or has a user's view
-- over it is left for a later call. No reader is admitted to it meanwhile.
CREATE OR REPLACE FUNCTION sqldi._remove_dead_objects() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '100ms'
SET client_min_messages = warning
AS $$
DECLARE
    orphan record;
BEGIN
    PERFORM sqldi._forget_dead_objects();
    FOR orphan IN
        SELECT part_table, relowner::regrole AS owner
        FROM sqldi._orphans, sqldi._part_tables(model_id) JOIN pg_class ON oid = part_table
        WHERE sqldi._may_dispose_of(part_table)
    LOOP
        BEGIN
            EXECUTE format('DROP VIEW IF EXISTS %s; DROP TABLE %s',
                           sqldi._view_of(orphan.part_table), orphan.part_table);
            -- Forget the orphan at once. Otherwise a table of this name that is restored later
            -- would be dropped as one.
            PERFORM sqldi._forget_dead_objects();
            PERFORM sqldi._update_right_to_store(orphan.owner);
        EXCEPTION WHEN lock_not_available OR deadlock_detected OR dependent_objects_still_exist
            OR syntax_error_or_access_rule_violation
        THEN
            NULL;
        END;
    END LOOP;
END
$$;

-- The caller holds the object's row: see _lock_version.
CREATE OR REPLACE FUNCTION sqldi._discard_model(model_id uuid) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    source regclass;
BEGIN
    UPDATE sqldi._owned_models m SET is_discarded = true WHERE m.model_id = _discard_model.model_id
    RETURNING m.object INTO source;
    UPDATE sqldi._owned_objects o SET is_discarded = true
    WHERE o.object = source AND o.last_version = 0
      AND NOT EXISTS (SELECT FROM sqldi._owned_models m WHERE m.object = source AND NOT is_discarded);
    PERFORM sqldi._remove_dead_objects();
END
$$;

-- What dead trainers staged, and versions older than both the deployed one and the one before it.
CREATE OR REPLACE VIEW sqldi._unwanted_models AS
SELECT m.object, m.model_id
FROM sqldi._owned_models m
JOIN sqldi._owned_objects o USING (object)
LEFT JOIN sqldi._owned_models deployed ON deployed.model_id = o.deployed_model
WHERE CASE WHEN m.version IS NULL THEN NOT sqldi._is_being_trained(m.object)
           ELSE m.version < deployed.version AND m.model_id IS DISTINCT FROM o.previous_model END;
CALL pg_temp.grant_once('SELECT', 'sqldi._unwanted_models');

-- Follows DDL, and removes what is unwanted. Whatever is locked waits for the next time.
-- Call it before _lock_for_training: under that lock, leftovers look like work in progress.
CREATE OR REPLACE FUNCTION sqldi._prune() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '100ms'
AS $$
DECLARE
    unwanted record;
BEGIN
    BEGIN
        PERFORM sqldi.follow_ddl();
    EXCEPTION WHEN lock_not_available THEN
        NULL;
    END;
    PERFORM sqldi._prune_jobs();
    FOR unwanted IN TABLE sqldi._unwanted_models LOOP
        BEGIN
            PERFORM FROM sqldi._owned_objects WHERE object = unwanted.object FOR UPDATE SKIP LOCKED;
            CONTINUE WHEN NOT FOUND;
            -- A statement of its own, which sees any deploy or seal that committed before the lock.
            PERFORM sqldi._discard_model(model_id) FROM sqldi._unwanted_models
            WHERE model_id = unwanted.model_id;
        EXCEPTION WHEN lock_not_available THEN
            NULL;
        END;
    END LOOP;
END
$$;
