-- Recommendations from a version's stored recommenders, whose parts sql/catalog/parts.sql describes.
-- extension/src/recommendation/ gives the same answers in C.

CREATE OR REPLACE FUNCTION sqldi._recommended_column(object regclass, column_name text)
RETURNS sqldi._model_column
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    model sqldi._model_column := sqldi._resolve(object, column_name);
BEGIN
    IF NOT (sqldi._kind(model.kind)).has_labels THEN
        RAISE wrong_object_type USING
            MESSAGE = format('column "%s" of %s is trained as %s, and recommending takes labels',
                             column_name, object, model.kind),
            HINT = 'Use the key or a categorical column, or name this one in --categorical. '
                   || sqldi._train_hint(object);
    ELSIF model.row_constant IS NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the model of %s was made by sqldi 0.1.0, and cannot recommend', object),
            HINT = 'Run: ' || sqldi._command('refresh', object);
    END IF;
    RETURN model;
END
$$;

-- The token under which a present label is stored. NULL for a new one that took an old one's name.
CREATE OR REPLACE FUNCTION sqldi._stored_token(label text, old_tokens text[], new_tokens text[])
RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN label COLLATE "C" = ANY (new_tokens) THEN sqldi._relabel(label, new_tokens, old_tokens)
            WHEN label COLLATE "C" <> ALL (coalesce(old_tokens, '{}')) THEN label COLLATE "C" END;

-- What goes in a FROM to read a part of the recommenders. NULL if the version has none.
CREATE OR REPLACE FUNCTION sqldi._recommender_part(model sqldi._model_column, part text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    stored regclass := sqldi._trusted_part(model, part);
BEGIN
    RETURN CASE WHEN stored IS NOT NULL THEN sqldi._readable(stored) END;
END
$$;

-- The best items for someone who holds these codes, which ascend. Popular items follow them.
CREATE OR REPLACE FUNCTION sqldi._recommend_from_codes(
    object regclass, among text, offered sqldi._model_column, partner integer, held integer[],
    k integer)
RETURNS TABLE (item text, score double precision, because text)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10 SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    -- Of a longer history, an even spread of items is scored from.
    used bigint := least(cardinality(held), 500);
    items text := sqldi._recommender_part(offered, 'items');
    has_row text := coalesce(sqldi._has_row_sql(object, among::name, offered, 'found.item'), 'true');
    label_of text := format(
        '(SELECT sqldi._relabel(token, $3, $4) COLLATE "default" FROM %s AS stored '
        'WHERE column_id = $1 AND partner = $2 AND code = ', items);
    codes integer[];
    totals bigint[];
    reasons integer[];
    returned bigint;
BEGIN
    -- The greatest weight and its seed are found together, as one number. Of equals, the lower wins.
    EXECUTE format($query$
        SELECT array_agg(code), array_agg(total), array_agg(2147483647 - (strongest & 2147483647)) FROM (
            SELECT neighbor AS code, sum(weight) AS total, max(weight * 2147483648 + 2147483647 - seed)
            FROM (SELECT code, unnest(codes), unnest(weights) FROM %s AS stored
                  WHERE column_id = $1 AND partner = $2 AND code = ANY ($3))
                AS link (seed, neighbor, weight)
            GROUP BY neighbor HAVING sum(weight) > 0 AND neighbor <> ALL ($4)
            ORDER BY total DESC, code) AS scored (code, total, strongest)$query$,
        sqldi._recommender_part(offered, 'neighbors'))
    INTO codes, totals, reasons
    USING offered.column_id, partner,
          ARRAY(SELECT held[1 + place * cardinality(held) / used]
                FROM generate_series(0, used - 1) AS place), held;

    RETURN QUERY EXECUTE format($query$
        SELECT item, total / 1e6::float8, %1$s reason LIMIT 1)
        FROM (SELECT %1$s best LIMIT 1) AS item, total, reason
              FROM unnest($6, $7, $8) AS scored (best, total, reason) OFFSET 0) AS found
        WHERE %2$s LIMIT $5$query$, label_of, has_row)
    USING offered.column_id, partner, offered.old_tokens, offered.new_tokens, k, codes, totals, reasons;
    GET DIAGNOSTICS returned = ROW_COUNT;
    IF returned = k THEN
        RETURN;
    END IF;

    RETURN QUERY EXECUTE format($query$
        SELECT item, holders::float8 / (SELECT greatest(holders, 1) FROM %1$s AS stored
                                        WHERE column_id = $1 AND partner = $2 AND code = 1) - 1,
               '(popular)'::text
        FROM (SELECT sqldi._relabel(token, $3, $4) COLLATE "default" AS item, holders
              FROM %1$s AS stored WHERE column_id = $1 AND partner = $2 AND code <> ALL ($6)
              ORDER BY code OFFSET 0) AS found
        WHERE %2$s LIMIT $5$query$, items, has_row)
    USING offered.column_id, partner, offered.old_tokens, offered.new_tokens, k - returned,
          held || codes;
END
$$;

