-- Removing one version of a model.

CREATE OR REPLACE FUNCTION sqldi.drop_version(object regclass, version integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    unwanted uuid;
BEGIN
    PERFORM sqldi._require_owner(object);
    -- Locks the version and then the object. sqldi.deploy uses the same order, so they cannot
    -- deadlock.
    SELECT m.model_id INTO unwanted FROM sqldi._owned_models m
    WHERE (m.object, m.version) = (drop_version.object, drop_version.version) FOR UPDATE;
    IF NOT FOUND THEN
        RAISE undefined_object USING
            MESSAGE = format('%s has no model version %s', object, coalesce(version::text, 'NULL')),
            HINT = 'sqldi.models lists the versions.';
    END IF;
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
