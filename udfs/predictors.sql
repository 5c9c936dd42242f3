-- From a predicted column's name to its predictor, and from rows to the codes that it looks up.
-- training/sqldi/model/prediction/sources.py makes the same codes.

CREATE OR REPLACE FUNCTION sqldi._floats(list jsonb) RETURNS double precision[]
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN translate(nullif(list, 'null')::text, '[]', '{}')::double precision[];

-- The columns that the deployed version's options predict, whether or not they had values.
CREATE OR REPLACE FUNCTION sqldi._predicted_columns(object regclass) RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    listed jsonb := (
        SELECT sqldi._current_options(m.object, options, option_columns) -> 'predict'
        FROM sqldi._listed_models m WHERE m.object = _predicted_columns.object AND is_deployed);
BEGIN
    IF sqldi._has_model(object) AND NOT EXISTS (
        SELECT FROM sqldi._listed_models m WHERE m.object = _predicted_columns.object AND is_deployed)
    THEN
        PERFORM sqldi._refuse_access(object);
    END IF;
    RETURN ARRAY(
        SELECT column_name FROM sqldi._readable_columns c, sqldi._kind(kind) AS traits
        WHERE c.object = _predicted_columns.object AND is_deployed AND NOT is_dropped
          AND NOT (traits.is_key OR traits.has_many_tokens) AND listed ?| ARRAY['all', column_name::text]
        ORDER BY column_id);
END
$$;

