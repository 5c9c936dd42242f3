-- Small, hot and stable relations, which are worth keeping in shared_buffers.

INSERT INTO sqldi_perf._defaults VALUES
    ('cache_min_getpages', 1000, 'Getpages that a cache candidate needs'),
    ('cache_min_density', 100, 'Getpages per page that a cache candidate needs'),
    ('cache_growth_pct', 10, 'Growth above which a relation is no cache candidate'),
    ('cache_pool_pct', 25, 'Share of shared_buffers that cache candidates may take'),
    ('cache_cached_pct', 90, 'Cached share of a candidate under which pg_prewarm is advised');

-- The cached pages of each filenode. No rows means that the caller cannot use pg_buffercache: the
-- cache is never empty, since this query itself reads the catalog.
CREATE OR REPLACE FUNCTION sqldi_perf._cached_pages() RETURNS TABLE (relfilenode oid, cached bigint)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    buffers regclass := to_regclass(sqldi_perf._schema_of('pg_buffercache') || '.pg_buffercache');
BEGIN
    IF has_table_privilege(buffers, 'SELECT')
       AND sqldi_perf._usable_function('pg_buffercache', 'pg_buffercache_pages', '') IS NOT NULL
    THEN
        RETURN QUERY EXECUTE format($q$
            SELECT relfilenode, count(*) FROM %s
            WHERE relforknumber = 0
              AND reldatabase = (SELECT oid FROM pg_database WHERE datname = current_database())
            GROUP BY relfilenode$q$, buffers);
    END IF;
END
$$;

-- Finding a relation's size means opening it, so those with fewer than least_getpages are skipped.
CREATE OR REPLACE FUNCTION sqldi_perf._cache_candidates(least_getpages double precision)
RETURNS TABLE (relation text, pages bigint, getpages bigint, getpage_share_pct double precision,
               density double precision, cached_pct double precision, growth_pct double precision,
               cumulative_pool_pct double precision, candidate boolean, advice text)
LANGUAGE sql STABLE
BEGIN ATOMIC
WITH pool AS MATERIALIZED (
    SELECT setting::float8 AS pool_pages, sqldi_perf._setting('cache_pool_pct') AS budget_pct
    FROM pg_settings WHERE name = 'shared_buffers'
), buffers AS MATERIALIZED (
    SELECT * FROM sqldi_perf._cached_pages()
), used AS MATERIALIZED (
    SELECT r.name, r.relfilenode, r.pages, f.pages AS first_pages,
           pg_stat_get_blocks_fetched(r.relid) AS getpages, r.relid
    FROM (SELECT oid FROM pg_class
          WHERE pg_stat_get_blocks_fetched(oid) >= greatest(least_getpages, 1) OFFSET 0) hot
    JOIN sqldi_perf._relations r ON r.relid = hot.oid
    LEFT JOIN LATERAL (SELECT * FROM sqldi_perf._first_sizes WHERE relid = r.relid LIMIT 1) f
         ON f.relfilenode = r.relfilenode
    WHERE NOT r.is_internal
), measured AS (
    SELECT relid, name, pages, getpages, budget_pct, 100 * pages / pool_pages AS pool_pct,
           100 * sqldi_perf._ratio(getpages, sum(getpages) OVER ()) AS getpage_share_pct,
           sqldi_perf._ratio(getpages, pages) AS density,
           CASE WHEN EXISTS (TABLE buffers)
                THEN 100 * sqldi_perf._ratio(coalesce(cached, 0), pages) END AS cached_pct,
           100 * sqldi_perf._ratio(pages - first_pages, first_pages) AS growth_pct,
           pages > first_pages * (1 + (SELECT sqldi_perf._setting('cache_growth_pct')) / 100)
               AS is_growing
    FROM used LEFT JOIN buffers USING (relfilenode), pool
), ranked AS (
    SELECT measured.*, CASE WHEN is_eligible THEN
               sum(pool_pct) FILTER (WHERE is_eligible)
                             OVER (ORDER BY density DESC NULLS LAST, name)
           END AS cumulative_pool_pct
    FROM measured,
         LATERAL (SELECT is_growing IS NOT TRUE AND pool_pct <= budget_pct
                     AND getpages >= (SELECT sqldi_perf._setting('cache_min_getpages'))
                     AND density >= (SELECT sqldi_perf._setting('cache_min_density'))
                 ) e (is_eligible)
)
SELECT name AS relation, pages, getpages, getpage_share_pct, density, cached_pct, growth_pct,
       cumulative_pool_pct, (cumulative_pool_pct <= budget_pct) IS TRUE AS candidate,
       CASE WHEN cumulative_pool_pct <= budget_pct
                 AND pages >= (SELECT sqldi_perf._setting('advice_min_pages'))
                 AND cached_pct < (SELECT sqldi_perf._setting('cache_cached_pct'))
                 -- The counters outlast a restart, and the interest that they show.
                 AND greatest(pg_stat_get_lastscan(relid), (SELECT max(pg_stat_get_lastscan(indexrelid))
                                                            FROM pg_index WHERE indrelid = relid))
                     > (SELECT sqldi_perf._lately())
            THEN 'Hot, but not all in shared_buffers: load it with pg_prewarm.' END AS advice
FROM ranked
ORDER BY density DESC NULLS LAST, name;
END;

CREATE OR REPLACE VIEW sqldi_perf.cache_candidates AS SELECT * FROM sqldi_perf._cache_candidates(1);
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.cache_candidates');
COMMENT ON VIEW sqldi_perf.cache_candidates IS
    'What should stay in memory? Tables and indexes used since the statistics were reset '
    '(Db2: PGSTEAL(NONE))';
COMMENT ON COLUMN sqldi_perf.cache_candidates.relation IS 'The table or index';
COMMENT ON COLUMN sqldi_perf.cache_candidates.pages IS
    'Its size. NULL while it is locked exclusively';
COMMENT ON COLUMN sqldi_perf.cache_candidates.getpages IS 'Buffer hits and reads';
COMMENT ON COLUMN sqldi_perf.cache_candidates.getpage_share_pct IS
    'Its share of the getpages of all rows';
COMMENT ON COLUMN sqldi_perf.cache_candidates.density IS 'Getpages per page';
COMMENT ON COLUMN sqldi_perf.cache_candidates.cached_pct IS
    'Share of its pages in shared_buffers, from pg_buffercache';
COMMENT ON COLUMN sqldi_perf.cache_candidates.growth_pct IS
    'Growth since the first snapshot that saw it';
COMMENT ON COLUMN sqldi_perf.cache_candidates.cumulative_pool_pct IS
    'Share of shared_buffers for it and all denser ones. NULL unless small, hot and stable';
COMMENT ON COLUMN sqldi_perf.cache_candidates.candidate IS
    'Whether it fits in the share of shared_buffers set aside for such relations';
COMMENT ON COLUMN sqldi_perf.cache_candidates.advice IS
    'What to do, if anything. PostgreSQL cannot pin pages';
