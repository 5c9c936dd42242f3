-- What keeps VACUUM from removing and freezing rows, and how near wraparound is.

INSERT INTO sqldi_perf._defaults VALUES
    ('long_statement_seconds', 60, 'Age from which a running transaction is a hint'),
    ('long_transaction_seconds', 1800, 'Age from which it is a warning'),
    ('prepared_seconds', 60, 'Age from which a prepared transaction is a warning'),
    ('unattended_xmin_age', 100000, 'Transactions that an unused slot or a prepared one may hold back'),
    ('xmin_age', 10000000, 'Transactions that a session or a standby may hold back'),
    ('wraparound_pct', 125, 'Age, as a share of the one that forces a VACUUM, that gets advice');

CREATE OR REPLACE VIEW sqldi_perf._holders AS
WITH holders (kind, name, datid, pid, since, xmin_age, catalog_age, detail, is_unattended, is_long_work, command) AS (
    SELECT 'session', 'session ' || pid, datid, pid, xact_start,
           greatest(age(backend_xid), age(backend_xmin)), NULL::integer,
           concat_ws('; ', who, nullif(doing, '')), false, is_long_work,
           CASE WHEN state = 'active' THEN format('SELECT pg_cancel_backend(%s); -- its statement fails', pid)
                ELSE format('SELECT pg_terminate_backend(%s); -- rolls its transaction back', pid) END
    FROM sqldi_perf._sessions
    WHERE datid IS NOT NULL AND pid <> pg_backend_pid()
      AND coalesce(backend_xid, backend_xmin) IS NOT NULL
      -- A plain VACUUM holds nothing back.
      AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum) AND backend_type IS DISTINCT FROM 'walsender'
  UNION ALL
    SELECT 'prepared', format('prepared transaction %L', gid), d.oid, NULL, prepared, age(transaction), NULL,
           format('role %s prepared it %s ago in the database %s', owner,
                  sqldi_perf._span(date_part('epoch', clock_timestamp() - prepared)), database), true, false,
           format('ROLLBACK PREPARED %L; -- or COMMIT PREPARED, as its coordinator decided', gid)
    FROM pg_prepared_xacts JOIN pg_database d ON datname = database
  UNION ALL
    SELECT 'slot', 'slot ' || slot_name, NULL, NULL, NULL, age(xmin), age(catalog_xmin),
           format('a %s replication slot, %s', slot_type, CASE WHEN active THEN 'in use' ELSE 'not in use' END),
           NOT active, false,
           CASE WHEN NOT active
                THEN format('SELECT pg_drop_replication_slot(%L); -- its replica must then be rebuilt', slot_name)
                WHEN slot_type = 'logical' THEN 'TABLE pg_stat_subscription_stats; -- on the subscriber'
                ELSE 'TABLE sqldi_perf.xmin_holders; -- on the standby, to find its long transaction' END
    FROM pg_replication_slots WHERE coalesce(xmin, catalog_xmin) IS NOT NULL
  UNION ALL
    SELECT 'standby', 'standby ' || application_name, NULL, NULL, NULL, age(backend_xmin), NULL,
           concat('a standby with hot_standby_feedback', ', at ' || host(client_addr)), false, false,
           'TABLE sqldi_perf.xmin_holders; -- on the standby, to find its long transaction'
    FROM pg_stat_activity WHERE datid IS NULL AND backend_xmin IS NOT NULL AND usesysid IS NOT NULL
)
SELECT *, greatest(xmin_age, catalog_age) AS age FROM holders;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._holders');

CREATE OR REPLACE VIEW sqldi_perf.xmin_holders AS
SELECT kind, name, datname, since, age, detail, command
FROM sqldi_perf._holders LEFT JOIN pg_database ON oid = datid
ORDER BY age DESC;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.xmin_holders');
COMMENT ON VIEW sqldi_perf.xmin_holders IS
    'What keeps VACUUM from removing and freezing rows? The oldest first';
COMMENT ON COLUMN sqldi_perf.xmin_holders.kind IS 'session, prepared, slot or standby';
COMMENT ON COLUMN sqldi_perf.xmin_holders.name IS 'Which one';
COMMENT ON COLUMN sqldi_perf.xmin_holders.datname IS 'The database that it holds back. NULL for all';
COMMENT ON COLUMN sqldi_perf.xmin_holders.since IS 'When its transaction began, or was prepared';
COMMENT ON COLUMN sqldi_perf.xmin_holders.age IS 'Transactions since the oldest whose rows it keeps';
COMMENT ON COLUMN sqldi_perf.xmin_holders.detail IS 'Whose it is, and what it does';
COMMENT ON COLUMN sqldi_perf.xmin_holders.command IS 'The SQL that would let go, or find who can';

