-- Naming a session or a statement in a finding.

CREATE OR REPLACE FUNCTION sqldi_perf._statement_label(queryid bigint, query text) RETURNS text
LANGUAGE sql STABLE
RETURN coalesce(left(regexp_replace(left(query, 1000), '\s+', ' ', 'g'), 80), 'query ' || queryid);

-- sqldi's housekeeping slows down whenever there is more to keep, and its user cannot tune it.
CREATE OR REPLACE FUNCTION sqldi_perf._is_own_statement(query text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(query ~ '\m(sqldi_perf|sqldi_models|take_snapshot|sample_activity)\M|\msqldi"?\."?_', false);

CREATE OR REPLACE FUNCTION sqldi_perf._span(seconds double precision) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN seconds < 120 THEN round(seconds) || ' s'
            WHEN seconds < 7200 THEN round(seconds / 60) || ' min'
            WHEN seconds < 172800 THEN round(seconds / 3600) || ' h'
            ELSE round(seconds / 86400) || ' days' END;

-- Whatever PostgreSQL hides from the caller is left out. A backup or a training is expected to last.
CREATE OR REPLACE VIEW sqldi_perf._sessions AS
SELECT pid, datid, backend_type, state, xact_start, state_change, backend_xid, backend_xmin, query_id,
       concat_ws(', ', coalesce('role ' || usename, backend_type),
                 'application ' || nullif(application_name, ''), 'from ' || host(client_addr)) AS who,
       concat_ws(', ', 'it is ' || state,
                 'open for ' || sqldi_perf._span(date_part('epoch', clock_timestamp() - xact_start)),
                 CASE WHEN state IS NOT NULL AND query <> '' THEN
                     CASE state WHEN 'active' THEN 'in: ' ELSE 'after: ' END
                     || sqldi_perf._statement_label(NULL, query) END) AS doing,
       application_name IN ('pg_dump', 'pg_restore', 'pg_basebackup', 'pg_repack', 'sqldi')
           OR backend_type = 'autovacuum worker' AS is_long_work
FROM pg_stat_activity WHERE leader_pid IS NULL;
