-- Mends the vector tables of 0.1.0 during an upgrade. What an extension's script creates or grants
-- counts as the extension's and is left out of dumps, so each table and view is then taken out of it.
DO $$
DECLARE
    mended regclass[] := ARRAY(SELECT stored FROM sqldi._parts_to_mend);
    stored regclass;
BEGIN
    PERFORM sqldi._mend_parts();
    FOREACH stored IN ARRAY mended LOOP
        CONTINUE WHEN (SELECT relrowsecurity FROM pg_class WHERE oid = stored);
        EXECUTE format('ALTER EXTENSION sqldi DROP VIEW %s; ALTER EXTENSION sqldi ADD TABLE %2$s; '
                       'ALTER EXTENSION sqldi DROP TABLE %2$s', sqldi._view_of(stored), stored);
    END LOOP;
END
$$;
