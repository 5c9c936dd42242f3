-- B-trees: what a descent costs, how they split, and whether they follow the table's order.

INSERT INTO sqldi_perf._defaults VALUES
    ('ftb_min_scans', 1000, 'Scans that make an index a candidate for fast traversal'),
    ('fragmentation_pct', 40, 'Leaves out of order, above which an index counts as fragmented'),
    ('range_scan_rows', 32, 'Rows per scan from which the order of pages matters'),
    ('range_min_scans', 100, 'Scans that an index needs before its order gets advice'),
    ('cluster_ratio_pct', 80, 'Cluster ratio, or 100 x |correlation|, under which order is poor');

-- Each index's mean key width and leading correlation. Statistics are kept under the table for a
-- column, and under the index for an expression. One pass over pg_stats takes a fraction of the
-- time of a lookup for each index, and a function can insist on that plan.
CREATE OR REPLACE FUNCTION sqldi_perf._key_statistics()
RETURNS TABLE (relid oid, key_bytes integer, correlation real)
LANGUAGE sql STABLE ROWS 10000 SET enable_nestloop = off SET jit = off
BEGIN ATOMIC
    WITH keys AS MATERIALIZED (
        SELECT indexrelid, place, n.nspname, c.relname, a.attname, a.attlen
        FROM (SELECT indexrelid, indrelid, generate_series(1, indnkeyatts) AS place, indkey
              FROM pg_index) i
        JOIN pg_class c ON c.oid = CASE indkey[place - 1] WHEN 0 THEN indexrelid ELSE indrelid END
        JOIN pg_namespace n ON n.oid = c.relnamespace AND n.nspname <> 'pg_toast'
        JOIN pg_attribute a ON a.attrelid = c.oid
             AND a.attnum = coalesce(nullif(indkey[place - 1], 0), place)
    )
    SELECT indexrelid, CASE WHEN count(width) = count(*) THEN sum(width)::integer END,
           min(s.correlation) FILTER (WHERE place = 1)
    FROM keys k
    LEFT JOIN pg_stats s ON NOT s.inherited
         AND (s.schemaname, s.tablename, s.attname) = (k.nspname, k.relname, k.attname),
    LATERAL (SELECT CASE WHEN attlen > 0 THEN attlen ELSE avg_width END) w (width)
    GROUP BY indexrelid;
END;

CREATE OR REPLACE VIEW sqldi_perf.index_traversal AS
WITH counted AS MATERIALIZED (
    SELECT b.name, b.pages, b.indisunique, b.scans, b.getpages, s.levels, s.inner_pages,
           -- The table's counters do not say which rows a partial index took.
           CASE WHEN NOT b.is_partial THEN sqldi_perf._index_inserts(b.indrelid) END AS inserts,
           k.key_bytes
    FROM sqldi_perf._used_btrees b LEFT JOIN sqldi_perf._key_statistics() k USING (relid)
    LEFT JOIN LATERAL (SELECT * FROM sqldi_perf._inspections WHERE relid = b.relid LIMIT 1) s
         ON s.is_fresh
), shaped AS (
    SELECT name, indisunique, scans, key_bytes,
           -- Past the metapage and a lone leaf, each level has 1/fanout of the pages below it.
           coalesce(levels, CASE WHEN pages <= 2 THEN 1
                                 ELSE 1 + ceil(ln(pages - 1) / ln(fanout))::integer END) AS levels,
           coalesce(inner_pages, CASE WHEN pages <= 2 THEN 0
                                      ELSE ceil((pages - 1) / fanout)::bigint END) AS inner_pages,
           -- Each scan or insert reads at least one page. A lower count shows that some of the
           -- inserts are older than the index, so the ratio is unknown.
           CASE WHEN getpages >= scans + inserts
                THEN sqldi_perf._ratio(getpages, scans + inserts) END AS per_operation
    FROM counted,
         -- Inner pages are 70% full. An entry has a header of 8 bytes and a pointer of 4.
         LATERAL (SELECT CASE WHEN key_bytes IS NOT NULL THEN greatest(2,
                      0.7::float8 * sqldi_perf._page_bytes() / (12 + (key_bytes + 7) / 8 * 8))
                  END) f (fanout)
)
SELECT name AS index, levels, key_bytes, scans, per_operation AS getpages_per_operation,
       scans * (levels - 1) AS inner_getpages,
       inner_pages * sqldi_perf._page_bytes() AS inner_bytes,
       key_bytes <= CASE WHEN indisunique THEN 128 ELSE 120 END AND levels >= 2
           AND scans >= (SELECT sqldi_perf._setting('ftb_min_scans')) AS ftb_candidate,
       CASE WHEN per_operation >= levels THEN 0
            ELSE 100 * (1 - per_operation / levels) END AS lookaside_pct
FROM shaped
ORDER BY inner_getpages DESC NULLS LAST;
COMMENT ON VIEW sqldi_perf.index_traversal IS
    'Which B-trees spend most on descents, since the statistics were reset? '
    '(Db2: FTB, look-aside)';
