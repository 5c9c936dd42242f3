-- What all of the companion views share.

CREATE SCHEMA sqldi_perf;
COMMENT ON SCHEMA sqldi_perf IS 'The Db2 performance model, over PostgreSQL''s statistics';
GRANT USAGE ON SCHEMA sqldi_perf TO PUBLIC;

CREATE FUNCTION sqldi_perf.schema_version() RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 1;
COMMENT ON FUNCTION sqldi_perf.schema_version IS 'Version of the format of the stored history';

-- The quoted schema of an optional extension that the caller can reach. Such an extension is only
-- ever used through dynamic SQL, so that it can be added, updated and dropped freely.
CREATE FUNCTION sqldi_perf._schema_of(extension name) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT extnamespace::regnamespace::text FROM pg_extension
        WHERE extname = extension AND has_schema_privilege(extnamespace, 'USAGE'));

-- Whether the caller may see what all sessions do, and so the history of it.
CREATE FUNCTION sqldi_perf._may_monitor() RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN pg_has_role('pg_read_all_stats', 'USAGE')
    OR pg_has_role((SELECT nspowner FROM pg_namespace WHERE nspname = 'sqldi_perf'), 'USAGE');

CREATE FUNCTION sqldi_perf._ratio(part double precision, whole double precision)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN part / nullif(whole, 0);

-- Each file adds the thresholds of its own views. Only what the user has changed is dumped.
CREATE TABLE sqldi_perf._defaults (
    name        text PRIMARY KEY,
    value       double precision NOT NULL,
    description text NOT NULL
);

CREATE TABLE sqldi_perf._overrides (
    name  text PRIMARY KEY,
    value double precision NOT NULL
);
GRANT SELECT ON sqldi_perf._defaults, sqldi_perf._overrides TO PUBLIC;

CREATE VIEW sqldi_perf.settings AS
SELECT name, coalesce(o.value, d.value) AS value, d.value AS default_value, d.description
FROM sqldi_perf._defaults d LEFT JOIN sqldi_perf._overrides o USING (name);
GRANT SELECT ON sqldi_perf.settings TO PUBLIC;
COMMENT ON VIEW sqldi_perf.settings IS 'Thresholds and periods. Change one with sqldi_perf.set';
COMMENT ON COLUMN sqldi_perf.settings.name IS 'The setting';
COMMENT ON COLUMN sqldi_perf.settings.value IS 'The value in force';
COMMENT ON COLUMN sqldi_perf.settings.default_value IS 'The value without sqldi_perf.set';
COMMENT ON COLUMN sqldi_perf.settings.description IS 'What it decides';

-- In a view, write (SELECT sqldi_perf._setting('x')), so that it runs once and not for each row.
CREATE FUNCTION sqldi_perf._setting(name text) RETURNS double precision
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT value FROM sqldi_perf.settings s WHERE s.name = _setting.name);

CREATE FUNCTION sqldi_perf.set(name text, value double precision) RETURNS void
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
