-- From a position back to a value: the reverse of sql/catalog/positions.sql.

-- A column's type modifier, which may be its domain's.
CREATE OR REPLACE FUNCTION sqldi._type_modifier(object regclass, column_name text) RETURNS integer
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (
    WITH RECURSIVE layer (type, modifier) AS (
        SELECT atttypid, atttypmod FROM pg_attribute
        WHERE attrelid = object AND attname = column_name::name
        UNION ALL
        SELECT typbasetype, typtypmod FROM pg_type JOIN layer ON oid = type WHERE typtype = 'd')
    SELECT max(modifier) FROM layer);

-- The nearest value of the type, as text that casts to it. With `upwards` it is the least value that
-- is not below the position, which parts the column's values exactly as a cut there does.
CREATE OR REPLACE FUNCTION sqldi._position_text(
    place double precision, type regtype, modifier integer, origin numeric,
    upwards boolean DEFAULT false)
RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
SET extra_float_digits = 1 SET DateStyle = 'ISO, YMD' SET IntervalStyle = 'iso_8601'
SET TimeZone = 'UTC'
AS $$
DECLARE
    is_whole boolean := type = ANY ('{int2, int4, int8}'::regtype[]);
    -- A cast keeps 15 digits. That hides a sum's rounding, but is too few for these types.
    amount numeric := CASE WHEN type IN ('numeric'::regtype, 'money'::regtype) THEN place::numeric
                           ELSE place::text::numeric END + coalesce(origin, 0);
    step numeric := CASE
        WHEN is_whole THEN 1
        WHEN type = 'numeric'::regtype THEN
            CASE WHEN modifier >= 4 THEN ('1e' || 1024 - ((modifier - 4) & 2047 # 1024))::numeric END
        WHEN type = 'money'::regtype THEN 0.01
        WHEN type = 'date'::regtype THEN 86400
        ELSE ('1e-' || least(modifier & 65535, 6))::numeric END;
    span interval;
BEGIN
    IF type = 'float8'::regtype AND upwards AND length(trim_scale(place::numeric)::text) < 13 THEN
        -- A cut between two short numbers, but for the rounding of their mean.
        RETURN place::numeric::float8::text;
    ELSIF type = 'float8'::regtype OR type = 'float4'::regtype AND upwards OR place IS NULL THEN
        RETURN place::text;
    ELSIF type = 'float4'::regtype THEN
        RETURN CASE WHEN abs(place) < 1e-45 THEN 0 ELSE place::float4 END::text;
    END IF;
    amount := coalesce(step * CASE WHEN upwards THEN ceil(amount / step) ELSE round(amount / step) END,
                       trim_scale(amount));
    IF is_whole THEN
        RETURN least(greatest(amount, -9223372036854775808), 9223372036854775807)::text;
    ELSIF type = 'numeric'::regtype THEN
        RETURN amount::text;
    ELSIF type = 'money'::regtype THEN
        RETURN (amount / sqldi._money_amount(1::money))::money::text;
    END IF;
    span := make_interval(days => div(amount, 86400)::integer, secs => (amount % 86400)::float8);
    RETURN CASE type
        WHEN 'interval'::regtype THEN span::text
        WHEN 'date'::regtype THEN (date '1970-01-01' + div(amount, 86400)::integer)::text
        WHEN 'timestamp'::regtype THEN (timestamp '1970-01-01' + span)::text
        WHEN 'timestamptz'::regtype THEN (timestamptz '1970-01-01 00:00+00' + span)::text
        WHEN 'time'::regtype THEN CASE amount WHEN 86400 THEN '24:00:00' ELSE span::time::text END
        ELSE span::time::text || '+00' END;
END
$$;
