-- Explains a score column by column. Apart from its last coordinate, a stored vector is a sum with
-- one term for each column: the mean of that column's working vectors over the value's rows.

-- A cell's text, with a note if the model has not learned all or some of its tokens.
CREATE OR REPLACE FUNCTION sqldi._marked_new(spelling text, tokens bigint, new_tokens text[])
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN spelling || CASE
    WHEN new_tokens IS NULL THEN ''
    WHEN cardinality(new_tokens) = tokens THEN ' (new)'
    ELSE ' (new: ' || array_to_string(new_tokens[:3], ', ')
        || CASE WHEN cardinality(new_tokens) > 3 THEN ', ...)' ELSE ')' END
END;

-- The followed columns as rows of _column_parts' `cell`, and the joins that those need.
CREATE OR REPLACE FUNCTION sqldi._followed_cells(
    object regclass, explained sqldi._model_column, explained_name text,
    OUT ids jsonb, OUT models sqldi._model_column[], OUT joins text, OUT cells text)
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1
AS $$
DECLARE
    paths jsonb[];
    names text[];
    read text[];
BEGIN
    SELECT (array_agg(related_ids))[1], array_agg(path), array_agg(sqldi._resolve(c.object, column_name)),
           array_agg(sqldi._related_name(sqldi._current_related(related, related_ids), path -> 'names' -> 0))
    INTO ids, paths, models, names FROM (
        SELECT * FROM sqldi._usable_columns u
        WHERE (u.object, model_id) = (_followed_cells.object, explained.model_id) AND path IS NOT NULL
        ORDER BY column_id OFFSET 0) AS c
    WHERE NOT sqldi._is_path_lost(related_ids, path, kind, column_type);
    IF paths IS NULL THEN
        RETURN;
    ELSIF explained.column_id IN (SELECT column_id FROM unnest(models)) THEN
        RAISE feature_not_supported USING
            MESSAGE = format('"%s" is a column of a related table, whose scores have no explanation',
                             explained_name),
            HINT = 'Train that table with --follow, and explain its own model.';
    END IF;
    SELECT * INTO joins, read FROM sqldi._related_cells(ids, paths, models);
    SELECT string_agg(format('(%s, %L, %s COLLATE "C", %s COLLATE "C", %L::boolean)', column_id, names[n], CASE
               WHEN has_labels THEN format('CASE WHEN %1$s[1] = ALL (%1$s) THEN %1$s[1] END', read[n])
               WHEN column_type = 'float8'::regtype THEN format('%s::real::text', read[n])
               ELSE 'NULL::text' END,
               format(CASE WHEN has_labels THEN '%s' ELSE tokens_sql END, read[n],
                      quote_nullable(bucket_tokens), format('%L, %L, %L', cuts, near_bounds, week_tokens)),
               has_labels), ', ')
    INTO cells FROM generate_subscripts(models, 1) AS n, LATERAL (SELECT (models[n]).*) AS model,
                    sqldi._kind(kind);
END
$$;

-- For each value and column: the inner product of the value's probe, or of the only probe, and that
-- column's part of the value's vector; and what the column holds in the value's current rows. `held`
-- words that as its one value, or its commonest tokens. The arrays list its most telling tokens: their
-- shares of these rows, their shares of all trained rows, and their parts of the product.
--
-- `asked_places` numbers the value that each token is of; without it, all are of one. Without
-- `probes`, each token is a value, whose probe is its own vector. Of a token with more than
-- `most_rows` rows, a sample of about that many is read.
CREATE OR REPLACE FUNCTION sqldi._column_parts(
    object regclass, column_name text, asked_tokens text[], probes @extschema:vector@.vector[],
    asked_places bigint[] DEFAULT NULL, most_tokens integer DEFAULT 0, most_rows integer DEFAULT NULL)
RETURNS TABLE (place bigint, source_column text, product double precision, held text, rows bigint,
               only_value text, tokens text[], shares float8[], usual_shares float8[], products float8[])
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    model sqldi._model_column := sqldi._resolve(object, column_name);
    kind record := sqldi._kind(model.kind);
    own_cell text := sqldi._cell_sql(model, column_name);
    indexed_types CONSTANT regtype[] := '{text, varchar, bpchar, int2, int4, int8, numeric, uuid, date}';
    shortcut text := 'true';
    source text := object;
    cells text;
    models sqldi._model_column[];
    followed record;
