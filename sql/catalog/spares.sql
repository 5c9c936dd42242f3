-- A spare copy of each object's rows, in a table of its own, for the portable edition's restores.
--
-- Only a regclass is dumped under the name that its table has at that moment, and one that names a
-- missing table fails its whole COPY. The extension gets around that in dump.sql, which plain SQL
-- cannot do. So here the catalog's COPY fails, and the restore ends by filling it from the spares.

CREATE OR REPLACE FUNCTION sqldi._spare_name(spare_id uuid) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN 'sqldi._spare_' || replace(spare_id::text, '-', '');

CREATE OR REPLACE FUNCTION sqldi._spares() RETURNS SETOF regclass
LANGUAGE sql STABLE
RETURN unnest(ARRAY(
    SELECT oid::regclass FROM pg_class
    WHERE relnamespace = 'sqldi'::regnamespace AND relname ~ '^_spare_[0-9a-f]{32}$'));

CREATE OR REPLACE FUNCTION sqldi._spare_key(catalog name, fields jsonb) RETURNS text
LANGUAGE sql STABLE
RETURN concat_ws(' ', catalog, fields ->> 'model_id', fields ->> 'column_id', fields ->> 'job_id');

-- The names in `fields` go stale, so the object and the types have columns of their own.
CREATE OR REPLACE FUNCTION sqldi._store_spare_row(
    spare text, object regclass, catalog name, fields jsonb)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    EXECUTE format($store$
        INSERT INTO %s SELECT sqldi._spare_key($2, $3), $2, $3, $1, column_type, label_type
        FROM (SELECT) AS one LEFT JOIN sqldi._columns ON (object, model_id, column_id)
            = ($1, ($3 ->> 'model_id')::uuid, ($3 ->> 'column_id')::smallint)
        ON CONFLICT (key) DO UPDATE SET fields = excluded.fields, object = excluded.object,
            column_type = excluded.column_type, label_type = excluded.label_type$store$, spare)
    USING object, catalog, fields;
END
$$;

-- It fails if the name is taken, so no role can have its rows written into another's spare.
CREATE OR REPLACE FUNCTION sqldi._create_spare(source regclass, spare_id uuid) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3
AS $$
DECLARE
    spare text := sqldi._spare_name(spare_id);
BEGIN
    EXECUTE format('CREATE TABLE %1$s (key text PRIMARY KEY, catalog name, fields jsonb, '
                   'object regclass, column_type regtype, label_type regtype); '
                   'ALTER TABLE %1$s ALTER fields SET STATISTICS 0', spare);
    PERFORM sqldi._revoke_default_grants(spare::regclass);
    EXECUTE format('GRANT SELECT ON %s TO pg_database_owner', spare);
    PERFORM sqldi._store_spare_row(spare, object, catalog, fields)
    FROM sqldi._catalog_rows() WHERE object = source;
END
$$;

-- One that is in use, as by a dump, is left for a later call.
CREATE OR REPLACE FUNCTION sqldi._drop_unused_spares() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    spare regclass;
BEGIN
    FOR spare IN
        SELECT sqldi._spares()
        EXCEPT SELECT to_regclass(sqldi._spare_name(spare_id)) FROM sqldi._objects
    LOOP
        BEGIN
            EXECUTE format('LOCK %1$s NOWAIT; DROP TABLE %1$s', spare);
        EXCEPTION WHEN lock_not_available OR dependent_objects_still_exist
            OR syntax_error_or_access_rule_violation
        THEN
            NULL;
        END;
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._keep_spare() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3
AS $$
DECLARE
    source regclass := coalesce(NEW.object, OLD.object);
    fields jsonb := coalesce(to_jsonb(NEW), to_jsonb(OLD));
    spare text := sqldi._spare_name(coalesce(
        (fields ->> 'spare_id')::uuid,
        (SELECT spare_id FROM sqldi._objects WHERE object = source LIMIT 1)));
BEGIN
    IF (TG_TABLE_NAME, TG_OP) = ('_objects', 'INSERT') THEN
        PERFORM sqldi._create_spare(source, NEW.spare_id);
    ELSIF to_regclass(spare) IS NULL THEN
        -- A job can come before its object's first model.
        NULL;
    ELSIF TG_OP <> 'DELETE' THEN
        PERFORM sqldi._store_spare_row(spare, source, TG_TABLE_NAME, fields);
    ELSIF TG_TABLE_NAME <> '_objects' THEN
        EXECUTE format('DELETE FROM %s WHERE key = $1', spare)
        USING sqldi._spare_key(TG_TABLE_NAME, fields);
    ELSE
        EXECUTE format('DELETE FROM %1$s WHERE key IN (SELECT key FROM %1$s FOR UPDATE SKIP LOCKED)',
                       spare);
    END IF;
    RETURN NULL;
