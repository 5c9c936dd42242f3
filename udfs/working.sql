-- What a token adds to its row: the working vector that it learned, or else its novel vector.

-- A direction that only this token has, as long as a rare token's. So a value that the model never
-- learned sets its rows apart. It is NULL in a model that 0.1.0 made, which has no novelty.
CREATE OR REPLACE FUNCTION sqldi._novel_vector(
    column_id smallint, stored_token text, rows bigint, novelty real, source_rows bigint,
    dimensions integer)
RETURNS @extschema:vector@.vector
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    digest bytea := sha256(convert_to(column_id || ':' || stored_token, 'UTF8'));
    size real := novelty * sqrt(ln(1 + source_rows::float8 / greatest(rows, 1)) / (dimensions - 1));
BEGIN
    RETURN ARRAY(SELECT CASE get_bit(digest, j % 256) WHEN 1 THEN size ELSE -size END
                 FROM generate_series(0, dimensions - 2) AS j);
END
$$;

-- One row for each of the tokens, in their order.
CREATE OR REPLACE FUNCTION sqldi._working_vectors(model sqldi._model_column, tokens text[])
RETURNS TABLE (token text, working @extschema:vector@.vector, own_share real, is_new boolean,
               trained_rows bigint)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10 SET search_path = pg_catalog, pg_temp
SET enable_nestloop = on SET jit = off
AS $$
BEGIN
    RETURN QUERY EXECUTE format($query$
        SELECT wanted, coalesce(working::%s, sqldi._novel_vector(
                   $1, sqldi._relabel(wanted, $3, $4), coalesce(rows, 0), $5, $6, $7)),
               own_share, working IS NULL AND $5 IS NOT NULL, coalesce(rows, 0)
        FROM unnest($2) WITH ORDINALITY AS asked (wanted, place) LEFT JOIN LATERAL (
            SELECT rows, working, own_share FROM %s
            WHERE column_id = $1 AND token_hash = hashtextextended(wanted COLLATE "C", 0)
              AND token = wanted COLLATE "C"
            LIMIT 1) AS stored ON true
        ORDER BY place$query$, pg_typeof(working), sqldi._vectors_sql(model))
    USING model.column_id, tokens, model.new_tokens, model.old_tokens, model.novelty,
          model.source_rows, model.dimensions;
END
$$;
