-- sqldi._require_unpublished, which is called before a job or a model is begun. It is a copy of the
-- check that sql/setup/begin.sql makes before any of our schemas exists.

DO $$
BEGIN
    EXECUTE regexp_replace(pg_get_functiondef('pg_temp.require_unpublished'::regproc),
                           'pg_temp\w*\.', 'sqldi._');
END
$$;
