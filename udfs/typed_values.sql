-- Overloads that take numbers, dates and the like where the functions before them take text.
-- PostgreSQL prefers text for an untyped literal or parameter, so those never come here.

-- The value as text that its model column reads back without loss, as model/tokenizer.c spells it.
CREATE OR REPLACE FUNCTION sqldi._as_text(object regclass, column_name text, value anyelement)
RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- COALESCE with an untyped NULL strips domains.
    type regtype := pg_typeof(coalesce(value, NULL));
    category "char" := (SELECT typcategory FROM pg_type WHERE oid = type);
    column_type regtype;
BEGIN
    IF category IN ('N', 'S') AND type NOT IN ('real'::regtype, 'double precision'::regtype) THEN
        RETURN value::text;
    END IF;
    column_type := (sqldi._resolve(object, column_name)).column_type;
    IF category IN ('A', 'C', 'P') THEN
        PERFORM sqldi._require_same_shape(type, column_type, column_name);
    ELSIF type = 'timestamptz'::regtype AND column_type IN ('date'::regtype, 'timestamp'::regtype)
    THEN
        RETURN value::text;
    END IF;
    RETURN sqldi.token(value);
END
$$;

-- Each overload is made from the text form, and calls it. A similarity's two values, and an
-- analogy's two pairs, may be of different types, so they take types of different families.
DO $$
DECLARE
    overload record;
    typed record;
    parameters text;
    arguments text;
BEGIN
    FOR overload IN
        SELECT name, types, oid, proargnames[:pronargs] AS names, proretset, procost
        FROM (VALUES ('most_similar', '{value}', NULL), ('commonality', '{value}', NULL),
                     ('explain_commonality', '{value}', NULL),
                     ('similarity', '{a}', '{b}'), ('explain_similarity', '{a}', '{b}'),
                     ('analogy', '{source1, source2}', '{target1, target2}'))
                AS function (name, first, second)
        JOIN pg_proc ON pronamespace = 'sqldi'::regnamespace AND proname = name
            AND NOT proargtypes::regtype[] && '{anycompatible, anyelement, jsonb}'
        CROSS JOIN LATERAL (
            SELECT jsonb_object_agg(parameter, type)
            FROM (VALUES (1, first, 'anycompatible'), (2, second, 'anycompatible'),
                         (3, first, 'anycompatible'), (3, second, 'anyelement'))
                    AS choice (number, parameters, type),
                 unnest(choice.parameters::text[]) AS parameter
            WHERE number = 1 OR second IS NOT NULL
            GROUP BY number) AS chosen (types)
    LOOP
        parameters := pg_get_function_arguments(overload.oid);
        arguments := array_to_string(overload.names, ', ');
        FOR typed IN
            SELECT key AS name, value AS type,
                   CASE WHEN key = 'b' THEN 'coalesce(b_column, column_name)'
                        WHEN key LIKE 'source_' THEN 'source_column'
                        WHEN key LIKE 'target_' THEN 'target_column'
                        ELSE 'column_name' END AS model_column
            FROM jsonb_each_text(overload.types)
        LOOP
            parameters := replace(parameters, format(', %s text', typed.name),
                                  format(', %s %s', typed.name, typed.type));
            arguments := regexp_replace(
                arguments, format('\m%s\M', typed.name),
                format('sqldi._as_text(object, %s, %s)', typed.model_column, typed.name));
        END LOOP;
        EXECUTE format(
            'CREATE OR REPLACE FUNCTION sqldi.%I(%s) RETURNS %s LANGUAGE sql STABLE PARALLEL SAFE '
            'COST %s %s SET search_path = pg_catalog, pg_temp AS %L',
            overload.name, parameters, pg_get_function_result(overload.oid), overload.procost,
            CASE WHEN overload.proretset THEN 'ROWS 10' END,
            format('SELECT * FROM sqldi.%I(%s)', overload.name, arguments));
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION sqldi.semantic_cluster(
    object regclass, column_name text, member anyelement, VARIADIC others text[])
RETURNS double precision
LANGUAGE sql STABLE PARALLEL SAFE COST 5000 SET search_path = pg_catalog, pg_temp
AS 'SELECT sqldi.semantic_cluster($1, $2, sqldi._as_text($1, $2, member), VARIADIC others)';

-- The member is the first number. With a parameter of its own, a call with VARIADIC $1 would match.
CREATE OR REPLACE FUNCTION sqldi.semantic_cluster(
    object regclass, column_name text, VARIADIC numbers numeric[])
RETURNS double precision
LANGUAGE plpgsql STABLE PARALLEL SAFE COST 5000 SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF cardinality(numbers) < 2 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'a cluster needs a member and at least one other value',
            HINT = 'Give the other values after the member.';
    END IF;
    RETURN sqldi.semantic_cluster(object, column_name, numbers[1]::text, VARIADIC numbers[2:]::text[]);
END
$$;

-- These two take an array without VARIADIC. Their column_name is a varchar, which PostgreSQL likes
-- less than text, so that a call that also matches a form above is not ambiguous.
CREATE OR REPLACE FUNCTION sqldi.semantic_cluster(
    object regclass, column_name varchar, member anycompatible, others text[])
RETURNS double precision
LANGUAGE sql STABLE PARALLEL SAFE COST 5000 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT sqldi.semantic_cluster(
        object, column_name::text, sqldi._as_text(object, column_name, member),
        VARIADIC CASE typcategory WHEN 'A' THEN ARRAY[others::text] ELSE others END)
    FROM pg_type WHERE oid = (sqldi._resolve(object, column_name)).column_type
$$;

CREATE OR REPLACE FUNCTION sqldi.semantic_cluster(
    object regclass, column_name varchar, member anycompatible, others numeric[])
RETURNS double precision
LANGUAGE sql STABLE PARALLEL SAFE COST 5000 SET search_path = pg_catalog, pg_temp
AS 'SELECT sqldi.semantic_cluster($1, $2, sqldi._as_text($1, $2, member), others::text[])';
