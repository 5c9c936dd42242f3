-- Runs after the files of a manifest.

-- Whoever upgrades, what is new belongs to the role that installed the rest. Our views and SECURITY
-- DEFINER functions act with that role's rights, and sqldi_perf calls no collector of another role.
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('ALTER %s %s OWNER TO %s', replace(object.type, 'composite ', ''),
                      object.identity, installer::regrole)
        FROM pg_temp.our_objects, pg_identify_object(classid, objid, 0) AS object
        WHERE objsubid = 0 AND pg_get_userbyid(installer) <> current_user
          AND pg_temp.is_new(classid, objid)
        -- A table takes its identity sequence along, which cannot change owners by itself.
        ORDER BY object.type = 'sequence'
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;

DROP ROUTINE IF EXISTS
    pg_temp.is_new, pg_temp.grant_once, pg_temp.restrict_once, pg_temp.add_counter_source;
DROP TABLE pg_temp.older_objects;
DROP VIEW pg_temp.our_objects;