CREATE OR REPLACE FUNCTION sqldi._predict_hint(object regclass, names text[]) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (
    SELECT format('Run: %s --predict %s', sqldi._command('train', object), CASE
        WHEN list ~ '^[A-Za-z0-9_,]+$' THEN list ELSE '''' || replace(list, '''', '''\''''') || '''' END)
    FROM array_to_string(names, ',') AS list);

-- A name that anyone can take proves nothing, so the part must have the owner of the vectors.
CREATE OR REPLACE FUNCTION sqldi._trusted_part(model sqldi._model_column, wanted text) RETURNS regclass
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (
    SELECT part_table FROM sqldi._part_tables((model).model_id), pg_class stored, pg_class vectors
    WHERE part = wanted AND stored.oid = part_table AND vectors.oid = (model).vector_table
      AND stored.relkind = 'r' AND stored.relowner = vectors.relowner);

-- The fields up to `definition`, which cost the same however many values the column has.
CREATE OR REPLACE FUNCTION sqldi._defined_predictor(object regclass, column_name text)
RETURNS sqldi._predictor
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
DECLARE
    model sqldi._model_column := sqldi._resolve(object, column_name);
    kind record := sqldi._kind(model.kind);
    predicted text[] := sqldi._predicted_columns(object);
    parts regclass[] := ARRAY(
        SELECT sqldi._trusted_part(model, part) FROM unnest('{predictors, votes, codes}'::text[]) AS part);
    p sqldi._predictor;
BEGIN
    IF kind.is_key OR kind.has_many_tokens THEN
        RAISE wrong_object_type USING
            MESSAGE = format('column "%s" of %s is %s, and cannot be predicted', column_name, object,
                             CASE WHEN kind.is_key THEN 'the key' ELSE 'trained as ' || model.kind END),
            HINT = 'Predict a categorical, boolean or numeric column.';
    ELSIF column_name::name::text <> ALL (predicted) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('column "%s" of %s was not trained for prediction', column_name, object),
            HINT = sqldi._predict_hint(object, predicted || column_name);
    END IF;
    p.object := object;
    p.column_name := column_name;
    p.model := model;
    p.modifier := sqldi._type_modifier(object, column_name);
    IF num_nulls(VARIADIC parts) = 0 THEN
        EXECUTE format('SELECT definition FROM %s WHERE column_id = $1', sqldi._readable(parts[1]))
            INTO p.definition USING model.column_id;
    END IF;
    IF p.definition IS NULL AND model.tokens > 0 THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the predictors of the model of %s are missing', object),
            HINT = sqldi._train_hint(object);
    END IF;
    RETURN p;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._predictor_of(object regclass, column_name text)
RETURNS sqldi._predictor
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
DECLARE
    p sqldi._predictor := sqldi._defined_predictor(object, column_name);
    model sqldi._model_column := p.model;
    counts bigint[];
    total float8;
BEGIN
    IF p.definition IS NULL THEN
        RETURN p;
    END IF;
    p.votes := sqldi._readable(sqldi._trusted_part(model, 'votes'));
    p.codes := sqldi._relabeled_vectors(model.model_id, sqldi._trusted_part(model, 'codes'));
    p.cuts := sqldi._floats(p.definition -> 'cuts');
    p.centres := sqldi._floats(p.definition -> 'centres');
    counts := sqldi._floats(p.definition -> 'bucket_rows');
    IF counts IS NULL THEN
        EXECUTE format('SELECT ARRAY(SELECT rows FROM %s AS c WHERE column_id = $1 ORDER BY code)',
                       p.codes) INTO counts USING model.column_id;
    END IF;
    counts := coalesce((p.definition -> 'new_rows')::bigint, 0) || counts;
    total := p.definition -> 'rows';
    p.outcome_rows[0:cardinality(counts) - 1] := counts;
    -- Each outcome has a row less, so that a counted row's own outcome is no likelier.
    p.shares[0:cardinality(counts) - 1] := ARRAY(
        SELECT greatest(rows::float8 - 1, 0.5) / total FROM unnest(counts) AS rows);
    RETURN p;
END
$$;

-- This many rows of each outcome have no vote, among a code's rows.
CREATE OR REPLACE FUNCTION sqldi._vote_floor(code_rows bigint, outcomes integer) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN outcomes > 256 THEN code_rows / 256 ELSE 0 END;

-- The table's columns that a version reads, with the parts of its key.
CREATE OR REPLACE FUNCTION sqldi._read_columns(object regclass) RETURNS SETOF name
LANGUAGE sql STABLE PARALLEL SAFE ROWS 10
BEGIN ATOMIC
    SELECT column_name FROM sqldi._readable_columns c
    WHERE c.object = _read_columns.object AND is_deployed AND NOT is_composite
    UNION
    SELECT column_name FROM sqldi._readable_key_parts k
    WHERE k.object = _read_columns.object AND is_deployed;
END;

-- A query for the sqldi._coded_row, `coded`, of each row that `rows_sql` gives as `given.place` and
-- `source`. Cells that came through jsonb need `were_fields`.
CREATE OR REPLACE FUNCTION sqldi._coded_rows_sql(p sqldi._predictor, rows_sql text, were_fields boolean)
RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET extra_float_digits = 1 SET jit = off
AS $$
DECLARE
    lookup CONSTANT text := '(SELECT %s FROM %s AS stored WHERE column_id = %s AND token = %4$s '
                            'AND token_hash = pg_catalog.hashtextextended(%4$s, 0) LIMIT 1)';
    target smallint := (p.model).column_id;
    terms jsonb := (p.definition -> 'terms') || jsonb_build_object('column_id', target, 'cuts', p.cuts);
    trained record;
    model sqldi._model_column;
    cell text;
    readings text[];
    many_tokens smallint[] := '{}';
    key_is_known text := 'NULL';
    term_codes text;
    source_codes text;
    slope_parts text;
BEGIN
    -- A role without rights would otherwise get a query that reads no column.
    PERFORM sqldi._resolve(p.object, p.column_name);
    FOR trained IN
        SELECT column_id, column_name, traits.* FROM sqldi._readable_columns c, sqldi._kind(kind) AS traits
        WHERE (c.object, c.model_id) = (p.object, (p.model).model_id)
          AND (traits.is_key OR terms @> jsonb_build_array(jsonb_build_object('column_id', column_id)))
    LOOP
        model := sqldi._resolve(p.object, trained.column_name);
        model.day_start := NULL;
        cell := sqldi._cell_sql(model, trained.column_name);
        readings := readings || format('(%s)%s AS c%s', CASE
                WHEN trained.has_positions THEN sqldi._reading_sql(model, cell)
                WHEN were_fields THEN sqldi._field_tokens_sql(model, cell)
                ELSE sqldi._cell_tokens_sql(model, cell) END,
            CASE WHEN trained.has_labels THEN '[1]' END, model.column_id);
        IF trained.has_many_tokens THEN
            many_tokens := many_tokens || model.column_id;
        ELSIF trained.is_key THEN
            key_is_known := format(
                'CASE WHEN c%s IS NOT NULL THEN %s IS NOT NULL END', model.column_id,
                format(lookup, 1, sqldi._vectors_sql(model), model.column_id, 'c' || model.column_id));
        END IF;
    END LOOP;

    SELECT string_agg(CASE
        WHEN id = ANY (many_tokens) THEN format(
            'COALESCE(NULLIF(ARRAY(SELECT %s FROM pg_catalog.unnest(c%s) AS word), ''{}''), ''{0}'')',
            format(lookup, 'code', p.codes, id, 'word'), id)
        ELSE format('CASE WHEN c%s IS NULL THEN 0 ELSE %s END', id, CASE
            WHEN term ->> 'cuts' IS NULL THEN format(lookup, 'code', p.codes, id, 'c' || id)
            ELSE format('pg_catalog.width_bucket(%s, %L::pg_catalog.float8[]) + 1', format(CASE
                WHEN term ->> 'period' IS NULL THEN 'c%s'
                ELSE 'c%1$s - pg_catalog.floor(c%1$s / %2$s) * %2$s' END, id, term -> 'period'),
                sqldi._floats(term -> 'cuts')) END)
        END || ' AS t' || number, ', ')
    INTO term_codes
    FROM jsonb_array_elements(terms) WITH ORDINALITY AS listed (term, number),
         CAST(term -> 'column_id' AS smallint) AS id;

    SELECT string_agg(CASE
        WHEN (terms -> (own[1] - 1) -> 'column_id')::smallint = ANY (many_tokens) THEN format(
            ' UNION ALL SELECT %s, pg_catalog.unnest(t%2$s), '
            '1 / pg_catalog.sqrt(pg_catalog.cardinality(t%2$s)), true', number, own[1])
        ELSE format(' UNION ALL SELECT %s, %s, 1, %L::boolean', number, (
            SELECT repeat('(', cardinality(own)) || '0::bigint' || string_agg(
                format(' * %s + t%s)', terms -> (term - 1) -> 'size', term), '' ORDER BY place)
            FROM unnest(own) WITH ORDINALITY AS part (term, place)), cardinality(own) = 1)
        END, '' ORDER BY number)
    INTO source_codes
    FROM jsonb_array_elements(p.definition -> 'sources') WITH ORDINALITY AS listed (source, number),
         CAST(sqldi._floats(source -> 'terms') AS integer[]) AS own;

    SELECT string_agg(format(
        'CASE WHEN c%1$s IS NULL THEN 0 ELSE (%2$L::pg_catalog.float8[])[fold + 1] '
        '* sqldi._flushed(LEAST(GREATEST(c%1$s, %3$L), %4$L) - %5$L) END',
        slope -> 'column_id', sqldi._floats(slope -> 'factors'), slope -> 'low', slope -> 'high',
        slope -> 'centre'), ', ' ORDER BY number)
    INTO slope_parts
    FROM jsonb_array_elements(p.definition -> 'slopes') WITH ORDINALITY AS listed (slope, number);

    -- Without a key to go by, a row was counted if all of its pairs were.
    RETURN format($query$
        SELECT ROW(place, sources, codes, weights, fold, ARRAY[%1$s]::pg_catalog.float8[],
                   CASE WHEN t%2$s > 0 AND COALESCE(%3$s, NOT EXISTS (
                       SELECT FROM ROWS FROM (pg_catalog.unnest(sources), pg_catalog.unnest(codes))
                           AS own (source, code)
                       WHERE NOT EXISTS (
                           SELECT FROM %4$s AS v
                           WHERE (column_id, v.source, v.code) = (%5$s, own.source, own.code)
                             AND (t%2$s = ANY (outcomes) OR sqldi._vote_floor(rows, %6$s) > 0)
                           OFFSET 0)))
                       THEN t%2$s ELSE -1 END,
                   NULLIF(t%2$s, 0), %7$s)::sqldi._coded_row AS coded
        FROM (SELECT given.place, %8$s FROM %9$s OFFSET 0) AS cell,
             LATERAL (SELECT %10$s OFFSET 0) AS term,
             LATERAL (
                SELECT pg_catalog.array_agg(source) AS sources, pg_catalog.array_agg(code) AS codes,
                       pg_catalog.array_agg(weight) AS weights,
                       COALESCE(pg_catalog.sum(((code + source) * 40503 %% 65521)
                                               * ((code + source) * 40503 %% 65521) %% 65521)
                                FILTER (WHERE is_alone), 0)::bigint %% 8 AS fold
                FROM (SELECT 0, 0::bigint, 0::pg_catalog.float8, true WHERE false %11$s)
                    AS listed (source, code, weight, is_alone)) AS gathered
        OFFSET 0$query$,
        slope_parts, jsonb_array_length(terms), key_is_known, p.votes, target, p.definition -> 'size',
        format(CASE WHEN p.cuts IS NULL THEN 'c%s, NULL' ELSE 'NULL, c%s' END, target),
        array_to_string(readings, ', '), rows_sql, term_codes, source_codes);
END
$$;

-- Checks and codes rows that are given as jsonb. There are none if the column had no values.
CREATE OR REPLACE FUNCTION sqldi._coded_rows(p sqldi._predictor, VARIADIC given jsonb[])
RETURNS sqldi._coded_row[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    cells text;
    coded sqldi._coded_row[];
BEGIN
    PERFORM FROM sqldi._row_tokens(p.object, VARIADIC given);
    IF p.definition IS NULL THEN
        RETURN '{}';
    END IF;
    SELECT string_agg(format(
        '(SELECT cell FROM sqldi._as_field(given.one -> %L, %L) AS field, %s '
        'WHERE field IS NOT NULL) AS %1$I',
        attname, sqldi._base_type(atttypid)::oid, sqldi._field_sql(p.object, attname)), ', ')
    INTO cells
    FROM sqldi._read_columns(p.object) AS name
    JOIN pg_attribute ON (attrelid, attname) = (p.object, name);
    EXECUTE format('SELECT ARRAY(%s)', sqldi._coded_rows_sql(p, format(
        '(SELECT * FROM unnest($1) WITH ORDINALITY AS listed (one, place) WHERE one IS NOT NULL) '
        'AS given, LATERAL (SELECT %s OFFSET 0) AS source', cells), true))
    INTO coded USING given;
    RETURN coded;
END
$$;
