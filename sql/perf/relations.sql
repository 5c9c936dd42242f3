-- What the views of tables and indexes share: names, sizes, and growth since a snapshot.
--
-- The views look up a relation's stored rows with LATERAL (... LIMIT 1), which forces a probe of
-- the primary key. With a plain join the planner expects a row or two, and compares every pair of
-- rows.

INSERT INTO sqldi_perf._defaults VALUES
    ('advice_min_pages', 128, 'Tables and indexes with fewer pages get no advice');

CREATE OR REPLACE FUNCTION sqldi_perf._page_bytes() RETURNS integer
LANGUAGE sql STABLE PARALLEL SAFE
RETURN current_setting('block_size')::integer;

-- The relations that others have locked exclusively. pg_relation_size would wait for them, and the
-- views would hang just when they are needed to explain a pile-up.
CREATE OR REPLACE FUNCTION sqldi_perf._locked_relations() RETURNS oid[]
LANGUAGE sql STABLE
RETURN ARRAY(
    SELECT relation FROM pg_locks
    WHERE locktype = 'relation' AND mode = 'AccessExclusiveLock'
      AND pid IS DISTINCT FROM pg_backend_pid()
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database()));

-- pg_relation_size is volatile, so a view that called it would open every relation, even for a
-- query that asks for one of them or for no size at all.
CREATE OR REPLACE FUNCTION sqldi_perf._pages(relid oid) RETURNS bigint
LANGUAGE sql STABLE
RETURN pg_relation_size(relid) / sqldi_perf._page_bytes();

CREATE OR REPLACE FUNCTION sqldi_perf._is_own(schema name) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN schema IN ('sqldi', 'sqldi_models', 'sqldi_perf');

CREATE OR REPLACE FUNCTION sqldi_perf._is_internal(schema name) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN schema IN ('pg_catalog', 'information_schema', 'pg_toast') OR sqldi_perf._is_own(schema);

-- With its schema, whatever the search path. It takes no lock, and is NULL if there is no such relation.
CREATE OR REPLACE FUNCTION sqldi_perf._name_of(relid oid) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class WHERE oid = relid);

-- pages is NULL while the relation is locked.
CREATE OR REPLACE VIEW sqldi_perf._relations AS
SELECT c.oid AS relid, format('%I.%I', n.nspname, c.relname) AS name, n.nspname, c.relname,
       c.relkind, c.relam, c.relfilenode, c.relpages, c.reltuples,
       sqldi_perf._is_internal(n.nspname) AS is_internal,
       (SELECT option_value::integer FROM pg_options_to_table(c.reloptions)
        WHERE option_name = 'fillfactor') AS fillfactor,
       CASE WHEN c.oid <> ALL ((SELECT sqldi_perf._locked_relations())::oid[])
            THEN sqldi_perf._pages(c.oid) END AS pages
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'm', 'i') AND c.relpersistence <> 't';

-- Those that are large enough for advice. Finding a size means opening the relation, so that is done
-- only if its last known size, or its use since, could be large.
CREATE OR REPLACE FUNCTION sqldi_perf._large_relations() RETURNS SETOF sqldi_perf._relations
LANGUAGE sql STABLE SET jit = off
BEGIN ATOMIC
    WITH likely AS MATERIALIZED (
        SELECT relid, name, nspname, relname, relkind, relam, relfilenode, relpages, reltuples, is_internal,
               fillfactor, coalesce(pages, relpages) AS pages
        FROM sqldi_perf._relations
        WHERE NOT sqldi_perf._is_own(nspname)
          AND (greatest(relpages, relpages + pg_stat_get_blocks_fetched(relid),
                        CASE WHEN reltuples < 0 THEN pg_stat_get_live_tuples(relid) END)
               >= (SELECT sqldi_perf._setting('advice_min_pages')) OR reltuples < 0 AND relkind <> 'i')
    )
    SELECT * FROM likely WHERE pages >= (SELECT sqldi_perf._setting('advice_min_pages'));
END;

-- pg_stats by OID. Its barrier lets no join in, so the names are passed as a condition. Its
-- callers switch nested loops off, and without them it compares every pair of tables.
CREATE OR REPLACE FUNCTION sqldi_perf._column_statistics(relids oid[])
RETURNS TABLE (source oid, number smallint, null_frac real, avg_width integer, correlation real)
LANGUAGE plpgsql STABLE ROWS 10000 SET search_path = pg_catalog, pg_temp SET jit = off
SET plan_cache_mode = force_custom_plan SET enable_nestloop = on
AS $$
DECLARE
    names name[] := ARRAY(SELECT relname FROM pg_class WHERE oid = ANY (relids));
