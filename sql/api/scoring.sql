-- The native scoring functions. The planner replaces each call of a public one with its bound
-- form, which names the object and the columns (see extension/src/planner).

CREATE OR REPLACE FUNCTION sqldi._unbound_support(internal) RETURNS internal
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sqldi_unbound_support';

-- "any" takes every value, but leaves a driver's untyped $1 without a type. So each function has
-- an overload for every way of putting text in place of "any".
DO $$
DECLARE
    overload record;
BEGIN
    FOR overload IN
        SELECT name, result, description,
               (SELECT string_agg(
                    CASE WHEN n = arity AND name = 'ai_semantic_cluster'
                         THEN 'VARIADIC ' || CASE WHEN is_text THEN 'text[]' ELSE '"any"' END
                         WHEN is_text THEN 'text'
                         ELSE '"any"' END, ', ' ORDER BY n)
                FROM generate_series(1, arity) AS n,
                     LATERAL (SELECT (mask >> (n - 1)) & 1 = 1) AS bit (is_text)) AS parameters
        FROM (VALUES
            ('ai_similarity', 2, 'double precision', '(a, b): cosine of two values or rows, from -1 to 1'),
            ('ai_semantic_cluster', 2, 'double precision',
             '(member, v1, v2, ...): cosine of the member and the mean of the others'),
            ('ai_analogy', 4, 'double precision',
             '(source1, target1, source2, target2): how well the second pair is like the first'),
            ('ai_commonality', 1, 'double precision',
             '(x): cosine of a value or row and the centroid of its kind; low means outlier'),
            ('using_model_column', 2, 'text',
             '(value, model_column): as an argument of an ai_ function, look the value up there')
        ) AS function (name, arity, result, description),
        generate_series(0, (1 << arity) - 1) AS mask
    LOOP
        EXECUTE format(
            'CREATE OR REPLACE FUNCTION @extschema@.%I(%s) RETURNS %s LANGUAGE c STABLE '
            'PARALLEL SAFE SUPPORT sqldi._unbound_support AS %L, %L',
            overload.name, overload.parameters, overload.result,
            'MODULE_PATHNAME', 'sqldi_' || overload.name);
        EXECUTE format('COMMENT ON FUNCTION @extschema@.%I(%s) IS %L',
                       overload.name, overload.parameters, overload.description);
    END LOOP;
END
$$;

-- For VARIADIC $1. PostgreSQL allows the keyword in a call of a function that is not variadic.
CREATE OR REPLACE FUNCTION @extschema@.ai_semantic_cluster(text, sqldi.value_list)
RETURNS double precision LANGUAGE c STABLE PARALLEL SAFE SUPPORT sqldi._unbound_support
AS 'MODULE_PATHNAME', 'sqldi_ai_semantic_cluster';

CREATE OR REPLACE FUNCTION @extschema@.ai_semantic_cluster("any", sqldi.value_list)
RETURNS double precision LANGUAGE c STABLE PARALLEL SAFE SUPPORT sqldi._unbound_support
AS 'MODULE_PATHNAME', 'sqldi_ai_semantic_cluster';

-- Not STRICT: a missing model or right is an error whatever the values are.
CREATE OR REPLACE FUNCTION sqldi._similarity(regclass, text[], VARIADIC "any")
RETURNS double precision
LANGUAGE c STABLE PARALLEL SAFE COST 5 AS 'MODULE_PATHNAME', 'sqldi_similarity';

CREATE OR REPLACE FUNCTION sqldi._semantic_cluster(regclass, text[], VARIADIC "any")
RETURNS double precision
LANGUAGE c STABLE PARALLEL SAFE COST 5 AS 'MODULE_PATHNAME', 'sqldi_semantic_cluster';

CREATE OR REPLACE FUNCTION sqldi._semantic_cluster_of_array(regclass, text[], "any", "any")
RETURNS double precision
LANGUAGE c STABLE PARALLEL SAFE COST 5 AS 'MODULE_PATHNAME', 'sqldi_semantic_cluster_of_array';

CREATE OR REPLACE FUNCTION sqldi._analogy(regclass, text[], VARIADIC "any") RETURNS double precision
LANGUAGE c STABLE PARALLEL SAFE COST 5 AS 'MODULE_PATHNAME', 'sqldi_analogy';

CREATE OR REPLACE FUNCTION sqldi._commonality(regclass, text[], VARIADIC "any")
RETURNS double precision
LANGUAGE c STABLE PARALLEL SAFE COST 5 AS 'MODULE_PATHNAME', 'sqldi_commonality';

-- These are not bound: the row's type says which model they use. They are not STRICT either.
CREATE OR REPLACE FUNCTION @extschema@.ai_predict("any", text) RETURNS text
LANGUAGE c STABLE PARALLEL SAFE COST 50 AS 'MODULE_PATHNAME', 'sqldi_ai_predict';
COMMENT ON FUNCTION @extschema@.ai_predict IS
    '(row, column_name): the column''s likeliest value, or a number''s expected value, as text';

CREATE OR REPLACE FUNCTION @extschema@.ai_probability("any", text, text) RETURNS double precision
LANGUAGE c STABLE PARALLEL SAFE COST 50 AS 'MODULE_PATHNAME', 'sqldi_ai_probability';
COMMENT ON FUNCTION @extschema@.ai_probability("any", text, text) IS
    '(row, column_name, value): the chance of that value, or of its bucket';

