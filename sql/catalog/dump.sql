-- pg_dump leaves out the rows of an extension's tables unless they are registered. Each call needs
-- a statement of its own, because all of them update the same row of pg_extension.

SELECT pg_extension_config_dump('sqldi._orphans', '');
SELECT pg_extension_config_dump('sqldi._jobs_job_id_seq', '');

-- pg_dump appends the condition to its SELECT, so this one supplies the rows: see restore.sql.
SELECT pg_extension_config_dump('sqldi._restored_rows',
                                'WHERE false UNION ALL SELECT * FROM sqldi._dumped_rows()');
-- That covers these tables, which 0.1.0 registered.
SELECT pg_extension_config_dump('sqldi._objects', 'WHERE false');
SELECT pg_extension_config_dump('sqldi._models', 'WHERE false');
SELECT pg_extension_config_dump('sqldi._columns', 'WHERE false');
SELECT pg_extension_config_dump('sqldi._jobs', 'WHERE false');
