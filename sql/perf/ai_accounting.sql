-- Db2's accounting of its AI functions.

CREATE OR REPLACE FUNCTION sqldi_perf._hook_ai_functions()
RETURNS TABLE (dbid oid, userid oid, function_name text, calls bigint, cache_hits bigint,
               elapsed_ms double precision, cpu_ms double precision, since timestamptz)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF sqldi_perf._has_reader('_accounted_ai_functions') THEN
        RETURN QUERY EXECUTE 'SELECT * FROM sqldi._accounted_ai_functions()';
    END IF;
END
$$;

CREATE OR REPLACE VIEW sqldi_perf.ai_accounting AS
SELECT datname, rolname AS usename, function_name, calls, elapsed_ms, cpu_ms,
       1000 * sqldi_perf._ratio(elapsed_ms, calls) AS elapsed_us_per_call,
       1000 * sqldi_perf._ratio(cpu_ms, calls) AS cpu_us_per_call,
       cache_hits, 100 * sqldi_perf._ratio(cache_hits, calls) AS cache_hit_pct, since
FROM sqldi_perf._hook_ai_functions()
JOIN pg_database d ON d.oid = dbid
LEFT JOIN pg_roles r ON r.oid = userid;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.ai_accounting');
COMMENT ON VIEW sqldi_perf.ai_accounting IS
    'What the AI functions cost, by database, role and function. Needs sqldi to be preloaded';
COMMENT ON COLUMN sqldi_perf.ai_accounting.datname IS 'The database';
COMMENT ON COLUMN sqldi_perf.ai_accounting.usename IS
    'The role of the session that called; NULL once it has been dropped';
COMMENT ON COLUMN sqldi_perf.ai_accounting.function_name IS
    'An ai_ function, most_similar, or ranked scan';
COMMENT ON COLUMN sqldi_perf.ai_accounting.calls IS
    'Rows scored, calls of most_similar or scans started, in failed statements too. The portable '
    'functions are not counted';
COMMENT ON COLUMN sqldi_perf.ai_accounting.elapsed_ms IS
    'Time inside the function, summed over parallel workers. Estimated from a sample of the rows. '
    'That is as sparse as one in 2,048, so trust it over many. A ranked scan leaves out reading '
    'your table';
COMMENT ON COLUMN sqldi_perf.ai_accounting.cpu_ms IS 'The part of elapsed_ms spent on a CPU';
COMMENT ON COLUMN sqldi_perf.ai_accounting.elapsed_us_per_call IS 'Mean time, in microseconds';
COMMENT ON COLUMN sqldi_perf.ai_accounting.cpu_us_per_call IS 'Mean CPU time, in microseconds';
COMMENT ON COLUMN sqldi_perf.ai_accounting.cache_hits IS
    'Calls answered from memory: the shared cache, or what the statement had read before';
COMMENT ON COLUMN sqldi_perf.ai_accounting.cache_hit_pct IS 'cache_hits as a share of calls';
COMMENT ON COLUMN sqldi_perf.ai_accounting.since IS 'When counting began. A restart begins anew';
