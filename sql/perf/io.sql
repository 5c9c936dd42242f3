-- The buffer pool, and the reads and writes behind it.

INSERT INTO sqldi_perf._defaults VALUES
    ('residency_seconds', 300, 'Page residency time below which the buffer pool gets advice'),
    ('kernel_cache_ms', 0.05, 'Time per page below which reads count as cached by the kernel');

-- PostgreSQL 17 counts pages. 18 counts calls, and their bytes.
CREATE OR REPLACE VIEW sqldi_perf._io_readings AS
SELECT concat_ws('/', backend_type, object, context) AS subject, stats_reset AS since, '' AS epoch,
       hits, evictions, fsyncs,
       coalesce((fields ->> 'read_bytes')::numeric / page_bytes, reads)::bigint AS pages_read,
       CASE WHEN fields ? 'read_bytes' THEN reads END AS read_calls,
       coalesce((fields ->> 'write_bytes')::numeric / page_bytes, writes)::bigint AS pages_written,
       CASE WHEN is_timed THEN read_time::numeric END AS read_ms,
       CASE WHEN is_timed THEN write_time::numeric END AS write_ms,
       CASE WHEN is_timed THEN fsync_time::numeric END AS fsync_ms
FROM pg_stat_io io,
LATERAL (SELECT to_jsonb(io), current_setting('block_size')::integer,
                sqldi_perf._is_on(CASE object WHEN 'wal' THEN 'track_wal_io_timing'
                                              ELSE 'track_io_timing' END)
        ) f (fields, page_bytes, is_timed)
WHERE greatest(reads, writes, fsyncs) > 0;
CALL pg_temp.add_counter_source('io');

CREATE OR REPLACE VIEW sqldi_perf.io_latency AS
SELECT split_part(subject, '/', 1) AS backend_type, split_part(subject, '/', 2) AS object,
       split_part(subject, '/', 3) AS context, pages_read, read_ms_per_page, pages_per_read,
       pages_written, write_ms_per_page, fsyncs, fsync_ms,
       CASE read_ms_per_page < (SELECT sqldi_perf._setting('kernel_cache_ms'))
           WHEN true THEN 'kernel cache' WHEN false THEN 'storage' END AS likely_source
FROM (SELECT subject, sum(pages_read)::bigint AS pages_read,
             sum(pages_written)::bigint AS pages_written, sum(fsyncs)::bigint AS fsyncs,
             sqldi_perf._ratio(sum(pages_read), sum(read_calls)) AS pages_per_read,
             sqldi_perf._ratio(sum(read_ms), sum(pages_read) FILTER (WHERE read_ms IS NOT NULL))
                 AS read_ms_per_page,
             sqldi_perf._ratio(sum(write_ms),
                               sum(pages_written) FILTER (WHERE write_ms IS NOT NULL))
                 AS write_ms_per_page,
             sqldi_perf._ratio(sum(fsync_ms), sum(fsyncs) FILTER (WHERE fsync_ms IS NOT NULL))
                 AS fsync_ms
      FROM sqldi_perf._io_in_period GROUP BY subject) sums
WHERE greatest(pages_read, pages_written, fsyncs) > 0
ORDER BY pages_read DESC NULLS LAST, pages_written DESC;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.io_latency');
COMMENT ON VIEW sqldi_perf.io_latency IS
    'How slow is a read, and who writes? For the period (Db2: synchronous I/O suspension)';
COMMENT ON COLUMN sqldi_perf.io_latency.backend_type IS 'The kind of process';
COMMENT ON COLUMN sqldi_perf.io_latency.object IS
    'relation, temp relation or, from PostgreSQL 18, wal';
COMMENT ON COLUMN sqldi_perf.io_latency.context IS
    'As in pg_stat_io. Client backends in normal are nearest to Db2''s synchronous I/O';
COMMENT ON COLUMN sqldi_perf.io_latency.pages_read IS
    'Pages read, perhaps from the kernel''s cache';
COMMENT ON COLUMN sqldi_perf.io_latency.read_ms_per_page IS
    'Mean time waited per page. Needs track_io_timing';
COMMENT ON COLUMN sqldi_perf.io_latency.pages_per_read IS 'Pages per call, from PostgreSQL 18';
COMMENT ON COLUMN sqldi_perf.io_latency.pages_written IS 'Pages written';
COMMENT ON COLUMN sqldi_perf.io_latency.write_ms_per_page IS
    'Mean time per page written. Needs track_io_timing';
COMMENT ON COLUMN sqldi_perf.io_latency.fsyncs IS 'Calls of fsync';
COMMENT ON COLUMN sqldi_perf.io_latency.fsync_ms IS 'Mean time per fsync. Needs track_io_timing';
COMMENT ON COLUMN sqldi_perf.io_latency.likely_source IS
    'kernel cache or storage, going by read_ms_per_page. Under 0.05 ms is the cache. PostgreSQL '
    '18 counts only the time waited for an asynchronous read';

