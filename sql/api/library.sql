-- Refuses to install this SQL under another release's library. A server goes on using the one that
-- it preloaded until it is restarted. extension/src/version.c makes the same check at each use.

LOAD 'MODULE_PATHNAME';

DO $$
BEGIN
    IF current_setting('sqldi.library_version', true) IS DISTINCT FROM sqldi.schema_version()::text
    THEN
        PERFORM sqldi._refuse_library();
    END IF;
END
$$;
