-- Indexes that are broken, double or idle, and those that are missing.

INSERT INTO sqldi_perf._defaults VALUES
    ('unused_index_days', 7, 'Time without a scan after which an index is unused'),
    ('unused_index_getpages', 1000, 'Getpages for its upkeep after which it is unused sooner'),
    ('foreign_key_getpages', 1000, 'Getpages that an unindexed foreign key must have cost'),
    ('scan_min_pages', 512, 'Pages from which sequential scans of a table get advice'),
    ('scan_min_passes', 50, 'Times that such a table must have been read through');

-- Those that only speed up queries. Any other is needed, whether or not it is scanned.
CREATE OR REPLACE VIEW sqldi_perf._user_indexes AS
SELECT i.*, relam, relkind, relpages,
       NOT (indisunique OR indisexclusion OR indisreplident OR indisclustered OR relispartition) AS is_optional
FROM pg_index i JOIN pg_class c ON c.oid = indexrelid JOIN pg_namespace n ON n.oid = relnamespace
WHERE NOT sqldi_perf._is_internal(nspname) AND relpersistence <> 't';
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._user_indexes');

CREATE OR REPLACE FUNCTION sqldi_perf._drop_index(index_id oid) RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT CASE WHEN conname IS NOT NULL
                    THEN format('ALTER TABLE %s DROP CONSTRAINT %I;', sqldi_perf._name_of(conrelid), conname)
                    ELSE format('DROP INDEX %s%s;', CASE relkind WHEN 'i' THEN 'CONCURRENTLY ' END,
                                sqldi_perf._name_of(index_id)) END
        FROM pg_class c LEFT JOIN pg_constraint ON conindid = c.oid AND contype IN ('p', 'u', 'x')
        WHERE c.oid = index_id);

-- Of two equal indexes, the one that something depends on stays, or else the older.
CREATE OR REPLACE FUNCTION sqldi_perf._covered_indexes() RETURNS TABLE (relid oid, cover oid, is_equal boolean)
LANGUAGE sql STABLE SET enable_nestloop = off SET jit = off
BEGIN ATOMIC
    WITH shapes AS MATERIALIZED (
        SELECT indexrelid, indrelid, relam, indkey[0] AS first, indisunique, indnkeyatts AS keys, is_optional,
               indkey::int2[], indclass::oid[], indcollation::oid[], indoption::int2[], indnullsnotdistinct, indimmediate,
               regexp_replace(concat(indexprs, '/', indpred), ':location -?\d+', '', 'g') AS expressions,
               indisprimary OR indisexclusion OR indisreplident OR indisclustered
                   OR indexrelid IN (SELECT conindid FROM pg_constraint WHERE contype = 'f')
                   OR indexrelid IN (SELECT inhrelid FROM pg_inherits) AS is_needed
        FROM sqldi_perf._user_indexes WHERE indisvalid
    )
    SELECT DISTINCT ON (a.indexrelid) a.indexrelid, b.indexrelid, same
    FROM shapes a JOIN shapes b USING (indrelid, relam, first, expressions),
    LATERAL (SELECT a.keys = b.keys AND a.indkey = b.indkey) s (same)
    WHERE a.indexrelid <> b.indexrelid AND NOT a.is_needed AND a.keys <= b.keys AND a.indkey <@ b.indkey
      AND (a.indkey[:a.keys - 1], a.indclass[:a.keys - 1], a.indcollation[:a.keys - 1], a.indoption[:a.keys - 1])
        = (b.indkey[:a.keys - 1], b.indclass[:a.keys - 1], b.indcollation[:a.keys - 1], b.indoption[:a.keys - 1])
      AND CASE WHEN NOT same THEN a.is_optional AND relam = (SELECT oid FROM pg_am WHERE amname = 'btree')
                                  AND (a.keys < b.keys OR cardinality(a.indkey) < cardinality(b.indkey))
               WHEN a.indisunique THEN b.indisunique AND (b.is_needed OR b.indexrelid < a.indexrelid)
                    AND (a.indnullsnotdistinct, a.indimmediate) = (b.indnullsnotdistinct, b.indimmediate)
               ELSE b.indisunique OR b.is_needed OR b.indexrelid < a.indexrelid END
    ORDER BY a.indexrelid, b.is_needed DESC, b.keys DESC, b.indexrelid;
