-- What the views of tables, indexes and replicas have found.

CREATE OR REPLACE VIEW sqldi_perf._relation_findings
    (severity, source, subject, evidence, command) AS
SELECT CASE WHEN action IN ('ANALYZE', 'VACUUM') THEN 2 ELSE 1 END, 'reorg_advice', relation,
       reason || coalesce(': ' || round(value) || '% (threshold ' || round(threshold) || '%)', '')
           || CASE lock_taken WHEN 'ACCESS EXCLUSIVE'
                   THEN '; the command blocks all use of the table' ELSE '' END,
       command
FROM sqldi_perf.reorg_advice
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
