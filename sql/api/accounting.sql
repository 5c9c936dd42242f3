-- What the library counts for sqldi_perf; sql/perf/hooks.sql describes the columns.

CREATE OR REPLACE FUNCTION sqldi._is_preloaded() RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'sqldi_is_preloaded';

CREATE OR REPLACE FUNCTION sqldi._accounted_statements()
RETURNS TABLE (dbid oid, userid oid, queryid bigint, calls bigint, cpu_ms double precision,
               plan_id bigint, plan_changed_at timestamptz, since timestamptz)
LANGUAGE c AS 'MODULE_PATHNAME', 'sqldi_accounted_statements';

CREATE OR REPLACE FUNCTION sqldi._accounted_databases()
RETURNS TABLE (dbid oid, cpu_ms double precision, lock_timeouts bigint, statement_timeouts bigint,
               ai_calls bigint, ai_ms double precision, since timestamptz)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'sqldi_accounted_databases';

CREATE OR REPLACE FUNCTION sqldi._accounted_utilities()
RETURNS TABLE (dbid oid, pid integer, utility text, relid oid, started_at timestamptz,
               elapsed_ms double precision, cpu_ms double precision, succeeded boolean)
LANGUAGE c AS 'MODULE_PATHNAME', 'sqldi_accounted_utilities';

CREATE OR REPLACE FUNCTION sqldi._accounted_ai_functions()
RETURNS TABLE (dbid oid, userid oid, function_name text, calls bigint, cache_hits bigint,
               elapsed_ms double precision, cpu_ms double precision, since timestamptz)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'sqldi_accounted_ai_functions';

CREATE OR REPLACE FUNCTION sqldi._cpu_clock()
RETURNS TABLE (busy_seconds double precision, cpus double precision)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'sqldi_cpu_clock';

CREATE OR REPLACE FUNCTION sqldi._plan_steps(plan_id bigint)
RETURNS TABLE (depth integer, node text, relid oid, step_count integer)
LANGUAGE c STRICT ROWS 10 AS 'MODULE_PATHNAME', 'sqldi_plan_steps';