BEGIN
    SELECT string_agg(format('(%s, %L, source.%I::text COLLATE "C", %s, false)',
                             c.column_id, c.column_name, c.column_name,
                             sqldi._cell_tokens_sql(other, format('source.%I', c.column_name))), ', '),
           array_agg(other)
    INTO cells, models
    FROM (SELECT * FROM sqldi._readable_columns c
          WHERE (c.object, c.model_id) = (_column_parts.object, model.model_id)
            AND NOT (sqldi._kind(c.kind)).is_key AND c.column_name NOT IN (
                SELECT lost.column_name FROM sqldi._lost_columns(_column_parts.object) AS lost
                WHERE NOT is_renamed)
          OFFSET 0) AS c,
         sqldi._resolve(c.object, c.column_name) AS other;

    followed := sqldi._followed_cells(object, model, column_name);
    cells := nullif(concat_ws(', ', cells, followed.cells), '');

    IF NOT sqldi._may_read(object, model.model_id, '{}', '{}', followed.ids) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied to explain the scores of %s', object),
            DETAIL = 'An explanation reads the rows, so a shared model is not enough.',
            HINT = 'It takes SELECT on every trained column, and no row security.';
    END IF;
    -- This condition is redundant, but lets the query use an index on the column.
    IF kind.has_labels AND model.column_type = ANY (indexed_types) THEN
        shortcut := format('%s = ANY (%L::%s[])', own_cell, asked_tokens, format_type(model.column_type, -1));
    ELSIF model.part_names IS NOT NULL THEN
        SELECT coalesce(string_agg(format('source.%I = ANY (%L::%s[])', name, ARRAY(
                   SELECT (sqldi._row_fields(token))[n] FROM unnest(asked_tokens) AS token),
                   format_type(type, -1)), ' AND '), 'true') INTO shortcut
        FROM unnest(model.part_names, model.part_types) WITH ORDINALITY AS part (name, type, n)
        WHERE type = ANY (indexed_types);
    END IF;

    IF most_rows IS NOT NULL THEN
        SELECT format('(SELECT %s, row_number() OVER () AS "sqldi row" FROM %s AS source WHERE %s)',
                      string_agg(quote_ident(attname), ', '), object, shortcut),
               'hashint8("sqldi row") % wanted.step = 0'
        INTO source, shortcut FROM pg_attribute
        WHERE attrelid = object AND attnum > 0 AND NOT attisdropped
          AND has_column_privilege(object, attnum, 'SELECT');
    END IF;

    IF probes IS NULL THEN
        EXECUTE format($query$
            SELECT ARRAY(SELECT (SELECT sqldi._without_constant(embedding) FROM %s
                                 WHERE column_id = $1 AND token_hash = hashtextextended(asked COLLATE "C", 0)
                                   AND token = asked COLLATE "C")
                         FROM unnest($2) AS asked)$query$, sqldi._vectors_sql(model))
        INTO probes USING model.column_id, asked_tokens;
    END IF;

    RETURN QUERY EXECUTE format($query$
        WITH wanted AS MATERIALIZED (
            SELECT coalesce(place, 1) AS place, token, greatest(rows / $9, 1) AS step,
                   CASE WHEN $4 OR count(*) OVER (PARTITION BY place) > 1
                        THEN ln(1 + $5 / greatest(rows, 1)) / @extschema:vector@.vector_norm(embedding)
                        ELSE 1 END AS weight
            FROM unnest($7, $2) AS input (place, asked) LEFT JOIN LATERAL (
                SELECT token, rows, embedding FROM %1$s
                WHERE column_id = $1 AND token_hash = hashtextextended(asked COLLATE "C", 0)
                  AND token = asked COLLATE "C" LIMIT 1) AS stored ON true
        ), cell AS MATERIALIZED (
            SELECT wanted.place, cell.*,
                   wanted.weight / count(*) OVER (PARTITION BY wanted.place, wanted.token, cell.id) AS weight
            FROM %2$s AS source %6$s, unnest(%3$s) AS own (token)
            JOIN wanted USING (token), LATERAL (VALUES %4$s) AS cell (id, name, spelling, tokens, is_bag)
            WHERE %5$s
        ), seen AS (
            SELECT id, array_agg(place) AS places, array_agg(token) AS tokens, array_agg(rows) AS counts,
                   array_agg(weight) AS weights
            FROM (SELECT place, id, token, sum(unit) AS rows, sum(weight * unit) AS weight
                  FROM cell, unnest(tokens) AS token,
                       CAST(CASE WHEN is_bag THEN 1.0 / cardinality(tokens) ELSE 1 END AS numeric) AS unit
                  GROUP BY place, id, token) AS by_token
            GROUP BY id
        ), part AS (
            SELECT place, id, token, added.rows, is_new, trained_rows / $5 AS usual,
                   (weight - CASE WHEN id <> $1 THEN 0 ELSE coalesce((
                        SELECT (1 - own_share) * wanted.weight FROM wanted
                        WHERE (wanted.place, wanted.token) = (added.place, added.token)), 0) END)
                       * @extschema:vector@.inner_product(working, $3[least(place, cardinality($3))]) AS product
            FROM seen, ROWS FROM (
                unnest(places), unnest(counts), unnest(weights), sqldi._working_vectors(
                    (SELECT other FROM unnest($6) AS other WHERE other.column_id = id), seen.tokens))
                AS added (place, rows, weight)
        ), whole AS (
            SELECT place, id, name, count(*) AS own_rows,
                   CASE WHEN min(spelling) = max(spelling) AND count(spelling) = count(*)
                        THEN left(min(spelling), 200) END AS only_value
            FROM cell GROUP BY place, id, name
        ), listed AS (
            SELECT *, rows / own_rows AS share,
                   row_number() OVER (PARTITION BY place, id ORDER BY abs(product) DESC, token) <= $8
                       AND token IS NOT NULL AS is_telling
            FROM whole FULL JOIN part USING (place, id)
        )
        SELECT place, name, coalesce(sum(product), 0), coalesce(
                   sqldi._marked_new(only_value, count(token),
                                     array_agg(token ORDER BY token) FILTER (WHERE is_new)),
                   nullif(array_to_string((array_agg(
                       token || CASE WHEN is_new THEN ' (new) (' ELSE ' (' END || round(100 * share) || '%%)'
                       ORDER BY share DESC, token))[:3], ', '), '')) COLLATE "default",
               min(own_rows), only_value COLLATE "default",
               array_agg(token) FILTER (WHERE is_telling) COLLATE "default",
               array_agg(share::float8) FILTER (WHERE is_telling), array_agg(usual) FILTER (WHERE is_telling),
               array_agg(coalesce(product, 0)) FILTER (WHERE is_telling)
        FROM listed
        GROUP BY place, name, only_value$query$,
        sqldi._vectors_sql(model), source,
        sqldi._cell_tokens_sql(model, own_cell),
        coalesce(cells, '(0, NULL::text, NULL::text, NULL::text[], false)'),
        CASE WHEN cells IS NULL THEN 'false' ELSE shortcut END, followed.joins)
    USING model.column_id, asked_tokens, probes, kind.has_many_tokens,
          greatest(model.source_rows, 1)::float8, models || followed.models, asked_places, most_tokens,
          most_rows;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._without_constant(whole @extschema:vector@.vector)