CREATE OR REPLACE FUNCTION @extschema@.ai_probability("any", text, "any") RETURNS double precision
LANGUAGE c STABLE PARALLEL SAFE COST 50 AS 'MODULE_PATHNAME', 'sqldi_ai_probability';
COMMENT ON FUNCTION @extschema@.ai_probability("any", text, "any") IS
    '(row, column_name, value): the same for a value of any type';

CREATE OR REPLACE FUNCTION @extschema@.ai_surprise("any", text) RETURNS double precision
LANGUAGE c STABLE PARALLEL SAFE COST 50 AS 'MODULE_PATHNAME', 'sqldi_ai_surprise';
COMMENT ON FUNCTION @extschema@.ai_surprise IS
    '(row, column_name): how likely the cell is wrong, from 0 to 1';

-- What the library needs of a predicted column. It reads the two parts itself, as rows ask for them.
CREATE OR REPLACE FUNCTION sqldi._native_predictor(
    object regclass, column_name text, OUT column_id smallint, OUT modifier integer,
    OUT definition jsonb, OUT has_key boolean, OUT votes regclass, OUT codes regclass)
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT (model).column_id, modifier, definition,
           EXISTS (SELECT FROM sqldi._readable_columns c
                   WHERE c.object = p.object AND is_deployed AND (sqldi._kind(kind)).is_key),
           sqldi._trusted_part(model, 'votes'), sqldi._trusted_part(model, 'codes')
    FROM sqldi._defined_predictor(object, column_name) AS p;
END;

-- Raises the error that a row with this value in the column would get.
CREATE OR REPLACE FUNCTION sqldi._require_value(object regclass, column_name text, value text)
RETURNS bigint
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT count(*) FROM sqldi._row_tokens(object, jsonb_build_object(
    column_name, CASE WHEN (sqldi._resolve(object, column_name)).column_type = ANY ('{json, jsonb}'::regtype[])
                      THEN value ELSE to_jsonb(value)::text END::jsonb)));

-- This replaces the portable one. sqldi._portable_most_similar stays, as the reference.
CREATE OR REPLACE FUNCTION sqldi.most_similar(
    object regclass, column_name text, value text, k integer DEFAULT 10, among text DEFAULT NULL)
RETURNS TABLE (neighbor text, score double precision, rows bigint)
LANGUAGE c STABLE PARALLEL SAFE COST 10000 ROWS 10 AS 'MODULE_PATHNAME', 'sqldi_most_similar';

-- The columns that a row is read with.
CREATE OR REPLACE FUNCTION sqldi._row_columns(object regclass) RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN ARRAY(
    SELECT column_name::text FROM sqldi._readable_columns c
    WHERE c.object = _row_columns.object AND is_deployed AND NOT (sqldi._kind(kind)).is_key
    ORDER BY column_id);

CREATE OR REPLACE FUNCTION sqldi._most_similar_to(
    object regclass, column_name text, embedding real[], k integer)
RETURNS TABLE (neighbor text, score double precision, rows bigint)
LANGUAGE c STABLE PARALLEL SAFE COST 10000 ROWS 10 AS 'MODULE_PATHNAME', 'sqldi_most_similar_to';

-- This replaces the portable one too. It reads the jsonb in the same way, and ranks on the kernels.
CREATE OR REPLACE FUNCTION sqldi.rows_like(object regclass, "row" jsonb, k integer DEFAULT 10)
RETURNS TABLE (neighbor text, score double precision, rows bigint)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY SELECT * FROM sqldi._most_similar_to(
        object, sqldi._key_name(object), sqldi.embedding(object, "row")::real[], k);
END
$$;

-- Reads using_model_column's second argument where it is a string, such as '"Vendor"'.
CREATE OR REPLACE FUNCTION sqldi._column_name(identifier text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    parts text[];
BEGIN
    -- sqldi._resolve reads the name of a composite key.
    parts := CASE WHEN starts_with(identifier COLLATE "C", '(') THEN ARRAY[identifier]
                  ELSE parse_ident(identifier) END;
    IF cardinality(parts) <> 1 THEN
        RAISE invalid_name USING
            MESSAGE = format('%L is not the name of one column', identifier),
            HINT = 'Leave out the table, or pass the column itself instead of a string.';
    END IF;
    RETURN parts[1];
END
$$;

CREATE OR REPLACE FUNCTION sqldi._invalidate_plans() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'sqldi_invalidate_plans';

CREATE OR REPLACE TRIGGER invalidate_plans
    AFTER INSERT OR UPDATE OF deployed_model OR DELETE ON sqldi._objects
    FOR EACH ROW EXECUTE FUNCTION sqldi._invalidate_plans();

-- A session keeps what it has resolved until a change is announced: see model/epoch.h.
CREATE OR REPLACE TRIGGER announce_change AFTER UPDATE ON sqldi._objects
    FOR EACH ROW EXECUTE FUNCTION sqldi._invalidate_plans();
CREATE OR REPLACE TRIGGER announce_change AFTER UPDATE OR DELETE ON sqldi._models
    FOR EACH ROW EXECUTE FUNCTION sqldi._invalidate_plans();
CREATE OR REPLACE TRIGGER announce_change AFTER INSERT OR UPDATE OR DELETE ON sqldi._columns
    FOR EACH ROW EXECUTE FUNCTION sqldi._invalidate_plans();

-- Migration scripts often turn ordinary triggers off, by session_replication_role.
ALTER TABLE sqldi._objects
    ENABLE ALWAYS TRIGGER invalidate_plans, ENABLE ALWAYS TRIGGER announce_change;
ALTER TABLE sqldi._models ENABLE ALWAYS TRIGGER announce_change;
ALTER TABLE sqldi._columns ENABLE ALWAYS TRIGGER announce_change;
