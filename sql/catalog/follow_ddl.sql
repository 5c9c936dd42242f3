-- Keeps the catalog in step with DDL. Only the extension has this: event triggers need a superuser.

-- SECURITY DEFINER, because nobody owns a dropped table and so nobody could remove its rows.
CREATE FUNCTION sqldi._forget_dropped_objects() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    dropped regclass[] := ARRAY(
        SELECT objid FROM pg_event_trigger_dropped_objects()
        WHERE classid = 'pg_class'::regclass AND objsubid = 0 AND NOT is_temporary
          AND object_type IN ('table', 'view', 'materialized view', 'foreign table'));
    orphans uuid[];
    vectors regclass;
BEGIN
    IF dropped = '{}' THEN
        RETURN;
    END IF;
    -- Most drops are none of our business, and those must not write.
    IF NOT EXISTS (SELECT FROM sqldi._objects WHERE object = ANY (dropped))
        AND NOT EXISTS (SELECT FROM sqldi._jobs WHERE object = ANY (dropped))
    THEN
        RETURN;
    END IF;
    orphans := ARRAY(SELECT model_id FROM sqldi._models WHERE object = ANY (dropped));
    DELETE FROM sqldi._objects WHERE object = ANY (dropped);
    DELETE FROM sqldi._models WHERE object = ANY (dropped);
    DELETE FROM sqldi._columns WHERE object = ANY (dropped);
    DELETE FROM sqldi._jobs WHERE object = ANY (dropped);
    -- A catalog row is its owner's word, so it must not get another role's table dropped.
    FOR vectors IN
        SELECT c.oid FROM unnest(orphans) AS model_id
        JOIN pg_class c ON c.oid = sqldi._vector_table(model_id)
        WHERE c.relkind = 'r' AND pg_has_role(session_user, c.relowner, 'MEMBER')
    LOOP
        EXECUTE format('DROP TABLE %s', vectors);
    END LOOP;
END
$$;

CREATE EVENT TRIGGER sqldi_forget_dropped_objects ON sql_drop
    EXECUTE FUNCTION sqldi._forget_dropped_objects();
