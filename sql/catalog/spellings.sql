-- Values that their column holds equal although their tokens differ, as 'Acme' and 'ACME' do under
-- a case-insensitive collation. No function gives such values a common form. So training stores
-- their commonest spelling, and scoring finds that one by the column's own equality.

-- A template that turns a token, %s, into what compares as the column's values do. NULL where equal
-- values have equal tokens, and in token definition 1. For a set, it compares the labels.
CREATE OR REPLACE FUNCTION sqldi._equality(
    kind text, type regtype, collation_id oid, token_version integer)
RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    strings CONSTANT regtype[] := '{text, varchar, bpchar, name}';
    collated text;
BEGIN
    -- Most columns end here, without a query.
    IF token_version < 2 OR type = ANY ('{int2, int4, int8, numeric, float8, uuid, bool}'::regtype[])
        OR type = ANY (strings) AND collation_id = '"default"'::regcollation
    THEN
        RETURN NULL;
    END IF;
    IF (sqldi._kind(kind)).has_elements THEN
        type := sqldi._element_type(type);
    END IF;
    SELECT ' COLLATE ' || replace(oid::regcollation::text, '%', '%%') INTO collated
    FROM pg_collation WHERE oid = collation_id AND NOT collisdeterministic;
    RETURN CASE
        WHEN type = ANY (strings) THEN '(%s)' || collated
        WHEN type = ANY ('{text[], varchar[], name[]}'::regtype[])
            THEN '(%s)::pg_catalog.text[]' || collated
        WHEN type = ANY ('{jsonb, numrange, nummultirange, jsonb[], numeric[], float4[], float8[],
                           interval[], bpchar[]}'::regtype[])
            THEN '(%s)::pg_catalog.' || (SELECT typname FROM pg_type WHERE oid = type)
                 || coalesce(collated, '')
        WHEN (SELECT typname FROM pg_type WHERE oid = type) = '_citext'
            THEN 'pg_catalog.lower((%s) COLLATE pg_catalog."default")'
    END;
END
$$;

-- An SQL expression for a token's stored spelling, which is NULL for any spelling of a null value.
CREATE OR REPLACE FUNCTION sqldi._spelling_sql(model sqldi._model_column, token text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    kind record := sqldi._kind(model.kind);
    given text := format(model.equality, 'given.token');
    choices text[] := '{}';
    is_null text;
BEGIN
    IF model.spellings IS NOT NULL THEN
        choices := ARRAY[format('%L::pg_catalog.jsonb ->> given.token', model.spellings)];
    ELSIF model.vector_table IS NOT NULL AND (kind.has_labels OR kind.has_elements) THEN
        -- Several stored tokens are equal if the collation has changed since training.
        choices := ARRAY[
            format('(SELECT token FROM %s AS stored WHERE column_id = %s AND token = given.token '
                   'AND token_hash = pg_catalog.hashtextextended(given.token, 0) LIMIT 1)',
                   sqldi._readable(model.vector_table), model.column_id),
            format('(SELECT token FROM %s AS stored WHERE column_id = %s AND %s = %s '
                   'ORDER BY rows DESC, token LIMIT 1)', sqldi._readable(model.vector_table),
                   model.column_id, format(model.equality, 'stored.token'), given)];
        -- So that a value which the model lacks is the same new value in most of its spellings.
        IF strpos(model.equality, ')::') = 0 THEN
            choices := choices || format(
                '(SELECT plain FROM pg_catalog.unnest(sqldi._plainer(given.token)) AS plain '
                'WHERE %s = %s LIMIT 1)', format(model.equality, 'plain'), given);
        END IF;
    END IF;
    SELECT string_agg(given || ' = ' || format(model.equality, format('%L::pg_catalog.text', value)),
                      ' OR ')
    INTO is_null FROM unnest(model.null_tokens) AS value;
    RETURN format(
        '(SELECT CASE WHEN %s THEN NULL ELSE COALESCE(%s) END '
        'FROM (SELECT (%s) COLLATE "C") AS given (token))',
        coalesce(is_null, 'false'), array_to_string(choices || 'given.token'::text, ', '), token);
END
$$;

-- The token without capitals, accents or both, in the order of preference.
CREATE OR REPLACE FUNCTION sqldi._plainer(token text) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on
AS $$
DECLARE
    bare text COLLATE "C";
BEGIN
    IF octet_length(token) = length(token) OR getdatabaseencoding() <> 'UTF8' THEN
        RETURN ARRAY[lower(token COLLATE "C")];
    END IF;
    bare := normalize(
        regexp_replace(normalize(token, NFKD) COLLATE "C", '[\u0300-\u036F]', '', 'g'), NFC);
    token := normalize(token, NFC);
    RETURN ARRAY[sqldi._lower(bare), sqldi._lower(token) COLLATE "C", bare, token];
END
$$;

CREATE OR REPLACE FUNCTION sqldi._spelling(model sqldi._model_column, token text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
BEGIN
    IF model.equality IS NOT NULL AND token IS NOT NULL THEN
        EXECUTE 'SELECT ' || sqldi._spelling_sql(model, '$1') INTO token USING token;
    END IF;
    RETURN token;
END
$$;

-- A hash index follows a collation, and takes tokens of any length.
CREATE OR REPLACE FUNCTION sqldi._index_spellings(model uuid) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('CREATE INDEX ON %s USING hash (%s) WHERE column_id = %s',
                      sqldi._vector_table(model), format(equality, 'token'), column_id)
        FROM sqldi._owned_columns JOIN sqldi._owned_models USING (object, model_id)
        JOIN pg_attribute ON (attrelid, attnum) = (object::oid, column_number),
        sqldi._equality(kind, column_type, attcollation, token_version) AS equality,
        sqldi._kind(kind) AS traits
        WHERE model_id = model AND starts_with(equality, '(%s) COLLATE')
          AND (traits.has_labels OR traits.has_elements)
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
