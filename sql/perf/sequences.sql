-- How much of its range each sequence has used.

INSERT INTO sqldi_perf._defaults VALUES
    ('sequence_pct', 80, 'Share of its range from which a sequence is a warning'),
    ('sequence_urgent_pct', 95, 'Share from which it is urgent');

CREATE OR REPLACE VIEW sqldi_perf._sequences AS
SELECT c.oid AS relid, format('%I.%I', nspname, relname) AS name,
       has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE') AS is_readable
FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace
WHERE nspname NOT IN ('sqldi', 'sqldi_perf')
  AND (relpersistence = 'p' OR relpersistence = 'u' AND NOT pg_is_in_recovery());
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._sequences');

-- pg_sequence_last_value would keep a lock on each, and thousands would fill the server's table of
-- locks. So they are read in batches, each of which is rolled back.
CREATE OR REPLACE FUNCTION sqldi_perf._sequence_values() RETURNS TABLE (relid oid, last_value bigint)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '1s' SET jit = off
AS $$
DECLARE
    batch record;
    found bigint[];
BEGIN
    FOR batch IN
        SELECT array_agg(s.relid) AS relids, string_agg(format('(SELECT last_value FROM %s)', name), ', ') AS reads
        FROM (SELECT *, row_number() OVER () / 50 AS number FROM sqldi_perf._sequences s
              WHERE is_readable AND s.relid <> ALL ((SELECT sqldi_perf._locked_relations())::oid[])) s
        GROUP BY number
    LOOP
        found := NULL;
        BEGIN
            EXECUTE format('SELECT ARRAY[%s]', batch.reads) INTO found;
            RAISE SQLSTATE 'SQ000';
        EXCEPTION WHEN SQLSTATE 'SQ000' OR lock_not_available OR undefined_table THEN
            NULL;
        END;
        RETURN QUERY SELECT * FROM unnest(batch.relids, found) WHERE found IS NOT NULL;
    END LOOP;
END
$$;

-- The narrowest whole-number column that each sequence fills: as an identity, or through a default.
CREATE OR REPLACE FUNCTION sqldi_perf._sequence_columns()
RETURNS TABLE (relid oid, table_id oid, attname name, most bigint)
LANGUAGE sql STABLE ROWS 1000 SET enable_nestloop = off SET jit = off
BEGIN ATOMIC
    SELECT DISTINCT ON (relid) relid, attrelid, attname, (2 ^ (8 * attlen - 1))::bigint - 1
    FROM (SELECT objid, refobjid, refobjsubid FROM pg_depend
          WHERE (classid, refclassid) = ('pg_class'::regclass, 'pg_class'::regclass) AND deptype = 'i'
          UNION ALL
          SELECT refobjid, adrelid, adnum FROM pg_depend JOIN pg_attrdef d ON d.oid = objid
          WHERE (classid, refclassid) = ('pg_attrdef'::regclass, 'pg_class'::regclass) AND deptype = 'n'
         ) fills (relid, table_id, number)
    JOIN pg_attribute ON (attrelid, attnum) = (table_id, number) AND attlen IN (2, 4)
    JOIN pg_type t ON t.oid = atttypid AND typoutput IN ('int2out'::regproc, 'int4out'::regproc)
    ORDER BY relid, attlen, attrelid;
END;

CREATE OR REPLACE VIEW sqldi_perf.sequence_usage AS
SELECT name AS sequence, last_value, last_possible, limited_by, used_pct,
       CASE WHEN used_pct < (SELECT sqldi_perf._setting('sequence_pct')) THEN NULL
            WHEN last_possible = own_end AND own_end NOT IN (type_end, -type_end - 1)
            THEN format('ALTER SEQUENCE %s NO %s;', name, CASE WHEN ascends THEN 'MAXVALUE' ELSE 'MINVALUE' END)
            WHEN c.attname IS NULL AND seqtypid = 'int8'::regtype
            THEN format('TABLE %s; -- bigint is the widest type: find what uses it up', name)
            ELSE concat_ws(' ',
                CASE WHEN seqtypid <> 'int8'::regtype AND attidentity IS DISTINCT FROM 'a' AND attidentity IS DISTINCT FROM 'd'
                     THEN format('ALTER SEQUENCE %s AS bigint;', name) END,
                CASE WHEN c.attname IS NOT NULL
                     THEN format('ALTER TABLE %s ALTER %I TYPE bigint; -- rewrites the table, and blocks all use of it',
                                 table_name, c.attname) END) END AS command
FROM sqldi_perf._sequence_values() JOIN pg_sequence ON seqrelid = relid
LEFT JOIN sqldi_perf._sequence_columns() c USING (relid),
LATERAL (SELECT seqincrement > 0, CASE WHEN seqincrement > 0 THEN seqmax ELSE seqmin END,
                CASE seqtypid WHEN 'int2'::regtype THEN 32767 WHEN 'int4'::regtype THEN 2147483647
                              ELSE 9223372036854775807 END) s (ascends, own_end, type_end),
LATERAL (SELECT CASE WHEN ascends THEN least(own_end, most) ELSE greatest(own_end, -most - 1) END
        ) l (last_possible),
LATERAL (SELECT CASE WHEN ascends THEN least(greatest(seqmin, 0), seqstart) ELSE greatest(least(seqmax, 0), seqstart) END) f (first),
LATERAL (SELECT 100 * coalesce(sqldi_perf._ratio(last_value::float8 - first, last_possible::float8 - first), 1)) u (used_pct),
LATERAL (SELECT (pg_identify_object('pg_class'::regclass, relid, 0)).identity,
                (pg_identify_object('pg_class'::regclass, table_id, 0)).identity,
                (SELECT attidentity FROM pg_attribute a WHERE (attrelid, a.attname) = (table_id, c.attname))
        ) n (name, table_name, attidentity),
LATERAL (SELECT CASE WHEN last_possible IN (most, -most - 1) THEN format('%s.%I', table_name, c.attname) END) b (limited_by)
WHERE NOT seqcycle OR last_possible <> own_end
ORDER BY used_pct DESC;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.sequence_usage');
COMMENT ON VIEW sqldi_perf.sequence_usage IS
    'Which sequence will run out? Those that you may SELECT from, and that do not cycle in time';
COMMENT ON COLUMN sqldi_perf.sequence_usage.sequence IS 'The sequence';
COMMENT ON COLUMN sqldi_perf.sequence_usage.last_value IS 'Its latest number';
COMMENT ON COLUMN sqldi_perf.sequence_usage.last_possible IS 'The last that it or its column can hold';
COMMENT ON COLUMN sqldi_perf.sequence_usage.limited_by IS 'The column, if that sets the limit';
COMMENT ON COLUMN sqldi_perf.sequence_usage.used_pct IS 'The share of that range that is used';
COMMENT ON COLUMN sqldi_perf.sequence_usage.command IS 'The SQL that would make room, if it is needed';
