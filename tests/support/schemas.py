"""All that a database's catalogs say about sqldi's objects, for comparing two installations."""

_DESCRIPTION = """
WITH ours AS (
    SELECT classid, objid FROM pg_depend
    WHERE refclassid = 'pg_namespace'::regclass AND deptype = 'n'
      AND refobjid::regnamespace::text IN ('sqldi', 'sqldi_perf')
      -- Like a vector table, a spare comes with a model.
      AND objid NOT IN (SELECT oid FROM pg_class WHERE relname ~ '^_spare_[0-9a-f]{32}$')
    UNION
    SELECT classid, objid FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
    WHERE refclassid = 'pg_extension'::regclass AND extname LIKE 'sqldi%'
    UNION
    SELECT tableoid, oid FROM pg_namespace WHERE nspname LIKE 'sqldi%'
), relations AS (
    SELECT objid AS oid FROM ours WHERE classid = 'pg_class'::regclass
    UNION SELECT typrelid FROM pg_type WHERE (tableoid, oid) IN (TABLE ours)
), facts (classid, objid, objsubid, fact) AS (
    SELECT classid, objid, 0, concat(
        obj_description(objid, classid::regclass::name), ' in ',
        (SELECT extname FROM pg_depend d JOIN pg_extension e ON e.oid = refobjid
         WHERE (d.classid, d.objid, deptype) = (ours.classid, ours.objid, 'e')))
    FROM ours
    UNION ALL
    SELECT tableoid, oid, 0, (nspowner::regrole, nspacl)::text
    FROM pg_namespace WHERE nspname LIKE 'sqldi%'
    UNION ALL
    SELECT tableoid, oid, 0, (proowner::regrole, proacl,
                              CASE WHEN prokind <> 'a' THEN pg_get_functiondef(oid) END)::text
    FROM pg_proc WHERE (tableoid, oid) IN (TABLE ours)
    UNION ALL
    SELECT tableoid, oid, 0, (relowner::regrole, relacl, relpersistence, reloptions, relrowsecurity,
                              pg_get_viewdef(oid))::text
    FROM pg_class WHERE oid IN (TABLE relations)
    UNION ALL
    SELECT 'pg_class'::regclass, attrelid, attnum,
           (rank() OVER (PARTITION BY attrelid ORDER BY attnum), format_type(atttypid, atttypmod),
            attcollation::regcollation, attnotnull, attidentity, attgenerated, attacl,
            pg_get_expr(adbin, adrelid), col_description(attrelid, attnum))::text
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid IN (TABLE relations) AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT tableoid, oid, 0, pg_get_constraintdef(oid)
    FROM pg_constraint WHERE conrelid IN (TABLE relations) AND conrelid <> 0
    UNION ALL
    SELECT 'pg_class'::regclass, indexrelid, 0, pg_get_indexdef(indexrelid)
    FROM pg_index WHERE indrelid IN (TABLE relations)
    UNION ALL
    SELECT tableoid, oid, 0, (tgenabled, pg_get_triggerdef(oid))::text
    FROM pg_trigger WHERE tgrelid IN (TABLE relations)
    UNION ALL
    SELECT tableoid, oid, 0, (polcmd, pg_get_expr(polqual, polrelid))::text
    FROM pg_policy WHERE polrelid IN (TABLE relations)
    UNION ALL
    SELECT tableoid, oid, 0, (evtevent, evtfoid::regproc, evtenabled, evttags)::text
    FROM pg_event_trigger
    UNION ALL
    SELECT classoid, objoid, objsubid, initprivs::text FROM pg_init_privs
    WHERE (classoid, objoid) IN (TABLE ours)
    UNION ALL
    SELECT 'pg_class'::regclass, dumped, 0, 'dumped ' || condition
    FROM pg_extension, unnest(extconfig, extcondition) AS config (dumped, condition)
)
SELECT pg_describe_object(classid, objid, objsubid), fact FROM facts
UNION ALL SELECT extname, extversion FROM pg_extension WHERE extname LIKE 'sqldi%'
UNION ALL SELECT 'default', d::text FROM sqldi_perf._defaults d
UNION ALL SELECT 'metric', m::text FROM sqldi_perf._metrics m
UNION ALL SELECT 'counters', source FROM sqldi_perf._counter_sources
"""


def schema_of(db):
    """Return a set of (object, fact) pairs."""
    return set(db.execute(_DESCRIPTION).fetchall())
