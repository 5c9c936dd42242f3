-- The four scores in plain SQL. They are the reference for the native functions.

CREATE OR REPLACE FUNCTION sqldi.similarity(
    object regclass, column_name text, a text, b text, b_column text DEFAULT NULL)
RETURNS double precision
LANGUAGE plpgsql STABLE PARALLEL SAFE COST 5000 SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    model sqldi._model_column := sqldi._resolve(object, column_name);
    pair @extschema:vector@.vector[];
BEGIN
    IF b_column IS NULL THEN
        pair := sqldi._vectors_of(model, a, b);
    ELSE
        pair := sqldi._vectors_of(model, a)
            || sqldi._vectors_of(sqldi._resolve(object, b_column), b);
    END IF;
    RETURN sqldi._cosine(pair[1], pair[2]);
END
$$;
COMMENT ON FUNCTION sqldi.similarity(regclass, text, text, text, text) IS
    'Cosine of two values, from -1 to 1';

CREATE OR REPLACE FUNCTION sqldi.semantic_cluster(
    object regclass, column_name text, member text, VARIADIC others text[])
RETURNS double precision
LANGUAGE plpgsql STABLE PARALLEL SAFE COST 5000 SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    vectors @extschema:vector@.vector[];
BEGIN
    IF cardinality(others) = 1 AND starts_with(others[1] COLLATE "C", '{') THEN
        others := sqldi._values_in(object, column_name, others[1]);
    END IF;
    vectors := sqldi._vectors_of(
        sqldi._resolve(object, column_name), VARIADIC member || ARRAY(SELECT unnest(others)));
    RETURN (
        SELECT sqldi._cosine(vectors[1], @extschema:vector@.avg(@extschema:vector@.l2_normalize(other)))
        FROM unnest(vectors[2:]) AS other
        HAVING count(other) = count(*));
END
$$;
COMMENT ON FUNCTION sqldi.semantic_cluster(regclass, text, text, text[]) IS
    'Cosine of the member and the mean of the other values'' unit vectors';

CREATE OR REPLACE FUNCTION sqldi.analogy(
    object regclass, source_column text, target_column text,
    source1 text, target1 text, source2 text, target2 text)
RETURNS double precision
LANGUAGE plpgsql STABLE PARALLEL SAFE COST 10000 SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    sources @extschema:vector@.vector[] :=
        sqldi._vectors_of(sqldi._resolve(object, source_column), source1, source2);
    targets @extschema:vector@.vector[] :=
        sqldi._vectors_of(sqldi._resolve(object, target_column), target1, target2);
BEGIN
    -- 3CosMul (Levy and Goldberg, 2014), with the cosines shifted to be positive.
    RETURN (1 + sqldi._cosine(targets[2], targets[1])) * (1 + sqldi._cosine(targets[2], sources[2]))
        / (2 * (1 + sqldi._cosine(targets[2], sources[1])) + 0.004);
END
$$;
COMMENT ON FUNCTION sqldi.analogy(regclass, text, text, text, text, text, text) IS
    'How well source2 is to target2 as source1 is to target1; higher is better';

CREATE OR REPLACE FUNCTION sqldi.commonality(object regclass, column_name text, value text)
RETURNS double precision
LANGUAGE plpgsql STABLE PARALLEL SAFE COST 5000 SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    model sqldi._model_column := sqldi._resolve(object, column_name);
BEGIN
    RETURN sqldi._cosine(
        (sqldi._vectors_of(model, value))[1], model.centroid::@extschema:vector@.vector);
END
$$;
COMMENT ON FUNCTION sqldi.commonality(regclass, text, text) IS
    'Cosine of a value and the centroid of its column; low means outlier';