-- A bulk scan that reuses its own ring of buffers displaces no other page, so that is not counted
-- as an eviction.
CREATE OR REPLACE VIEW sqldi_perf._pool_readings AS
SELECT '' AS subject, max(stats_reset) AS since, '' AS epoch, sum(hits)::bigint AS hits,
       sum(pages_read)::bigint AS pages_read, sum(evictions)::bigint AS evictions,
       sum(hits) FILTER (WHERE context = 'normal')::bigint AS random_hits,
       sum(pages_read) FILTER (WHERE context = 'normal')::bigint AS random_pages_read
FROM pg_stat_io io,
LATERAL (SELECT coalesce((to_jsonb(io) ->> 'read_bytes')::numeric
                         / current_setting('block_size')::integer, reads)) r (pages_read)
WHERE object = 'relation';
CALL pg_temp.add_counter_source('pool');

CREATE OR REPLACE FUNCTION sqldi_perf._pool_pages() RETURNS bigint
LANGUAGE sql STABLE
RETURN pg_size_bytes(current_setting('shared_buffers')) / current_setting('block_size')::integer;

CREATE OR REPLACE FUNCTION sqldi_perf._pool_contents(
    OUT used_pages integer, OUT dirty_pages integer)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    summary regprocedure :=
        to_regprocedure(sqldi_perf._schema_of('pg_buffercache') || '.pg_buffercache_summary()');
BEGIN
    IF has_function_privilege(summary, 'EXECUTE') THEN
        EXECUTE format('SELECT buffers_used, buffers_dirty FROM %s', summary)
        INTO used_pages, dirty_pages;
    END IF;
END
$$;

CREATE OR REPLACE VIEW sqldi_perf.buffer_pool AS
SELECT since, seconds, pages, 100 * sqldi_perf._ratio(used_pages, pages) AS used_pct,
       100 * sqldi_perf._ratio(dirty_pages, pages) AS dirty_pct, hit_pct, random_hit_pct, evictions,
       residency_s,
       CASE WHEN is_short
            THEN 'Pages leave the pool too soon: raise shared_buffers if memory allows, '
                 'or tune the statements with the most getpages.' END AS advice,
       CASE WHEN is_short
            THEN format('ALTER SYSTEM SET shared_buffers = ''%sMB''; -- then restart',
                        ceil(2 * pg_size_bytes(current_setting('shared_buffers')) / 2 ^ 20))
       END AS command
FROM (SELECT min(started_at) AS since, sum(date_part('epoch', ended_at - started_at)) AS seconds,
             100 * sqldi_perf._ratio(sum(hits), sum(hits + pages_read)) AS hit_pct,
             100 * sqldi_perf._ratio(sum(random_hits), sum(random_hits + random_pages_read))
                 AS random_hit_pct,
             sum(evictions)::bigint AS evictions
      FROM sqldi_perf._pool_in_period) sums,
     sqldi_perf._pool_pages() pages, sqldi_perf._pool_contents(),
     LATERAL (SELECT sqldi_perf._ratio(pages * seconds, evictions)) r (residency_s),
     -- Until the pool has turned over once, a few evictions in a short time prove nothing.
     LATERAL (SELECT evictions >= pages
                     AND residency_s < sqldi_perf._setting('residency_seconds')) s (is_short);
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.buffer_pool');
COMMENT ON VIEW sqldi_perf.buffer_pool IS
    'Is shared_buffers big enough? For the period (Db2: buffer pool statistics)';
COMMENT ON COLUMN sqldi_perf.buffer_pool.since IS 'Where the figures begin';
COMMENT ON COLUMN sqldi_perf.buffer_pool.seconds IS 'The time that they cover';
COMMENT ON COLUMN sqldi_perf.buffer_pool.pages IS 'The size of shared_buffers';
COMMENT ON COLUMN sqldi_perf.buffer_pool.used_pct IS 'Pages in use now. Needs pg_buffercache';
COMMENT ON COLUMN sqldi_perf.buffer_pool.dirty_pct IS
    'Pages now changed and not yet written. Needs pg_buffercache';
COMMENT ON COLUMN sqldi_perf.buffer_pool.hit_pct IS 'Getpages that needed no read';
COMMENT ON COLUMN sqldi_perf.buffer_pool.random_hit_pct IS
    'The same without large scans, bulk writes and VACUUM';
COMMENT ON COLUMN sqldi_perf.buffer_pool.evictions IS 'Pages displaced by others';
COMMENT ON COLUMN sqldi_perf.buffer_pool.residency_s IS
    'How long a page stays, on average. NULL if none was displaced. Read it before the hit ratio: '
    'under five minutes gets advice';
COMMENT ON COLUMN sqldi_perf.buffer_pool.advice IS 'What to do, if anything';
COMMENT ON COLUMN sqldi_perf.buffer_pool.command IS 'The command for it';