END;

-- Each row that is deleted from the parent makes PostgreSQL read the whole child.
CREATE OR REPLACE FUNCTION sqldi_perf._costly_foreign_keys(children oid[])
RETURNS TABLE (relid oid, conname name, parent oid, scans bigint, columns text)
LANGUAGE sql STABLE SET jit = off
BEGIN ATOMIC
    SELECT DISTINCT ON (conrelid, conkey) conrelid, conname, confrelid, scans,
           (SELECT string_agg(quote_ident(attname), ', ' ORDER BY array_position(conkey, attnum))
            FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey))
    FROM pg_constraint, least(pg_stat_get_tuples_deleted(confrelid), pg_stat_get_numscans(conrelid)) scans
    WHERE contype = 'f' AND conrelid = ANY (children) AND scans > 0 AND NOT EXISTS (
        SELECT FROM pg_index WHERE indrelid = conrelid AND indisvalid AND indkey[0] = ANY (conkey)
                               AND (indpred IS NULL OR indpred::text LIKE '{NULLTEST%'))
    ORDER BY conrelid, conkey, scans DESC;
END;

CREATE OR REPLACE VIEW sqldi_perf.index_advice AS
WITH large AS MATERIALIZED (
    SELECT * FROM sqldi_perf._large_relations() WHERE NOT is_internal
), covered AS MATERIALIZED (
    SELECT * FROM sqldi_perf._covered_indexes()
), keys AS MATERIALIZED (
    SELECT k.*, name, pages
    FROM sqldi_perf._costly_foreign_keys(ARRAY(SELECT relid FROM large WHERE relkind = 'r')) k JOIN large USING (relid)
    WHERE scans * pages >= (SELECT sqldi_perf._setting('foreign_key_getpages'))
), counted AS MATERIALIZED (
    -- Counters outlast a clean restart, so without a reset they are at least as old as the server's.
    SELECT coalesce(pg_stat_get_db_stat_reset_time(oid), pg_postmaster_start_time()) AS since
    FROM pg_database WHERE datname = current_database()
), advice (severity, cost, relation, problem, evidence, command) AS (
    SELECT 2, relpages::float8, name, 'invalid',
           'an invalid index, left by a failed build: no query can use it'
               || CASE WHEN indisready THEN ', but writes keep it up' ELSE '' END,
           CASE WHEN name ~ '_cc(new|old)\d*"?$' THEN sqldi_perf._drop_index(indexrelid)
                WHEN relkind = 'I' THEN format('TABLE pg_partition_tree(%L); -- attach an index of each partition', name)
                ELSE format('REINDEX INDEX CONCURRENTLY %s; -- or drop it, if that fails again', name) END
    FROM sqldi_perf._user_indexes, sqldi_perf._name_of(indexrelid) name
    WHERE NOT indisvalid AND NOT EXISTS (
        SELECT FROM pg_locks WHERE relation = indrelid AND mode = 'ShareUpdateExclusiveLock'
           AND pid IN (SELECT pid FROM pg_stat_progress_create_index))
  UNION ALL
    SELECT 1, 0, sqldi_perf._name_of(relid), 'duplicate',
           format(CASE WHEN is_equal THEN 'a duplicate of the index %s' ELSE 'a duplicate of the first columns of the index %s' END,
                  sqldi_perf._name_of(cover)) || ', so writes keep up both for nothing',
           sqldi_perf._drop_index(relid)
    FROM covered
  UNION ALL
    SELECT 1, pages, name, 'unused',
           format('an unused index of %s: never scanned in %s or more, while its table had %s scan(s) and %s write(s)',
                  pg_size_pretty(pages * sqldi_perf._page_bytes()),
                  sqldi_perf._span(date_part('epoch', statement_timestamp() - since)), scans,
                  sqldi_perf._table_writes(indrelid)),
           sqldi_perf._drop_index(relid) || ' -- unless a standby or a rare job needs it'
    FROM large JOIN sqldi_perf._user_indexes ON indexrelid = relid, counted,
    LATERAL (SELECT pg_stat_get_numscans(indrelid) + (SELECT sum(pg_stat_get_numscans(o.indexrelid)) FROM pg_index o
                                                      WHERE o.indrelid = _user_indexes.indrelid)) s (scans)
    WHERE is_optional AND indisvalid AND pg_stat_get_numscans(relid) = 0 AND NOT pg_is_in_recovery()
      AND relid NOT IN (SELECT relid FROM covered UNION ALL SELECT cover FROM covered)
      AND (pg_stat_get_blocks_fetched(relid) - 2 * pages >= (SELECT sqldi_perf._setting('unused_index_getpages'))
           OR scans >= (SELECT sqldi_perf._setting('range_min_scans'))
           OR date_part('epoch', statement_timestamp() - since) / 86400 >= (SELECT sqldi_perf._setting('unused_index_days')))
  UNION ALL
    SELECT CASE WHEN scans * pages < 100 * (SELECT sqldi_perf._setting('foreign_key_getpages')) THEN 1 ELSE 2 END,
           scans * pages, name, 'foreign key',
           format('the foreign key %I has no index, so %s delete(s) from %s each read its %s',
                  conname, scans, sqldi_perf._name_of(parent), pg_size_pretty(pages * sqldi_perf._page_bytes())),
           format('CREATE INDEX CONCURRENTLY ON %s (%s);', name, columns)
    FROM keys
  UNION ALL
    SELECT 1, passes * pages, name, 'sequential scans',
           format('sequential scans have read all of its %s about %s times, and still do',
                  pg_size_pretty(pages * sqldi_perf._page_bytes()), round(passes)),
           format('SELECT query, calls, getpages_per_call FROM sqldi_perf.statement_accounting '
                  'WHERE strpos(lower(query), %L) > 0; -- index what they filter on', lower(relname))
    FROM large, LATERAL (SELECT pg_stat_get_tuples_returned(relid)
                                / greatest(reltuples, pg_stat_get_live_tuples(relid), 1)) p (passes)
    WHERE relkind <> 'i' AND pages >= (SELECT sqldi_perf._setting('scan_min_pages'))
      AND least(passes, pg_stat_get_numscans(relid)) >= (SELECT sqldi_perf._setting('scan_min_passes'))
      AND pg_stat_get_lastscan(relid) > (SELECT sqldi_perf._lately())
      AND relid NOT IN (SELECT relid FROM keys WHERE scans > passes / 2)
)
SELECT relation, problem, severity, evidence, command FROM advice ORDER BY severity DESC, cost DESC, relation;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.index_advice');
COMMENT ON VIEW sqldi_perf.index_advice IS
    'Which indexes should go, and which are missing? By the counters since they were reset';
COMMENT ON COLUMN sqldi_perf.index_advice.relation IS 'The index, or the table that lacks one';
COMMENT ON COLUMN sqldi_perf.index_advice.problem IS
    'invalid, duplicate, unused, foreign key or sequential scans';
COMMENT ON COLUMN sqldi_perf.index_advice.severity IS 'As in findings';
COMMENT ON COLUMN sqldi_perf.index_advice.evidence IS 'What was measured';
COMMENT ON COLUMN sqldi_perf.index_advice.command IS
    'The SQL that would mend it, or show its cause. It drops no index that a constraint needs';
