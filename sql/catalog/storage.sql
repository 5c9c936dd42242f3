-- Who may create a part's table, and who may read it.
--
-- The table belongs to its object's owner, and is granted to nobody. Others read it through a view
-- that checks their rights. Row security would do as well, but pg_dump refuses such a table to
-- anyone but its owner and a superuser.

-- Lets a role create in sqldi_models from when it has a model until it has nothing there. Any role can
-- hold up a grant on a schema with an uncommitted one, so the extension trains without: see creation.sql.
-- In the portable edition, a role's first training fails after waiting 5 seconds for such a grant.
CREATE OR REPLACE FUNCTION sqldi._update_right_to_store(role regrole) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    has_model boolean := EXISTS (
        SELECT FROM sqldi._objects JOIN pg_class c ON c.oid = object
        WHERE relowner = role AND relnamespace <> 'sqldi_models'::regnamespace AND NOT is_stray);
    change text;
BEGIN
    IF has_model AND NOT has_schema_privilege(role::oid, 'sqldi_models', 'CREATE') THEN
        change := 'GRANT CREATE ON SCHEMA sqldi_models TO %s';
    ELSIF NOT has_model
        AND EXISTS (SELECT FROM pg_namespace, aclexplode(nspacl)
                    WHERE nspname = 'sqldi_models' AND grantee = role AND grantee <> nspowner
                      AND privilege_type = 'CREATE' AND role <> 'pg_database_owner'::regrole)
        AND NOT EXISTS (SELECT FROM pg_class
                        WHERE relowner = role AND relnamespace = 'sqldi_models'::regnamespace)
    THEN
        change := 'REVOKE CREATE ON SCHEMA sqldi_models FROM %s';
    END IF;
    IF change IS NOT NULL AND pg_has_role(session_user, role, 'MEMBER') THEN
        -- Of two grants on one schema at once, the second would fail. This makes it wait.
        LOCK sqldi._orphans IN SHARE UPDATE EXCLUSIVE MODE;
        EXECUTE format(change, role);
    END IF;
EXCEPTION WHEN lock_not_available THEN
    -- A grant that stays must not keep a removed model stored.
    IF has_model THEN
        RAISE lock_not_available USING
            MESSAGE = format('%s cannot be granted CREATE on the schema sqldi_models while another '
                             'transaction has an uncommitted grant on it', role),
            HINT = 'Try again when that has ended. pg_stat_activity lists the open transactions.';
    END IF;
END
$$;

-- A superuser needs no grant, and in an upgrade one would count as the extension's. It is not held to
-- a tablespace's rights either, so the role that it acts for is checked here.
CREATE OR REPLACE FUNCTION sqldi._prepare_to_store(role regrole) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user) THEN
        PERFORM sqldi._update_right_to_store(role);
    ELSIF EXISTS (
        SELECT FROM pg_tablespace t, pg_database
        WHERE spcname = current_setting('default_tablespace') AND datname = current_database()
          AND t.oid <> dattablespace AND NOT has_tablespace_privilege(session_user, t.oid, 'CREATE'))
    THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'permission denied for tablespace ' || current_setting('default_tablespace'),
            HINT = 'Ask for CREATE on it, or reset default_tablespace.';
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._view_of(stored regclass) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN 'sqldi_models.' || quote_ident(
    (pg_identify_object_as_address('pg_class'::regclass, stored, 0)).object_names[2] || '_view');

-- What the caller names in FROM to read a part. A view is its owner's code, so whoever can do without
-- it, as a superuser can, does.
CREATE OR REPLACE FUNCTION sqldi._readable(stored regclass) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- This waits for a DROP that is under way, and then gives NULL.
    size bigint := pg_relation_size(stored);
BEGIN
    IF size IS NULL THEN
        RAISE serialization_failure USING
            MESSAGE = 'the model version that this statement sees has been removed',
            HINT = 'Retry the transaction.';
    END IF;
    RETURN CASE WHEN has_table_privilege(stored, 'SELECT') THEN 'ONLY ' || stored::text
                ELSE sqldi._view_of(stored) END;
END
$$;

