-- The version that clients and the library check. It counts the directories in sql/steps.

CREATE OR REPLACE FUNCTION sqldi.schema_version() RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 2;
COMMENT ON FUNCTION sqldi.schema_version IS 'Version of the catalog format';

-- Whether this session has loaded the library of 0.1.0. That one checks no version itself, and is
-- known by its settings. A setting that no library has defined is flagged NO_SHOW_ALL.
CREATE OR REPLACE FUNCTION sqldi._has_unchecked_library() RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN current_setting('sqldi.library_version', true) IS NULL
    AND 'NO_SHOW_ALL' <> ALL (pg_settings_get_flags('sqldi.kernel'));

-- The portable edition never uses the library, so any may be loaded beside it.
CREATE OR REPLACE FUNCTION sqldi._refuse_library() RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_extension WHERE extname = 'sqldi') THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'this session has loaded the sqldi library of another release',
            HINT = 'Connect again. If that does not help, run "sqldi install" on this server, '
                   'and restart it.';
    END IF;
END
$$;

-- What the portable edition's functions take for pgvector's schema. Only an extension can keep
-- pgvector from moving, so `sqldi upgrade` compares the two.
CREATE OR REPLACE FUNCTION sqldi._pgvector_schema() RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN '@extschema:vector@';
