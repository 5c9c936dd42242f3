-- What an object's owner does with its models. All of it runs with the caller's rights.

CREATE OR REPLACE FUNCTION sqldi._catch_up(object regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '100ms'
AS $$
BEGIN
    PERFORM sqldi._remove_dead_objects();
    PERFORM sqldi._follow_names(object);
    PERFORM sqldi._mend_parts();
EXCEPTION WHEN lock_not_available THEN
    NULL;
END
$$;

-- Whatever deploys, seals or discards a version locks its object's row first, and looks afterwards.
CREATE OR REPLACE FUNCTION sqldi._lock_version(object regclass, version integer) RETURNS uuid
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    chosen uuid;
BEGIN
    PERFORM sqldi._require_owner(object);
    PERFORM FROM sqldi._owned_objects o WHERE o.object = _lock_version.object FOR UPDATE;
    PERFORM sqldi._catch_up(object);
    -- Under an older snapshot, this lock fails if the version has been removed since.
    SELECT m.model_id INTO chosen FROM sqldi._owned_models m
    WHERE (m.object, m.version) = (_lock_version.object, _lock_version.version) FOR SHARE;
    IF NOT FOUND THEN
        RAISE undefined_object USING
            MESSAGE = format('%s has no model version %s', object, coalesce(version::text, 'NULL')),
            HINT = 'sqldi.models lists the versions.';
    END IF;
    RETURN chosen;
END
$$;

CREATE OR REPLACE FUNCTION sqldi.deploy(object regclass, version integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    chosen uuid := sqldi._lock_version(object, version);
BEGIN
    UPDATE sqldi._owned_objects o SET previous_model = deployed_model, deployed_model = chosen
    WHERE o.object = deploy.object AND deployed_model IS DISTINCT FROM chosen;
END
$$;
COMMENT ON FUNCTION sqldi.deploy IS 'Serve this version of the object''s model from now on';

CREATE OR REPLACE FUNCTION sqldi.drop_version(object regclass, version integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    unwanted uuid := sqldi._lock_version(object, version);
BEGIN
    UPDATE sqldi._owned_objects o SET previous_model = nullif(previous_model, unwanted)
    WHERE o.object = drop_version.object AND deployed_model IS DISTINCT FROM unwanted;
    IF NOT FOUND THEN
        RAISE object_in_use USING
            MESSAGE = format('version %s of the model of %s is deployed', version, object),
            HINT = 'Deploy another version first, or drop them all.';
    END IF;
    PERFORM sqldi._discard_model(unwanted);
END
$$;
COMMENT ON FUNCTION sqldi.drop_version IS 'Drop one version of the object''s model, unless deployed';

CREATE OR REPLACE FUNCTION sqldi._require_trained(object regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM sqldi._require_owner(object);
    PERFORM sqldi._catch_up(object);
    PERFORM FROM sqldi._owned_objects o WHERE o.object = _require_trained.object;
    IF NOT FOUND THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('%s has no model', object), HINT = sqldi._train_hint(object);
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION sqldi.disable_ai_query(object regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM sqldi._require_trained(object);
    UPDATE sqldi._owned_objects o SET is_discarded = true WHERE o.object = disable_ai_query.object;
    UPDATE sqldi._owned_models m SET is_discarded = true WHERE m.object = disable_ai_query.object;
    PERFORM sqldi._erase_job_errors(object);
    PERFORM sqldi._remove_dead_objects();
END
$$;
COMMENT ON FUNCTION sqldi.disable_ai_query IS 'Drop every version of the object''s model';

CREATE OR REPLACE FUNCTION sqldi.share(object regclass, role name) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM sqldi._require_trained(object);
    IF sqldi._role_id(role) IS NULL THEN
        RAISE undefined_object USING
            MESSAGE = format('role "%s" does not exist', role),
            HINT = 'Give the name as it is stored, without quotes, or public for everyone.';
    END IF;
    PERFORM sqldi._require_grantable(m.object, related_ids)
    FROM sqldi._owned_models m JOIN sqldi._owned_objects o ON o.object = m.object
    WHERE m.object = share.object AND model_id = deployed_model AND related_ids IS NOT NULL;
    PERFORM sqldi._store_shares(object, added => role);
END
$$;
COMMENT ON FUNCTION sqldi.share IS
    'Let a role use the object''s models, and so see every trained value, whatever its grants';

CREATE OR REPLACE FUNCTION sqldi.unshare(object regclass, role name) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM sqldi._require_trained(object);
    PERFORM sqldi._store_shares(object);
    IF NOT sqldi._store_shares(object, removed => role) THEN
        RAISE WARNING 'the model of % was not shared with "%"', object, role;
    END IF;
END
$$;
COMMENT ON FUNCTION sqldi.unshare IS 'Undo sqldi.share';
