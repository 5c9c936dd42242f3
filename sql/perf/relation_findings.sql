-- What the views of tables, indexes and replicas have found.

CREATE OR REPLACE FUNCTION sqldi_perf._lacks_autovacuum(reloptions text[]) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN reloptions IS NOT NULL AND EXISTS (
    SELECT FROM pg_options_to_table(reloptions) WHERE option_name = 'autovacuum_enabled' AND NOT option_value::boolean);

-- Whether autovacuum can be trusted to see to a table soon: it is on, and has not been away for long
-- from a table whose last change cannot be news to it.
CREATE OR REPLACE FUNCTION sqldi_perf._autovacuum_is_due(relation text, action text) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN current_setting('autovacuum')::boolean AND EXISTS (
        SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE (nspname, relname) = ((parse_ident(relation))[1]::name, (parse_ident(relation))[2]::name)
          AND NOT sqldi_perf._lacks_autovacuum(reloptions)
          AND (action = 'ANALYZE'
               OR 100 * pg_stat_get_dead_tuples(c.oid) <= 2 * reltuples * sqldi_perf._setting('vacuum_dead_pct')
               OR greatest(pg_stat_get_last_vacuum_time(c.oid), pg_stat_get_last_autovacuum_time(c.oid),
                           pg_postmaster_start_time()) > statement_timestamp() - interval '1 hour'));
END
$$;

CREATE OR REPLACE VIEW sqldi_perf._relation_findings
    (severity, source, subject, evidence, command) AS
SELECT CASE WHEN action = 'RELEASE' THEN CASE WHEN command LIKE '%let it finish' THEN 1 ELSE 2 END
            WHEN action IN ('ANALYZE', 'VACUUM') AND NOT sqldi_perf._autovacuum_is_due(relation, action) THEN 2
            ELSE 1 END, 'reorg_advice', relation,
       reason || coalesce(': ' || round(value) || '% (threshold ' || round(threshold) || '%)', '')
           || CASE lock_taken WHEN 'ACCESS EXCLUSIVE'
                   THEN '; the command blocks all use of the table' ELSE '' END,
       command
FROM sqldi_perf.reorg_advice
UNION ALL
SELECT 2, 'reorg_advice', name, 'autovacuum is off for this table, so dead rows pile up and statistics go stale',
       format('ALTER TABLE %s RESET (%sautovacuum_enabled);', name, CASE WHEN t.oid <> off.oid THEN 'toast.' END)
FROM (SELECT oid FROM pg_class WHERE reloptions IS NOT NULL AND sqldi_perf._lacks_autovacuum(reloptions) OFFSET 0) off
JOIN pg_class t ON t.oid = coalesce(
    (SELECT refobjid FROM pg_depend WHERE (classid, objid, refclassid, deptype) = ('pg_class'::regclass, off.oid, 'pg_class'::regclass, 'i')),
    off.oid), sqldi_perf._name_of(t.oid) name
WHERE t.relpersistence <> 't' AND NOT sqldi_perf._is_own((SELECT nspname FROM pg_namespace WHERE oid = t.relnamespace))
UNION ALL
SELECT CASE WHEN used_pct >= (SELECT sqldi_perf._setting('sequence_urgent_pct')) THEN 3 ELSE 2 END,
       'sequence_usage', sequence,
       format('the sequence is at %s of %s (%s%%)%s; then every INSERT fails', last_value, last_possible,
              floor(used_pct), ', the most that ' || limited_by || ' can hold'), command
FROM sqldi_perf.sequence_usage WHERE command IS NOT NULL
UNION ALL
SELECT severity, 'index_advice', relation, evidence, command FROM sqldi_perf.index_advice
UNION ALL
SELECT 1, 'pg_constraint', name, format('the constraint %I is NOT VALID: older rows may break it', conname),
       format('ALTER TABLE %s VALIDATE CONSTRAINT %I;', name, conname)
FROM pg_constraint c, sqldi_perf._name_of(conrelid) name
WHERE NOT convalidated AND conrelid <> 0 AND conparentid = 0 AND coninhcount = 0
  AND (to_jsonb(c) ->> 'conenforced')::boolean IS NOT FALSE
UNION ALL
SELECT DISTINCT ON (tgrelid) 1, 'pg_trigger', name,
       format('the trigger %I is disabled%s', tgname, CASE WHEN tgisinternal THEN ', so a foreign key is not checked' END),
       format('ALTER TABLE %s ENABLE TRIGGER %s;', name, CASE WHEN tgisinternal THEN 'ALL' ELSE quote_ident(tgname) END)
FROM pg_trigger, sqldi_perf._name_of(tgrelid) name WHERE tgenabled = 'D'
UNION ALL
SELECT 1, 'index_splits', index,
       format('at least %s splits, and %s%% of leaves out of order: keys arrive in random order',
              splits_estimated, round(leaf_fragmentation)),
       format('ALTER INDEX %1$s SET (fillfactor = 70); REINDEX INDEX CONCURRENTLY %1$s;', index)
FROM sqldi_perf.index_splits
-- The second condition implies the first, but the first is cheap and saves opening most indexes.
WHERE leaf_fragmentation > (SELECT sqldi_perf._setting('fragmentation_pct')) AND advice IS NOT NULL
UNION ALL
SELECT 1, 'cache_candidates', relation,
       format('%s getpages per page, but only %s%% is in shared_buffers',
              round(density), round(cached_pct)),
       coalesce('SELECT ' || sqldi_perf._schema_of('pg_prewarm') || '.',
                'CREATE EXTENSION pg_prewarm; SELECT ') || format('pg_prewarm(%L);', relation)
FROM sqldi_perf._cache_candidates(sqldi_perf._setting('cache_min_getpages'))
WHERE advice IS NOT NULL
UNION ALL
SELECT CASE WHEN active THEN 2 ELSE 3 END, 'replication_latency', name,
       concat(pg_size_pretty(lag_bytes) || ' behind. ', advice),
       CASE WHEN active AND kind = 'logical'
            THEN 'TABLE pg_stat_subscription_stats; -- on the subscriber, to see if it fails'
            WHEN active THEN 'SELECT pg_wal_replay_resume(); -- on the standby, if it is paused'
            ELSE format('SELECT pg_drop_replication_slot(%L); -- its replica must then be rebuilt',
                        name) END
FROM sqldi_perf.replication_latency WHERE advice IS NOT NULL;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._relation_findings');