RETURNS @extschema:vector@.vector
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN @extschema:vector@.subvector(whole, 1, @extschema:vector@.vector_dims(whole) - 1);

-- A score comes from the trained rows, and its parts from the current ones. This row makes up the
-- difference, if that is more than rounding.
CREATE OR REPLACE FUNCTION sqldi._unexplained(whole double precision, parts double precision)
RETURNS TABLE (source_column text, remainder double precision)
LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT '(changed rows)', whole - coalesce(parts, 0) WHERE abs(whole - coalesce(parts, 0)) > 1e-3;
END;

CREATE OR REPLACE FUNCTION sqldi.explain_similarity(
    object regclass, column_name text, a text, b text, b_column text DEFAULT NULL)
RETURNS TABLE (source_column text, contribution double precision, a_values text, b_values text)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 20 SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    model sqldi._model_column := sqldi._resolve(object, column_name);
    other text := coalesce(b_column, column_name);
    of_a @extschema:vector@.vector := (sqldi._vectors_of(model, a))[1];
    of_b @extschema:vector@.vector := (sqldi._vectors_of(sqldi._resolve(object, other), b))[1];
    lengths float8 := @extschema:vector@.vector_norm(of_a) * @extschema:vector@.vector_norm(of_b);
    of_constant float8 := (of_a::real[])[model.dimensions]::float8 * (of_b::real[])[model.dimensions];
