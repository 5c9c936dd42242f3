-- Functions that return a column's vocabulary.

CREATE OR REPLACE FUNCTION sqldi._require_count(k integer, things text) RETURNS void
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF k < 0 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'k must not be negative',
            HINT = format('Give the number of %s to return, or NULL for all.', things);
    END IF;
END
$$;

-- The k values of a column that are nearest to a vector, without the tokens in `left_out`.
CREATE OR REPLACE FUNCTION sqldi._nearest(
    object regclass, column_name text, candidates sqldi._model_column,
    query @extschema:vector@.vector, k integer, left_out text[])
RETURNS TABLE (neighbor text, score double precision, rows bigint)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10 SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    has_row text;
    taken bigint;
    passed bigint := 0;
    returned bigint;
BEGIN
    PERFORM sqldi._require_count(k, 'neighbors');
    IF query IS NULL THEN
        RETURN;
    END IF;
    has_row := sqldi._has_row_sql(object, column_name::name, candidates, 'ranked.neighbor');
    -- Sorting the first few is much cheaper than sorting all, which is seldom needed.
    taken := k + CASE WHEN has_row IS NULL THEN 0 ELSE 1000 END::bigint;
    LOOP
        RETURN QUERY EXECUTE format($query$
            SELECT * FROM (
                SELECT token COLLATE "default" AS neighbor, sqldi._cosine(embedding, $1) AS score, rows
                FROM %s
                WHERE column_id = $2 AND token <> ALL ($3 COLLATE "C")
                ORDER BY score DESC NULLS LAST, token COLLATE "C"
                LIMIT $5 OFFSET $6) AS ranked
            WHERE %s LIMIT $4$query$, sqldi._vectors_sql(candidates), coalesce(has_row, 'true'))
        USING query, candidates.column_id, left_out, k, taken, passed;
        GET DIAGNOSTICS returned = ROW_COUNT;
        EXIT WHEN taken IS NULL OR returned = k OR taken >= candidates.tokens;
        k := k - returned;
        passed := taken;
        taken := NULL;
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._portable_most_similar(
    object regclass, column_name text, value text, k integer DEFAULT 10, among text DEFAULT NULL)
RETURNS TABLE (neighbor text, score double precision, rows bigint)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    model sqldi._model_column := sqldi._resolve(object, column_name);
    candidates sqldi._model_column := sqldi._resolve(object, coalesce(among, column_name));
BEGIN
    RETURN QUERY SELECT * FROM sqldi._nearest(
        object, coalesce(among, column_name), candidates, (sqldi._vectors_of(model, value))[1], k,
        CASE WHEN candidates.column_id = model.column_id THEN sqldi._tokens_in(model, value)
             ELSE '{}' END);
END
$$;
COMMENT ON FUNCTION sqldi._portable_most_similar IS 'sqldi.most_similar in plain SQL';

CREATE OR REPLACE FUNCTION sqldi.most_similar(
    object regclass, column_name text, value text, k integer DEFAULT 10, among text DEFAULT NULL)
RETURNS TABLE (neighbor text, score double precision, rows bigint)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY SELECT * FROM sqldi._portable_most_similar(object, column_name, value, k, among);
END
$$;
COMMENT ON FUNCTION sqldi.most_similar(regclass, text, text, integer, text) IS
    'The k values most like this one, exactly, from its own column or the one that among names';

CREATE OR REPLACE FUNCTION sqldi.embeddings(object regclass, column_name text)
RETURNS TABLE (value text, rows bigint, embedding @extschema:vector@.vector)
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    model sqldi._model_column := sqldi._resolve(object, column_name);
BEGIN
    RETURN QUERY EXECUTE format(
        'SELECT token, rows, embedding::%s FROM %s WHERE column_id = $1',
        pg_typeof(embedding), sqldi._vectors_sql(model))
    USING model.column_id;
END
$$;
COMMENT ON FUNCTION sqldi.embeddings IS 'Every trained value of a column, with its stored vector';
