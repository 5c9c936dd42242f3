-- Keeps the catalog in step with DDL. Only the extension has this: event triggers need a superuser.
--
-- Trouble here never fails the user's statement. sqldi._resolve notices what was missed, and
-- sqldi.follow_ddl() makes up for it. DDL on other objects costs one query, and writes nothing.

-- These are SECURITY DEFINER, because DDL on a parent table or a schema can affect trained tables
-- that its author does not own.
CREATE OR REPLACE FUNCTION sqldi._follow_drops() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    dropped record;
BEGIN
    FOR dropped IN
        SELECT DISTINCT objid, objsubid = 0 AS is_whole FROM pg_event_trigger_dropped_objects()
        WHERE classid = 'pg_class'::regclass AND NOT is_temporary
          AND (EXISTS (SELECT FROM sqldi._objects WHERE object = objid)
               OR EXISTS (SELECT FROM sqldi._jobs WHERE object = objid))
    LOOP
        IF dropped.is_whole THEN
            PERFORM sqldi._remove_dead_objects();
        ELSE
            PERFORM sqldi._follow_names(dropped.objid);
        END IF;
    END LOOP;
EXCEPTION WHEN OTHERS THEN
    PERFORM sqldi._warn_of_drift(SQLERRM);
END
$$;

CREATE OR REPLACE FUNCTION sqldi._follow_alterations() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    target regclass;
BEGIN
    -- The server reports only the relation or type that the statement names, so its children,
    -- partitions and typed tables are added here.
    FOR target IN
        WITH RECURSIVE altered (objid) AS (
            SELECT objid FROM pg_event_trigger_ddl_commands()
            UNION
            SELECT heir.oid FROM altered, LATERAL (
                SELECT inhrelid FROM pg_inherits WHERE inhparent = altered.objid
                UNION ALL
                SELECT d.objid FROM pg_class composite
                JOIN pg_depend d ON d.refclassid = 'pg_type'::regclass
                    AND d.refobjid = composite.reltype AND d.classid = 'pg_class'::regclass
                WHERE composite.oid = altered.objid AND composite.relkind = 'c'
            ) AS heir (oid)
        )
        SELECT object FROM sqldi._objects
        WHERE object::oid = ANY (ARRAY(SELECT objid FROM altered)) ORDER BY 1
    LOOP
        PERFORM sqldi._follow_names(target);
        PERFORM sqldi._follow_owner(target);
    END LOOP;
EXCEPTION WHEN OTHERS THEN
    PERFORM sqldi._warn_of_drift(SQLERRM);
END
$$;

CREATE OR REPLACE FUNCTION sqldi._warn_of_drift(reason text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE WARNING 'sqldi could not follow this change: %', reason
        USING HINT = 'If it concerns a trained table, run: SELECT sqldi.follow_ddl();';
END
$$;