BEGIN
    IF coalesce(lengths, 0) = 0 THEN
        RETURN;
    END IF;
    RETURN QUERY
    WITH part (name, share, a_held, b_held) AS (
        SELECT name, (coalesce(x.product, 0) + coalesce(y.product, 0)) / 2 / lengths, x.held, y.held
        FROM sqldi._column_parts(object, column_name, sqldi._tokens_in(model, a),
                                 ARRAY[sqldi._without_constant(of_b)]) AS x (place, name)
        FULL JOIN sqldi._column_parts(object, other, sqldi._tokens_in(sqldi._resolve(object, other), b),
                                      ARRAY[sqldi._without_constant(of_a)]) AS y (place, name)
            USING (name))
    SELECT * FROM (
        TABLE part
        UNION ALL
        SELECT rest.*, NULL, NULL
        FROM sqldi._unexplained(sqldi._cosine(of_a, of_b) - of_constant / lengths,
                                (SELECT sum(share) FROM part)) AS rest) AS found
    ORDER BY abs(share) DESC, name;
    RETURN QUERY SELECT '(constant)', of_constant / lengths, NULL, NULL;
END
$$;
COMMENT ON FUNCTION sqldi.explain_similarity(regclass, text, text, text, text) IS
    'What each column contributes to a similarity, strongest first. They add up to it';

-- Each column's share of the squared lengths of all rows' vectors together.
CREATE OR REPLACE FUNCTION sqldi._usual_shares(object regclass, model sqldi._model_column)
RETURNS TABLE (source_column text, usual_share double precision)
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY EXECUTE format($query$
        SELECT coalesce(sqldi._related_name(sqldi._current_related(related, related_ids), path -> 'names' -> 0),
                        column_name::text) COLLATE "default",
               total / nullif(sum(total) OVER (), 0)
        FROM sqldi._usable_columns c, LATERAL (
            SELECT coalesce((path ->> 'token_share')::float8, 1) * coalesce(sum(v.rows * (
                @extschema:vector@.inner_product(working, sqldi._without_constant(embedding))
                + (1 - own_share) * @extschema:vector@.inner_product(working, working))), 0)
            FROM (SELECT s.rows, embedding, own_share, coalesce(working, sqldi._novel_vector(
                             s.column_id, token, s.rows, c.novelty, c.source_rows, c.dimensions))
                  FROM %s s WHERE s.column_id = c.column_id OFFSET 0)
                AS v (rows, embedding, own_share, working)) AS sum (total)
        WHERE c.object = $1 AND c.model_id = $2 AND NOT (sqldi._kind(c.kind)).is_key$query$,
        sqldi._readable(model.vector_table))
    USING object, model.model_id;
END
$$;

CREATE OR REPLACE FUNCTION sqldi.explain_commonality(object regclass, column_name text, value text)
RETURNS TABLE (
    source_column text, share double precision, usual_share double precision, row_values text)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 20 SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    model sqldi._model_column := sqldi._resolve(object, column_name);
    own @extschema:vector@.vector := sqldi._without_constant((sqldi._vectors_of(model, value))[1]);
BEGIN
    RETURN QUERY
    WITH part (name, fraction, usual, held) AS (
        SELECT name, product / nullif(@extschema:vector@.inner_product(own, own), 0), usual, held
        FROM sqldi._column_parts(object, column_name, sqldi._tokens_in(model, value), ARRAY[own])
            AS part (place, name)
        JOIN sqldi._usual_shares(object, model) AS all_rows (name, usual) USING (name)
        WHERE own IS NOT NULL)
    TABLE part
    UNION ALL
    SELECT rest.*, 0, NULL FROM sqldi._unexplained(1, (SELECT sum(fraction) FROM part)) AS rest
    WHERE @extschema:vector@.vector_norm(own) > 0
    ORDER BY 2 DESC NULLS LAST, 1;
END
$$;
COMMENT ON FUNCTION sqldi.explain_commonality(regclass, text, text) IS
    'Each column''s share of what sets a value apart: of its vector''s squared length';
