-- Who may read and write the catalog. Nobody is granted its tables for daily use: they go through
-- the views here, whose checks run with the caller's rights. Row policies on the tables would do
-- as well, but pg_dump refuses those to a database owner who is no superuser.

-- A caller's plain comparisons pass through a security barrier, and EXPLAIN ANALYZE would show whether
-- a hidden row met one. The low cost has this check run before any of them.
CREATE OR REPLACE FUNCTION sqldi._owns(object regclass) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE COST 0.001
RETURN EXISTS (SELECT FROM pg_class WHERE oid = object AND pg_has_role(relowner, 'USAGE'));

-- The models on each of whose columns the caller has a grant. This goes by their numbers, because a
-- name may have passed to another column. Nobody can be granted one that has been dropped.
CREATE OR REPLACE VIEW sqldi._granted_models WITH (security_barrier) AS
SELECT object, model_id FROM sqldi._columns WHERE path IS NULL GROUP BY object, model_id
HAVING bool_and(has_column_privilege(object, column_number, 'SELECT') IS TRUE);
CALL pg_temp.grant_once('SELECT', 'sqldi._granted_models');

-- A model is a copy of its columns' values, so reading it takes the right to read all of them, in all
-- the rows that it was trained on. A share stands in for that as far as the owner could grant it.
CREATE OR REPLACE FUNCTION sqldi._may_read(
    object regclass, model uuid, shared_roles oid[], sources jsonb, related_ids jsonb)
RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    relation record;
BEGIN
    SELECT relowner, relnamespace INTO relation FROM pg_class WHERE oid = object;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    IF shared_roles <> '{}' THEN
        IF 0::oid = ANY (shared_roles) OR EXISTS (
            SELECT FROM pg_roles WHERE oid = ANY (shared_roles) AND pg_has_role(oid, 'USAGE'))
        THEN
            IF related_ids IS NULL OR sqldi._ungrantable(related_ids, relation.relowner) IS NULL THEN
                RETURN true;
            END IF;
        END IF;
    END IF;
    IF row_security_active(object) OR NOT has_schema_privilege(relation.relnamespace, 'USAGE') THEN
        RETURN false;
    END IF;
    IF NOT has_table_privilege(object, 'SELECT') THEN
        PERFORM FROM sqldi._granted_models g WHERE (g.object, g.model_id) = (_may_read.object, model);
        IF NOT FOUND THEN
            RETURN false;
        END IF;
    END IF;
    IF related_ids IS NOT NULL
        AND sqldi._hidden_in_related(related_ids, pg_has_role(relation.relowner, 'USAGE')) IS NOT NULL
    THEN
        RETURN false;
    END IF;
    IF sources = '{}' OR pg_has_role(relation.relowner, 'USAGE') THEN
        RETURN true;
    END IF;
    RETURN sqldi._hidden_from_reader(object, sources) IS NULL;
END
$$;

