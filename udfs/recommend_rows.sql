-- Recommendations for two columns that have no stored recommender, from the table's present rows.

-- What reads a column's tokens for the rows called `source`. A followed column needs a join.
CREATE OR REPLACE FUNCTION sqldi._label_sql(
    object regclass, column_name text, OUT joins text, OUT cell text)
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    model sqldi._model_column := sqldi._resolve(object, column_name);
    trained record;
BEGIN
    SELECT c.column_name AS name, path, related_ids INTO trained FROM sqldi._usable_columns c
    WHERE (c.object, model_id, column_id) = (_label_sql.object, model.model_id, model.column_id);
    IF NOT sqldi._may_read(object, model.model_id, '{}', '{}', trained.related_ids) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied to recommend from these columns of %s', object),
            DETAIL = 'They have no stored recommender, so it reads the rows, and a shared model is '
                     'not enough.',
            HINT = 'It takes SELECT on every trained column, and no row security.';
    ELSIF trained.path IS NULL THEN
        cell := sqldi._reading_sql(model, sqldi._cell_sql(model, column_name));
    ELSIF sqldi._is_path_lost(trained.related_ids, trained.path, model.kind, model.column_type) THEN
        PERFORM sqldi._refuse_lost_column(object, trained.name, false);
    ELSE
        SELECT * INTO joins, cell FROM sqldi._related_values(
            trained.related_ids, trained.path, model, 'sqldi column ' || model.column_id);
    END IF;
END
$$;

-- A query for the distinct pairs of two columns' tokens, as `holder` and `item`.
CREATE OR REPLACE FUNCTION sqldi._holdings_sql(object regclass, column_name text, among text)
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
RETURN (
    SELECT format(
        'SELECT * FROM (SELECT DISTINCT %s, %s FROM %s AS source %s %s OFFSET 0) AS pair (holder, item) '
        'WHERE holder IS NOT NULL AND item IS NOT NULL',
        holders.cell, offered.cell, object, holders.joins, offered.joins)
    FROM sqldi._label_sql(object, column_name) AS holders, sqldi._label_sql(object, among) AS offered);

-- The column that a basket stands for: the one with the most values that have several items.
CREATE OR REPLACE FUNCTION sqldi._basket_column(object regclass, among text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    offered sqldi._model_column := sqldi._resolve(object, among);
    is_followed boolean := EXISTS (
        SELECT FROM sqldi._usable_columns c WHERE path IS NOT NULL
          AND (c.object, model_id, column_id) = (_basket_column.object, offered.model_id, offered.column_id));
    other record;
    baskets bigint;
    most bigint := -1;
    chosen text;
BEGIN
    FOR other IN
        SELECT column_name, tokens, rows, (sqldi._kind(kind)).is_key AND is_followed AS is_key_of_followed
        FROM sqldi._readable_columns c
        WHERE (c.object, c.model_id) = (_basket_column.object, offered.model_id)
          AND column_id <> offered.column_id AND (sqldi._kind(kind)).has_labels AND NOT is_dropped
          AND column_name NOT IN (SELECT l.column_name FROM sqldi._lost_columns(c.object) AS l)
        ORDER BY is_key_of_followed DESC, least(tokens, rows - tokens) DESC, column_id
    LOOP
        IF other.is_key_of_followed THEN
            RETURN other.column_name;
        END IF;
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
