-- Runs before the files of a manifest, in an installation and in an upgrade. finish.sql drops all
-- that is made here.
--
-- Rights are set only on what this run creates. On an older object, a GRANT would undo an
-- administrator's REVOKE. In an extension's script it would also record their own grants as the
-- extension's, which pg_dump then leaves out.

-- A subscriber stops for good at the first row of a table or column that it lacks, and PostgreSQL
-- cannot keep a logged table out of such a publication. sql/catalog/publications.sql keeps a copy.
CREATE FUNCTION pg_temp.require_unpublished() RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    ours name[] := '{sqldi, sqldi_models, sqldi_perf}';
    publications text;
    statements text;
BEGIN
    SELECT string_agg(quote_ident(pubname), ', '), string_agg(CASE
        WHEN puballtables THEN format(
            'DROP PUBLICATION %1$I; CREATE PUBLICATION %1$I %2$s WITH (publish = %3$L, '
            'publish_via_partition_root = %4$s%5$s); ALTER PUBLICATION %1$I OWNER TO %6$s;',
            pubname,
            (SELECT 'FOR TABLES IN SCHEMA ' || string_agg(quote_ident(nspname), ', ' ORDER BY nspname)
             FROM pg_namespace WHERE nspname <> ALL (ours) AND nspname !~ '^(pg_|information_schema$)'),
            concat_ws(', ', CASE WHEN pubinsert THEN 'insert' END, CASE WHEN pubupdate THEN 'update' END,
                      CASE WHEN pubdelete THEN 'delete' END, CASE WHEN pubtruncate THEN 'truncate' END),
            pubviaroot::text,
            CASE to_jsonb(p) ->> 'pubgencols' WHEN 's' THEN ', publish_generated_columns = stored' END,
            pubowner::regrole)
        ELSE format('ALTER PUBLICATION %I DROP TABLES IN SCHEMA %s;', pubname, listed) END, ' ')
    INTO publications, statements
    FROM pg_publication p, LATERAL (
        SELECT string_agg(nspname, ', ') FROM pg_publication_namespace
        JOIN pg_namespace n ON n.oid = pnnspid WHERE pnpubid = p.oid AND nspname = ANY (ours)
    ) AS schemas (listed)
    WHERE puballtables OR listed IS NOT NULL;
    IF publications IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the publication %s would send sqldi''s new tables to subscribers that '
                             'lack them, which stops replication', publications),
            HINT = format('Publish only your own schemas. As a superuser, run: BEGIN; %s COMMIT;',
                          statements);
    END IF;
END
$$;
SELECT pg_temp.require_unpublished();

-- The relations, columns, functions and types in our schemas, and the ai_ functions outside them.
CREATE TEMPORARY VIEW our_objects AS
SELECT d.classid, d.objid, part.objsubid,
       (SELECT proowner FROM pg_proc
        WHERE pronamespace = n.oid AND proname = 'schema_version') AS installer
FROM pg_depend d
JOIN pg_namespace n
    ON (d.refclassid, d.refobjid, d.deptype) = ('pg_namespace'::regclass, n.oid, 'n')
    OR (d.refclassid, d.classid, d.deptype, n.nspname)
        = ('pg_extension'::regclass, 'pg_proc'::regclass, 'e', 'sqldi')
        AND d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'sqldi')
        AND (SELECT pronamespace FROM pg_proc WHERE oid = d.objid) <> n.oid
CROSS JOIN LATERAL (
    SELECT 0
    UNION ALL
    SELECT attnum FROM pg_attribute
    WHERE d.classid = 'pg_class'::regclass AND attrelid = d.objid AND attnum > 0
) AS part (objsubid)
WHERE n.nspname IN ('sqldi', 'sqldi_perf');

CREATE TEMPORARY TABLE older_objects AS SELECT classid, objid, objsubid FROM pg_temp.our_objects;

CREATE FUNCTION pg_temp.is_new(classid regclass, objid oid, objsubid integer DEFAULT 0)
RETURNS boolean
LANGUAGE sql
AS 'SELECT ($1::oid, $2, $3) NOT IN (TABLE pg_temp.older_objects)';

-- Whoever upgrades, new objects go to the role that installed the rest. Our views and SECURITY
-- DEFINER functions act with that role's rights, and sqldi_perf calls no collector of another role.
-- An object is handed over before its grants, which an extension records with their grantor.
CREATE PROCEDURE pg_temp.hand_over()
LANGUAGE plpgsql
AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('ALTER %s %s OWNER TO %s', replace(object.type, 'composite ', ''),
                      object.identity, installer::regrole)
        FROM pg_temp.our_objects, pg_identify_object(classid, objid, 0) AS object
        WHERE objsubid = 0 AND pg_get_userbyid(installer) <> current_user
          AND (classid, objid, 0) NOT IN (TABLE pg_temp.older_objects)
        -- A table takes its identity sequence along, which cannot change owners by itself.
        ORDER BY object.type = 'sequence'
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;

-- Grants on a relation if it is new, or on those of the columns that are.
CREATE PROCEDURE pg_temp.grant_once(
    privileges text, relation regclass, grantee text DEFAULT 'PUBLIC', columns name[] DEFAULT NULL)
LANGUAGE plpgsql
AS $$
DECLARE
    column_name name;
BEGIN
    IF pg_temp.is_new('pg_class', relation) THEN
        CALL pg_temp.hand_over();
        IF columns IS NULL THEN
            EXECUTE format('GRANT %s ON %s TO %s', privileges, relation, grantee);
        END IF;
    END IF;
    FOREACH column_name IN ARRAY coalesce(columns, '{}') LOOP
        IF NOT EXISTS (SELECT FROM pg_attribute
                       WHERE attrelid = relation AND attname = column_name
                         AND NOT pg_temp.is_new('pg_class', relation, attnum))
        THEN
            EXECUTE format('GRANT %s (%I) ON %s TO %s', privileges, column_name, relation, grantee);
        END IF;
    END LOOP;
END
$$;

-- Leaves a new function to its owner, and to the grantee if there is one.
CREATE PROCEDURE pg_temp.restrict_once(function regproc, grantee text DEFAULT NULL)
LANGUAGE plpgsql
AS $$
BEGIN
    IF pg_temp.is_new('pg_proc', function) THEN
        CALL pg_temp.hand_over();
        EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', function::regprocedure);
        IF grantee IS NOT NULL THEN
            EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s', function::regprocedure, grantee);
        END IF;
    END IF;
END
$$;

CREATE TEMPORARY TABLE retired_objects (kind text, classid regclass, objid oid);

-- Frees the name of a view, or of a function given with its argument types, if there is one. It is
-- only renamed for now, since others may depend on it until they are replaced. finish.sql drops it.
CREATE PROCEDURE pg_temp.retire(name text)
LANGUAGE plpgsql
AS $$
DECLARE
    retired pg_temp.retired_objects;
BEGIN
    IF name LIKE '%)' THEN
        retired := ROW('ROUTINE', 'pg_proc', to_regprocedure(name));
    ELSE
        retired := ROW('VIEW', 'pg_class', to_regclass(name));
    END IF;
    IF retired.objid IS NOT NULL THEN
        INSERT INTO pg_temp.retired_objects VALUES (retired.*);
        EXECUTE format('ALTER %s %s RENAME TO %I', retired.kind, name,
                       format('_retired_%s_%s', retired.objid, substring(name FROM '\.(\w+)')));
    END IF;
END
$$;
