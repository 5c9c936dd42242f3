-- pg_dump leaves out the rows of an extension's tables unless they are registered.

DO $$
DECLARE
    kept regclass;
BEGIN
    FOR kept IN
        SELECT oid FROM pg_class
        WHERE relnamespace = 'sqldi_perf'::regnamespace AND relkind IN ('r', 'S')
          AND (starts_with(relname, '_history_') OR relname = '_overrides')
    LOOP
        PERFORM pg_extension_config_dump(kept, '');
    END LOOP;
END
$$;
