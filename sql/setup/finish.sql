-- Runs after the files of a manifest.

CALL pg_temp.hand_over();

-- What users' own objects depend on stays under its new name. It leaves the extension, so that a
-- dump holds it.
DO $$
DECLARE
    retired record;
BEGIN
    FOR retired IN
        SELECT kind, identity, extname
        FROM pg_temp.retired_objects
        CROSS JOIN pg_identify_object(classid, objid, 0)
        LEFT JOIN pg_extension ON extname = schema
        ORDER BY objid DESC
    LOOP
        BEGIN
            EXECUTE format('DROP %s %s', retired.kind, retired.identity);
        EXCEPTION WHEN dependent_objects_still_exist THEN
            IF retired.extname IS NOT NULL THEN
                EXECUTE format('ALTER EXTENSION %I DROP %s %s',
                               retired.extname, retired.kind, retired.identity);
            END IF;
        END;
    END LOOP;
END
$$;

DROP ROUTINE IF EXISTS pg_temp.is_new, pg_temp.hand_over, pg_temp.grant_once, pg_temp.restrict_once,
    pg_temp.retire, pg_temp.add_counter_source, pg_temp.require_unpublished;
DROP TABLE pg_temp.older_objects, pg_temp.retired_objects;
DROP VIEW pg_temp.our_objects;
