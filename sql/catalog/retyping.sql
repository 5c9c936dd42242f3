-- The changes of a column's type that a model survives.
-- It goes by the types alone, so it cannot tell that a USING has changed the values.

-- Whether a column that was trained as this kind and type still means the same. `labels` shows that
-- the trained type was an enum, which may have been dropped since.
CREATE OR REPLACE FUNCTION sqldi._is_lossless(
    kind text, trained_type regtype, present_type regtype, labels text[] DEFAULT NULL)
RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    strings CONSTANT regtype[] := '{text, varchar, anyenum}';
    was regtype := trained_type;
    now regtype := sqldi._base_type(present_type);
BEGIN
    IF now IS NULL OR was IS NULL OR now = was THEN
        RETURN coalesce(now = was, false);
    END IF;
    IF labels IS NOT NULL OR EXISTS (SELECT FROM pg_type WHERE oid = was AND typtype = 'e') THEN
        was := 'anyenum';
    END IF;
    IF EXISTS (SELECT FROM pg_type WHERE oid = now AND typtype = 'e') THEN
        now := 'anyenum';
    END IF;
    IF now = ANY (strings) THEN
        RETURN NOT (sqldi._kind(kind)).has_positions
            AND was = ANY (strings || '{bpchar, name, uuid, bool, int2, int4, int8}'::regtype[]);
    END IF;
    RETURN now = ANY (CASE
        WHEN was = 'int2'::regtype THEN '{int4, int8, numeric, float4, float8}'
        WHEN was = 'int4'::regtype THEN '{int8, numeric, float8}'
        WHEN was = 'int8'::regtype THEN '{numeric}'
        WHEN was = 'float4'::regtype AND NOT (sqldi._kind(kind)).has_many_tokens THEN '{float8}'
        WHEN was = 'date'::regtype AND (sqldi._kind(kind)).has_positions THEN '{timestamp}'
        ELSE '{}' END::regtype[]);
END
$$;

-- The type that values are read as, after a lossless change. A real has another token once it is a
-- double, so such a column goes on being read as a real.
-- After a refresh, a key or categorical column knows the real 0.1 only as 0.10000000149011612.
CREATE OR REPLACE FUNCTION sqldi._reading_type(kind text, trained_type regtype, present_type regtype)
RETURNS regtype
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN trained_type = 'float4'::regtype AND (sqldi._kind(kind)).has_labels
            THEN trained_type ELSE sqldi._base_type(present_type) END;