BEGIN
    RETURN QUERY
    WITH known AS MATERIALIZED (
        SELECT schemaname, tablename, attname, s.null_frac, s.avg_width, s.correlation
        FROM pg_stats s WHERE tablename = ANY (names) AND NOT inherited AND names <> '{}'
    )
    SELECT attrelid, attnum, k.null_frac, k.avg_width, k.correlation
    FROM known k JOIN pg_namespace n ON nspname = schemaname
    JOIN pg_class c ON (relnamespace, relname) = (n.oid, tablename)
    JOIN pg_attribute a ON (attrelid, a.attname) = (c.oid, k.attname);
END
$$;

CREATE OR REPLACE VIEW sqldi_perf._btrees AS
SELECT r.relid, r.name, r.nspname, r.relname, r.relkind, r.relam, r.relfilenode, r.relpages,
       r.reltuples, r.is_internal, r.fillfactor, r.pages,
       i.indrelid, i.indisclustered, i.indkey, i.indnkeyatts, i.indisunique,
       i.indpred IS NOT NULL AS is_partial
FROM sqldi_perf._relations r JOIN pg_index i ON i.indexrelid = r.relid
WHERE r.relam = (SELECT oid FROM pg_am WHERE amname = 'btree')
  AND i.indisvalid AND NOT r.is_internal;

-- Entries that a table has added to each of its indexes.
CREATE OR REPLACE FUNCTION sqldi_perf._index_inserts(table_id oid) RETURNS bigint
LANGUAGE sql STABLE
RETURN pg_stat_get_tuples_inserted(table_id) + pg_stat_get_tuples_updated(table_id)
     - pg_stat_get_tuples_hot_updated(table_id);

-- This changes with a restore or pg_upgrade, after which a stored OID may mean another relation.
CREATE OR REPLACE FUNCTION sqldi_perf._database_identity() RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT system_identifier || '/' || oid FROM pg_control_system(), pg_database
        WHERE datname = current_database());

-- This changes with the database's identity, and also when its counters are reset or lost in a
-- crash.
CREATE OR REPLACE FUNCTION sqldi_perf._relation_epoch() RETURNS bigint
LANGUAGE sql STABLE
RETURN (SELECT hashtextextended(concat_ws('/', sqldi_perf._database_identity(),
                   extract(epoch FROM pg_stat_get_db_stat_reset_time(oid)),
                   extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time())), 0)
        FROM pg_database WHERE datname = current_database());

CREATE OR REPLACE VIEW sqldi_perf._first_sizes WITH (security_barrier) AS
SELECT relid, relfilenode, since, pages, inserts FROM sqldi_perf._history_first_sizes
WHERE epoch = (SELECT sqldi_perf._relation_epoch()) AND (SELECT sqldi_perf._may_monitor());

CREATE OR REPLACE FUNCTION sqldi_perf._collect_first_sizes(snapshot_id bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '1s'
AS $$
DECLARE
    this_epoch bigint := sqldi_perf._relation_epoch();
BEGIN
    DELETE FROM sqldi_perf._history_first_sizes f
    WHERE epoch <> this_epoch
       OR NOT EXISTS (SELECT FROM pg_class c
                      WHERE c.oid = f.relid AND c.relfilenode = f.relfilenode);

    WITH unseen AS MATERIALIZED (
        SELECT relid, relfilenode, pages, sqldi_perf._index_inserts(i.indrelid) AS inserts
        FROM sqldi_perf._relations r LEFT JOIN pg_index i ON i.indexrelid = r.relid
        WHERE NOT is_internal
          AND NOT EXISTS (SELECT FROM sqldi_perf._history_first_sizes f WHERE f.relid = r.relid))
    INSERT INTO sqldi_perf._history_first_sizes
    SELECT relid, relfilenode, this_epoch, clock_timestamp(), pages, inserts
    FROM unseen WHERE pages IS NOT NULL
    ON CONFLICT DO NOTHING;
EXCEPTION WHEN lock_not_available THEN
    NULL;  -- A relation was locked a moment ago. The next snapshot measures it.
END
$$;

CREATE OR REPLACE FUNCTION sqldi_perf._forget_first_sizes(before timestamptz) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM sqldi_perf._history_first_sizes WHERE since < before;
END;

CALL pg_temp.grant_once('SELECT', 'sqldi_perf._relations');
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._btrees');
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._first_sizes');
