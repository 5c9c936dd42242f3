-- Recommendations for two columns that have no stored recommender, from the table's present rows.

-- A query for the distinct pairs of two columns' tokens, as `holder` and `item`.
CREATE OR REPLACE FUNCTION sqldi._holdings_sql(object regclass, column_name text, among text)
RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    holders sqldi._model_column := sqldi._resolve(object, column_name);
    offered sqldi._model_column := sqldi._resolve(object, among);
BEGIN
    PERFORM sqldi._require_rows_to_recommend(object, among, offered),
            sqldi._require_rows_to_recommend(object, column_name, holders);
    RETURN format(
        'SELECT * FROM (SELECT DISTINCT %s, %s FROM %s AS source OFFSET 0) AS pair (holder, item) '
        'WHERE holder IS NOT NULL AND item IS NOT NULL',
        sqldi._reading_sql(holders, sqldi._cell_sql(holders, column_name)),
        sqldi._reading_sql(offered, sqldi._cell_sql(offered, among)), object);
END
$$;

CREATE OR REPLACE FUNCTION sqldi._is_own_column(object regclass, column_name text) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN EXISTS (SELECT FROM pg_attribute WHERE attrelid = object AND attname = column_name::name);

CREATE OR REPLACE FUNCTION sqldi._require_rows_to_recommend(
    object regclass, column_name text, model sqldi._model_column)
RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF model.part_names IS NULL AND NOT sqldi._is_own_column(object, column_name) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the model of %s has no recommender for "%s" and this column',
                             object, column_name),
            HINT = 'Pair a followed column with the key, or train a view that has both columns.';
    ELSIF NOT sqldi._may_read(object, model.model_id, '{}', '{}') THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied to recommend from these columns of %s', object),
            DETAIL = 'They have no stored recommender, so it reads the rows, and a shared model is '
                     'not enough.',
            HINT = 'It takes SELECT on every trained column, and no row security.';
    END IF;
END
$$;

-- The column that a basket stands for: the one with the most values that have several items.
CREATE OR REPLACE FUNCTION sqldi._basket_column(object regclass, among text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    offered sqldi._model_column := sqldi._resolve(object, among);
    other record;
    baskets bigint;
    most bigint := -1;
    chosen text;
BEGIN
    PERFORM sqldi._require_rows_to_recommend(object, among, offered);
    FOR other IN
        SELECT column_name, tokens, rows FROM sqldi._readable_columns c
        WHERE (c.object, c.model_id) = (_basket_column.object, offered.model_id)
          AND column_id <> offered.column_id AND (sqldi._kind(kind)).has_labels AND NOT is_dropped
          AND (is_composite OR sqldi._is_own_column(c.object, column_name))
        ORDER BY least(tokens, rows - tokens) DESC, column_id
    LOOP
        EXIT WHEN least(other.tokens, other.rows - other.tokens) <= most;
        EXECUTE format('SELECT count(*) FROM (SELECT FROM (%s) AS pair GROUP BY holder '
                       'HAVING count(*) > 1) AS basket',
                       sqldi._holdings_sql(object, other.column_name, among)) INTO baskets;
        IF baskets > most THEN
            most := baskets;
            chosen := other.column_name;
        END IF;
    END LOOP;
    IF chosen IS NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the model of %s has no column that says who has which "%s"',
                             object, among),
            HINT = 'Name one, such as the customer or the order, in --categorical. '
                   || sqldi._train_hint(object);
    END IF;
    RETURN chosen;
END
$$;

-- A score is the chance of a walk from a held item, by way of one of its holders, to another item,
-- with a discount for popularity. The items are those of the token `holder`, and the `basket`.
CREATE OR REPLACE FUNCTION sqldi._recommend_from_rows(
    object regclass, column_name text, holder text, among text, basket text[], k integer)
RETURNS TABLE (item text, score double precision, because text)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10
SET search_path = pg_catalog, pg_temp SET jit = off
-- The planner cannot tell how many rows these steps have.
SET enable_nestloop = off
AS $$
BEGIN
    RETURN QUERY EXECUTE format($query$
        WITH pair AS MATERIALIZED (%s),
        offered AS MATERIALIZED (
            SELECT item, count(*)::float8 AS holders,
                   bool_or(holder = $1) IS TRUE OR (item = ANY ($2)) IS TRUE AS is_held
            FROM pair GROUP BY item
        ), step AS MATERIALIZED (
            SELECT holder, item AS held, 1 / holders / items AS chance
            FROM pair JOIN offered USING (item)
            JOIN (SELECT holder, count(*) AS items FROM pair GROUP BY holder) AS sized USING (holder)
            WHERE is_held
        ), reached AS (
            SELECT item, sum(chance) AS chance
            FROM (SELECT holder, sum(chance) AS chance FROM step GROUP BY holder) AS by_holder
            JOIN pair USING (holder) GROUP BY item
        ), best AS MATERIALIZED (
            SELECT item, holders, coalesce(
                       (chance / holders ^ 0.3)::real::float8,
                       holders / (SELECT max(holders) FROM offered) - 1) AS score
            FROM offered LEFT JOIN reached USING (item) WHERE NOT is_held
            ORDER BY score DESC, holders DESC, item LIMIT $3
        ), reason AS (
            SELECT DISTINCT ON (item) item, held
            FROM best JOIN pair USING (item) JOIN step USING (holder)
            GROUP BY item, held ORDER BY item, sum(chance)::real DESC, held
        )
        SELECT item COLLATE "default", score, coalesce(held, '(popular)') COLLATE "default"
        FROM best LEFT JOIN reason USING (item) ORDER BY score DESC, holders DESC, best.item$query$,
        sqldi._holdings_sql(object, column_name, among))
    USING holder, basket, k;
END
$$;
