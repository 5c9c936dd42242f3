-- The plans that this database's statements have had, and what changed between two of them.
-- They come from the library as the statements ran. Planning one again could run its author's code.

-- NULL if its table is locked, or has just been dropped.
CREATE OR REPLACE FUNCTION sqldi_perf._index_definition(index_id oid, table_id oid, locked oid[]) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET lock_timeout = '1s'
AS $$
BEGIN
    RETURN CASE WHEN table_id <> ALL (locked) THEN pg_get_indexdef(index_id) END;
EXCEPTION WHEN lock_not_available OR internal_error THEN
    RETURN NULL;
END
$$;

-- No row if the library no longer has the plan, or if an index's definition cannot be read now.
CREATE OR REPLACE FUNCTION sqldi_perf._live_plans(plan_ids bigint[])
RETURNS SETOF sqldi_perf._history_plans
LANGUAGE sql SET jit = off
BEGIN ATOMIC
    SELECT plan_id, statement_timestamp(), statement_timestamp(),
           -- Each session has a temporary schema of another name.
           regexp_replace(string_agg(concat(repeat('  ', depth), node,
                             ' using ' || CASE WHEN indrelid IS NOT NULL THEN sqldi_perf._name_of(relid) END,
                             ' on ' || table_name), E'\n' ORDER BY place),
                          ' pg_temp_\d+\.', ' pg_temp.', 'g')
               || CASE WHEN max(step_count) > count(*) THEN format(E'\n(%s more steps)', max(step_count) - count(*)) ELSE '' END,
           coalesce(array_agg(DISTINCT table_name) FILTER (WHERE table_name IS NOT NULL), '{}'),
           coalesce(jsonb_object_agg(sqldi_perf._name_of(relid), definition)
                    FILTER (WHERE indrelid IS NOT NULL), '{}')
    FROM sqldi_perf._hook_plan_steps(plan_ids) LEFT JOIN pg_index ON indexrelid = relid,
         sqldi_perf._name_of(coalesce(indrelid, relid)) table_name,
         sqldi_perf._index_definition(relid, indrelid, (SELECT sqldi_perf._locked_relations())) definition
    GROUP BY plan_id HAVING count(definition) = count(indrelid);
END;

CREATE OR REPLACE FUNCTION sqldi_perf._derive_plans(snapshot_id bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    seen bigint[] := ARRAY(
        SELECT DISTINCT plan_id FROM sqldi_perf._history_statements
        WHERE ended_at = (SELECT sqldi_perf._taken_at(snapshot_id)) AND plan_id IS NOT NULL
          AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database()));
BEGIN
    UPDATE sqldi_perf._history_plans SET last_seen = now()
    WHERE plan_id = ANY (seen) AND last_seen < now() - interval '1 day';
    INSERT INTO sqldi_perf._history_plans
    SELECT * FROM sqldi_perf._live_plans(ARRAY(
        SELECT unnest(seen) EXCEPT SELECT plan_id FROM sqldi_perf._history_plans WHERE plan_id = ANY (seen)));
END
$$;

CREATE OR REPLACE FUNCTION sqldi_perf._forget_plans(before timestamptz) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM sqldi_perf._history_plans WHERE last_seen < before - interval '1 day';
END;

CREATE OR REPLACE VIEW sqldi_perf._plans WITH (security_barrier) AS
SELECT * FROM sqldi_perf._history_plans WHERE (SELECT sqldi_perf._uses_history());
CALL pg_temp.grant_once('SELECT', 'sqldi_perf._plans');

CREATE OR REPLACE FUNCTION sqldi_perf._plan_of(id bigint) RETURNS sqldi_perf._history_plans
LANGUAGE sql STRICT
RETURN coalesce((SELECT ROW(p.*)::sqldi_perf._history_plans FROM sqldi_perf._plans p WHERE plan_id = id),
                (SELECT p FROM sqldi_perf._live_plans(ARRAY[id]) p));

