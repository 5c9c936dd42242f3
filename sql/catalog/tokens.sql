-- How a key or categorical value becomes a token. Stored models depend on every detail: a change
-- here needs a new _token_version() and a way to read the old one.

-- The latest definition. A model keeps the one that it was trained with.
CREATE OR REPLACE FUNCTION sqldi._token_version() RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 2;

CREATE OR REPLACE FUNCTION sqldi._base_type(type regtype) RETURNS regtype
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    base oid;
BEGIN
    LOOP
        SELECT typbasetype INTO base FROM pg_type WHERE oid = type AND typtype = 'd';
        EXIT WHEN NOT FOUND;
        type := base;
    END LOOP;
    RETURN type;
END
$$;

-- PL/pgSQL plans a statement when it first runs, so each branch need only be valid for its type.
CREATE OR REPLACE FUNCTION sqldi.token(value anyelement) RETURNS text
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
SET DateStyle = 'ISO, YMD'
SET TimeZone = 'UTC'
SET IntervalStyle = 'iso_8601'
SET extra_float_digits = 1
SET bytea_output = 'hex'
SET lc_monetary = 'C'
AS $$
DECLARE
    -- COALESCE with an untyped NULL strips domains.
    type regtype := pg_typeof(coalesce(value, NULL));
BEGIN
    IF type = 'numeric'::regtype THEN
        RETURN CASE WHEN abs(value) < 'Infinity' THEN trim_scale(value)::text END;
    ELSIF type IN ('real'::regtype, 'double precision'::regtype) THEN
        RETURN CASE WHEN value = 0 THEN '0' WHEN abs(value) < 'Infinity' THEN value::text END;
    ELSIF type IN ('date'::regtype, 'timestamp'::regtype, 'timestamptz'::regtype) THEN
        RETURN CASE WHEN isfinite(value) THEN value::text END;
    ELSIF type = 'interval'::regtype THEN
        RETURN CASE WHEN isfinite(value) THEN justify_interval(value)::text END;
    ELSIF type = 'timetz'::regtype THEN
        RETURN (value AT TIME ZONE 'UTC')::text;
    ELSIF (SELECT typname FROM pg_type WHERE oid = type) = 'citext' THEN
        RETURN lower(value::text COLLATE "default");
    END IF;
    RETURN value::text;
END
$$;
COMMENT ON FUNCTION sqldi.token IS
    'The token of a key or categorical value: its text, free of session settings, scale and padding';

-- An SQL expression equal to sqldi.token(expression), and much cheaper for the common types.
CREATE OR REPLACE FUNCTION sqldi._token_sql(expression text, type regtype) RETURNS text
LANGUAGE sql STABLE STRICT PARALLEL SAFE
RETURN format(
    CASE
        WHEN type = ANY ('{text, varchar, bpchar, name, int2, int4, int8, uuid, bool}'::regtype[])
            OR (SELECT typtype FROM pg_type WHERE oid = type) = 'e'
            THEN '%s::pg_catalog.text'
        WHEN type = 'numeric'::regtype
            THEN 'CASE WHEN pg_catalog.abs(%1$s) < ''Infinity'' '
                 'THEN pg_catalog.trim_scale(%1$s)::pg_catalog.text END'
        ELSE 'sqldi.token(%s)'
    END, expression);

-- The token of a value that is given as text, which is read under the caller's settings.
-- NULL where the column's type cannot hold the value without loss.
CREATE OR REPLACE FUNCTION sqldi._token_of(value text, type regtype) RETURNS text
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    token text;
BEGIN
    IF type = ANY ('{text, varchar, name}'::regtype[]) THEN
        RETURN value;
    ELSIF type = ANY ('{int2, int4, int8, numeric}'::regtype[]) THEN
        -- 125.6 is not rounded, and so matches no value of an integer column.
        RETURN CASE WHEN abs(value::numeric) < 'Infinity' THEN trim_scale(value::numeric)::text END;
    ELSIF type = ANY ('{float4, float8}'::regtype[]) THEN
        IF NOT pg_input_is_valid(value, type::text) AND pg_input_is_valid(value, 'numeric') THEN
            RETURN NULL;
        ELSIF type = 'float8'::regtype THEN
            RETURN sqldi.token(value::float8);
        END IF;
        token := sqldi.token(value::float4);
        RETURN CASE WHEN value::float8 IN (token::float8, value::float4) THEN token END;
    ELSIF type = 'date'::regtype THEN
        IF pg_input_is_valid(value, 'timestamp') AND value::timestamp <> value::date THEN
            RETURN NULL;
        END IF;
        RETURN sqldi.token(value::date);
    END IF;
    EXECUTE format('SELECT sqldi.token($1::%s)', format_type(type, -1)) INTO token USING value;
    RETURN token;
END
$$;
