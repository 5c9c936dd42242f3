-- How an array becomes a set of labels. Each element is read as a categorical cell would be.
-- extension/src/model/label_set.c does the same in C.

-- Training reads a less powerful role's array type as text, whose elements are text too.
CREATE OR REPLACE FUNCTION sqldi._element_type(type regtype) RETURNS regtype
LANGUAGE sql STABLE STRICT PARALLEL SAFE
RETURN coalesce(sqldi._base_type((SELECT typelem FROM pg_type WHERE oid = type AND typcategory = 'A')),
                type);

-- The column as it would be if it held one label in each row.
CREATE OR REPLACE FUNCTION sqldi._of_one_label(model sqldi._model_column) RETURNS sqldi._model_column
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF (sqldi._kind(model.kind)).has_elements THEN
        model.kind := 'categorical';
        model.column_type := sqldi._element_type(model.column_type);
    END IF;
    RETURN model;
END
$$;

-- An SQL expression for a cell's distinct labels, as an array.
CREATE OR REPLACE FUNCTION sqldi._labels_sql(model sqldi._model_column, cell text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN format(
        'pg_catalog.array_remove(ARRAY(SELECT DISTINCT %s '
        'FROM (SELECT pg_catalog.unnest((%s)%s)) AS element (label)), NULL)',
        sqldi._reading_sql(sqldi._of_one_label(model), 'element.label'), cell,
        CASE WHEN model.column_type = 'text'::regtype THEN '::pg_catalog.text[]' END);
END
$$;

-- The distinct labels of a value that is given as text: an array if it looks like one, or one label.
CREATE OR REPLACE FUNCTION sqldi._labels_in(model sqldi._model_column, value text) RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    of_one sqldi._model_column := sqldi._of_one_label(model);
    given text[] := ARRAY[value];
BEGIN
    IF value COLLATE "C" LIKE ANY (ARRAY['{%}', '[%]={%}']) THEN
        given := value::text[];
    END IF;
    RETURN ARRAY(
        SELECT DISTINCT token COLLATE "C"
        FROM unnest(given) AS label, sqldi._read_value(of_one, label) WHERE token IS NOT NULL);
END
$$;
