-- Run once, by the image's entry point, as the superuser in the new database.

\getenv owner SQLDI_USER
\getenv password SQLDI_PASSWORD

-- With "$user" in search_path, a role that is named like a schema would put its tables there.
SELECT :'owner' IN ('sqldi', 'sqldi_models', 'sqldi_perf') AS is_our_schema \gset
\if :is_our_schema
    DO $$ BEGIN RAISE 'SQLDI_USER must not be the name of one of sqldi''s schemas'; END $$;
\endif

CREATE ROLE :"owner" LOGIN;
-- Keeps the password out of the log.
SET log_statement = none;
SET log_min_duration_statement = -1;
SET log_min_error_statement = panic;
ALTER ROLE :"owner" PASSWORD :'password';
RESET ALL;
ALTER DATABASE :"DBNAME" OWNER TO :"owner";

-- A setting, not a command-line option, so that a `command:` of the user's own does not undo it.
ALTER SYSTEM SET shared_preload_libraries = pg_stat_statements, sqldi;

-- What the performance views can use.
ALTER SYSTEM SET track_io_timing = on;
ALTER SYSTEM SET track_wal_io_timing = on;
ALTER SYSTEM SET track_functions = pl;
ALTER SYSTEM SET pg_stat_statements.track_planning = on;
CREATE EXTENSION pg_stat_statements;
CREATE EXTENSION pg_buffercache;
CREATE EXTENSION pgstattuple;
CREATE EXTENSION pg_walinspect;
CREATE EXTENSION pg_prewarm;
CREATE EXTENSION sqldi_perf;
-- Lets the owner's worker keep the history. pg_monitor would also show it everyone's statements.
GRANT EXECUTE ON FUNCTION sqldi_perf._take_due_snapshot, sqldi_perf._take_due_sample TO :"owner";

-- Last, because the health check takes it as the sign that all went well.
CREATE EXTENSION sqldi CASCADE;
