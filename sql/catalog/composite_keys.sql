-- A key of several columns. Its token is the text of the row of its parts' tokens, such as (1,4).
--
-- Each part has a row in sqldi._columns, with its `key_place`, so it is guarded and followed like any
-- column. The first holds the key's vectors, and stands for the whole in sqldi._readable_columns.
-- A part that is also trained by itself has a second, ordinary row.

-- `is_changed` marks a part whose values have other tokens now, which a refresh mends.
CREATE OR REPLACE VIEW sqldi._readable_key_parts WITH (security_barrier) AS
SELECT key.object, key.model_id, key.is_deployed, key.column_name AS key_name, part.key_place,
       part.column_name, part.column_number, part.column_type, part.labels, a.attname AS present_name,
       sqldi._base_type(a.atttypid) AS present_type,
       NOT sqldi._is_lossless(part.kind, part.column_type, a.atttypid, part.labels) AS is_lost,
       sqldi._reading_type(part.kind, part.column_type, a.atttypid) <> sqldi._base_type(a.atttypid)
           OR (sqldi._relabeling(part.label_tokens, part.labels, part.label_ids)).old_tokens IS NOT NULL
           AS is_changed
FROM sqldi._readable_columns key
CROSS JOIN LATERAL (
    SELECT * FROM sqldi._columns
    WHERE (object, model_id) = (key.object, key.model_id) AND key_place IS NOT NULL
    OFFSET 0) AS part
LEFT JOIN pg_attribute a
    ON (a.attrelid, a.attnum) = (key.object::oid, part.column_number) AND NOT a.attisdropped
WHERE key.is_composite;
CALL pg_temp.grant_once('SELECT', 'sqldi._readable_key_parts');

