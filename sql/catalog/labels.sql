-- Enum labels that have been renamed since training. Stored vectors keep their tokens, and are read
-- under the present labels.
--
-- In sqldi._columns, `labels` holds the members of the enum `label_type` as they were last followed,
-- `label_ids` their OIDs, and `label_tokens` the token that each was stored under. That is NULL for a
-- new member that took an old one's name. The labels stay when the column becomes text.
--
-- A label that the options give as a null value needs its new name at the next training.

-- The stored tokens that now have another name, and those names. Both are NULL if there are none.
-- A token whose name has passed to another member, while its own is gone, is marked as dropped.
CREATE OR REPLACE FUNCTION sqldi._relabeling(
    label_tokens text[], labels text[], label_ids oid[], OUT old_tokens text[], OUT new_tokens text[])
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    WITH changed AS (
        SELECT token, present
        FROM unnest(label_tokens, labels, label_ids) AS member (token, label, id),
             coalesce((SELECT enumlabel::text COLLATE "default" FROM pg_enum WHERE oid = id), label)
                 AS present
        WHERE token IS DISTINCT FROM present AND present IS NOT NULL
    )
    SELECT array_agg(token), array_agg(present) INTO old_tokens, new_tokens FROM (
        SELECT * FROM changed WHERE token IS NOT NULL
        UNION ALL
        SELECT present, present || ' (dropped)' FROM changed
        WHERE NOT EXISTS (SELECT FROM changed heir WHERE heir.token = changed.present)) AS pair;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._relabel(token text, old_tokens text[], new_tokens text[])
RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(new_tokens[array_position(old_tokens, token COLLATE "C")], token COLLATE "C");

CREATE OR REPLACE FUNCTION sqldi._relabel_all(tokens text[], old_tokens text[], new_tokens text[])
RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (SELECT array_agg(sqldi._relabel(token, old_tokens, new_tokens)) FROM unnest(tokens) AS token);

-- What the caller names in FROM to read a version's vectors, or its codes, under their present labels.
CREATE OR REPLACE FUNCTION sqldi._relabeled_vectors(model uuid, vector_table regclass) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stored text := sqldi._readable(vector_table);
    others text := (
        SELECT string_agg(quote_ident(field), ', ')
        FROM sqldi._part_tables(model) JOIN sqldi._parts USING (part), unnest(fields) AS field
        WHERE part_table = vector_table AND field <> 'token');
    ids smallint[];
    branches text;
BEGIN
    SELECT array_agg(column_id), string_agg(format($branch$
        UNION ALL SELECT hashtextextended(label, 0), label COLLATE "C", %s
        FROM %s, sqldi._relabel(token, %L, %L) AS label WHERE column_id = %s$branch$,
        others, stored, old_tokens, new_tokens, column_id), '')
    INTO ids, branches
    FROM sqldi._readable_columns, sqldi._relabeling(label_tokens, labels, label_ids)
    WHERE model_id = model AND (sqldi._kind(kind)).has_labels AND old_tokens IS NOT NULL
      AND NOT is_dropped;
    RETURN CASE WHEN ids IS NULL THEN stored ELSE format(
        '(SELECT token_hash, token, %s FROM %s WHERE column_id <> ALL (%L) %s)',
        others, stored, ids, branches) END;
END
$$;

-- The same for one column, which is spared the query unless it has a renamed label.
CREATE OR REPLACE FUNCTION sqldi._vectors_sql(model sqldi._model_column) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN (model).old_tokens IS NULL THEN sqldi._readable((model).vector_table)
            ELSE sqldi._relabeled_vectors((model).model_id, (model).vector_table) END;

-- Values are printed with their latest labels, while pg_enum is read as of the transaction's snapshot.
CREATE OR REPLACE FUNCTION sqldi._require_current_labels(type regtype) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    latest text[];
BEGIN
    PERFORM FROM pg_enum e JOIN pg_type t ON t.oid = enumtypid
    WHERE enumtypid = type AND e.xmax::text <> '0' AND has_schema_privilege(typnamespace, 'USAGE');
    IF NOT FOUND THEN
        RETURN;
    END IF;
    EXECUTE format('SELECT ARRAY(SELECT format(''%%s'', unnest(enum_range(NULL::%s))))', type)
        INTO latest;
    IF latest <> sqldi._labels_of(type) THEN
        RAISE serialization_failure USING
            MESSAGE = format('the type %s has changed since this transaction began', type),
            HINT = 'Retry the transaction.';
    END IF;
END
$$;

-- Stores the present labels, since a dump keeps no OIDs and the enum may be dropped.
CREATE OR REPLACE FUNCTION sqldi._follow_labels(target regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stored record;
BEGIN
    FOR stored IN
        SELECT model_id, column_id, CASE WHEN members IS NOT NULL THEN type END AS enum, present,
               ARRAY(SELECT CASE WHEN label = ANY (new_tokens)
                                     THEN sqldi._relabel(label, new_tokens, old_tokens)
                                 WHEN label <> ALL (coalesce(old_tokens, '{}')) THEN label END
                     FROM unnest(present) AS label) AS tokens
        FROM sqldi._owned_columns
        JOIN pg_attribute ON attrelid = target AND attnum = column_number AND NOT attisdropped,
        sqldi._base_type(atttypid) AS type, sqldi._labels_of(type) AS members,
        sqldi._relabeling(label_tokens, labels, label_ids),
        coalesce(members, nullif(ARRAY(
            SELECT coalesce((SELECT enumlabel::text COLLATE "default" FROM pg_enum WHERE oid = id), label)
            FROM unnest(labels, label_ids) AS member (label, id)), '{}')) AS present
        WHERE object = target AND sqldi._is_lossless(kind, column_type, type, labels)
          AND (labels, label_type) IS DISTINCT FROM
              (present, CASE WHEN members IS NOT NULL THEN type END)
    LOOP
        UPDATE sqldi._owned_columns
        SET label_type = stored.enum, labels = stored.present, label_tokens = stored.tokens
        WHERE (object, model_id, column_id) = (target, stored.model_id, stored.column_id);
    END LOOP;
END
$$;
