-- pg_dump leaves out the rows of an extension's tables unless they are registered.

DO $$
DECLARE
    kept regclass;
    kind "char";
BEGIN
    FOR kept, kind IN
        SELECT oid, relkind FROM pg_class
        WHERE relnamespace = 'sqldi_perf'::regnamespace AND relkind IN ('r', 'S')
          AND (starts_with(relname, '_history_') OR relname = '_overrides')
    LOOP
        PERFORM pg_extension_config_dump(kept, '');
        -- Without this, the database's owner could no longer dump it once a superuser has installed
        -- the extension.
        CALL pg_temp.grant_once(CASE kind WHEN 'S' THEN 'SELECT, UPDATE' ELSE 'SELECT, INSERT' END,
                                kept, 'pg_database_owner');
    END LOOP;
END
$$;
