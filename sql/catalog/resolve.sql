-- From an object and a column's name to all that scoring needs. Both editions come through here,
-- so they share one access check and one set of errors.

-- A command line that can be pasted into a shell.
CREATE OR REPLACE FUNCTION sqldi._command(verb text, object regclass) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
RETURN 'sqldi ' || verb || ' ' || CASE
    WHEN object::text ~ '^[a-z0-9_.]+$' THEN object::text
    ELSE '''' || replace(object::text, '''', '''\''''') || ''''
END;

CREATE OR REPLACE FUNCTION sqldi._train_hint(object regclass) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN object = ANY (sqldi._waiting_heirs())
    THEN 'It has been rebuilt. As its owner, run: SELECT sqldi.follow_ddl();'
    ELSE 'Run: ' || sqldi._command('train', object) END;

-- Any role may learn that an object has a model. Errors use this to tell a missing model from a
-- missing right.
CREATE OR REPLACE FUNCTION sqldi._has_model(object regclass) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN EXISTS (
    SELECT FROM sqldi._objects o JOIN pg_class c ON c.oid = o.object
    WHERE o.object = _has_model.object AND deployed_model IS NOT NULL AND NOT is_stray);

CREATE OR REPLACE FUNCTION sqldi._refuse_lost_column(
    object regclass, column_name text, is_renamed boolean)
RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF is_renamed THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('column "%s" of %s has been renamed since it was trained',
                             column_name, object),
            HINT = 'As its owner, run: SELECT sqldi.follow_ddl();';
    END IF;
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('column "%s" of %s has been dropped or changed since it was trained',
                         column_name, object),
        HINT = sqldi._train_hint(object);
END
$$;

CREATE OR REPLACE FUNCTION sqldi._refuse_changed_column(
    object regclass, column_name text, number smallint)
RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM sqldi._refuse_lost_column(object, column_name, EXISTS (
        SELECT FROM sqldi._live_columns(_refuse_changed_column.object) AS live,
                    sqldi._readable_columns c
        WHERE c.object = _refuse_changed_column.object AND c.is_deployed AND c.column_number = number
          AND live.column_number = number AND live.column_name <> c.column_name));
END
$$;

CREATE OR REPLACE FUNCTION sqldi._refuse_column(object regclass, column_name text) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    trained text;
    renamed smallint;
BEGIN
    IF object IS NULL OR column_name IS NULL THEN
        RAISE null_value_not_allowed USING
            MESSAGE = 'the object and the column name must not be NULL',
            HINT = 'sqldi.columns lists the trained columns.';
    END IF;
    -- An upgrade rewrites the catalog, which an older snapshot then sees as empty.
    IF pg_relation_filenode('sqldi._objects')
        <> (SELECT relfilenode FROM pg_class WHERE oid = 'sqldi._objects'::regclass)
        AND NOT EXISTS (SELECT FROM sqldi._listed_models)
    THEN
        RAISE serialization_failure USING
            MESSAGE = 'sqldi has been upgraded since this transaction began',
            HINT = 'Retry the transaction.';
    END IF;
    IF NOT sqldi._has_model(object) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('%s has no model', object), HINT = sqldi._train_hint(object);
    END IF;
    SELECT string_agg(quote_ident(c.column_name), ', ' ORDER BY c.column_id) INTO trained
    FROM sqldi._usable_columns c WHERE c.object = _refuse_column.object AND c.is_deployed;
    IF trained IS NULL THEN
        PERFORM sqldi._refuse_access(object);
    END IF;
    SELECT column_number INTO renamed
    FROM sqldi._readable_columns c
    JOIN sqldi._live_columns(_refuse_column.object) AS live USING (column_number)
    WHERE c.object = _refuse_column.object AND c.is_deployed
      AND live.column_name = _refuse_column.column_name::name COLLATE "C";
    IF FOUND THEN
        PERFORM sqldi._refuse_changed_column(object, column_name, renamed);
    END IF;
    PERFORM sqldi._refuse_if_part(object, column_name);
    RAISE undefined_column USING
        MESSAGE = format('column "%s" is not in the model of %s', column_name, object),
        DETAIL = format('The trained columns are %s.', trained),
        HINT = format('Use one of them, or train it: --categorical, --numeric, --text or --set. %s',
                      sqldi._train_hint(object));
END
$$;

CREATE OR REPLACE FUNCTION sqldi._refuse_vector_table(object regclass, model_id uuid) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    vector_table regclass := sqldi._vector_table(model_id);
BEGIN
    IF (SELECT relkind FROM pg_class WHERE oid = vector_table) = 'r' THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('%s and its model have different owners', object),
            HINT = format('Run: ALTER TABLE %s OWNER TO %s;', vector_table,
                          (SELECT relowner::regrole FROM pg_class WHERE oid = object));
    -- The name was looked up as of now, but pg_class is read under the statement's snapshot.
    ELSIF EXISTS (SELECT FROM pg_class
                  WHERE relname = sqldi._vector_table_name(model_id) AND relkind = 'r'
                    AND relnamespace = 'sqldi_models'::regnamespace) THEN
        RAISE serialization_failure USING
            MESSAGE = format('the model of %s that this transaction sees has been removed', object),
            HINT = 'Retry the transaction.';
    END IF;
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('the vectors of the model of %s are missing', object),
        HINT = sqldi._train_hint(object);