-- The fields in the text of a row, or NULL if it is none. Unlike PostgreSQL's own reader, this
-- needs no type, and it drops blanks that are around a field and outside quotes.
CREATE OR REPLACE FUNCTION sqldi._row_fields(value text) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    quoted CONSTANT text COLLATE "C" := $re$"((?:[^"\\]|\\.|"")*)"$re$;
    field CONSTANT text COLLATE "C" :=
        format($re$\s*((?:\s*(?:[^\s,()"\\]|\\.|%s))*)\s*$re$, quoted);
BEGIN
    IF value COLLATE "C" !~ format($re$^\s*[(](?:%1$s,)*%1$s[)]\s*\Z$re$, field) THEN
        RETURN NULL;
    END IF;
    RETURN ARRAY(
        SELECT (SELECT string_agg(coalesce(regexp_replace(piece[1], $re$\\(.)|"(")$re$, $re$\1\2$re$, 'g'),
                                           piece[2], piece[3]), '')
                FROM regexp_matches(written[1], quoted || $re$|\\(.)|([^"\\]+)$re$, 'g') AS piece)
        FROM regexp_matches(substr(value, strpos(value COLLATE "C", '(') + 1) COLLATE "C",
                            field || '[,)]', 'g') AS written);
END
$$;

CREATE OR REPLACE FUNCTION sqldi._refuse_key(value text, part_names text[]) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE invalid_text_representation USING
        MESSAGE = format('%L is not a value of the key (%s)', value, array_to_string(part_names, ', ')),
        HINT = format('Write a row of %s values, such as (%s). Put one that has a comma, a '
                      'parenthesis or outer blanks in double quotes.', cardinality(part_names),
                      array_to_string(ARRAY(SELECT generate_subscripts(part_names, 1)), ','));
END
$$;

-- An SQL expression for the token of a cell, which is a ROW(...) of the parts. NULL if any part's is.
CREATE OR REPLACE FUNCTION sqldi._key_token_sql(cell text, part_types regtype[]) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (
    SELECT format($$('(' || %s || ')')$$, string_agg(
        format($$NULLIF(pg_catalog.btrim(ROW(%s)::pg_catalog.text, '()'), '')$$,
               sqldi._token_sql(format('(%s).f%s', cell, place), type)),
        $$ || ',' || $$ ORDER BY place))
    FROM unnest(part_types) WITH ORDINALITY AS part (type, place));

-- The token of a key that is given as text. extension/src/model/composite_key.c does it for a row.
CREATE OR REPLACE FUNCTION sqldi._key_token(value text, part_names text[], part_types regtype[])
RETURNS text
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    fields text[] := sqldi._row_fields(value);
BEGIN
    IF cardinality(fields) IS DISTINCT FROM cardinality(part_types) THEN
        PERFORM sqldi._refuse_key(value, part_names);
    END IF;
    FOR place IN 1 .. cardinality(fields) LOOP
        fields[place] := nullif(btrim(
            ROW(sqldi._token_of(fields[place], part_types[place]))::text, '()'), '');
    END LOOP;
    RETURN CASE WHEN num_nulls(VARIADIC fields) = 0 THEN '(' || array_to_string(fields, ',') || ')' END;
END
$$;

-- An SQL expression for a trained column's cell in the row called `source`.
CREATE OR REPLACE FUNCTION sqldi._cell_sql(model sqldi._model_column, column_name text) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce(
    (SELECT 'ROW(' || string_agg(format('source.%I', name), ', ' ORDER BY place) || ')'
     FROM unnest((model).part_names) WITH ORDINALITY AS part (name, place)),
    format('source.%I', column_name));

-- The listed name of the deployed composite key, if this is another way to write it: without the
-- parentheses, with other blanks, or with names as SQL has them.
CREATE OR REPLACE FUNCTION sqldi._key_named(object regclass, spelling text) RETURNS name
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (
    SELECT key_name
    FROM sqldi._readable_key_parts part,
         coalesce(sqldi._row_fields(spelling), sqldi._row_fields('(' || spelling || ')')) AS given
    WHERE part.object = _key_named.object AND is_deployed
    GROUP BY key_name, given
    HAVING count(*) = cardinality(given) AND bool_and(coalesce(
        ARRAY[given[key_place], lower(given[key_place])] COLLATE "C"
            && ARRAY[column_name, present_name]::text[], false)));

CREATE OR REPLACE FUNCTION sqldi._refuse_if_part(object regclass, column_name text) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key_name name := (
        SELECT min(p.key_name) FROM sqldi._readable_key_parts p
        WHERE p.object = _refuse_if_part.object AND is_deployed
          AND p.column_name = _refuse_if_part.column_name::name COLLATE "C");
BEGIN
    IF key_name IS NOT NULL THEN
        RAISE undefined_column USING
            MESSAGE = format('column "%s" is only a part of the key of %s', column_name, object),
            HINT = format('Use the whole key, %s. Or train the part too, with --categorical.', key_name);
    END IF;
END
$$;

-- A version's parts, if all of them still score.
CREATE OR REPLACE FUNCTION sqldi._key_parts(
    object regclass, model uuid, OUT part_names text[], OUT part_types regtype[])
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    part record;
BEGIN
    FOR part IN
        SELECT * FROM sqldi._readable_key_parts p
        WHERE (p.object, p.model_id) = (_key_parts.object, model) ORDER BY key_place
    LOOP
        IF part.is_lost OR part.present_name <> part.column_name THEN
            PERFORM sqldi._refuse_lost_column(object, part.column_name, NOT part.is_lost);
        ELSIF part.is_changed THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('the values in column "%s" of the key of %s have other names now',
                                 part.column_name, object),
                HINT = 'Run: ' || sqldi._command('refresh', object);
        END IF;
        IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
            PERFORM sqldi._require_current_column(
                object, part.column_name, part.column_number, part.present_type, part.labels);
        END IF;
        part_names := part_names || part.column_name::text;
        part_types := part_types || part.present_type;
    END LOOP;
END
$$;
