-- What 0.2.0 changes in the tables of sqldi_perf, and the functions and views that it removes.
-- A new database runs this too. See docs/development.md.

CALL pg_temp.retire('sqldi_perf._add_counter_source(text)');

-- Under a publication, PostgreSQL refuses to update or delete rows that have no replica identity.
DO $$
DECLARE
    keyless regclass;
BEGIN
    FOR keyless IN
        SELECT oid FROM pg_class c
        WHERE relnamespace = 'sqldi_perf'::regnamespace AND relkind = 'r' AND relreplident = 'd'
          AND pg_has_role(relowner, 'USAGE')
          AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)
    LOOP
        EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', keyless);
    END LOOP;
END
$$;
