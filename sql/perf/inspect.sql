-- inspect() is the only thing here that reads users' data. It does so with the caller's rights.

INSERT INTO sqldi_perf._defaults VALUES
    ('inspection_stale_pct', 20,
     'An inspection gives no advice once this share of the table''s rows has changed');

CREATE OR REPLACE FUNCTION sqldi_perf._table_writes(table_id oid) RETURNS bigint
LANGUAGE sql STABLE
RETURN pg_stat_get_tuples_inserted(table_id) + pg_stat_get_tuples_updated(table_id)
     + pg_stat_get_tuples_deleted(table_id);

-- A rebuilt relation has a new file, and what was measured of the old one no longer holds.
CREATE OR REPLACE VIEW sqldi_perf._inspections WITH (security_barrier) AS
SELECT s.relid, s.relfilenode, s.database_identity, s.inspected_at, s.table_id, s.table_rows,
       s.table_writes, s.free_pct, s.levels, s.inner_pages, s.leaf_density, s.leaf_fragmentation,
       s.cluster_ratio_pct, s.column_samples,
       abs(sqldi_perf._table_writes(table_id) - table_writes)
           <= table_rows * (SELECT sqldi_perf._setting('inspection_stale_pct')) / 100 AS is_fresh
FROM sqldi_perf._history_inspections s
JOIN pg_class c ON c.oid = s.relid AND c.relfilenode = s.relfilenode
WHERE database_identity = (SELECT sqldi_perf._database_identity())
  AND (SELECT sqldi_perf._may_monitor());
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._inspections');

CREATE OR REPLACE FUNCTION sqldi_perf._store_inspection(found sqldi_perf._history_inspections)
RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
    DELETE FROM sqldi_perf._history_inspections WHERE relid = (found).relid;
    INSERT INTO sqldi_perf._history_inspections SELECT (found).* ON CONFLICT DO NOTHING;
END;
CALL pg_temp.restrict_once('sqldi_perf._store_inspection', 'pg_monitor');

CREATE OR REPLACE VIEW sqldi_perf._used_btrees AS
SELECT b.relid, b.name, b.nspname, b.relname, b.relkind, b.relam, b.relfilenode, b.relpages,
       b.reltuples, b.is_internal, b.fillfactor, b.pages, b.indrelid, b.indisclustered, b.indkey,
       b.indnkeyatts, b.indisunique, b.is_partial,
       greatest(pg_stat_get_numscans(b.relid) - coalesce(o.scans, 0), 0) AS scans,
       greatest(pg_stat_get_tuples_returned(b.relid) - coalesce(o.entries, 0), 0) AS entries,
       greatest(pg_stat_get_blocks_fetched(b.relid) - coalesce(o.getpages, 0), 0) AS getpages
FROM sqldi_perf._btrees b
LEFT JOIN LATERAL (SELECT * FROM sqldi_perf._history_own_reads WHERE relid = b.relid LIMIT 1) o
     ON o.epoch = (SELECT sqldi_perf._relation_epoch());
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._used_btrees');

-- Records what inspect() itself reads from a table's indexes. It is called before and after the
-- reading, and adds the difference of the transaction's counters.
CREATE OR REPLACE FUNCTION sqldi_perf._count_own_reads(table_id oid, is_after boolean) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
    DELETE FROM sqldi_perf._history_own_reads
    WHERE relid = ANY (ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = table_id))
      AND epoch <> (SELECT sqldi_perf._relation_epoch());
    INSERT INTO sqldi_perf._history_own_reads AS o
    SELECT indexrelid, (SELECT sqldi_perf._relation_epoch()),
           sign * pg_stat_get_xact_numscans(indexrelid),
           sign * pg_stat_get_xact_tuples_returned(indexrelid),
           sign * pg_stat_get_xact_blocks_fetched(indexrelid)
    FROM pg_index, (SELECT CASE WHEN is_after THEN 1 ELSE -1 END) s (sign)
    WHERE indrelid = table_id
    ORDER BY indexrelid
    ON CONFLICT (relid) DO UPDATE
    SET scans = o.scans + excluded.scans, entries = o.entries + excluded.entries,
        getpages = o.getpages + excluded.getpages;
END;
CALL pg_temp.restrict_once('sqldi_perf._count_own_reads', 'pg_monitor');

