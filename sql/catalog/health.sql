-- Whether a model needs attention, and the command that gives it.

-- Each object's last job that ran to its end. The error can quote a value, so it is the owner's.
CREATE OR REPLACE VIEW sqldi._last_jobs WITH (security_barrier) AS
SELECT object, task, state, finished_at, CASE WHEN sqldi._owns(object) THEN error END AS error
FROM (SELECT DISTINCT ON (object) * FROM sqldi._jobs
      WHERE state IN ('succeeded', 'failed') AND task <> 'match'
      ORDER BY object, finished_at DESC, job_id DESC) AS last
WHERE sqldi._owns(object) OR EXISTS (SELECT FROM sqldi._listed_models m WHERE m.object = last.object);
CALL pg_temp.grant_once('SELECT', 'sqldi._last_jobs');

-- The deployed model's columns that no longer score.
CREATE OR REPLACE FUNCTION sqldi._lost_columns(target regclass)
RETURNS TABLE (column_name name, is_renamed boolean)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT c.column_name, is_lossless
    FROM sqldi._readable_columns c
    LEFT JOIN pg_attribute ON attrelid = target AND attnum = c.column_number AND NOT attisdropped
    CROSS JOIN sqldi._is_lossless(c.kind, c.column_type, atttypid, c.labels) AS is_lossless
    WHERE c.object = target AND c.is_deployed AND NOT (is_lossless AND attname = c.column_name)
      AND NOT c.is_composite
    UNION ALL
    SELECT key_name, NOT bool_or(is_lost) AND bool_or(present_name <> column_name)
    FROM sqldi._readable_key_parts WHERE object = target AND is_deployed GROUP BY key_name
    HAVING bool_or(is_lost OR is_changed OR present_name <> column_name)
    UNION ALL
    SELECT column_name, false FROM sqldi._usable_columns
    WHERE object = target AND is_deployed AND path IS NOT NULL
      AND sqldi._is_path_lost(related_ids, path, kind, column_type);
END;

-- `status` is the first that applies of missing, broken, failed, stale and ok. A model is stale past
-- `max_changed`, or else its refresh_share, or else a tenth.
CREATE OR REPLACE FUNCTION sqldi._health(target regclass, max_changed double precision)
RETURNS TABLE (
    changed_rows bigint, changed_share double precision, status text, problem text, remedy text)
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    model record;
    job record;
    lost record;
    is_count_lost boolean;
BEGIN
    SELECT * INTO model FROM sqldi._listed_models WHERE object = target
    ORDER BY is_deployed DESC, version DESC LIMIT 1;
    SELECT * INTO job FROM sqldi._last_jobs WHERE object = target AND state = 'failed';
    SELECT string_agg(quote_ident(column_name), ', ') AS names, bool_and(is_renamed) AS are_renamed
    INTO lost FROM sqldi._lost_columns(target);
    IF model.is_deployed THEN
        SELECT * INTO changed_rows, changed_share, is_count_lost
        FROM sqldi._all_changes_since(
            target, model.activity, model.sources, model.source_rows, model.related_ids, true);
    ELSIF sqldi._has_model(target) THEN
        -- The caller may not use the deployed version.
        RETURN;
    END IF;

    RETURN QUERY
    SELECT changed_rows, changed_share, known.status, known.problem, known.remedy FROM (VALUES
        (model.version IS NULL AND target = ANY (sqldi._waiting_heirs()),
         'missing', 'its model has not followed a rebuild yet', 'SELECT sqldi.follow_ddl();'),
        (model.version IS NULL AND job.state IS NULL,
         'missing', 'it has no model', sqldi._command('train', target)),
        (NOT model.is_deployed,
         'missing', 'no version is deployed', sqldi._command('deploy', target) || ' ' || model.version),
        (model.is_deployed AND sqldi._vector_table(model.model_id) IS NULL,
         'broken', 'its vectors are missing', sqldi._command('train', target)),
        (model.is_deployed AND NOT sqldi._is_readable(model.model_id),
         'broken', 'its vectors have another owner', 'SELECT sqldi.follow_ddl();'),
        (lost.are_renamed,
         'broken', 'renamed since training: ' || lost.names, 'SELECT sqldi.follow_ddl();'),
        (lost.names IS NOT NULL,
         'broken', 'dropped or changed since training: ' || lost.names,
         sqldi._command('train', target)),
        (job.state IS NOT NULL,
         'failed', format('its last %s failed', CASE job.task WHEN 'train' THEN 'training' ELSE job.task END)
             || coalesce(': ' || job.error, ''),
         sqldi._command(job.task, target)),
        (is_count_lost,
         'stale', 'its changes have not been counted since a reset, crash, restore, import or rebuild',
         sqldi._command('refresh', target)),
        (changed_share > coalesce(max_changed, model.refresh_share, 0.1),
         'stale', format('%s%% of its rows have changed', round(100 * changed_share::numeric, 1)),
         sqldi._command('refresh', target)),
        (true, 'ok', NULL, NULL)
    ) AS known (applies, status, problem, remedy)
    WHERE applies LIMIT 1;
END
$$;