END
$$;

-- The query was parsed with the columns' present names, while the catalog is read as of the
-- transaction's snapshot. After a rename the two would mean different columns.
CREATE OR REPLACE FUNCTION sqldi._require_current_column(
    object regclass, column_name name, number smallint, type regtype, labels text[])
RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF (pg_identify_object_as_address('pg_class'::regclass, object, number)).object_names[3]
        IS DISTINCT FROM column_name::text COLLATE "C"
    THEN
        RAISE serialization_failure USING
            MESSAGE = format('column "%s" of %s has changed since this transaction began',
                             column_name, object),
            HINT = 'Retry the transaction.';
    END IF;
    IF labels IS NOT NULL THEN
        PERFORM sqldi._require_current_labels(type);
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._resolve(object regclass, column_name text)
RETURNS sqldi._model_column
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    trained record;
    current_type regtype;
    collation_id oid;
    cell_type regtype;
    vector_table regclass;
    old_tokens text[];
    new_tokens text[];
    other_name name;
    part_names text[];
    part_types regtype[];
BEGIN
    IF sqldi._has_unchecked_library() THEN
        PERFORM sqldi._refuse_library();
    END IF;
    SELECT * INTO trained FROM sqldi._usable_columns c
    WHERE c.object = _resolve.object AND c.column_name = _resolve.column_name::name COLLATE "C"
      AND c.is_deployed;
    IF NOT FOUND THEN
        other_name := coalesce(sqldi._key_named(object, column_name),
                               sqldi._related_named(object, column_name));
        IF other_name IS NOT NULL THEN
            RETURN sqldi._resolve(object, other_name::text);
        END IF;
        PERFORM sqldi._refuse_column(object, column_name);
    END IF;

    IF trained.token_version NOT BETWEEN 1 AND sqldi._token_version() THEN
        RAISE feature_not_supported USING
            MESSAGE = format('the model of %s has tokens of version %s, and this sqldi reads %s',
                             object, trained.token_version, sqldi._token_version()),
            HINT = 'Upgrade sqldi, or train again. ' || sqldi._train_hint(object);
    END IF;

    SELECT atttypid, attcollation INTO current_type, collation_id FROM pg_attribute
    WHERE attrelid = object AND attname = trained.column_name AND attnum = trained.column_number;
    IF trained.is_composite THEN
        SELECT * INTO part_names, part_types FROM sqldi._key_parts(object, trained.model_id);
    ELSIF trained.path IS NOT NULL THEN
        IF trained.is_dropped THEN
            PERFORM sqldi._refuse_lost_column(object, column_name, false);
        END IF;
    ELSIF current_type IS DISTINCT FROM trained.column_type THEN
        IF NOT sqldi._is_lossless(trained.kind, trained.column_type, current_type, trained.labels) THEN
            PERFORM sqldi._refuse_changed_column(object, column_name, trained.column_number);
        END IF;
        trained.column_type := sqldi._reading_type(trained.kind, trained.column_type, current_type);
        cell_type := nullif(sqldi._base_type(current_type), trained.column_type);
    END IF;
    IF trained.labels IS NOT NULL AND (sqldi._kind(trained.kind)).has_labels THEN
        SELECT * INTO old_tokens, new_tokens
        FROM sqldi._relabeling(trained.label_tokens, trained.labels, trained.label_ids);
        IF trained.null_tokens IS NOT NULL THEN
            trained.null_tokens := sqldi._relabel_all(trained.null_tokens, old_tokens, new_tokens);
        END IF;
    END IF;

    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable')
        AND NOT trained.is_composite AND trained.path IS NULL
    THEN
        PERFORM sqldi._require_current_column(
            object, trained.column_name, trained.column_number, trained.column_type, trained.labels);
    END IF;

    -- Anyone can create a table in sqldi_models, so its name alone proves nothing.
    vector_table := sqldi._vector_table(trained.model_id);
    PERFORM FROM pg_class vectors, pg_class source
    WHERE vectors.oid = vector_table AND source.oid = object
      AND vectors.relkind = 'r' AND vectors.relowner = source.relowner;
    IF NOT FOUND THEN
        PERFORM sqldi._refuse_vector_table(object, trained.model_id);
    END IF;

    RETURN (trained.model_id, vector_table, trained.dimensions, trained.source_rows,
            trained.column_id, trained.kind, trained.column_type, trained.tokens, trained.centroid,
            trained.origin, trained.cuts, trained.bucket_tokens, trained.null_positions,
            trained.null_tokens, cell_type, old_tokens, new_tokens, trained.token_version,
            trained.row_constant, trained.row_centroid, trained.novelty, trained.fill_share,
            sqldi._equality(trained.kind, trained.column_type, collation_id, trained.token_version),
            NULL::jsonb, trained.day_start, trained.near_bounds, trained.week_tokens,
            part_names, part_types);
END
$$;