-- Locked rows belong to a running inspect, which a snapshot must not wait for.
CREATE OR REPLACE FUNCTION sqldi_perf._forget_inspections(before timestamptz) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM sqldi_perf._history_inspections
    WHERE relid IN (SELECT relid FROM sqldi_perf._history_inspections
                    WHERE inspected_at < before FOR UPDATE SKIP LOCKED);
    DELETE FROM sqldi_perf._history_own_reads
    WHERE relid IN (SELECT relid FROM sqldi_perf._history_own_reads
                    WHERE relid NOT IN (SELECT indexrelid FROM pg_index) FOR UPDATE SKIP LOCKED);
END;

-- The quoted name of an optional extension's function, if the caller may run it.
CREATE OR REPLACE FUNCTION sqldi_perf._usable_function(
    extension name, function name, arguments text)
RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT qualified
        FROM (SELECT sqldi_perf._schema_of(extension) || '.' || quote_ident(function)) f (qualified)
        WHERE has_function_privilege(to_regprocedure(qualified || '(' || arguments || ')'),
                                     'EXECUTE'));

CREATE OR REPLACE FUNCTION sqldi_perf._may_read_rows(table_id oid) RETURNS boolean
LANGUAGE sql STABLE
RETURN has_table_privilege(table_id, 'SELECT') AND NOT row_security_active(table_id)
   AND (SELECT relispopulated AND has_schema_privilege(relnamespace, 'USAGE')
        FROM pg_class WHERE oid = table_id);

-- Of an index's first 10,000 keys, the share whose row is on the same table page as the previous
-- key's, or on the page after it. Indexes with expressions or predicates are skipped, because
-- reading them would run their owner's code with the caller's rights.
CREATE OR REPLACE FUNCTION sqldi_perf._cluster_ratio(index_id oid) RETURNS double precision
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_sort = off SET jit = off
AS $$
DECLARE
    definition pg_index := (SELECT i FROM pg_index i WHERE indexrelid = index_id);
    index_order text;
    ratio double precision;
BEGIN
    IF definition.indexprs IS NOT NULL OR definition.indpred IS NOT NULL THEN
        RETURN NULL;
    END IF;
    SELECT string_agg(
               format('t.%I%s USING OPERATOR(%s.%s) NULLS %s', a.attname,
                      ' COLLATE ' || nullif(k.collation_id, 0)::regcollation::text,
                      o.oprnamespace::regnamespace, o.oprname,
                      CASE k.flags & 2 WHEN 0 THEN 'LAST' ELSE 'FIRST' END),
               ', ' ORDER BY k.place)
    INTO index_order
    FROM unnest(definition.indkey::int2[], definition.indclass::oid[],
                definition.indcollation::oid[], definition.indoption::int2[])
         WITH ORDINALITY k (attnum, class_id, collation_id, flags, place)
    JOIN pg_attribute a ON a.attrelid = definition.indrelid AND a.attnum = k.attnum
    JOIN pg_opclass c ON c.oid = k.class_id
    JOIN pg_amop m ON m.amopfamily = c.opcfamily AND m.amoplefttype = c.opcintype
         AND m.amoprighttype = c.opcintype
         AND m.amopstrategy = CASE k.flags & 1 WHEN 0 THEN 1 ELSE 5 END  -- less, or greater
    JOIN pg_operator o ON o.oid = m.amopopr
    HAVING bool_and(has_schema_privilege(o.oprnamespace, 'USAGE'));
    IF index_order IS NULL THEN
        RETURN NULL;
    END IF;

    -- A descending index walks a well-ordered table backwards.
    EXECUTE format(
        'SELECT 100 * greatest(avg((step IN (0, 1))::integer), avg((step IN (0, -1))::integer))
         FROM (SELECT page - lag(page) OVER () AS step
               FROM (SELECT (t.ctid::text::point)[0] AS page
                     FROM ONLY %s t ORDER BY %s LIMIT 10001) keys) steps',
        definition.indrelid::regclass, index_order)
    INTO ratio;
    RETURN ratio;
END
$$;

-- Sizes of the text and bytea values on about 300 pages. No value is fetched or decompressed.
CREATE OR REPLACE FUNCTION sqldi_perf._measure_columns(table_id oid) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    measures text;
    samples jsonb;
