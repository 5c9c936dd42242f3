-- Which maintenance is worth running.

INSERT INTO sqldi_perf._defaults VALUES
    ('analyze_changed_pct', 20, 'Changed rows above which ANALYZE is advised'),
    ('analyze_quiet_seconds', 600, 'How long after an ANALYZE another is not advised'),
    ('vacuum_dead_pct', 20, 'Dead rows above which VACUUM is advised'),
    ('reindex_density_pct', 50, 'Leaf density under which REINDEX is advised, at fillfactor 90'),
    ('rewrite_free_pct', 50, 'Free space above which a rewrite is advised, at fillfactor 100');

CREATE OR REPLACE VIEW sqldi_perf.reorg_advice AS
WITH large AS MATERIALIZED (
    SELECT * FROM sqldi_perf._large_relations()
), tables AS MATERIALIZED (
    SELECT relid, name, nspname, relname, is_internal, reltuples, pages AS size,
           pg_stat_get_live_tuples(relid) AS live, pg_stat_get_dead_tuples(relid) AS dead,
           pg_stat_get_mod_since_analyze(relid) AS changed,
           greatest(pg_stat_get_last_analyze_time(relid), pg_stat_get_last_autoanalyze_time(relid))
               AS analyzed_at
    FROM large WHERE relkind <> 'i'
), inspected AS MATERIALIZED (
    SELECT s.*, name, fillfactor, pages AS size
    FROM large, LATERAL (SELECT * FROM sqldi_perf._inspections i WHERE i.relid = large.relid LIMIT 1) s
    WHERE s.is_fresh
), estimated AS MATERIALIZED (
    SELECT name, relkind, pages AS size, filled_pct
    FROM large JOIN sqldi_perf._estimated_fill(ARRAY(
        SELECT relid FROM large
        WHERE NOT is_internal AND relpages <= pages
          AND relam IN (SELECT oid FROM pg_am WHERE amname IN ('heap', 'btree'))
          AND relid NOT IN (SELECT relid FROM inspected WHERE coalesce(free_pct, leaf_density) IS NOT NULL)
    )) USING (relid)
), range_scanned AS MATERIALIZED (
    SELECT b.*, coalesce(i.cluster_ratio_pct, 100 * abs(correlation)) AS order_pct
    FROM sqldi_perf._range_scanned(ARRAY(SELECT relid FROM tables WHERE NOT is_internal)) b
    LEFT JOIN LATERAL (SELECT * FROM sqldi_perf._inspections WHERE relid = b.relid LIMIT 1) i ON i.is_fresh
), advice (size, relation, action, reason, value, threshold, command) AS (
    -- A reset loses the time of the last ANALYZE, so its absence alone proves nothing.
    SELECT size, name, 'ANALYZE', 'never analyzed', NULL::float8, NULL::float8,
           'ANALYZE ' || name || ';'
    FROM tables t
    WHERE NOT is_internal AND analyzed_at IS NULL
      AND (reltuples < 0 OR changed >= reltuples AND changed > 0
           OR reltuples > 0 AND sqldi_perf._may_read_rows(relid) AND NOT EXISTS (
               SELECT FROM pg_stats
               WHERE schemaname = t.nspname AND tablename = t.relname OFFSET 0))
  UNION ALL
    -- Rows that are loaded and analyzed in one transaction still count as changed, until autovacuum
    -- analyzes the table again. So a table that was analyzed a moment ago gets no advice.
    SELECT size, name, 'ANALYZE', 'rows changed since ANALYZE', pct, most, 'ANALYZE ' || name || ';'
    FROM tables, sqldi_perf._setting('analyze_changed_pct') most,
         LATERAL (SELECT 100 * changed / greatest(reltuples::float8, 1)) p (pct)
    WHERE NOT is_internal AND pct > most
      AND coalesce(extract(epoch FROM statement_timestamp() - analyzed_at)
                   >= (SELECT sqldi_perf._setting('analyze_quiet_seconds')), changed < reltuples)
  UNION ALL
    SELECT size, t.name, CASE WHEN h.name IS NULL THEN 'VACUUM' ELSE 'RELEASE' END,
           concat('dead rows', ' that VACUUM cannot remove while ' || h.name || ' needs them (' || h.detail || ')'),
           pct, most,
           CASE WHEN h.name IS NULL THEN 'VACUUM ' || t.name || ';'
                WHEN h.is_long_work THEN 'TABLE sqldi_perf.xmin_holders; -- let it finish' ELSE h.command END
    FROM (SELECT *, sqldi_perf._vacuum_hindered_by(relid, (SELECT sqldi_perf._present_holders())) AS holder
          FROM tables, sqldi_perf._setting('vacuum_dead_pct') most,
               LATERAL (SELECT 100 * sqldi_perf._ratio(dead, greatest(live + dead, reltuples))) p (pct)
          WHERE pct > most OFFSET 0) t
    LEFT JOIN sqldi_perf._holders h ON h.name = holder
  UNION ALL
    (SELECT DISTINCT ON (relid) size, name, 'REINDEX', reason, pct, bound,
            'REINDEX INDEX CONCURRENTLY ' || name || ';'
     FROM inspected, sqldi_perf._setting('reindex_density_pct') sparsest,
          sqldi_perf._setting('fragmentation_pct') most,
          LATERAL (SELECT sparsest * least(fillfactor, 90) / 90) d (least_density),
          LATERAL (VALUES ('leaf density', leaf_density, least_density,
                           leaf_density < least_density),
                          ('leaves out of order under range scans', leaf_fragmentation, most,
                           leaf_fragmentation > most AND relid IN (SELECT relid FROM range_scanned))
          ) r (reason, pct, bound, applies)
     WHERE applies
     ORDER BY relid, reason)
  UNION ALL
    -- A table can be ordered by only one index: its clustering index, or else the one that reads
    -- most.
    SELECT t.size, t.name, 'CLUSTER', 'cluster ratio of ' || best.name, best.order_pct,
           (SELECT sqldi_perf._setting('cluster_ratio_pct')),
           format('CLUSTER %1$s USING %2$I; ANALYZE %1$s;', t.name, best.relname)
    FROM (SELECT DISTINCT ON (indrelid) * FROM range_scanned WHERE NOT is_partial
          ORDER BY indrelid, indisclustered DESC, entries DESC, relid) best
    JOIN tables t ON t.relid = best.indrelid
    WHERE best.order_pct < (SELECT sqldi_perf._setting('cluster_ratio_pct'))
  UNION ALL
    SELECT size, name, 'VACUUM FULL', 'free space', free_pct, most, 'VACUUM FULL ' || name || ';'
    FROM inspected, sqldi_perf._setting('rewrite_free_pct') when_packed,
         LATERAL (SELECT 100 - (100 - when_packed) * coalesce(fillfactor, 100) / 100) f (most)
    WHERE free_pct > most
  UNION ALL
    SELECT size, name, 'VACUUM FULL', 'bloat, as estimated free space', 100 - filled_pct, most,
           'VACUUM FULL ' || name || ';'
    FROM estimated, sqldi_perf._setting('rewrite_free_pct') most
    WHERE relkind <> 'i' AND 100 - filled_pct > most
  UNION ALL
    -- Splits alone can leave a healthy index half empty.
    SELECT size, name, 'REINDEX', 'bloat, as estimated leaf density', 0.9 * filled_pct, 0.8 * sparsest,
           'REINDEX INDEX CONCURRENTLY ' || name || ';'
    FROM estimated, sqldi_perf._setting('reindex_density_pct') sparsest
    WHERE relkind = 'i' AND 0.9 * filled_pct < 0.8 * sparsest
)
SELECT relation, action, reason, value, threshold, command,
       CASE WHEN action IN ('CLUSTER', 'VACUUM FULL') THEN 'ACCESS EXCLUSIVE'
            WHEN action <> 'RELEASE' THEN 'SHARE UPDATE EXCLUSIVE' END AS lock_taken