COMMENT ON COLUMN sqldi_perf.index_traversal.index IS 'The index';
COMMENT ON COLUMN sqldi_perf.index_traversal.levels IS
    'Levels of the tree: from inspect, else estimated from pages and key width';
COMMENT ON COLUMN sqldi_perf.index_traversal.key_bytes IS 'Mean width of the key';
COMMENT ON COLUMN sqldi_perf.index_traversal.scans IS 'Index scans';
COMMENT ON COLUMN sqldi_perf.index_traversal.getpages_per_operation IS
    'Index pages touched per scan or insert. NULL for a partial index, and where the counted '
    'rows predate the index';
COMMENT ON COLUMN sqldi_perf.index_traversal.inner_getpages IS
    'Pages that scans touched above the leaves: what fast traversal would save';
COMMENT ON COLUMN sqldi_perf.index_traversal.inner_bytes IS 'Size of the pages above the leaves';
COMMENT ON COLUMN sqldi_perf.index_traversal.ftb_candidate IS
    'Whether Db2 would give it fast traversal blocks. PostgreSQL has none';
COMMENT ON COLUMN sqldi_perf.index_traversal.lookaside_pct IS
    'Estimated share of a full descent that operations skipped. PostgreSQL skips one only for '
    'inserts into the rightmost leaf';

CREATE OR REPLACE VIEW sqldi_perf.index_splits AS
WITH grown AS (
    SELECT b.name, b.fillfactor, f.since, g.added,
           CASE WHEN NOT b.is_partial
                THEN sqldi_perf._index_inserts(b.indrelid) - f.inserts END AS inserts,
           s.leaf_density, s.leaf_fragmentation, s.inspected_at, s.is_fresh
    FROM sqldi_perf._btrees b
    LEFT JOIN LATERAL (SELECT * FROM sqldi_perf._first_sizes WHERE relid = b.relid LIMIT 1) f
         ON f.relfilenode = b.relfilenode
    LEFT JOIN LATERAL (SELECT * FROM sqldi_perf._inspections WHERE relid = b.relid LIMIT 1) s
         ON true,
    -- This is computed once for each index, and only for those that pass the query's conditions.
    LATERAL (SELECT b.pages - f.pages OFFSET 0) g (added)
)
SELECT name AS index, since, added AS splits_estimated,
       CASE WHEN inserts > 0 THEN 1000 * sqldi_perf._ratio(added, inserts) END
           AS splits_per_1000_inserts,
       leaf_density, leaf_fragmentation, inspected_at,
       CASE WHEN is_fresh AND coalesce(fillfactor, 90) > 70
                 AND added >= (SELECT sqldi_perf._setting('advice_min_pages'))
                 AND leaf_fragmentation > (SELECT sqldi_perf._setting('fragmentation_pct'))
            THEN 'Keys arrive in random order: lower the fillfactor and REINDEX.' END AS advice
FROM grown
ORDER BY added DESC NULLS LAST;
COMMENT ON VIEW sqldi_perf.index_splits IS 'Which B-trees split most? (Db2: REORGTOTALSPLITS)';
COMMENT ON COLUMN sqldi_perf.index_splits.index IS 'The index';
COMMENT ON COLUMN sqldi_perf.index_splits.since IS 'The snapshot that the count starts from';
COMMENT ON COLUMN sqldi_perf.index_splits.splits_estimated IS
    'Pages added. A lower bound, since splits also recycle pages';
COMMENT ON COLUMN sqldi_perf.index_splits.splits_per_1000_inserts IS
    'Splits per 1,000 inserts and non-HOT updates';
COMMENT ON COLUMN sqldi_perf.index_splits.leaf_density IS
    'How full the leaves are, in percent, from inspect';
COMMENT ON COLUMN sqldi_perf.index_splits.leaf_fragmentation IS
    'Share of leaves that are out of order in the file, from inspect';
COMMENT ON COLUMN sqldi_perf.index_splits.inspected_at IS 'When it was inspected';
COMMENT ON COLUMN sqldi_perf.index_splits.advice IS 'What to do, if anything';

CREATE OR REPLACE FUNCTION sqldi_perf.index_splits_exact(from_lsn pg_lsn, to_lsn pg_lsn)
RETURNS TABLE (index text, splits bigint)
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    reader text := sqldi_perf._usable_function(
        'pg_walinspect', 'pg_get_wal_block_info', 'pg_lsn, pg_lsn, boolean');
BEGIN
    IF reader IS NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'cannot read the write-ahead log',
            HINT = 'It takes the extension pg_walinspect, and a superuser or pg_read_server_files. '
                   'sqldi_perf.index_splits has estimates.';
    END IF;
    RETURN QUERY EXECUTE format($q$
        SELECT pg_filenode_relation(reltablespace, relfilenode)::text, count(*)
        FROM %s($1, $2, false)
        WHERE resource_manager = 'Btree' AND record_type IN ('SPLIT_L', 'SPLIT_R') AND block_id = 0
          AND reldatabase = (SELECT oid FROM pg_database WHERE datname = current_database())
        GROUP BY reltablespace, relfilenode
        ORDER BY 2 DESC$q$, reader)
    USING from_lsn, to_lsn;