BEGIN
    SELECT string_agg(format('(%1$L, octet_length(t.%1$I), pg_column_size(t.%1$I), '
                             'pg_column_compression(t.%1$I))', attname), ', ')
    INTO measures
    FROM pg_attribute
    WHERE attrelid = table_id AND attnum > 0 AND attgenerated <> 'v'
      AND atttypid = ANY ('{text, varchar, bpchar, bytea}'::regtype[]);
    IF measures IS NULL THEN
        RETURN NULL;
    END IF;
    EXECUTE format(
        'SELECT jsonb_agg(c)
         FROM (SELECT column_name, mode() WITHIN GROUP (ORDER BY method) AS method,
                      count(raw) AS sampled, count(method) AS compressed,
                      sum(raw) AS raw_bytes, sum(stored) AS stored_bytes,
                      coalesce(sum(raw - stored) FILTER (WHERE method IS NOT NULL), 0) AS saved
               FROM ONLY %s t TABLESAMPLE SYSTEM ($1),
                    LATERAL (VALUES %s) v (column_name, raw, stored, method)
               GROUP BY column_name) c',
        table_id::regclass, measures)
    INTO samples
    USING 100.0 * 300 / greatest(300, sqldi_perf._pages(table_id));
    RETURN samples;
END
$$;

CREATE OR REPLACE FUNCTION sqldi_perf._measure(target oid, table_id oid)
RETURNS sqldi_perf._history_inspections
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    result sqldi_perf._history_inspections;
    reader text := sqldi_perf._usable_function(
        'pgstattuple', CASE target WHEN table_id THEN 'pgstattuple_approx' ELSE 'pgstatindex' END,
        'regclass');
    may_read boolean := sqldi_perf._may_read_rows(table_id);
BEGIN
    SELECT target, pg_relation_filenode(target), sqldi_perf._database_identity(), clock_timestamp(),
           table_id, greatest(reltuples, pg_stat_get_live_tuples(table_id)),
           sqldi_perf._table_writes(table_id)
    INTO result.relid, result.relfilenode, result.database_identity, result.inspected_at,
         result.table_id, result.table_rows, result.table_writes
    FROM pg_class WHERE oid = table_id;

    IF target = table_id THEN
        IF reader IS NOT NULL AND EXISTS (SELECT FROM pg_class c JOIN pg_am a ON a.oid = c.relam
                                          WHERE c.oid = target AND amname = 'heap') THEN
            EXECUTE format('SELECT approx_free_percent FROM %s($1) WHERE table_len > 0', reader)
            INTO result.free_pct USING target::regclass;
        END IF;
        result.column_samples := CASE WHEN may_read THEN sqldi_perf._measure_columns(target) END;
    ELSE
        IF reader IS NOT NULL THEN
            EXECUTE format($q$SELECT tree_level + 1, internal_pages,
                                     nullif(avg_leaf_density, 'NaN'),
                                     nullif(leaf_fragmentation, 'NaN') FROM %s($1)$q$, reader)
            INTO result.levels, result.inner_pages, result.leaf_density, result.leaf_fragmentation
            USING target::regclass;
        END IF;
        result.cluster_ratio_pct := CASE WHEN may_read THEN sqldi_perf._cluster_ratio(target) END;
    END IF;
    RETURN result;
END
$$;

