-- Scores of a row that is given as jsonb, in plain SQL. They are the reference for the native ones.

-- What each of a column's cells adds to its row, and which of its tokens are new to the model.
-- The planner cannot tell how many tokens there are, and a nested loop would take their square.
CREATE OR REPLACE FUNCTION sqldi._cell_vectors(model sqldi._model_column, cells sqldi._row_cell[])
RETURNS TABLE (place integer, total @extschema:vector@.vector, new_tokens text[])
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 1
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
SET enable_nestloop = off SET jit = off
AS $$
BEGIN
    RETURN QUERY
    SELECT held.place, @extschema:vector@.sum(working),
           array_agg(token ORDER BY token) FILTER (WHERE is_new)
    FROM (SELECT cell.place, unnest(tokens) FROM unnest(cells) AS cell) AS held (place, token)
    JOIN sqldi._working_vectors(model, ARRAY(SELECT DISTINCT unnest(tokens) FROM unnest(cells)))
        USING (token)
    GROUP BY held.place;
END
$$;

-- Each row's vector, as training folds a key that has this one row. A row without tokens is left out.
CREATE OR REPLACE FUNCTION sqldi._row_vectors(object regclass, VARIADIC given jsonb[])
RETURNS TABLE (place integer, embedding @extschema:vector@.vector)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 1 SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
BEGIN
    RETURN QUERY
    SELECT part.place, (@extschema:vector@.sum(part.total)::real[]
                        || (min((model).row_constant) * least(1, sum((model).fill_share)))::real
                       )::@extschema:vector@.vector
    FROM sqldi._row_tokens(object, VARIADIC given), sqldi._cell_vectors(model, cells) AS part
    GROUP BY part.place;
END
$$;

CREATE OR REPLACE FUNCTION sqldi.embedding(object regclass, "row" jsonb)
RETURNS @extschema:vector@.vector
LANGUAGE sql STABLE PARALLEL SAFE COST 50000
RETURN (SELECT embedding FROM sqldi._row_vectors(object, "row"));
COMMENT ON FUNCTION sqldi.embedding IS 'The vector of any row, from its cells as they are given';

CREATE OR REPLACE FUNCTION sqldi._row_commonalities(object regclass, VARIADIC given jsonb[])
RETURNS TABLE (place integer, score double precision)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    centroid @extschema:vector@.vector := (sqldi._row_model(object)).row_centroid;
BEGIN
    RETURN QUERY SELECT v.place, sqldi._cosine(embedding, centroid)
                 FROM sqldi._row_vectors(object, VARIADIC given) AS v;
END
$$;

CREATE OR REPLACE FUNCTION sqldi.commonality(object regclass, "row" jsonb) RETURNS double precision
LANGUAGE sql STABLE PARALLEL SAFE COST 50000
RETURN (SELECT score FROM sqldi._row_commonalities(object, "row"));
COMMENT ON FUNCTION sqldi.commonality(regclass, jsonb) IS
    'Cosine of any row and the centroid of the trained rows; low means outlier';

CREATE OR REPLACE FUNCTION sqldi.explain_commonality(object regclass, "row" jsonb)
RETURNS TABLE (
    source_column text, share double precision, usual_share double precision, row_values text)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 20 SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
BEGIN
    RETURN QUERY
    WITH part AS (
        SELECT column_name AS name, total, @extschema:vector@.sum(total) OVER () AS own,
               sqldi._marked_new(left(cells[1].spelling, 200), cardinality(cells[1].tokens), new_tokens)
                   AS held
        FROM sqldi._row_tokens(object, "row") LEFT JOIN sqldi._cell_vectors(model, cells) ON true)
    SELECT name, coalesce(@extschema:vector@.inner_product(total, own), 0)
                     / nullif(@extschema:vector@.inner_product(own, own), 0),
           usual / nullif(sum(usual) OVER (), 0), held COLLATE "default"
    FROM part JOIN sqldi._usual_shares(object, sqldi._row_model(object)) AS all_rows (name, usual)
        USING (name)
    WHERE own IS NOT NULL
    ORDER BY 2 DESC NULLS LAST, 1;
END
$$;
COMMENT ON FUNCTION sqldi.explain_commonality(regclass, jsonb) IS
    'Each column''s share of what sets any row apart: of its vector''s squared length';

CREATE OR REPLACE FUNCTION sqldi._key_name(object regclass) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key_name text;
BEGIN
    SELECT column_name INTO key_name FROM sqldi._readable_columns c
    WHERE c.object = _key_name.object AND is_deployed AND (sqldi._kind(kind)).is_key;
    IF NOT FOUND THEN
        PERFORM sqldi._row_model(object);
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the model of %s has no key, so it cannot name its rows', object),
            HINT = format('Run: %s --key COLUMN', sqldi._command('train', object));
    END IF;
    RETURN key_name;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._portable_rows_like(object regclass, "row" jsonb, k integer DEFAULT 10)
RETURNS TABLE (neighbor text, score double precision, rows bigint)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key_name text := sqldi._key_name(object);
BEGIN
    RETURN QUERY SELECT * FROM sqldi._nearest(
        object, key_name, sqldi._resolve(object, key_name), sqldi.embedding(object, "row"), k, '{}');
END
$$;
COMMENT ON FUNCTION sqldi._portable_rows_like IS 'sqldi.rows_like in plain SQL';

CREATE OR REPLACE FUNCTION sqldi.rows_like(object regclass, "row" jsonb, k integer DEFAULT 10)
RETURNS TABLE (neighbor text, score double precision, rows bigint)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY SELECT * FROM sqldi._portable_rows_like(object, "row", k);
END
$$;
COMMENT ON FUNCTION sqldi.rows_like IS 'The k keys most like any row, exactly';