END
$$;
COMMENT ON FUNCTION sqldi_perf.index_splits_exact IS
    'Count B-tree splits in a stretch of the log. An index since dropped or rebuilt shows as NULL';

CREATE OR REPLACE VIEW sqldi_perf._clustering AS
SELECT *, has_range_scans
          AND order_pct < (SELECT sqldi_perf._setting('cluster_ratio_pct'))
          AND CASE WHEN has_range_scans THEN
                  (SELECT pages FROM sqldi_perf._relations WHERE relid = indrelid)
                  >= (SELECT sqldi_perf._setting('advice_min_pages')) END AS is_scattered
FROM (SELECT b.relid, b.name, b.relname, b.indrelid, b.indisclustered, b.is_partial,
             k.correlation, s.cluster_ratio_pct, s.inspected_at, b.scans, b.entries,
             coalesce(CASE WHEN s.is_fresh THEN s.cluster_ratio_pct END, 100 * abs(k.correlation))
                 AS order_pct,
             b.scans >= (SELECT sqldi_perf._setting('range_min_scans'))
                 AND sqldi_perf._ratio(b.entries, b.scans)
                     >= (SELECT sqldi_perf._setting('range_scan_rows')) AS has_range_scans
      FROM sqldi_perf._used_btrees b LEFT JOIN sqldi_perf._key_statistics() k USING (relid)
      LEFT JOIN LATERAL (SELECT * FROM sqldi_perf._inspections WHERE relid = b.relid LIMIT 1) s
           ON true) measured;

-- The indexes of these tables that serve range scans, without a look at any other's statistics.
CREATE OR REPLACE FUNCTION sqldi_perf._range_scanned(tables oid[])
RETURNS TABLE (relid oid, name text, relname name, indrelid oid, indisclustered boolean, is_partial boolean,
               entries bigint, correlation real)
LANGUAGE sql STABLE ROWS 1000 SET jit = off
BEGIN ATOMIC
    WITH ranged AS MATERIALIZED (
        SELECT relid, name, relname, indrelid, indisclustered, is_partial, entries,
               CASE indkey[0] WHEN 0 THEN relid ELSE indrelid END AS source, greatest(indkey[0], 1) AS number
        FROM sqldi_perf._used_btrees
        WHERE indrelid = ANY (tables) AND scans >= (SELECT sqldi_perf._setting('range_min_scans'))
          AND sqldi_perf._ratio(entries, scans) >= (SELECT sqldi_perf._setting('range_scan_rows'))
    )
    SELECT relid, name, relname, indrelid, indisclustered, is_partial, entries, correlation
    FROM ranged LEFT JOIN sqldi_perf._column_statistics(ARRAY(SELECT source FROM ranged)) USING (source, number);
END;

CREATE OR REPLACE VIEW sqldi_perf.index_clustering AS
SELECT name AS index, indisclustered AS is_clustering, correlation, cluster_ratio_pct, scans,
       sqldi_perf._ratio(entries, scans) AS rows_per_scan, inspected_at,
       CASE WHEN is_scattered THEN 'Range scans jump between pages: favour bitmap scans with a '
                                   'higher effective_io_concurrency, or CLUSTER.'
       END AS access_advice
FROM sqldi_perf._clustering
ORDER BY entries DESC;
COMMENT ON VIEW sqldi_perf.index_clustering IS
    'Do range scans read rows in page order? (Db2: cluster ratio, list prefetch)';
COMMENT ON COLUMN sqldi_perf.index_clustering.index IS 'The index';
COMMENT ON COLUMN sqldi_perf.index_clustering.is_clustering IS
    'Whether CLUSTER orders the table by it';
COMMENT ON COLUMN sqldi_perf.index_clustering.correlation IS
    'Of its leading column with the table''s order, -1 to 1. NULL unless you may read the '
    'column';
COMMENT ON COLUMN sqldi_perf.index_clustering.cluster_ratio_pct IS
    'Share of the first 10,000 keys whose row is on the same or the next page, from inspect';
COMMENT ON COLUMN sqldi_perf.index_clustering.scans IS
    'Index scans since the statistics were reset';
COMMENT ON COLUMN sqldi_perf.index_clustering.rows_per_scan IS 'Index entries read per scan';
COMMENT ON COLUMN sqldi_perf.index_clustering.inspected_at IS 'When it was inspected';
COMMENT ON COLUMN sqldi_perf.index_clustering.access_advice IS 'What to do, if anything';

CALL pg_temp.grant_once('SELECT', 'sqldi_perf.index_traversal');
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.index_splits');
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._clustering');
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.index_clustering');