-- The oldest holder that the table's last VACUUM already met, so that another would do no better.
-- A slot or a standby has no start, but a VACUUM that it hindered left most pages not all-visible.
CREATE OR REPLACE FUNCTION sqldi_perf._vacuum_hindered_by(relid oid, holders sqldi_perf._holders[])
RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT name FROM unnest(holders) h, pg_class c,
               greatest(pg_stat_get_last_vacuum_time(relid), pg_stat_get_last_autovacuum_time(relid)) vacuumed_at
        WHERE c.oid = relid AND vacuumed_at IS NOT NULL
          AND CASE WHEN relid < 16384 THEN age ELSE xmin_age END > 0
          AND (relisshared OR datid IS NULL OR datid = (SELECT oid FROM pg_database WHERE datname = current_database()))
          AND coalesce(since < vacuumed_at, relallvisible < 0.8 * relpages)
        ORDER BY age DESC LIMIT 1);

CREATE OR REPLACE FUNCTION sqldi_perf._present_holders() RETURNS sqldi_perf._holders[]
LANGUAGE sql STABLE
RETURN ARRAY(SELECT h FROM sqldi_perf._holders h);

CREATE OR REPLACE VIEW sqldi_perf.wraparound AS
SELECT datname, counter, age, forced_at, age / 2 ^ 31 * 100 AS used_pct, holder.name AS held_by,
       CASE WHEN NOT is_overdue THEN NULL
            WHEN holder.name IS NOT NULL THEN format('No VACUUM can freeze until %s lets go.', holder.name)
            ELSE 'Autovacuum has not frozen its oldest tables in time.' END AS advice,
       CASE WHEN NOT is_overdue THEN NULL
            WHEN holder.name IS NOT NULL THEN holder.command
            WHEN NOT datallowconn THEN 'TABLE pg_stat_progress_vacuum; -- only autovacuum can reach it'
            WHEN datname <> current_database() THEN 'VACUUM; -- as a superuser, in that database'
            WHEN cardinality(old_tables) BETWEEN 1 AND 3 THEN format('VACUUM %s;', array_to_string(old_tables, ', '))
            ELSE 'VACUUM; -- as a superuser' END AS command
FROM pg_database d,
LATERAL (VALUES ('transaction', age(datfrozenxid), current_setting('autovacuum_freeze_max_age')::integer),
                ('multixact', mxid_age(datminmxid), current_setting('autovacuum_multixact_freeze_max_age')::integer)
        ) c (counter, age, forced_at)
LEFT JOIN LATERAL (
    -- A multixact stays while any transaction that is older than it is open.
    SELECT name, command FROM sqldi_perf._holders h
    WHERE c.age > forced_at AND coalesce(h.datid, d.oid) = d.oid
      AND (h.age > c.age / 2 AND h.age > forced_at / 2) AND (counter = 'transaction' OR h.datid IS NOT NULL)
    ORDER BY h.age DESC LIMIT 1) holder ON true,
LATERAL (SELECT age > least(forced_at / 100.0 * (SELECT sqldi_perf._setting('wraparound_pct')), 1.5e9)
                OR holder.name IS NOT NULL) o (is_overdue),
LATERAL (SELECT ARRAY(
    SELECT DISTINCT format('%s.%I', t.relnamespace::regnamespace, t.relname)
    FROM pg_class t LEFT JOIN pg_class toast ON toast.oid = t.reltoastrelid
    WHERE is_overdue AND datname = current_database() AND t.relkind IN ('r', 'm')
      AND forced_at < CASE counter
          WHEN 'transaction' THEN greatest(age(t.relfrozenxid), age(toast.relfrozenxid))
          ELSE greatest(mxid_age(t.relminmxid), mxid_age(toast.relminmxid)) END)) t (old_tables)
ORDER BY age DESC, datname;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.wraparound');
COMMENT ON VIEW sqldi_perf.wraparound IS 'How near is each database to wraparound, which stops all writes?';
COMMENT ON COLUMN sqldi_perf.wraparound.datname IS 'The database';
COMMENT ON COLUMN sqldi_perf.wraparound.counter IS 'transaction or multixact';
COMMENT ON COLUMN sqldi_perf.wraparound.age IS 'IDs since its oldest that is not frozen';
COMMENT ON COLUMN sqldi_perf.wraparound.forced_at IS 'The age at which autovacuum must freeze';
COMMENT ON COLUMN sqldi_perf.wraparound.used_pct IS 'The age, as a share of the one that stops writes';
COMMENT ON COLUMN sqldi_perf.wraparound.held_by IS 'What keeps it from being frozen: see xmin_holders';
COMMENT ON COLUMN sqldi_perf.wraparound.advice IS 'What is wrong, if anything';
COMMENT ON COLUMN sqldi_perf.wraparound.command IS 'The SQL that would mend it';
