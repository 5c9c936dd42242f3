-- The catalog's rows in a form that restores where some of their tables are missing. One regclass
-- that names no table would fail the COPY of all the others.

CREATE OR REPLACE FUNCTION sqldi._catalog_rows()
RETURNS TABLE (catalog name, object regclass, fields jsonb)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT '_objects'::name, object, to_jsonb(o) FROM sqldi._objects o
    UNION ALL SELECT '_models', object, to_jsonb(m) FROM sqldi._models m
    UNION ALL SELECT '_columns', object, to_jsonb(c) FROM sqldi._columns c
    UNION ALL SELECT '_jobs', object, to_jsonb(j) FROM sqldi._jobs j;
END;

-- Every row, under the names that its tables and roles have now. Of an object that has been dropped
-- or is left out, only the ids of its models remain.
CREATE OR REPLACE FUNCTION sqldi._dumped_rows(without regclass[] DEFAULT '{}')
RETURNS SETOF sqldi._restored_rows
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3
BEGIN ATOMIC
    SELECT catalog, CASE
        WHEN EXISTS (SELECT FROM pg_class WHERE oid = stored.object)
            AND NOT EXISTS (SELECT FROM sqldi._objects o WHERE o.object = stored.object AND is_stray)
            AND object <> ALL (without)
        THEN fields - 'share_origins' || CASE catalog WHEN '_objects' THEN (
            SELECT jsonb_build_object('shared_with', sqldi._role_names(shared_roles))
            FROM sqldi._objects o WHERE o.object = stored.object)
        WHEN '_models' THEN jsonb_build_object('related', sqldi._current_related(
            fields -> 'related', nullif(fields -> 'related_ids', 'null'))) ELSE '{}' END
        ELSE jsonb_build_object('model_id', fields -> 'model_id') END
    FROM sqldi._catalog_rows() AS stored;
END;

CREATE OR REPLACE FUNCTION sqldi.dump_catalog(without regclass[] DEFAULT '{}')
RETURNS SETOF text
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT format('INSERT INTO sqldi._restored_rows VALUES (%L, %L);', catalog, fields)
    FROM sqldi._dumped_rows(without);
END;
COMMENT ON FUNCTION sqldi.dump_catalog IS
    'Statements that restore the catalog''s rows, except those of these tables and views';

-- Puts a row where it belongs. The tables of a model whose object is missing become orphans.
CREATE OR REPLACE FUNCTION sqldi._restore_row() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    catalog regclass := format('sqldi.%I', NEW.catalog);
BEGIN
    IF to_regclass(NEW.fields ->> 'object') IS NOT NULL THEN
        -- Neither a type that was left out nor a JSON null may fail the COPY of all the other rows.
        IF to_regtype(NEW.fields ->> 'column_type') IS NULL THEN
            NEW.fields['column_type'] := '"-"';
        END IF;
        IF NEW.fields -> 'options' = 'null' THEN
            NEW.fields['options'] := '{}';
        END IF;
        EXECUTE (
            SELECT format('INSERT INTO %1$s (%2$s) OVERRIDING SYSTEM VALUE '
                          'SELECT %2$s FROM jsonb_populate_record(NULL::%1$s, $1)',
                          catalog, string_agg(quote_ident(attname), ', '))
            FROM pg_attribute WHERE attrelid = catalog AND attgenerated = '' AND NEW.fields ? attname)
        USING NEW.fields;
    ELSIF NEW.catalog = '_models' THEN
        INSERT INTO sqldi._orphans VALUES ((NEW.fields ->> 'model_id')::uuid) ON CONFLICT DO NOTHING;
    END IF;
    RETURN NULL;
END
$$;

CREATE OR REPLACE TRIGGER restore_row BEFORE INSERT ON sqldi._restored_rows
    FOR EACH ROW EXECUTE FUNCTION sqldi._restore_row();
CALL pg_temp.grant_once('SELECT, INSERT', 'sqldi._restored_rows', 'pg_database_owner');