-- The steps of one outline that the other lacks.
CREATE OR REPLACE FUNCTION sqldi_perf._steps_beyond(outline text, other text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (SELECT string_agg(ltrim(step), ', ' ORDER BY place)
        FROM string_to_table(outline, E'\n') WITH ORDINALITY steps (step, place)
        WHERE ltrim(step) NOT IN (SELECT ltrim(string_to_table(other, E'\n'))));

-- The likeliest reason for a new plan, as far as the catalog tells. Stored names may come from the
-- database's owner, so they are only compared, and a stored definition is checked before it is shown.
CREATE OR REPLACE FUNCTION sqldi_perf._cause_of_change(
    good sqldi_perf._history_plans, present sqldi_perf._history_plans, OUT cause text, OUT command text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH relations AS MATERIALIZED (
        SELECT c.oid, name, reltuples, indisvalid, pg_stat_get_mod_since_analyze(c.oid) AS changed,
               greatest(pg_stat_get_last_analyze_time(c.oid), pg_stat_get_last_autoanalyze_time(c.oid)) AS analyzed_at
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace LEFT JOIN pg_index ON indexrelid = c.oid,
             format('%I.%I', nspname, relname) name
        WHERE name = ANY ((present).tables) OR (good).indexes ? name
    ), shapes AS MATERIALIZED (
        SELECT name, substring(sqldi_perf._index_definition(
                   indexrelid, indrelid, (SELECT sqldi_perf._locked_relations())) FROM ' USING .*') AS shape
        FROM relations r LEFT JOIN pg_index ON indrelid = r.oid
    ), causes (rank, cause, command) AS (
        SELECT 1, format('the index %s was dropped', key),
               CASE WHEN value ~ '^CREATE (UNIQUE )?INDEX [^;\\\n\r]*$'
                    THEN regexp_replace(value, 'INDEX ', 'INDEX CONCURRENTLY ') || ';' END
        FROM jsonb_each_text((good).indexes)
        -- Its table is still there, and does not have it under another name.
        WHERE key NOT IN (SELECT name FROM relations)
          AND (SELECT bool_and(shape IS DISTINCT FROM substring(value FROM ' USING .*')) FROM shapes
               WHERE strpos(value, format(' ON %s USING ', name)) > 0)
      UNION ALL
        SELECT 2, format('the index %s is invalid', name), format('REINDEX INDEX CONCURRENTLY %s;', name)
        FROM relations WHERE NOT indisvalid
      UNION ALL
        SELECT 3 + 1.0 / (changed + 1), format('stale statistics: %s row(s) of %s have changed since ANALYZE', changed, name),
               format('ANALYZE %s;', name)
        FROM relations WHERE indisvalid IS NULL
         AND 100 * changed > greatest(reltuples, 100) * (SELECT sqldi_perf._setting('analyze_changed_pct'))
      UNION ALL
        SELECT 4, format('the new plan prefers the index %s', key), NULL
        FROM jsonb_object_keys((present).indexes) key WHERE NOT (good).indexes ? key
      UNION ALL
        SELECT 5, format('the statistics of %s changed at %s', name, date_trunc('second', analyzed_at)), NULL
        FROM relations WHERE analyzed_at > (good).first_seen
      UNION ALL
        SELECT 6, 'a planner setting, or other parameters', NULL
    )
    SELECT cause, command FROM causes ORDER BY rank, cause LIMIT 1;
END;

CREATE OR REPLACE VIEW sqldi_perf.statement_plans WITH (security_barrier) AS
WITH runs AS (
    SELECT queryid, dbid, userid, plan_id, min(started_at) AS first_seen, max(ended_at) AS last_seen,
           sum(calls) AS calls, sum(elapsed_ms) AS ms, sum(getpages) AS getpages
    FROM sqldi_perf._stored_statements
    WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
    GROUP BY queryid, dbid, userid, plan_id
)
SELECT queryid, pg_get_userbyid(userid) AS usename, query, outline AS plan, r.first_seen, r.last_seen,
       r.calls::bigint, ms / r.calls AS ms_per_call, r.getpages / r.calls AS getpages_per_call
FROM runs r JOIN sqldi_perf._plans USING (plan_id)
LEFT JOIN (SELECT dbid, userid, queryid, query FROM sqldi_perf._statement_totals(true)) texts
     USING (queryid, dbid, userid)
ORDER BY sum(ms) OVER (PARTITION BY queryid, userid) DESC, queryid, r.last_seen DESC;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.statement_plans');
COMMENT ON VIEW sqldi_perf.statement_plans IS
    'Which plans has a statement had? This database''s, costliest first. Needs the library and snapshots';
COMMENT ON COLUMN sqldi_perf.statement_plans.queryid IS 'As in pg_stat_statements';
COMMENT ON COLUMN sqldi_perf.statement_plans.usename IS 'The role that ran it';
COMMENT ON COLUMN sqldi_perf.statement_plans.query IS 'Its text, while pg_stat_statements has it';
COMMENT ON COLUMN sqldi_perf.statement_plans.plan IS 'The first 30 nodes, with their tables and indexes';
COMMENT ON COLUMN sqldi_perf.statement_plans.first_seen IS 'The start of the first interval that ended with it';
COMMENT ON COLUMN sqldi_perf.statement_plans.last_seen IS 'The end of the last';
COMMENT ON COLUMN sqldi_perf.statement_plans.calls IS 'Calls in those intervals';
COMMENT ON COLUMN sqldi_perf.statement_plans.ms_per_call IS 'Their mean time';
COMMENT ON COLUMN sqldi_perf.statement_plans.getpages_per_call IS 'Their mean getpages';
