-- How a cell becomes tokens. It is first read, as its token (tokens.sql) or as its position
-- (positions.sql), and a configured null value is dropped. Its kind then makes tokens of that.
--
-- Training takes the first step from here and the second from training/sqldi/model/kinds/. The
-- library takes both from extension/src/model/. tests/scoring/test_cells.py holds the three together.

-- All that SQL knows about a kind. In the two templates, %1$s is the cell as it was read, and
-- %4$s is the model's token definition.
CREATE OR REPLACE FUNCTION sqldi._kind(
    kind text,
    OUT is_key boolean,          -- Its tokens add nothing to their rows.
    OUT has_labels boolean,      -- Each value is its own token.
    OUT has_positions boolean,   -- A cell is read as a position, and not as a token.
    OUT has_many_tokens boolean, -- A value's vector is a weighted sum over its tokens.
    OUT has_elements boolean,    -- A cell is read as an array of labels: see sets.sql.
    OUT sent_sql text,           -- What training is sent for the cell.
    OUT tokens_sql text)         -- Its distinct tokens. %2$s is the buckets, and %3$s what places a cell.
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    is_key := kind = 'key';
    has_labels := false;
    has_positions := false;
    has_many_tokens := false;
    has_elements := false;
    sent_sql := '%1$s';
    CASE kind
    WHEN 'key', 'categorical' THEN
        has_labels := true;
        tokens_sql := 'pg_catalog.array_remove(ARRAY[%1$s], NULL)';
    WHEN 'numeric' THEN
        has_positions := true;
        tokens_sql := 'sqldi._position_tokens(%1$s, %2$s, %3$s)';
    WHEN 'text' THEN
        has_many_tokens := true;
        sent_sql := 'NULLIF(pg_catalog.array_to_string(sqldi._words(%1$s, %4$s), '' ''), '''')';
        tokens_sql := 'ARRAY(SELECT DISTINCT pg_catalog.unnest(sqldi._words(%1$s, %4$s)))';
    WHEN 'set' THEN
        has_many_tokens := true;
        has_elements := true;
        -- Labels are sent with blanks between them, so their own blanks are escaped.
        sent_sql := '(SELECT pg_catalog.string_agg(pg_catalog.replace(pg_catalog.replace('
                    'label, ''~'', ''~t''), '' '', ''~b''), '' '') '
                    'FROM pg_catalog.unnest(%1$s) AS label)';
        tokens_sql := '%1$s';
    ELSE
        RAISE data_corrupted USING
            MESSAGE = format('a model has a column of the unknown kind %L', kind),
            HINT = 'Train the table again.';
    END CASE;
END
$$;

-- From the second token definition on, where the empty string is a null value, so is any string of
-- these characters alone. NULL where that is not so.
CREATE OR REPLACE FUNCTION sqldi._null_blanks(model sqldi._model_column) RETURNS text
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN CASE WHEN model.token_version >= 2 AND '' = ANY (model.null_tokens) THEN E' \t\r\n' END;
END
$$;

-- Reads a value that is given as text, under the caller's settings. One of the results is NULL.
-- Of a set, it reads one label.
CREATE OR REPLACE FUNCTION sqldi._read_value(
    model sqldi._model_column, value text, OUT token text, OUT place double precision)
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    model := sqldi._of_one_label(model);
    IF (sqldi._kind(model.kind)).has_positions THEN
        place := sqldi._position_of(value, model.column_type, model.origin);
        place := CASE WHEN place = ANY (model.null_positions) THEN NULL ELSE place END;
        place := sqldi._on_clock(place, model.day_start);
    ELSIF model.part_types IS NOT NULL THEN
        token := sqldi._key_token(value, model.part_names, model.part_types);
    ELSE
        token := sqldi._token_of(value, model.column_type);
        token := CASE WHEN ltrim(token COLLATE "C", sqldi._null_blanks(model)) = '' THEN NULL
                      ELSE sqldi._spelling(model, token) END;
        token := CASE WHEN token COLLATE "C" = ANY (model.null_tokens) THEN NULL ELSE token END;
    END IF;
END
$$;

-- An SQL expression that reads a cell in the same way. Only training gives the type's modifier:
-- see _position_sql.
CREATE OR REPLACE FUNCTION sqldi._reading_sql(
    model sqldi._model_column, cell text, modifier integer DEFAULT -1)
RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1
AS $$
DECLARE
    reading text;
    null_value text;
    blanks text := sqldi._null_blanks(model);
BEGIN
    IF (sqldi._kind(model.kind)).has_positions THEN
        reading := sqldi._position_sql(cell, model.column_type, model.origin, modifier);
        FOREACH null_value IN ARRAY coalesce(model.null_positions::text[], '{}') LOOP
            reading := format('NULLIF((%s)::pg_catalog.float8, %L)', reading, null_value);
        END LOOP;
        IF model.day_start IS NOT NULL THEN
            reading := format('sqldi._on_clock(%s, %L)', reading, model.day_start);
        END IF;
    ELSIF (sqldi._kind(model.kind)).has_elements THEN
        reading := sqldi._labels_sql(model, cell);
    ELSIF model.part_types IS NOT NULL THEN
        reading := sqldi._key_token_sql(cell, model.part_types) || ' COLLATE "C"';
    ELSE
        reading := sqldi._token_sql(cell, coalesce(model.cell_type, model.column_type));
        IF model.cell_type IS NOT NULL THEN
            reading := format('sqldi._token_of(%s, %L)', reading, model.column_type);
        END IF;
        IF blanks IS NOT NULL THEN
            -- The first test is the cheaper, and settles nearly every cell.
            reading := format(
                'CASE WHEN %1$s >= ''!'' OR pg_catalog.ltrim(%1$s, %2$L) <> '''' THEN %1$s END',
                format('((%s) COLLATE "C")', reading), blanks);
        END IF;
        IF model.equality IS NOT NULL THEN
            reading := sqldi._spelling_sql(model, reading);
        END IF;
        reading := format('(%s) COLLATE "C"', reading);
        FOREACH null_value IN ARRAY coalesce(model.null_tokens, '{}') LOOP
            reading := format('NULLIF(%s, %L)', reading, null_value);
        END LOOP;
    END IF;
    RETURN reading;
END
$$;

-- An SQL expression for the distinct tokens of a cell, as an array.
CREATE OR REPLACE FUNCTION sqldi._cell_tokens_sql(model sqldi._model_column, cell text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1
AS $$
BEGIN
    RETURN format((sqldi._kind(model.kind)).tokens_sql, sqldi._reading_sql(model, cell),
                  quote_nullable(model.bucket_tokens),
                  format('%L, %L, %L', model.cuts, model.near_bounds, model.week_tokens),
                  model.token_version)
        || ' COLLATE "C"';
END
$$;

-- The distinct tokens of a value that is given as text.
CREATE OR REPLACE FUNCTION sqldi._tokens_in(model sqldi._model_column, value text) RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    kind record := sqldi._kind(model.kind);
    reading record;
    tokens text[];
BEGIN
    IF kind.has_elements THEN
        RETURN sqldi._labels_in(model, value);
    END IF;
    reading := sqldi._read_value(model, value);
    EXECUTE 'SELECT ' || format(kind.tokens_sql, CASE WHEN kind.has_positions THEN '$2' ELSE '$1' END,
                                '$3', '$4, $5, $6', model.token_version)
        INTO tokens USING reading.token, reading.place, model.bucket_tokens, model.cuts,
                          model.near_bounds, model.week_tokens;
    RETURN tokens;
END
$$;
