-- What the views lack on this server, and how to supply it.

CREATE OR REPLACE FUNCTION sqldi_perf._setting_status()
RETURNS TABLE (item text, ok boolean, state text, needed_for text, fix text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT name, setting NOT IN ('off', 'none'), setting, needed_for,
           format('ALTER SYSTEM SET %s = %s; SELECT pg_reload_conf();', name, wanted)
    FROM (VALUES
        ('track_activities', 'on', 'class 1 and 2 times, samples, and the state of sessions'),
        ('track_counts', 'on', 'the counters of databases, tables and indexes'),
        ('track_io_timing', 'on', 'I/O times'),
        ('track_wal_io_timing', 'on', 'log_writes.sync_ms'),
        ('track_functions', 'pl', 'calls and time of the portable AI functions'),
        ('compute_query_id', 'auto', 'telling statements apart'),
        ('sqldi.track_accounting', 'on', 'all that the sqldi library counts'),
        ('pg_stat_statements.track', 'top', 'statement_accounting, sort_spills, plan_regressions'),
        ('pg_stat_statements.track_planning', 'on', 'planning time and plan_reuse_pct')
    ) wanted (name, wanted, needed_for)
    JOIN pg_settings USING (name);
END;

CREATE OR REPLACE FUNCTION sqldi_perf._server_status()
RETURNS TABLE (item text, ok boolean, state text, needed_for text, fix text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT 'PostgreSQL 17 or later', false, 'version ' || current_setting('server_version'),
           'in statement_accounting, the I/O time of statements on temporary tables, and exact '
           'figures for statements that pg_stat_statements evicts',
           'Upgrade the server. Until then, a larger pg_stat_statements.max avoids evictions.'
    WHERE sqldi_perf._is_postgres_16();
END;

CREATE OR REPLACE FUNCTION sqldi_perf._extension_status()
RETURNS TABLE (item text, ok boolean, state text, needed_for text, fix text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT name, problem IS NULL, coalesce(problem, 'version ' || extversion), needed_for,
           CASE problem
               WHEN 'not installed' THEN format('CREATE EXTENSION %I;', name)
               WHEN 'too old' THEN format('ALTER EXTENSION %I UPDATE;', name)
               ELSE format('GRANT USAGE ON SCHEMA %s TO %I;', extnamespace::regnamespace,
                           current_user) END
    FROM (VALUES
        ('pg_stat_statements', CASE WHEN sqldi_perf._is_postgres_16() THEN '{1,10}' ELSE '{1,11}' END,
         'statement_accounting, sort_spills, plan_regressions'),
        ('pg_buffercache', '{1,4}', 'what is in the pool, in buffer_pool and cache_candidates'),
        ('pgstattuple', '{1,5}', 'density, fragmentation and free space, from inspect'),
        ('pg_walinspect', '{1,0}', 'index_splits_exact')
    ) wanted (name, least_version, needed_for)
    LEFT JOIN pg_extension ON extname = name,
    LATERAL (SELECT CASE WHEN extname IS NULL THEN 'not installed'
                         WHEN string_to_array(extversion, '.')::integer[] < least_version::integer[]
                         THEN 'too old'
                         WHEN sqldi_perf._schema_of(name) IS NULL THEN 'out of reach'
                    END) p (problem);
END;

CREATE OR REPLACE FUNCTION sqldi_perf._library_status()
RETURNS TABLE (item text, ok boolean, state text, needed_for text, fix text)
LANGUAGE sql
BEGIN ATOMIC
    SELECT name || ' library', state = 'preloaded', state, needed_for,
           CASE state
               WHEN 'out of reach' THEN format('GRANT USAGE ON SCHEMA sqldi TO %I;', current_user)
               ELSE concat(CASE WHEN state <> 'extension not installed' THEN ''
                                WHEN name IN (SELECT nspname FROM pg_namespace)
                                THEN 'Run sqldi install, then sqldi install --to-native. '
                                ELSE 'Run sqldi install, then CREATE EXTENSION sqldi CASCADE. '
                           END,
                           'Add ', name, ' to shared_preload_libraries, and restart the server.')
           END
    FROM (VALUES
        ('pg_stat_statements',
         EXISTS (SELECT FROM pg_settings WHERE name = 'pg_stat_statements.max'),
         'statement_accounting, sort_spills, plan_regressions'),
        ('sqldi', sqldi_perf._is_preloaded(),
         'CPU times, timeouts, plans, exact utility runs, ai_accounting')
    ) libraries (name, is_preloaded, needed_for),
    LATERAL (SELECT CASE WHEN is_preloaded THEN 'preloaded'
                         WHEN NOT is_preloaded THEN 'not preloaded'
                         WHEN name IN (SELECT extname FROM pg_extension) THEN 'out of reach'
                         ELSE 'extension not installed'
                    END) s (state);
END;

CREATE OR REPLACE FUNCTION sqldi_perf._rights_status()
RETURNS TABLE (item text, ok boolean, state text, needed_for text, fix text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT item, pg_has_role(who, 'pg_monitor', 'USAGE'),
           format(CASE WHEN pg_has_role(who, 'pg_monitor', 'USAGE') THEN '%I has pg_monitor'
                       ELSE '%I lacks pg_monitor' END, who),
           needed_for, format('GRANT pg_monitor TO %I;', who)
    FROM (VALUES
        ('your rights', current_user, 'other roles'' sessions and statements, and the history'),
        ('owner''s rights',
         (SELECT pg_get_userbyid(nspowner) FROM pg_namespace WHERE nspname = 'sqldi_perf'),
         'storing the sessions and statements of other roles')
    ) roles (item, who, needed_for)
    UNION ALL
    SELECT 'sequences', false, count(*) || ' cannot be read', 'sequence_usage',
           format('GRANT SELECT ON ALL SEQUENCES IN SCHEMA %s TO %I;',
                  string_agg(DISTINCT relnamespace::regnamespace::text, ', '), current_user)
    FROM sqldi_perf._sequences JOIN pg_class ON oid = relid WHERE NOT is_readable HAVING count(*) > 0;
END;

CREATE OR REPLACE FUNCTION sqldi_perf._history_status()
RETURNS TABLE (item text, ok boolean, state text, needed_for text, fix text)
LANGUAGE sql
BEGIN ATOMIC
    -- Three periods may pass, and a few seconds for a busy machine.
    SELECT item, coalesce(age <= 3 * coalesce(nullif(period, 0), usual) + 5, false),
           coalesce('the latest is ' || round(age) || ' s old', 'none'),
           needed_for,
           format('Run sqldi worker, or have a scheduler run SELECT sqldi_perf.%s() every %s s.',
                  function, coalesce(nullif(period, 0), usual))
           || CASE WHEN period = 0
                   THEN format(' For the worker, first SELECT sqldi_perf.set(%L, NULL).', setting)
                   ELSE '' END
    FROM (VALUES
        ('snapshots', 'take_snapshot', 'snapshot_seconds', 60,
         (SELECT max(taken_at) FROM sqldi_perf._snapshots),
         'recent figures instead of totals; throughput, plan_regressions, system_assessment'),
        ('samples', 'sample_activity', 'sample_seconds', 1, sqldi_perf._last_sampled_at(),
         'wait_profile, longest_waits, class3_other_ms, high-water marks')
    ) kinds (item, function, setting, usual, latest, needed_for),
    LATERAL (SELECT date_part('epoch', clock_timestamp() - latest), sqldi_perf._setting(setting)
            ) a (age, period)
    UNION ALL
    SELECT 'baselines', count(threshold) > 0,
           CASE WHEN count(*) = 0 THEN 'none'
                ELSE format('%s of 48 work periods learned, on %s',
                            count(DISTINCT (days, hour)) FILTER (WHERE threshold IS NOT NULL),
                            max(trained_at)::date) END,
           'system_assessment',
           'SELECT sqldi_perf.train_baselines(); -- or wait: snapshots learn them after half an hour'
    FROM sqldi_perf.baselines;
END;

CREATE OR REPLACE FUNCTION sqldi_perf.monitoring_status()
RETURNS TABLE (item text, ok boolean, state text, needed_for text, fix text)
LANGUAGE sql
BEGIN ATOMIC
    SELECT item, ok, state, needed_for, CASE WHEN NOT ok THEN fix END
    FROM (SELECT * FROM sqldi_perf._rights_status()
          UNION ALL SELECT * FROM sqldi_perf._server_status()
          UNION ALL SELECT * FROM sqldi_perf._library_status()
          UNION ALL SELECT * FROM sqldi_perf._extension_status()
          UNION ALL SELECT * FROM sqldi_perf._setting_status()
          UNION ALL SELECT * FROM sqldi_perf._history_status() WHERE sqldi_perf._uses_history()
         ) items
    ORDER BY ok, item;
END;
COMMENT ON FUNCTION sqldi_perf.monitoring_status IS
    'What the views need, whether this server has it (ok), and if not how to supply it (fix)';