-- Default privileges may have granted a new relation to roles that the model is not for.
CREATE OR REPLACE FUNCTION sqldi._revoke_default_grants(relation regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    role text;
BEGIN
    FOR role IN
        SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_class, aclexplode(relacl) WHERE oid = relation AND grantee <> relowner
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', relation, role);
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._guard_part(model_id uuid, stored regclass, owner regrole)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    guard text := sqldi._view_of(stored);
BEGIN
    -- The first test runs once, before any row is read. The second is never reached, but the planner
    -- tries it for an estimate, so EXPLAIN tells a stranger nothing of the statistics.
    EXECUTE format($view$
        CREATE VIEW %1$s WITH (security_barrier) AS SELECT * FROM ONLY %2$s
        WHERE (SELECT sqldi._zero_if_readable(%3$L)) = 0
          AND (column_id > 0 OR column_id > sqldi._zero_if_readable(%3$L))$view$,
        guard, stored, model_id);
    EXECUTE format('ALTER TABLE %1$s OWNER TO %3$s; ALTER VIEW %2$s OWNER TO %3$s',
                   stored, guard, owner);
    PERFORM sqldi._revoke_default_grants(stored), sqldi._revoke_default_grants(guard::regclass);
    IF (SELECT NOT is_for_owner FROM sqldi._part_tables(model_id) JOIN sqldi._parts USING (part)
        WHERE part_table = stored)
    THEN
        EXECUTE format('GRANT SELECT ON %s TO PUBLIC', guard);
    END IF;
END
$$;

-- This and the next may run as a superuser, so they check the role that logged in.
CREATE OR REPLACE FUNCTION sqldi._stage_part(model_id uuid, part text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '5s'
AS $$
DECLARE
    staged record;
BEGIN
    SELECT format('sqldi_models.%I', sqldi._vector_table_name(m.model_id) || p.name_suffix) AS name,
           format(p.definition, m.dimensions, m.dimensions - 1) AS definition,
           c.relowner::regrole AS owner
    INTO STRICT staged
    FROM sqldi._owned_models m JOIN pg_class c ON c.oid = m.object, sqldi._parts p
    WHERE m.model_id = _stage_part.model_id AND m.version IS NULL AND p.part = _stage_part.part
      AND pg_has_role(session_user, c.relowner, 'MEMBER');

    PERFORM sqldi._prepare_to_store(staged.owner);
    EXECUTE format('CREATE TABLE %s (%s)', staged.name, staged.definition);
    PERFORM sqldi._guard_part(model_id, staged.name::regclass, staged.owner);
END
$$;

CREATE OR REPLACE FUNCTION sqldi._index_parts(model_id uuid) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stored record;
BEGIN
    FOR stored IN
        SELECT part, part_table, indexed, relowner::regrole AS owner
        FROM sqldi._part_tables(model_id) JOIN sqldi._parts USING (part)
        JOIN pg_class ON oid = part_table WHERE sqldi._may_dispose_of(part_table)
    LOOP
        PERFORM sqldi._prepare_to_store(stored.owner);
        EXECUTE format('CREATE INDEX ON %s (%s)', stored.part_table, stored.indexed);
        PERFORM sqldi._index_spellings(model_id) WHERE stored.part = 'vectors';
    END LOOP;
END
$$;

-- The tables that release 0.1.0 guarded by row security, among those that the caller may alter.
CREATE OR REPLACE VIEW sqldi._parts_to_mend AS
SELECT m.model_id, c.oid::regclass AS stored, c.relowner::regrole AS owner
FROM sqldi._owned_models m JOIN pg_class c ON c.oid = sqldi._vector_table(m.model_id)
WHERE c.relkind = 'r' AND c.relrowsecurity AND pg_has_role(c.relowner, 'SET')
  AND c.relowner = (SELECT relowner FROM pg_class WHERE oid = m.object);
CALL pg_temp.grant_once('SELECT', 'sqldi._parts_to_mend');

-- One that is in use is left for a later call. Until then its policy goes on guarding it.
CREATE OR REPLACE FUNCTION sqldi._mend_parts() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '100ms'
SET client_min_messages = warning
AS $$
DECLARE
    old record;
BEGIN
    FOR old IN TABLE sqldi._parts_to_mend LOOP
        BEGIN
            EXECUTE format('ALTER TABLE %1$s DISABLE ROW LEVEL SECURITY; '
                           'DROP POLICY IF EXISTS model_access ON %1$s', old.stored);
            PERFORM sqldi._prepare_to_store(old.owner);
            PERFORM sqldi._guard_part(old.model_id, old.stored, old.owner);
        -- The table's owner may have altered it in any way, which must not stop the caller's work.
        EXCEPTION WHEN lock_not_available OR read_only_sql_transaction
            OR syntax_error_or_access_rule_violation
        THEN
            NULL;
        END;
    END LOOP;
END
$$;
