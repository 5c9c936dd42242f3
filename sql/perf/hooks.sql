-- What only the C library can supply. It is reached through the extension sqldi, and each function
-- gives no rows without that; all but _cpu_clock also need the library to be preloaded.

CREATE OR REPLACE FUNCTION sqldi_perf._has_reader(name name) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN EXISTS (
    SELECT FROM pg_proc p JOIN pg_extension ON extname = 'sqldi'
    WHERE proname = name AND pronamespace = to_regnamespace('sqldi') AND proowner = extowner
      AND has_schema_privilege(pronamespace, 'USAGE') AND has_function_privilege(p.oid, 'EXECUTE'));

-- NULL if the library cannot be asked.
CREATE OR REPLACE FUNCTION sqldi_perf._is_preloaded() RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    answer boolean;
BEGIN
    IF sqldi_perf._has_reader('_is_preloaded') THEN
        EXECUTE 'SELECT sqldi._is_preloaded()' INTO answer;
    END IF;
    RETURN answer;
END
$$;

-- Cumulative, per top-level statement. plan_id identifies the shape of its latest plan.
CREATE OR REPLACE FUNCTION sqldi_perf._hook_statements()
RETURNS TABLE (dbid oid, userid oid, queryid bigint, calls bigint, cpu_ms double precision,
               plan_id bigint, plan_changed_at timestamptz, since timestamptz)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF sqldi_perf._has_reader('_accounted_statements') THEN
        RETURN QUERY EXECUTE 'SELECT * FROM sqldi._accounted_statements()';
    END IF;
END
$$;

-- The nodes of those plans that the library still has, in their order.
CREATE OR REPLACE FUNCTION sqldi_perf._hook_plan_steps(plan_ids bigint[])
RETURNS TABLE (plan_id bigint, depth integer, node text, relid oid, step_count integer, place bigint)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF plan_ids <> '{}' AND sqldi_perf._has_reader('_plan_steps') THEN
        RETURN QUERY EXECUTE 'SELECT * FROM unnest($1) id, sqldi._plan_steps(id) WITH ORDINALITY' USING plan_ids;
    END IF;
END
$$;

-- Cumulative, with a row for every database while the library is preloaded.
CREATE OR REPLACE FUNCTION sqldi_perf._hook_databases()
RETURNS TABLE (dbid oid, cpu_ms double precision, lock_timeouts bigint, statement_timeouts bigint,
               ai_calls bigint, ai_ms double precision, since timestamptz)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF sqldi_perf._has_reader('_accounted_databases') THEN
        RETURN QUERY EXECUTE 'SELECT * FROM sqldi._accounted_databases()';
    END IF;
END
$$;

-- The latest finished maintenance commands, a row per relation. utility is the command's tag, such
-- as VACUUM or CREATE INDEX; (started_at, pid, relid) identifies a run.
CREATE OR REPLACE FUNCTION sqldi_perf._hook_utilities()
RETURNS TABLE (dbid oid, pid integer, utility text, relid oid, started_at timestamptz,
               elapsed_ms double precision, cpu_ms double precision, succeeded boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF sqldi_perf._has_reader('_accounted_utilities') THEN
        RETURN QUERY EXECUTE 'SELECT * FROM sqldi._accounted_utilities()';
    END IF;
END
$$;

-- Cumulative CPU seconds used, and the number of CPUs that they are a share of.
CREATE OR REPLACE FUNCTION sqldi_perf._cpu_clock()
RETURNS TABLE (busy_seconds double precision, cpus double precision)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF sqldi_perf._has_reader('_cpu_clock') THEN
        RETURN QUERY EXECUTE 'SELECT * FROM sqldi._cpu_clock()';
    END IF;
END
$$;