-- The recommender's partner column, if the version has one for these items. Without a `wanted` one,
-- it is the one with the most holders of its first item: orders rather than customers.
CREATE OR REPLACE FUNCTION sqldi._recommender_partner(
    object regclass, offered sqldi._model_column, wanted integer)
RETURNS integer
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    items text := sqldi._recommender_part(offered, 'items');
    partner integer;
BEGIN
    IF items IS NULL THEN
        -- This raises if the whole version has just been removed.
        PERFORM sqldi._readable(offered.vector_table);
        RETURN NULL;
    ELSIF sqldi._recommender_part(offered, 'holdings') || sqldi._recommender_part(offered, 'neighbors')
        IS NULL
    THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the recommenders of the model of %s are missing', object),
            HINT = 'Run: ' || sqldi._command('refresh', object);
    END IF;
    EXECUTE format('SELECT partner FROM %s AS stored WHERE column_id = $1 AND code = 1 '
                   'AND partner = coalesce($2, partner) ORDER BY holders DESC, partner LIMIT 1', items)
    INTO partner USING offered.column_id, wanted;
    RETURN partner;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._portable_recommend(
    object regclass, column_name text, value text, among text, k integer)
RETURNS TABLE (item text, score double precision, because text)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    holders sqldi._model_column := sqldi._recommended_column(object, column_name);
    offered sqldi._model_column := sqldi._recommended_column(object, among);
    holder text;
    held integer[];
BEGIN
    PERFORM sqldi._require_count(k, 'items');
    IF holders.column_id = offered.column_id THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('column "%s" cannot be recommended to itself', among),
            HINT = 'Name the column of the items in among. For the items that go with an item, '
                   'use sqldi.recommend_for.';
    END IF;
    holder := (sqldi._read_value(holders, value)).token;
    IF sqldi._recommender_partner(object, offered, holders.column_id) IS NULL THEN
        RETURN QUERY SELECT * FROM sqldi._recommend_from_rows(object, column_name, holder, among, '{}', k);
        RETURN;
    END IF;
    EXECUTE format('SELECT codes FROM %s AS stored WHERE column_id = $1 AND partner = $2 '
                   'AND token_hash = hashtextextended($3 COLLATE "C", 0) AND token = $3 COLLATE "C"',
                   sqldi._recommender_part(holders, 'holdings'))
    INTO held USING holders.column_id, offered.column_id,
                    sqldi._stored_token(holder, holders.old_tokens, holders.new_tokens);
    RETURN QUERY SELECT * FROM sqldi._recommend_from_codes(
        object, among, offered, holders.column_id, coalesce(held, '{}'), k);
END
$$;
COMMENT ON FUNCTION sqldi._portable_recommend IS 'sqldi.recommend in plain SQL';

CREATE OR REPLACE FUNCTION sqldi._portable_recommend_for(
    object regclass, among text, items text[], k integer)
RETURNS TABLE (item text, score double precision, because text)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    offered sqldi._model_column := sqldi._recommended_column(object, among);
    partner integer := sqldi._recommender_partner(object, offered, NULL);
    basket text[] := ARRAY(SELECT (sqldi._read_value(offered, value)).token FROM unnest(items) AS value);
    held integer[];
BEGIN
    PERFORM sqldi._require_count(k, 'items');
    IF partner IS NULL THEN
        RETURN QUERY SELECT * FROM sqldi._recommend_from_rows(
            object, sqldi._basket_column(object, among), NULL, among, basket, k);
        RETURN;
    END IF;
    EXECUTE format($query$
        SELECT ARRAY(
            SELECT DISTINCT code FROM unnest($3) AS label, sqldi._stored_token(label, $4, $5) AS wanted,
            LATERAL (SELECT code FROM %s AS stored
                     WHERE column_id = $1 AND partner = $2 AND token = wanted COLLATE "C"
                       AND token_hash = hashtextextended(wanted COLLATE "C", 0) LIMIT 1) AS known
            ORDER BY code)$query$, sqldi._recommender_part(offered, 'items'))
    INTO held USING offered.column_id, partner, basket, offered.old_tokens, offered.new_tokens;
    RETURN QUERY SELECT * FROM sqldi._recommend_from_codes(object, among, offered, partner, held, k);
END
$$;
COMMENT ON FUNCTION sqldi._portable_recommend_for IS 'sqldi.recommend_for in plain SQL';

CREATE OR REPLACE FUNCTION sqldi.recommend(
    object regclass, column_name text, value text, among text, k integer DEFAULT 10)
RETURNS TABLE (item text, score double precision, because text)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY SELECT * FROM sqldi._portable_recommend(object, column_name, value, among, k);
END
$$;
COMMENT ON FUNCTION sqldi.recommend IS
    'The k values of among that suit this value best, of those that share no row with it yet';

CREATE OR REPLACE FUNCTION sqldi.recommend_for(
    object regclass, among text, items text[], k integer DEFAULT 10)
RETURNS TABLE (item text, score double precision, because text)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY SELECT * FROM sqldi._portable_recommend_for(object, among, items, k);
END
$$;
COMMENT ON FUNCTION sqldi.recommend_for IS 'The k other values of among that go best with these';
