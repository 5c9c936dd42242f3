-- From a value, given as text, to its stored vector.

-- The sum of the known words' unit vectors, each weighted by its inverse document frequency.
CREATE OR REPLACE FUNCTION sqldi._phrase_vector(model sqldi._model_column, phrase text)
RETURNS @extschema:vector@.vector
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    total @extschema:vector@.vector;
BEGIN
    EXECUTE format($query$
        SELECT @extschema:vector@.sum(
            @extschema:vector@.l2_normalize(embedding) OPERATOR(@extschema:vector@.*)
            array_fill(ln(1 + $3 / greatest(rows, 1)), ARRAY[$4])::@extschema:vector@.vector)
        FROM unnest($2) AS wanted, LATERAL (
            SELECT embedding, rows FROM %s
            WHERE column_id = $1 AND token_hash = hashtextextended(wanted COLLATE "C", 0)
              AND token = wanted COLLATE "C"
            LIMIT 1) AS word$query$, sqldi._readable(model.vector_table))
    INTO total
    USING model.column_id, sqldi._tokens_in(model, phrase), greatest(model.source_rows, 1)::float8,
          model.dimensions;
    RETURN total;
END
$$;

-- The vectors of some values of one column, in their order, by one query. NULL for an unknown one.
CREATE OR REPLACE FUNCTION sqldi._vectors_of(model sqldi._model_column, VARIADIC inputs text[])
RETURNS @extschema:vector@.vector[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    kind record := sqldi._kind(model.kind);
    tokens text[] := '{}';
    value text;
    own text[];
    vectors @extschema:vector@.vector[];
BEGIN
    IF kind.has_many_tokens THEN
        RETURN ARRAY(SELECT sqldi._phrase_vector(model, phrase) FROM unnest(inputs) AS phrase);
    END IF;
    FOREACH value IN ARRAY inputs LOOP
        -- A label is spared the dynamic query of _tokens_in. No null value has a vector.
        own := CASE WHEN kind.has_labels AND model.equality IS NULL AND model.part_types IS NULL
                    THEN ARRAY[sqldi._token_of(value, model.column_type)]
                    ELSE sqldi._tokens_in(model, value) END;
        -- A timestamp, or a number that lies far out, is the sum of its tokens, as a phrase is.
        IF cardinality(own) > 1 THEN
            RETURN CASE WHEN cardinality(inputs) = 1 THEN ARRAY[sqldi._phrase_vector(model, value)]
                        ELSE ARRAY(SELECT (sqldi._vectors_of(model, one))[1]
                                   FROM unnest(inputs) AS one) END;
        END IF;
        tokens := tokens || own[1];
    END LOOP;
    EXECUTE format($query$
        SELECT ARRAY(
            SELECT (SELECT embedding FROM %s
                    WHERE column_id = $1 AND token_hash = hashtextextended(wanted COLLATE "C", 0)
                      AND token = wanted COLLATE "C")
            FROM unnest($2) AS wanted)$query$, sqldi._vectors_sql(model))
    INTO vectors USING model.column_id, tokens;
    RETURN vectors;
END
$$;

-- pgvector keeps the result within -1 and 1, but gives NaN for a vector of length zero.
CREATE OR REPLACE FUNCTION sqldi._cosine(a @extschema:vector@.vector, b @extschema:vector@.vector)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN nullif(1 - @extschema:vector@.cosine_distance(a, b), 'NaN');

-- An array or a row would be read as its text, which no model knows, and so silently score NULL.
CREATE OR REPLACE FUNCTION sqldi._require_same_shape(
    type regtype, column_type regtype, column_name text)
RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF (SELECT count(DISTINCT replace(typcategory::text, 'P', 'C')) FROM pg_type
        WHERE oid IN (type, column_type)) > 1
    THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('the model column %I takes one value of type %s, not %s',
                             column_name, column_type, type),
            HINT = 'Pass one value. To compare with several, give a cluster its member and one array.';
    END IF;
    RETURN true;
END
$$;

-- The values that a cluster's only other value stands for. Drivers send a list as an untyped
-- '{a,b}', which PostgreSQL takes for one string. It is one value only if the model knows it.
CREATE OR REPLACE FUNCTION sqldi._values_in(object regclass, column_name text, value text)
RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    model sqldi._model_column := sqldi._resolve(object, column_name);
    is_valid boolean;
BEGIN
    IF NOT pg_input_is_valid(value, 'text[]')
        OR (SELECT typcategory FROM pg_type WHERE oid = model.column_type) = 'A'
    THEN
        RETURN ARRAY[value];
    END IF;
    -- Within a cached plan, pg_input_is_valid may keep the first type that it was given.
    EXECUTE 'SELECT pg_input_is_valid($1, $2)' INTO is_valid USING value, model.column_type::text;
    IF is_valid AND (sqldi._kind(model.kind)).has_labels THEN
        IF (sqldi._vectors_of(model, value))[1] IS NOT NULL THEN
            RETURN ARRAY[value];
        END IF;
    END IF;
    RETURN value::text[];
END
$$;
