-- What `sqldi translate` writes where Db2's result depends on a type that the query does not show.

CREATE OR REPLACE FUNCTION sqldi.db2_add(start date, span interval) RETURNS date
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (start + span)::date;
COMMENT ON FUNCTION sqldi.db2_add(date, interval) IS 'A sum in which a date stays a date';

CREATE OR REPLACE FUNCTION sqldi.db2_add(start timestamp, span interval) RETURNS timestamp
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN start + span;
COMMENT ON FUNCTION sqldi.db2_add(timestamp, interval) IS 'The plain sum';

CREATE OR REPLACE FUNCTION sqldi.db2_add(start timestamptz, span interval) RETURNS timestamptz
LANGUAGE sql STABLE PARALLEL SAFE
RETURN start + span;
COMMENT ON FUNCTION sqldi.db2_add(timestamptz, interval) IS 'The plain sum';

CREATE OR REPLACE FUNCTION sqldi._db2_digits(span interval) RETURNS numeric
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN extract(year FROM span) * 1e10 + extract(month FROM span) * 1e8 + extract(day FROM span) * 1e6
     + extract(hour FROM span) * 1e4 + extract(minute FROM span) * 1e2 + extract(second FROM span);

CREATE OR REPLACE FUNCTION sqldi.db2_minus(a date, b date) RETURNS numeric
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN div(sqldi._db2_digits(age(a::timestamp, b::timestamp)), 1e6);
COMMENT ON FUNCTION sqldi.db2_minus(date, date) IS 'The time between, as the number yyyymmdd';

CREATE OR REPLACE FUNCTION sqldi.db2_minus(a timestamptz, b timestamptz) RETURNS numeric
LANGUAGE sql STABLE PARALLEL SAFE
RETURN sqldi._db2_digits(age(a::timestamp, b::timestamp));
COMMENT ON FUNCTION sqldi.db2_minus(timestamptz, timestamptz) IS 'The same, as yyyymmddhhmmss.nnnnnn';

CREATE OR REPLACE FUNCTION sqldi.db2_minus(a timestamp, b timestamp) RETURNS numeric
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN sqldi._db2_digits(age(a, b));
COMMENT ON FUNCTION sqldi.db2_minus(timestamp, timestamp) IS 'The same, as yyyymmddhhmmss.nnnnnn';

CREATE OR REPLACE FUNCTION sqldi.db2_minus(a time, b time) RETURNS numeric
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN trunc(sqldi._db2_digits(a - b));
COMMENT ON FUNCTION sqldi.db2_minus(time, time) IS 'The same, as hhmmss';

CREATE OR REPLACE FUNCTION sqldi.db2_number(value numeric) RETURNS numeric
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN value::numeric;
COMMENT ON FUNCTION sqldi.db2_number(numeric) IS 'The number as it is';

CREATE OR REPLACE FUNCTION sqldi.db2_number(value bigint) RETURNS numeric
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN value::numeric;
COMMENT ON FUNCTION sqldi.db2_number(bigint) IS 'The number as it is';

CREATE OR REPLACE FUNCTION sqldi.db2_number(value real) RETURNS numeric
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN value::numeric;
COMMENT ON FUNCTION sqldi.db2_number(real) IS 'The number as it is';

CREATE OR REPLACE FUNCTION sqldi.db2_number(value double precision) RETURNS numeric
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN value::numeric;
COMMENT ON FUNCTION sqldi.db2_number(double precision) IS 'The number as it is';

CREATE OR REPLACE FUNCTION sqldi.db2_number(value text) RETURNS numeric
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN value::numeric;
COMMENT ON FUNCTION sqldi.db2_number(text) IS 'The number as it is';

CREATE OR REPLACE FUNCTION sqldi.db2_number(value date) RETURNS numeric
LANGUAGE sql STABLE PARALLEL SAFE
RETURN to_char(value::timestamp, 'YYYYMMDD')::numeric;
COMMENT ON FUNCTION sqldi.db2_number(date) IS 'The number yyyymmdd';

CREATE OR REPLACE FUNCTION sqldi.db2_number(value time) RETURNS numeric
LANGUAGE sql STABLE PARALLEL SAFE
RETURN to_char(value::interval, 'HH24MISS')::numeric;
COMMENT ON FUNCTION sqldi.db2_number(time) IS 'The number hhmmss';

CREATE OR REPLACE FUNCTION sqldi.db2_number(value timestamp) RETURNS numeric
LANGUAGE sql STABLE PARALLEL SAFE
RETURN to_char(value, 'YYYYMMDDHH24MISS.US')::numeric;
COMMENT ON FUNCTION sqldi.db2_number(timestamp) IS 'The number yyyymmddhhmmss.nnnnnn';

CREATE OR REPLACE FUNCTION sqldi.db2_char(value anyelement, style text DEFAULT 'ISO') RETURNS text
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    CASE sqldi._base_type(pg_typeof(value))
    WHEN 'date'::regtype THEN
        RETURN to_char(value::timestamp, CASE style
            WHEN 'USA' THEN 'MM/DD/YYYY' WHEN 'EUR' THEN 'DD.MM.YYYY' ELSE 'YYYY-MM-DD' END);
    WHEN 'time'::regtype THEN
        RETURN to_char(value::interval, CASE style
            WHEN 'USA' THEN 'HH12:MI AM' WHEN 'JIS' THEN 'HH24:MI:SS' ELSE 'HH24.MI.SS' END);
    WHEN 'timestamp'::regtype, 'timestamptz'::regtype THEN
        RETURN to_char(value, 'YYYY-MM-DD-HH24.MI.SS.US');
    WHEN 'numeric'::regtype THEN
        RETURN regexp_replace(value::text, '^(-?)0[.]', '\1.');
    ELSE
        RETURN value::text;
    END CASE;
END
$$;
COMMENT ON FUNCTION sqldi.db2_char(anyelement, text) IS 'Db2''s CHAR, without its padding';
