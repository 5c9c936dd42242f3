-- What all of the companion views share.

CREATE OR REPLACE FUNCTION sqldi_perf.schema_version() RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 2;
COMMENT ON FUNCTION sqldi_perf.schema_version IS 'Version of the format of the stored history';

-- The quoted schema of an optional extension that the caller can reach. Such an extension is only
-- ever used through dynamic SQL, so that it can be added, updated and dropped freely.
CREATE OR REPLACE FUNCTION sqldi_perf._schema_of(extension name) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT extnamespace::regnamespace::text FROM pg_extension
        WHERE extname = extension AND has_schema_privilege(extnamespace, 'USAGE'));

-- Whether the caller may see what all sessions do, and so the history of it.
CREATE OR REPLACE FUNCTION sqldi_perf._may_monitor() RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN pg_has_role('pg_read_all_stats', 'USAGE')
    OR pg_has_role((SELECT nspowner FROM pg_namespace WHERE nspname = 'sqldi_perf'), 'USAGE');

-- Asked when a view is read and not when it is created, because pg_upgrade carries the views over.
CREATE OR REPLACE FUNCTION sqldi_perf._is_postgres_16() RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN current_setting('server_version_num')::integer < 170000;

CREATE OR REPLACE FUNCTION sqldi_perf._ratio(part double precision, whole double precision)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN part / nullif(whole, 0);

-- These rows are part of the code, and the files that follow insert them anew.
DELETE FROM sqldi_perf._defaults;
DELETE FROM sqldi_perf._metrics;
DELETE FROM sqldi_perf._counter_sources;

CREATE OR REPLACE VIEW sqldi_perf.settings AS
SELECT name, coalesce(o.value, d.value) AS value, d.value AS default_value, d.description
FROM sqldi_perf._defaults d LEFT JOIN sqldi_perf._overrides o USING (name);
CALL pg_temp.grant_once('SELECT', 'sqldi_perf.settings');
COMMENT ON VIEW sqldi_perf.settings IS 'Thresholds and periods. Change one with sqldi_perf.set';
COMMENT ON COLUMN sqldi_perf.settings.name IS 'The setting';
COMMENT ON COLUMN sqldi_perf.settings.value IS 'The value in force';
COMMENT ON COLUMN sqldi_perf.settings.default_value IS 'The value without sqldi_perf.set';
COMMENT ON COLUMN sqldi_perf.settings.description IS 'What it decides';

-- In a view, write (SELECT sqldi_perf._setting('x')), so that it runs once and not for each row.
CREATE OR REPLACE FUNCTION sqldi_perf._setting(name text) RETURNS double precision
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT value FROM sqldi_perf.settings s WHERE s.name = _setting.name);

CREATE OR REPLACE FUNCTION sqldi_perf.set(name text, value double precision) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF sqldi_perf._setting(name) IS NULL THEN
        RAISE undefined_object USING
            MESSAGE = format('there is no setting "%s"', name),
            HINT = 'sqldi_perf.settings lists them.';
    ELSIF NOT (value >= 0 AND value <= 1e9) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s cannot be %s', name, value),
            HINT = 'Give a number from 0 to a billion, or NULL for the default.';
    END IF;
    DELETE FROM sqldi_perf._overrides o WHERE o.name = set.name;
    INSERT INTO sqldi_perf._overrides SELECT name, value WHERE value IS NOT NULL;
END
$$;
COMMENT ON FUNCTION sqldi_perf.set IS 'Change a setting, or with NULL restore its default';
