-- Keeps the catalog in step with DDL. Only the extension has this: event triggers need a superuser.
--
-- Trouble here never fails or stalls the user's statement. sqldi._resolve notices what was missed,
-- and sqldi.follow_ddl() makes up for it. DDL on other objects costs two queries, and writes nothing.

-- The trained objects that have one of these relations among their sources or their related tables.
-- A schema stands for the related tables in it.
CREATE OR REPLACE FUNCTION sqldi._built_on(relations oid[]) RETURNS SETOF regclass
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT DISTINCT object FROM sqldi._models
    WHERE sources -> 'relations' ?| relations::text[] OR related_ids IS NOT NULL AND EXISTS (
        SELECT FROM jsonb_to_recordset(related_ids) AS listed (id oid, sources jsonb)
        WHERE id = ANY (relations) OR listed.sources -> 'relations' ?| relations::text[]
           OR (SELECT relnamespace FROM pg_class WHERE oid = id) = ANY (relations));
END;

-- Passes on or removes the models of the objects that this transaction dropped.
CREATE OR REPLACE FUNCTION sqldi._settle_drops() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '2s'
AS $$
DECLARE
    lost record;
BEGIN
    PERFORM sqldi._follow_rebuilds(is_commit => true);
    FOR lost IN
        SELECT name, obstacle FROM sqldi._dropped_objects
        WHERE heir IS NULL AND object::oid = ANY (sqldi._undecided_drops()) ORDER BY name
    LOOP
        RAISE NOTICE 'the model that was trained on % has been dropped with it', lost.name
            USING DETAIL = lost.obstacle;
    END LOOP;
    PERFORM set_config('sqldi_ddl.dropped', '', true);
    PERFORM sqldi._remove_dead_objects();
EXCEPTION WHEN OTHERS THEN
    PERFORM sqldi._warn_of_drift(SQLERRM);
END
$$;

-- Has that function called just before the commit, with the rights of this one's caller.
CREATE OR REPLACE FUNCTION sqldi._settle_drops_at_commit() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'sqldi_settle_drops_at_commit';
CALL pg_temp.restrict_once('sqldi._settle_drops_at_commit');

-- These are SECURITY DEFINER, because DDL on a parent table or a schema can affect trained tables
-- that its author does not own.
CREATE OR REPLACE FUNCTION sqldi._follow_drops() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '2s'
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
            PERFORM sqldi._settle_drops_at_commit();
            PERFORM set_config('sqldi_ddl.dropped',
                               (sqldi._undecided_drops() || dropped.objid)::text, true);
        ELSE
            PERFORM sqldi._follow_names(dropped.objid);
        END IF;
    END LOOP;
    PERFORM sqldi._follow_object(object) FROM sqldi._built_on(ARRAY(
        SELECT objid FROM pg_event_trigger_dropped_objects()
        WHERE classid = 'pg_class'::regclass AND objsubid = 0)) AS object;
EXCEPTION WHEN OTHERS THEN
    PERFORM sqldi._warn_of_drift(SQLERRM);
END
$$;

CREATE OR REPLACE FUNCTION sqldi._follow_alterations() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '2s'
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
        WHERE object::oid = ANY (ARRAY(SELECT objid FROM altered))
        UNION
        SELECT object FROM sqldi._columns WHERE label_type::oid IN (SELECT objid FROM altered)
        UNION
        SELECT sqldi._built_on(ARRAY(SELECT objid FROM altered)) ORDER BY 1
    LOOP
        PERFORM sqldi._follow_object(target);
    END LOOP;
EXCEPTION WHEN OTHERS THEN
    PERFORM sqldi._warn_of_drift(SQLERRM);
END
$$;
