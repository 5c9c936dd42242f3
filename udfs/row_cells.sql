-- From rows that are given as jsonb to the tokens of their cells. The functions take many rows at
-- once, because the work for each column is far more than that for each cell.

-- What the model holds for whole rows, as any of its columns carries it.
CREATE OR REPLACE FUNCTION sqldi._row_model(object regclass) RETURNS sqldi._model_column
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    -- Without a model, or the right to it, there is no name, and _resolve says why.
    model sqldi._model_column := sqldi._resolve(object, coalesce((
        SELECT column_name FROM sqldi._readable_columns c
        WHERE c.object = _row_model.object AND is_deployed
        ORDER BY (sqldi._kind(kind)).is_key, column_id LIMIT 1), ''));
BEGIN
    IF model.row_constant IS NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the model of %s was made by sqldi 0.1.0, and cannot score rows', object),
            HINT = 'Run: ' || sqldi._command('refresh', object);
    END IF;
    RETURN model;
END
$$;

-- A row's value as {"cell": value}, ready to be read as this type. NULL if the row has none.
CREATE OR REPLACE FUNCTION sqldi._as_field(value jsonb, base_type regtype) RETURNS jsonb
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- JSON does not tell 5.0 from 5, nor an array of JSON arrays from one of two dimensions.
    IF jsonb_typeof(value) = 'number' AND base_type = ANY ('{int2, int4, int8}'::regtype[]) THEN
        value := to_jsonb(trim_scale(value::numeric));
    ELSIF jsonb_typeof(value) = 'array' AND base_type = ANY ('{json[], jsonb[]}'::regtype[]) THEN
        value := to_jsonb(ARRAY(
            SELECT nullif(element, 'null') FROM jsonb_array_elements(value) AS element)::text);
    ELSIF jsonb_typeof(value) = 'object' AND base_type::text LIKE '%.hstore' THEN
        value := to_jsonb(array_to_string(ARRAY(
            SELECT format('"%s"=>%s', regexp_replace(key, E'["\\\\]', E'\\\\\\&', 'g'), coalesce(
                '"' || regexp_replace(pair.value, E'["\\\\]', E'\\\\\\&', 'g') || '"', 'NULL'))
            FROM jsonb_each_text(_as_field.value) AS pair), ','));
    END IF;
    RETURN CASE WHEN value <> 'null' THEN jsonb_build_object('cell', value) END;
END
$$;

-- Refuses a field that its column cannot hold.
-- This asks ahead of the reading, whose errors name no column and cannot be caught in a parallel plan.
CREATE OR REPLACE FUNCTION sqldi._require_cells(
    object regclass, column_name name, type_name text, base_type regtype, fields jsonb[])
RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    is_json boolean := base_type IN ('json'::regtype, 'jsonb'::regtype);
    category text := (SELECT typcategory FROM pg_type WHERE oid = base_type);
    field jsonb;
    shape text;
    spelling text;
    problem record;
BEGIN
    FOREACH field IN ARRAY array_remove(fields, NULL) LOOP
        shape := jsonb_typeof(field -> 'cell');
        IF shape IN ('object', 'array') AND NOT is_json THEN
            IF category <> (CASE shape WHEN 'array' THEN 'A' ELSE 'C' END) THEN
                RAISE datatype_mismatch USING
                    MESSAGE = format('column "%s" of %s cannot hold a JSON %s',
                                     column_name, object, shape),
                    HINT = format('Give one value of type %s, or leave the field out.', base_type);
            END IF;
            -- A flat array is spelled as SQL does. Anything deeper is checked as it is read.
            CONTINUE WHEN shape = 'object'
                OR field @? 'strict $.cell[*] ? (@.type() == "array" || @.type() == "object")';
            spelling := ARRAY(SELECT jsonb_array_elements_text(field -> 'cell'));
        ELSE
            spelling := CASE WHEN is_json THEN (field -> 'cell')::text ELSE field ->> 'cell' END;
        END IF;
        -- The subquery keeps the function from holding on to the first type that it was given.
        SELECT error.* INTO problem
        FROM (SELECT type_name OFFSET 0) AS wanted (name), pg_input_error_info(spelling, name) AS error;
        IF problem.message IS NOT NULL THEN
            RAISE USING
                ERRCODE = problem.sql_error_code,
                MESSAGE = format('column "%s" of %s cannot hold %s: %s', column_name, object,
                                 left((field -> 'cell')::text, 100), problem.message),
                HINT = format('Give a value of type %s, or leave the field out.', type_name);
        END IF;
    END LOOP;
END
$$;