-- The present names of those among these roles that still exist.
CREATE OR REPLACE FUNCTION sqldi._role_names(roles oid[]) RETURNS name[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN ARRAY(
    SELECT coalesce(rolname, 'public') FROM unnest(roles) WITH ORDINALITY AS listed (role, place)
    LEFT JOIN pg_roles ON oid = role WHERE role = 0 OR oid IS NOT NULL ORDER BY place);

-- The owner can list a model even where forced row security keeps them from using it.
CREATE OR REPLACE VIEW sqldi._listed_models WITH (security_barrier) AS
SELECT m.model_id, m.object, m.version, m.dimensions, m.token_version, m.column_names,
       m.source_rows, m.options, m.trained_at, m.refreshed_from, m.learned_at, m.activity,
       m.option_columns, sqldi._role_names(o.shared_roles) AS shared_with, o.refresh_share,
       m.model_id IS NOT DISTINCT FROM o.deployed_model AS is_deployed,
       m.model_id IS NOT DISTINCT FROM o.previous_model AS is_previous,
       m.sources, m.row_constant, m.row_centroid, m.related, m.related_ids
FROM sqldi._models m
JOIN sqldi._objects o USING (object)
WHERE m.version IS NOT NULL AND NOT o.is_stray
  AND (sqldi._may_read(m.object, m.model_id, o.shared_roles, m.sources, m.related_ids)
       OR sqldi._owns(m.object));

-- A version that is not deployed may hold values that have since been deleted, so it is the owner's.
-- OFFSET keeps the caller's comparisons away from the rows that the check hides: see _owns.
-- A composite key is one row here: see composite_keys.sql.
CREATE OR REPLACE VIEW sqldi._usable_columns WITH (security_barrier) AS
SELECT m.object, m.model_id, c.column_id,
       CASE WHEN c.key_place IS NULL THEN c.column_name ELSE (
           SELECT ('(' || string_agg(column_name, ', ' ORDER BY key_place) || ')')::name
           FROM sqldi._columns
           WHERE (object, model_id) = (m.object, m.model_id) AND key_place IS NOT NULL)
       END AS column_name,
       c.kind, CASE WHEN c.key_place IS NULL THEN c.column_type ELSE 'record' END AS column_type,
       c.tokens, c.rows,
       c.centroid, c.origin, c.cuts, c.bucket_tokens, c.bucket_lows, c.bucket_highs, c.bucket_rows,
       c.null_positions, c.null_tokens, c.neighbors, c.is_dropped,
       CASE WHEN c.key_place IS NULL THEN c.column_number END AS column_number,
       m.version, m.dimensions, m.token_version, m.source_rows,
       m.model_id IS NOT DISTINCT FROM o.deployed_model AS is_deployed,
       c.label_tokens, c.labels, c.label_ids, m.row_constant, m.row_centroid, c.novelty,
       c.fill_share, c.day_start, c.near_bounds, c.week_tokens,
       c.key_place IS NOT NULL AS is_composite, c.path, m.related, m.related_ids
FROM sqldi._objects o
JOIN sqldi._models m USING (object)
CROSS JOIN LATERAL (
    SELECT * FROM sqldi._columns
    WHERE (object, model_id) = (m.object, m.model_id) AND coalesce(key_place, 1) = 1
      AND (m.model_id = o.deployed_model OR sqldi._owns(m.object))
      AND sqldi._may_read(m.object, m.model_id, o.shared_roles, m.sources, m.related_ids)
    OFFSET 0) AS c
WHERE m.version IS NOT NULL AND NOT o.is_stray;

-- Those of them that are the object's own, and not a related table's.
CREATE OR REPLACE VIEW sqldi._readable_columns WITH (security_barrier) AS
SELECT * FROM sqldi._usable_columns WHERE path IS NULL;

-- For the error that a role gets when SELECT on the object is not enough.
CREATE OR REPLACE VIEW sqldi._deployed_sources WITH (security_barrier) AS
SELECT m.object, m.sources, m.related_ids
FROM sqldi._objects o JOIN sqldi._models m ON (m.object, m.model_id) = (o.object, o.deployed_model)
WHERE sqldi._may_read(m.object, m.model_id, '{}', '{}', NULL);

CALL pg_temp.grant_once('SELECT', 'sqldi._listed_models');
CALL pg_temp.grant_once('SELECT', 'sqldi._usable_columns');
CALL pg_temp.grant_once('SELECT', 'sqldi._readable_columns');
CALL pg_temp.grant_once('SELECT', 'sqldi._deployed_sources');

CREATE OR REPLACE VIEW sqldi._owned_objects WITH (security_barrier) AS
SELECT * FROM sqldi._objects WHERE sqldi._owns(object) WITH CHECK OPTION;

CREATE OR REPLACE VIEW sqldi._owned_models WITH (security_barrier) AS
SELECT * FROM sqldi._models WHERE sqldi._owns(object) WITH CHECK OPTION;

CREATE OR REPLACE VIEW sqldi._owned_columns WITH (security_barrier) AS
SELECT * FROM sqldi._columns WHERE sqldi._owns(object) WITH CHECK OPTION;

CALL pg_temp.grant_once('SELECT, INSERT', 'sqldi._owned_objects');
CALL pg_temp.grant_once('SELECT, INSERT', 'sqldi._owned_columns');
-- No INSERT on this view: with a known model_id, ON CONFLICT DO UPDATE would read a hidden row.
-- New rows go into the table, past refuse_foreign_row.
CALL pg_temp.grant_once('SELECT', 'sqldi._owned_models');
CALL pg_temp.grant_once('UPDATE', 'sqldi._owned_objects', columns =>
    '{deployed_model, previous_model, last_version, shared_with, refresh_share, label,
      is_discarded, share_origins}');
CALL pg_temp.grant_once('UPDATE', 'sqldi._owned_models', columns =>
    '{version, column_names, source_rows, trained_at, refreshed_from, learned_at, activity,
      options, sources, is_discarded, row_constant, row_centroid, related}');
CALL pg_temp.grant_once('UPDATE', 'sqldi._owned_columns', columns =>
    '{column_name, neighbors, is_dropped, label_type, labels, label_tokens}');

CREATE OR REPLACE FUNCTION sqldi._refuse_foreign_row() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT sqldi._owns(TG_RELID) THEN
        PERFORM sqldi._require_trainable(NEW.object);
    END IF;
    RETURN NEW;
END
$$;

CREATE OR REPLACE TRIGGER refuse_foreign_row BEFORE INSERT ON sqldi._objects
    FOR EACH ROW EXECUTE FUNCTION sqldi._refuse_foreign_row();
CREATE OR REPLACE TRIGGER refuse_foreign_row BEFORE INSERT ON sqldi._models
    FOR EACH ROW EXECUTE FUNCTION sqldi._refuse_foreign_row();
CREATE OR REPLACE TRIGGER refuse_foreign_row BEFORE INSERT ON sqldi._columns
    FOR EACH ROW EXECUTE FUNCTION sqldi._refuse_foreign_row();

CREATE OR REPLACE FUNCTION sqldi._require_owner(object regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    owner regrole := (SELECT relowner FROM pg_class WHERE oid = object);
BEGIN
    IF owner IS NULL THEN
        RAISE undefined_table USING
            MESSAGE = format('relation %s does not exist', coalesce(object::text, 'NULL')),
            HINT = 'Name a table or a view.';
    END IF;
    IF NOT pg_has_role(owner, 'USAGE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('only the owner of %s can manage its models', object),
            HINT = format('Connect as %s, or make a view of your own over it and train that.', owner);
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._refuse_access(object regclass) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    hidden text := (SELECT sqldi._hidden_from_reader(s.object, s.sources)
                    FROM sqldi._deployed_sources s WHERE s.object = _refuse_access.object);
    in_related text := (SELECT sqldi._hidden_in_related(related_ids, sqldi._owns(s.object))
                        FROM sqldi._deployed_sources s WHERE s.object = _refuse_access.object);
BEGIN
    IF in_related IS NOT NULL THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied for the model of %s: %s', object, in_related),
            DETAIL = 'Using a model takes SELECT on all that it learned from, and no row security.',
            HINT = format('Ask for that, or ask its owner to train it again, or to run: '
                          'SELECT sqldi.share(%L, %L);', object, current_user);
    END IF;
    IF hidden IS NOT NULL THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied for the model of %s: it takes ownership or a share',
                             object),
            DETAIL = format('SELECT is not enough, because the model may hold values that you '
                            'cannot see: %s.', hidden),
            HINT = format('Its owner can show you all of them: SELECT sqldi.share(%L, %L);',
                          object, current_user);
    END IF;
    RAISE insufficient_privilege USING
        MESSAGE = 'permission denied for ' || coalesce('the model of ' || object::text, 'this model'),
        DETAIL = 'Using a model takes SELECT on every trained column, and no row security. '
                 'A version that is not deployed is for its owner alone.',
        HINT = format('Ask its owner for those grants, or to run: SELECT sqldi.share(%L, %L);',
                      coalesce(object::text, 'table'), current_user);
END
$$;

-- The owners must match, or anyone could claim a stray vector table for a table of their own.
CREATE OR REPLACE FUNCTION sqldi._is_readable(model_id uuid) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM FROM sqldi._listed_models m
    JOIN pg_class source ON source.oid = m.object
    JOIN pg_class vectors ON vectors.oid = sqldi._vector_table(_is_readable.model_id)
    WHERE m.model_id = _is_readable.model_id AND vectors.relowner = source.relowner
      AND (m.is_deployed OR pg_has_role(source.relowner, 'USAGE'));
    RETURN FOUND;
END
$$;

-- The check in the view that guards a part: see storage.sql.
CREATE OR REPLACE FUNCTION sqldi._zero_if_readable(model_id uuid) RETURNS smallint
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT sqldi._is_readable(model_id) THEN
        PERFORM sqldi._refuse_access(NULL);
    END IF;
    RETURN 0;
END
$$;
