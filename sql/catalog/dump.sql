-- pg_dump leaves out the rows of an extension's tables unless they are registered. Each call needs
-- a statement of its own, because all of them update the same row of pg_extension.

SELECT pg_extension_config_dump('sqldi._objects', '');
SELECT pg_extension_config_dump('sqldi._models', '');
SELECT pg_extension_config_dump('sqldi._columns', '');
SELECT pg_extension_config_dump('sqldi._orphans', '');
SELECT pg_extension_config_dump('sqldi._jobs', '');
SELECT pg_extension_config_dump('sqldi._jobs_job_id_seq', '');
