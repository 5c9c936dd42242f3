-- Empty room in tables and B-trees, estimated from the planner's statistics without reading a page.
-- Every rounding is upwards, so the estimate errs towards silence.

-- The mean bytes of a row's or a key's columns. NULL if a column's width varies and is not known,
-- as it is not to a role that may not read the column.
CREATE OR REPLACE FUNCTION sqldi_perf._row_widths(relids oid[]) RETURNS TABLE (relid oid, bytes double precision)
LANGUAGE sql STABLE ROWS 1000 SET enable_nestloop = off SET jit = off
BEGIN ATOMIC
    WITH columns AS MATERIALIZED (
        -- An index's column has the statistics of the table's, unless it is an expression.
        SELECT attrelid AS relid, attlen, attalign,
               CASE WHEN indkey[attnum - 1] > 0 THEN indrelid ELSE attrelid END AS source,
               CASE WHEN indkey[attnum - 1] > 0 THEN indkey[attnum - 1] ELSE attnum END AS number
        FROM unnest(relids) wanted JOIN pg_attribute ON attrelid = wanted
        LEFT JOIN pg_index ON indexrelid = attrelid
        WHERE attnum > 0 AND NOT attisdropped
    )
    SELECT relid, CASE WHEN count(width) = count(*) THEN
                      sum((1 - coalesce(null_frac, 0)) * (width + CASE attalign WHEN 'd' THEN 2 WHEN 'c' THEN 0 ELSE 1 END)) END
    FROM columns c LEFT JOIN sqldi_perf._column_statistics(ARRAY(SELECT DISTINCT source FROM columns)) s
         ON (s.source, s.number) = (c.source, c.number),
    LATERAL (SELECT CASE WHEN attlen > 0 THEN attlen ELSE avg_width END) w (width)
    GROUP BY relid;
END;

-- filled_pct is 100 for a relation that has just been rebuilt.
CREATE OR REPLACE FUNCTION sqldi_perf._estimated_fill(relids oid[])
RETURNS TABLE (relid oid, filled_pct double precision)
LANGUAGE sql STABLE ROWS 1000 SET jit = off
BEGIN ATOMIC
    SELECT relid, 100 * (ceil(rows / greatest(floor(room / row_bytes), 1)) + 2) / c.relpages
    FROM sqldi_perf._row_widths(relids) w JOIN pg_class c ON c.oid = relid
    LEFT JOIN pg_index i ON indexrelid = relid JOIN pg_class t ON t.oid = coalesce(indrelid, relid),
    LATERAL (SELECT greatest(t.reltuples, pg_stat_get_live_tuples(t.oid)) + pg_stat_get_dead_tuples(t.oid)) a (all_rows),
    LATERAL (SELECT CASE WHEN indpred IS NULL THEN all_rows ELSE c.reltuples + pg_stat_get_dead_tuples(t.oid) END,
                    -- The header, the map of NULLs and the pointer.
                    ceil(bytes / 8) * 8 + CASE WHEN indrelid IS NULL THEN 28 + ceil((c.relnatts - 8) / 64.0) * 8 ELSE 12 END,
                    (sqldi_perf._page_bytes() - 40) / 100.0 * coalesce(
                        (SELECT option_value::integer FROM pg_options_to_table(c.reloptions) WHERE option_name = 'fillfactor'),
                        CASE WHEN indrelid IS NULL THEN 100 ELSE 90 END)) r (rows, row_bytes, room)
    WHERE bytes IS NOT NULL AND t.reltuples >= 0 AND c.relpages > 0;
END;