END
$$;
-- Anyone could otherwise have it fired by a table of their own.
CALL pg_temp.restrict_once('sqldi._keep_spare');

-- Fills what a failed COPY left empty, and removes the models whose objects are missing.
CREATE OR REPLACE FUNCTION sqldi._mend_catalog() RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    spare regclass;
    shared_oids regclass[];
    filled name[];
    missing sqldi._restored_rows[] := '{}';
BEGIN
    LOCK sqldi._objects, sqldi._models, sqldi._columns, sqldi._jobs IN SHARE ROW EXCLUSIVE MODE;
    -- A dropped table's bare OID may be a trained table's now. Only the spares tell their rows apart.
    shared_oids := ARRAY(SELECT object FROM sqldi._objects WHERE is_stray);
    filled := ARRAY(SELECT DISTINCT catalog FROM sqldi._catalog_rows());
    -- By OID, because the catalog's owner may have no right to look into a user's schema.
    FOR spare IN SELECT sqldi._spares() LOOP
        EXECUTE format($missing$
            SELECT $1 || ARRAY(
                SELECT (catalog, fields || jsonb_build_object(
                    'object', object::oid, 'column_type', column_type::oid,
                    'label_type', label_type::oid))::sqldi._restored_rows
                FROM %1$s
                WHERE (catalog <> ALL ($2) OR object = ANY ($3)) AND EXISTS (
                    SELECT FROM %1$s
                    WHERE catalog = '_objects' AND NOT sqldi._is_stray(object, fields ->> 'label')))
            $missing$, spare)
        INTO missing USING missing, filled, shared_oids;
    END LOOP;

    DELETE FROM sqldi._objects WHERE object = ANY (shared_oids);
    DELETE FROM sqldi._models WHERE object = ANY (shared_oids);
    DELETE FROM sqldi._columns WHERE object = ANY (shared_oids);
    DELETE FROM sqldi._jobs WHERE object = ANY (shared_oids);
    IF to_regclass('sqldi._objects_pkey') IS NULL THEN
        ALTER TABLE sqldi._objects ADD PRIMARY KEY (object);
    END IF;
    IF to_regclass('sqldi._models_object_version_key') IS NULL THEN
        ALTER TABLE sqldi._models ADD UNIQUE (object, version);
    END IF;

    PERFORM sqldi._drop_unused_spares();
    INSERT INTO sqldi._restored_rows SELECT * FROM unnest(missing);
    -- A label marks a stray only while it has the OID that the next dump would hold.
    UPDATE sqldi._objects SET label = sqldi._label_of(object) WHERE label <> sqldi._label_of(object);
    INSERT INTO sqldi._orphans
    SELECT substr(relname, 3)::uuid FROM pg_class
    WHERE relnamespace = 'sqldi_models'::regnamespace AND relname ~ '^m_[0-9a-f]{32}$'
    EXCEPT SELECT model_id FROM sqldi._models ON CONFLICT DO NOTHING;
    RETURN true;
END
$$;

DO $$
DECLARE
    catalog name;
BEGIN
    IF EXISTS (SELECT FROM pg_extension WHERE extname = 'sqldi') THEN
        RETURN;
    END IF;
    FOREACH catalog IN ARRAY '{_objects, _models, _columns, _jobs}'::name[] LOOP
        EXECUTE format('CREATE OR REPLACE TRIGGER keep_spare AFTER INSERT OR UPDATE OR DELETE '
                       'ON sqldi.%I FOR EACH ROW EXECUTE FUNCTION sqldi._keep_spare()', catalog);
    END LOOP;
    -- A step can change rows without firing a trigger, so an upgrade makes the spares anew.
    EXECUTE (SELECT coalesce('DROP TABLE ' || string_agg(spare::text, ', '), '')
             FROM sqldi._spares() AS spare);
    PERFORM sqldi._create_spare(object, spare_id) FROM sqldi._objects;
    -- A restore refreshes materialized views last of all, even a parallel one. An installation,
    -- which alone has that temporary table, has nothing to mend.
    IF to_regclass('sqldi._end_of_restore') IS NULL THEN
        CREATE MATERIALIZED VIEW sqldi._end_of_restore AS
        SELECT sqldi._mend_catalog() WHERE to_regclass('pg_temp.older_objects') IS NULL;
    END IF;
END
$$;
