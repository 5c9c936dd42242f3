-- Db2's subsystem parameters, beside their nearest PostgreSQL settings.

CREATE OR REPLACE VIEW sqldi_perf.parameter_map AS
SELECT db2_parameter, db2_default, p.setting, current_setting(s.name) AS value, note
FROM (VALUES
    ('VPSIZE', NULL, 'shared_buffers', 'One pool for all objects, on top of the kernel''s cache'),
    ('OUTBUFF', '102400 KB', 'wal_buffers', 'Too small if log_writes.buffers_full rises'),
    ('SRTPOOL', '20000 KB', 'work_mem', 'For each sort or hash of each process'),
    ('MAXSORT_IN_MEMORY', NULL, 'work_mem', 'A larger sort spills: see sort_spills'),
    ('IRLMRWT', NULL, 'lock_timeout', '0 waits for ever. A session can set its own'),
    ('CONDBAT', NULL, 'max_connections', 'Each connection is a process, even when idle'),
    ('MAXDBAT', NULL, 'max_connections', 'There is no pool of threads: use a connection pooler'),
    ('IDTHTOIN', NULL, 'idle_in_transaction_session_timeout', '0 never ends such a session'),
    ('DSMAX', NULL, 'max_files_per_process', 'For each process, not for the server'),
    ('NUMLKUS', NULL, 'max_locks_per_transaction',
     'Loosely: it sizes a table of object locks. Row locks take no room and never escalate'),
    ('FRAMESIZE', NULL, 'huge_pages', 'huge_pages_status says whether they are in use'),
    ('PARAMDEG', NULL, 'max_parallel_workers_per_gather', '0 switches parallel queries off'),
    ('STATPGSAMP', NULL, 'default_statistics_target', 'ANALYZE always samples: 300 rows per unit'),
    ('profile tables', NULL, NULL, 'ALTER ROLE ... SET overrides a setting for one role')
) p (db2_parameter, db2_default, setting, note)
LEFT JOIN pg_settings s ON s.name = p.setting;
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.parameter_map');
COMMENT ON VIEW sqldi_perf.parameter_map IS 'Where is my Db2 parameter?';
COMMENT ON COLUMN sqldi_perf.parameter_map.db2_parameter IS
    'The subsystem or buffer pool parameter';
COMMENT ON COLUMN sqldi_perf.parameter_map.db2_default IS
    'Its default in Db2 13, for those in reference_figures; else NULL';
COMMENT ON COLUMN sqldi_perf.parameter_map.setting IS 'The nearest PostgreSQL setting';
COMMENT ON COLUMN sqldi_perf.parameter_map.value IS 'Its value in this session';
COMMENT ON COLUMN sqldi_perf.parameter_map.note IS 'How the two differ';
