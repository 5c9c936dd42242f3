-- The catalog's public views. Each shows only the models that its caller may use or owns.

CREATE OR REPLACE VIEW sqldi.objects AS
SELECT listed.object, deployed.version AS deployed_version, listed.previous_version,
       deployed.trained_at, deployed.learned_at, deployed.source_rows,
       health.changed_rows, health.changed_share, deployed.refresh_share, listed.shared_with,
       health.status, health.problem, health.remedy
FROM (SELECT object, shared_with, max(version) FILTER (WHERE is_previous) AS previous_version
      FROM sqldi._listed_models GROUP BY object, shared_with) AS listed
LEFT JOIN sqldi._listed_models deployed ON deployed.object = listed.object AND deployed.is_deployed
LEFT JOIN LATERAL sqldi._health(listed.object, NULL) AS health ON true;
COMMENT ON VIEW sqldi.objects IS 'Tables and views that have a model';
COMMENT ON COLUMN sqldi.objects.trained_at IS 'When the deployed version was trained or refreshed';
COMMENT ON COLUMN sqldi.objects.learned_at IS 'When its working vectors were learned';
COMMENT ON COLUMN sqldi.objects.changed_rows IS
    'Estimated inserts, updates and deletes since trained_at; NULL if unknown';
COMMENT ON COLUMN sqldi.objects.changed_share IS 'changed_rows over the rows at that time';
COMMENT ON COLUMN sqldi.objects.refresh_share IS 'The changed_share at which a worker refreshes';
COMMENT ON COLUMN sqldi.objects.status IS 'ok, stale, failed, broken, or missing if none is deployed';
COMMENT ON COLUMN sqldi.objects.remedy IS 'The command or statement that mends the problem';

CREATE OR REPLACE VIEW sqldi.models AS
SELECT m.object, m.version, m.is_deployed AS deployed, m.trained_at, m.refreshed_from,
       m.source_rows, m.dimensions,
       (SELECT sum(c.tokens)::bigint FROM sqldi._usable_columns c
        WHERE (c.object, c.model_id) = (m.object, m.model_id)) AS tokens,
       (SELECT sum(pg_total_relation_size(part_table))::bigint
        FROM sqldi._part_tables(m.model_id)) AS size_bytes,
       m.options, m.model_id, sqldi._vector_table(m.model_id) AS vector_table
FROM sqldi._listed_models m;
COMMENT ON VIEW sqldi.models IS 'Model versions';

CREATE OR REPLACE VIEW sqldi.columns AS
SELECT object, version, is_deployed AS deployed, column_id, column_name, kind, column_type,
       tokens, rows
FROM sqldi._usable_columns;
COMMENT ON VIEW sqldi.columns IS 'The trained columns of each model version';

CREATE OR REPLACE VIEW sqldi.buckets AS
SELECT c.object, c.version, c.is_deployed AS deployed, c.column_name, b.bucket::integer, b.token,
       b.rows, b.low, b.high,
       coalesce(c.cuts[b.bucket - 1], '-Infinity') AS lower_bound,
       coalesce(c.cuts[b.bucket], 'Infinity') AS upper_bound,
       c.origin
FROM sqldi._usable_columns c,
     unnest(c.bucket_tokens, c.bucket_rows, c.bucket_lows, c.bucket_highs)
         WITH ORDINALITY AS b (token, rows, low, high, bucket);
COMMENT ON VIEW sqldi.buckets IS 'The buckets of numeric columns: lower_bound <= value < upper_bound';

CALL pg_temp.grant_once('SELECT', 'sqldi.objects');
CALL pg_temp.grant_once('SELECT', 'sqldi.models');
CALL pg_temp.grant_once('SELECT', 'sqldi.columns');
CALL pg_temp.grant_once('SELECT', 'sqldi.buckets');