CREATE OR REPLACE FUNCTION sqldi_perf.inspect(target regclass)
RETURNS TABLE (relation text, free_pct double precision, leaf_density double precision,
               leaf_fragmentation double precision, cluster_ratio_pct double precision,
               note text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    chosen oid[] := ARRAY(SELECT target UNION SELECT relid FROM pg_partition_tree(target));
    part record;
    measured sqldi_perf._history_inspections;
BEGIN
    IF NOT has_function_privilege('sqldi_perf._store_inspection'::regproc, 'EXECUTE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'permission denied to inspect',
            HINT = 'It is for the owner of the schema sqldi_perf and for members of pg_monitor.';
    END IF;
    PERFORM sqldi_perf._require_primary();
    IF NOT EXISTS (
        SELECT FROM pg_class c LEFT JOIN pg_am a ON a.oid = c.relam
        WHERE c.oid = target AND relpersistence <> 't' AND NOT relisshared
          AND (relkind IN ('r', 'm', 'p') OR relkind IN ('i', 'I') AND amname = 'btree'))
    THEN
        RAISE wrong_object_type USING
            MESSAGE = format('cannot inspect %s', coalesce(target::text, 'NULL')),
            HINT = 'Name a table, materialized view or B-tree index that is not temporary.';
    END IF;

    FOR part IN
        SELECT name, relid, relid AS table_id FROM sqldi_perf._relations
        WHERE relkind <> 'i' AND relid = ANY (chosen)
        UNION ALL
        SELECT name, relid, indrelid FROM sqldi_perf._btrees
        WHERE relid IN (SELECT indexrelid FROM pg_index
                        WHERE indexrelid = ANY (chosen) OR indrelid = ANY (chosen))
        ORDER BY table_id, relid
    LOOP
        PERFORM sqldi_perf._count_own_reads(part.table_id, is_after => false);
        measured := sqldi_perf._measure(part.relid, part.table_id);
        PERFORM sqldi_perf._count_own_reads(part.table_id, is_after => true);
        PERFORM sqldi_perf._store_inspection(measured);
        RETURN QUERY
        SELECT part.name, measured.free_pct, measured.leaf_density, measured.leaf_fragmentation,
               measured.cluster_ratio_pct,
               nullif(concat_ws(' ',
                   CASE WHEN sqldi_perf._usable_function('pgstattuple', 'pgstatindex', 'regclass')
                             IS NULL
                        THEN 'Free space and density need pg_monitor and the extension pgstattuple.'
                   END,
                   CASE WHEN NOT sqldi_perf._may_read_rows(part.table_id)
                             AND (SELECT relispopulated FROM pg_class WHERE oid = part.table_id)
                        THEN 'Cluster ratio and compression need the right to read every row.'
                   END), '');
    END LOOP;
END
$$;
COMMENT ON FUNCTION sqldi_perf.inspect IS
    'Measure a table and its B-trees, or one B-tree, for the views. Reads whole indexes. It also '
    'reads the pages that are not all-visible, and a sample of the rows. Density and free space '
    'need pgstattuple; cluster ratio and compression need the right to read every row. It gives '
    'no more advice once 20% of the rows have changed';

CREATE OR REPLACE VIEW sqldi_perf.compression AS
SELECT r.name AS relation, c.column_name, c.method, c.sampled AS sampled_values,
       100 * sqldi_perf._ratio(c.compressed, c.sampled) AS compressed_pct,
       c.raw_bytes, c.stored_bytes, 100 * sqldi_perf._ratio(c.saved, c.raw_bytes) AS saved_pct,
       s.inspected_at
FROM sqldi_perf._inspections s JOIN sqldi_perf._relations r USING (relid),
     jsonb_to_recordset(s.column_samples) c (column_name text, method text, sampled bigint,
         compressed bigint, raw_bytes bigint, stored_bytes bigint, saved bigint)
ORDER BY c.raw_bytes DESC NULLS LAST;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.compression');
COMMENT ON VIEW sqldi_perf.compression IS
    'What does compression save? Text and bytea columns, as sampled by inspect (Db2: '
    'PAGESAVE)';
COMMENT ON COLUMN sqldi_perf.compression.relation IS 'The table';
COMMENT ON COLUMN sqldi_perf.compression.column_name IS 'The column';
COMMENT ON COLUMN sqldi_perf.compression.method IS
    'The method of most compressed values; NULL if none is compressed';
COMMENT ON COLUMN sqldi_perf.compression.sampled_values IS 'Values in the sample, without NULLs';
COMMENT ON COLUMN sqldi_perf.compression.compressed_pct IS
    'Share of them that are compressed. Only rows over about 2 kB are';
COMMENT ON COLUMN sqldi_perf.compression.raw_bytes IS 'Their size, uncompressed';
COMMENT ON COLUMN sqldi_perf.compression.stored_bytes IS 'Their size as stored, with headers';
COMMENT ON COLUMN sqldi_perf.compression.saved_pct IS 'Share of raw_bytes that compression saves';
COMMENT ON COLUMN sqldi_perf.compression.inspected_at IS 'When the sample was taken';
