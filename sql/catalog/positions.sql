-- How a value of a numeric column becomes a position, the double that buckets are cut on: a number
-- is its own position, and a date or a time is its seconds since 1970 or since midnight.
--
-- A column whose values differ only in digits that a double loses has an origin, which is taken
-- off first.

CREATE OR REPLACE FUNCTION sqldi._numeric_position(value numeric) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN abs(value) < 1e-300 THEN 0
    WHEN abs(value) < 1e300 THEN value::float8
    WHEN abs(value) < 'Infinity' THEN sign(value)::float8 * 1e300::float8
END;

-- A cast would put the decimal point where lc_monetary has it. This always gives two decimals.
CREATE OR REPLACE FUNCTION sqldi._money_amount(value money) RETURNS numeric
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ('x' || encode(cash_send(value), 'hex'))::bit(64)::bigint * 0.01;

-- An SQL expression for the position, which yields NULL for NaN and infinity. The function returns
-- NULL for a type that has no positions. If the column's type modifier is given, the expression may
-- yield a numeric that rounds to the position, since that is several times cheaper to send.
CREATE OR REPLACE FUNCTION sqldi._position_sql(
    expression text, type regtype, origin numeric, modifier integer DEFAULT -1)
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN format(
    CASE
        WHEN type = ANY ('{int2, int4, int8, numeric}'::regtype[]) AND origin IS NOT NULL
            THEN 'sqldi._numeric_position(%s - %L::pg_catalog.numeric)'
        WHEN type = ANY ('{int2, int4, int8}'::regtype[])
            THEN '%s::pg_catalog.float8'
        WHEN type = 'numeric'::regtype AND format_type(type, modifier) ~ '[(][0-9]{1,2},[0-9]{1,2}[)]'
            THEN 'NULLIF(%s, ''NaN'')'
        WHEN type = 'money'::regtype
            THEN 'sqldi._numeric_position(sqldi._money_amount(%s))'
        WHEN type = 'numeric'::regtype
            THEN 'sqldi._numeric_position(%s::pg_catalog.numeric)'
        WHEN type = ANY ('{float4, float8}'::regtype[])
            THEN 'CASE WHEN pg_catalog.abs(%1$s) < ''Infinity'' THEN %1$s::pg_catalog.float8 END'
        WHEN type = 'date'::regtype
            THEN 'CASE WHEN pg_catalog.isfinite(%1$s) '
                 'THEN (%1$s - DATE ''1970-01-01'') * 86400::pg_catalog.float8 END'
        WHEN type = ANY ('{timestamp, timestamptz, interval}'::regtype[])
            THEN 'CASE WHEN pg_catalog.isfinite(%1$s) THEN pg_catalog.date_part(''epoch'', %1$s) END'
        WHEN type = ANY ('{time, timetz}'::regtype[])
            THEN 'pg_catalog.date_part(''epoch'', %s)'
    END, expression, origin);

-- The position of a value that is given as text. It is not rounded to the column's type first.
CREATE OR REPLACE FUNCTION sqldi._position_of(value text, type regtype, origin numeric)
RETURNS double precision
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    result float8;
BEGIN
    IF type = ANY ('{int2, int4, int8, numeric}'::regtype[])
        OR type = ANY ('{float4, float8}'::regtype[]) AND NOT pg_input_is_valid(value, 'float8')
    THEN
        RETURN sqldi._numeric_position(value::numeric - coalesce(origin, 0));
    ELSIF type = 'float4'::regtype AND NOT pg_input_is_valid(value, 'float4') THEN
        type := 'float8';
    ELSIF type = 'date'::regtype AND pg_input_is_valid(value, 'timestamp') THEN
        type := 'timestamp';
    END IF;
    EXECUTE 'SELECT ' || sqldi._position_sql(format('$1::%s', type), type, origin)
        INTO result USING value;
    RETURN result;
END
$$;

-- Puts a time of day into the 24 hours from day_start. Any other column has no day_start.
CREATE OR REPLACE FUNCTION sqldi._on_clock(place double precision, day_start double precision)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN day_start IS NULL THEN place
    ELSE round((place - floor(place / 86400) * 86400) * 1e6) / 1e6
         + CASE WHEN place - floor(place / 86400) * 86400 < day_start THEN 86400 ELSE 0 END
END;

-- A position's bucket, then a timestamp's hour and weekday, then a mark if it is far from all that
-- training saw. The arguments are described in sql/steps/0.2.0/numbers.sql.
CREATE OR REPLACE FUNCTION sqldi._position_tokens(
    place double precision, bucket_tokens text[], cuts double precision[],
    near_bounds double precision[], week_tokens text[])
RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT array_remove(ARRAY[
        bucket_tokens[width_bucket(place, cuts) + 1], week_tokens[hour + 1], week_tokens[hour + 169],
        CASE WHEN passed % 2 = 0 THEN 'outlying range ' || passed / 2 + 1 END], NULL)
    FROM (VALUES (width_bucket(place, near_bounds),
                  CASE WHEN week_tokens IS NOT NULL
                       THEN (floor(place / 3600)::bigint % 168 + 168) % 168 END)) AS cell (passed, hour);
END;