FROM advice
ORDER BY size DESC, relation, action;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.reorg_advice');
COMMENT ON VIEW sqldi_perf.reorg_advice IS
    'What maintenance is worth running? Largest relation first. inspect measures the bloat that '
    'is otherwise estimated (Db2: real-time statistics)';
COMMENT ON COLUMN sqldi_perf.reorg_advice.relation IS 'The table or index';
COMMENT ON COLUMN sqldi_perf.reorg_advice.action IS
    'ANALYZE, VACUUM, REINDEX, CLUSTER or VACUUM FULL. RELEASE means that VACUUM is futile until one of '
    'xmin_holders lets go';
COMMENT ON COLUMN sqldi_perf.reorg_advice.reason IS 'What was measured';
COMMENT ON COLUMN sqldi_perf.reorg_advice.value IS 'The measure, in percent';
COMMENT ON COLUMN sqldi_perf.reorg_advice.threshold IS
    'The bound that it has passed. Room left by a fillfactor is allowed for';
COMMENT ON COLUMN sqldi_perf.reorg_advice.command IS 'The SQL to run. Nothing runs it for you';
COMMENT ON COLUMN sqldi_perf.reorg_advice.lock_taken IS
    'The command''s lock on the table. ACCESS EXCLUSIVE blocks even readers';