-- An SQL expression for the tokens of a cell that came through jsonb. That loses the spelling of
-- json and the bounds of an array, so a label of such a type is the stored one with the same jsonb.
CREATE OR REPLACE FUNCTION sqldi._field_tokens_sql(model sqldi._model_column, cell text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    tokens text := sqldi._cell_tokens_sql(model, cell);
BEGIN
    PERFORM FROM pg_type
    WHERE oid = model.column_type AND (oid = 'json'::regtype OR typcategory IN ('A', 'C'))
      AND (sqldi._kind(model.kind)).has_labels AND has_schema_privilege(typnamespace, 'USAGE');
    IF NOT FOUND THEN
        RETURN tokens;
    END IF;
    RETURN format($sql$(
        SELECT coalesce(
            (SELECT own FROM %1$s
             WHERE column_id = %2$s AND token_hash = hashtextextended(own[1], 0) AND token = own[1]),
            (SELECT ARRAY[token] FROM %1$s
             WHERE CASE WHEN column_id = %2$s AND pg_input_is_valid(token, %3$L)
                             AND strpos(token, E'\\u0000') = 0
                        THEN to_jsonb(token::%3$s) = to_jsonb(%4$s) END AND column_id = %2$s
             ORDER BY rows DESC, token LIMIT 1),
            own)
        FROM (SELECT %5$s) AS spelled (own))$sql$,
        sqldi._readable(model.vector_table), model.column_id, format_type(model.column_type, -1),
        cell, tokens);
END
$$;

-- What goes in a FROM to read `field`, which _as_field made, as the column's `source.cell`.
CREATE OR REPLACE FUNCTION sqldi._field_sql(object regclass, column_name name) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN (
        SELECT CASE WHEN has_schema_privilege(typnamespace, 'USAGE')
            THEN format('jsonb_to_record(field) AS source (cell %s)', format_type(atttypid, atttypmod))
            -- A row of NULLs, unlike a NULL row, spares the other columns their domains' checks.
            ELSE format('LATERAL (SELECT %2$I FROM jsonb_populate_record(ROW((NULL::%1$s).*)::%1$s, '
                        'jsonb_build_object(%2$L, field -> ''cell''))) AS source (cell)',
                        object, column_name) END
        FROM pg_attribute JOIN pg_type ON oid = atttypid
        WHERE (attrelid, attname) = (object, column_name));
END
$$;

-- For each trained column but the key, its model column and the cells that the rows have in it: the
-- row's place among those given, the cell's text, and its distinct tokens. It checks every field.
CREATE OR REPLACE FUNCTION sqldi._row_tokens(object regclass, VARIADIC given jsonb[])
RETURNS TABLE (column_name text, model sqldi._model_column, cells sqldi._row_cell[])
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
DECLARE
    wrong text;
    trained name[];
    attribute record;
    fields jsonb[];
BEGIN
    PERFORM sqldi._row_model(object);
    SELECT jsonb_typeof(one) INTO wrong FROM unnest(given) AS one WHERE jsonb_typeof(one) <> 'object';
    IF FOUND THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('a row must be a JSON object, not a JSON %s', wrong),
            HINT = 'Give it as {"column": value, ...}, or as to_jsonb(t) for a row t.';
    END IF;
    SELECT field INTO wrong FROM unnest(given) AS one, jsonb_object_keys(one) AS field
    WHERE field COLLATE "C" NOT IN (
        SELECT attname::text FROM pg_attribute
        WHERE attrelid = object AND attnum > 0 AND NOT attisdropped);
    IF FOUND THEN
        RAISE undefined_column USING
            MESSAGE = format('the row has a field "%s", and %s has no such column', wrong, object),
            DETAIL = format('Its columns are %s.', (
                SELECT string_agg(quote_ident(live.column_name), ', ' ORDER BY column_number)
                FROM sqldi._live_columns(object) AS live)),
            HINT = 'Spell the field as the column is stored, or leave it out.';
    END IF;

    trained := ARRAY(SELECT c.column_name FROM sqldi._readable_columns c
                     WHERE c.object = _row_tokens.object AND is_deployed
                       AND NOT (sqldi._kind(kind)).is_key);
    FOR attribute IN
        SELECT attname AS name, listed IS NOT NULL AS is_trained, base_type,
               -- A role with a share may be unable to name the type, or else the table.
               CASE WHEN has_schema_privilege(typnamespace, 'USAGE')
                    THEN format_type(atttypid, atttypmod) END AS type_name,
               listed::text
        FROM unnest(trained) AS listed
        FULL JOIN (SELECT attname, atttypid, atttypmod, attnum, typnamespace
                   FROM pg_attribute JOIN pg_type ON oid = atttypid
                   WHERE attrelid = object AND attnum > 0 AND NOT attisdropped) AS live
            ON attname = listed
        CROSS JOIN sqldi._base_type(atttypid) AS base_type
        -- An extension's type may have a JSON form that it cannot read back.
        WHERE listed IS NOT NULL OR NOT EXISTS (
            SELECT FROM pg_cast WHERE castsource = base_type AND casttarget = 'json'::regtype
                                  AND castmethod = 'f')
        ORDER BY attnum NULLS FIRST
    LOOP
        column_name := attribute.listed;
        model := CASE WHEN attribute.is_trained THEN sqldi._resolve(object, column_name) END;
        fields := ARRAY(SELECT sqldi._as_field(one -> attribute.name::text, attribute.base_type)
                        FROM unnest(given) AS one);
        CONTINUE WHEN NOT attribute.is_trained AND array_remove(fields, NULL) = '{}';
        PERFORM sqldi._require_cells(
            object, attribute.name, attribute.type_name, attribute.base_type, fields);
        EXECUTE format($query$
            SELECT ARRAY(
                SELECT (place, source.cell::text, %s)::sqldi._row_cell
                FROM (SELECT * FROM unnest($1) WITH ORDINALITY AS f (field, place)
                      WHERE field IS NOT NULL OFFSET 0) AS present, %s)$query$,
            CASE WHEN attribute.is_trained THEN sqldi._field_tokens_sql(model, 'source.cell')
                 ELSE 'NULL' END,
            sqldi._field_sql(object, attribute.name))
        INTO cells USING fields;
        IF attribute.is_trained THEN
            RETURN NEXT;
        END IF;
    END LOOP;
END
$$;
