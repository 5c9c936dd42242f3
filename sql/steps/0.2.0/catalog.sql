-- What 0.2.0 changes in the tables and types of the schema sqldi, and the functions and views that
-- it removes. A new database runs this too. See docs/development.md.

-- sqldi._kind lists the kinds.
ALTER TABLE sqldi._columns DROP CONSTRAINT _columns_kind_check;
CALL pg_temp.retire('sqldi._token_in(sqldi._model_column, text)');
-- Its parameter has another name, which CREATE OR REPLACE cannot give it.
CALL pg_temp.retire('sqldi._may_dispose_of(regclass)');

-- A worker of 0.1.0 then takes no more jobs. It connects again, and asks to be upgraded.
CALL pg_temp.retire('sqldi._claim_job(uuid, interval)');

-- sqldi._describe_sources(object), as of the read. NULL in a model of 0.1.0.
ALTER TABLE sqldi._models ADD sources jsonb;
-- See sql/catalog/removal.sql.
ALTER TABLE sqldi._models ADD is_discarded boolean NOT NULL DEFAULT false;
ALTER TABLE sqldi._objects ADD is_discarded boolean NOT NULL DEFAULT false;
-- An orphan's tables are in a dump, so it must be known there too.
GRANT INSERT ON sqldi._orphans TO pg_database_owner;

-- Statistics would keep copies of a table's values after its model has gone.
ALTER TABLE sqldi._columns
    ALTER origin SET STATISTICS 0, ALTER cuts SET STATISTICS 0, ALTER bucket_tokens SET STATISTICS 0,
    ALTER bucket_lows SET STATISTICS 0, ALTER bucket_highs SET STATISTICS 0;
ALTER TABLE sqldi._jobs ALTER error SET STATISTICS 0;

-- See sql/catalog/storage.sql. The database's owner needs this for a restore.
REVOKE CREATE ON SCHEMA sqldi_models FROM PUBLIC;
GRANT CREATE ON SCHEMA sqldi_models TO pg_database_owner;
COMMENT ON SCHEMA sqldi_models IS 'The tables of sqldi''s model versions, and the views that guard them';

-- See sql/catalog/removal.sql. A new database has no views yet.
DO $$
BEGIN
    IF to_regclass('sqldi._owned_objects') IS NOT NULL THEN
        REVOKE DELETE ON sqldi._owned_objects, sqldi._owned_models, sqldi._owned_columns,
            sqldi._owned_jobs, sqldi._owned_workers FROM PUBLIC;
    END IF;
END
$$;

CALL pg_temp.retire('sqldi._seal_model(uuid, bigint, jsonb, integer, timestamptz)');
CALL pg_temp.retire('sqldi._may_read_view_sources(regclass)');
CALL pg_temp.retire('sqldi._may_read(regclass, name[], name[])');

-- See sql/catalog/jobs.sql. A row means nothing on another server, so its object is a plain OID.
CREATE TABLE sqldi._locks (
    object         oid PRIMARY KEY,
    pid            integer NOT NULL,
    virtualxid     text NOT NULL,
    -- NULL unless a worker runs the job.
    job_id         bigint,
    column_numbers jsonb
);
CALL pg_temp.retire('sqldi._lock_for_training(regclass)');
CALL pg_temp.retire('sqldi._trainer_of(regclass)');
CALL pg_temp.retire('sqldi._lock_space()');

-- The positions of money had as many decimals as lc_monetary gave it. Now they always have two.
CREATE FUNCTION pg_temp.with_two_decimals(positions float8[]) RETURNS float8[]
LANGUAGE sql STRICT
AS $$
    SELECT ARRAY(SELECT (place::numeric * 10.0 ^ (scale(1::money::numeric) - 2))::float8
                 FROM unnest(positions) AS place)
$$;
UPDATE sqldi._columns
SET cuts = pg_temp.with_two_decimals(cuts), null_positions = pg_temp.with_two_decimals(null_positions),
    bucket_lows = pg_temp.with_two_decimals(bucket_lows),
    bucket_highs = pg_temp.with_two_decimals(bucket_highs)
WHERE kind = 'numeric' AND column_type = 'money'::regtype AND scale(1::money::numeric) <> 2;
DROP FUNCTION pg_temp.with_two_decimals;

-- See sql/catalog/shares.sql.
ALTER TABLE sqldi._objects ADD share_origins text[];
-- Unlike an UPDATE, this fires none of the user's triggers.
ALTER TABLE sqldi._objects ALTER share_origins TYPE text[] USING sqldi._origins_of(shared_with);
ALTER TABLE sqldi._objects
    ADD shared_roles oid[] GENERATED ALWAYS AS (sqldi._shared_roles(shared_with, share_origins)) STORED;
ALTER TABLE sqldi._workers ADD role_id oid GENERATED ALWAYS AS (sqldi._role_id(role)) STORED;

-- See sql/catalog/restore.sql. It never holds a row.
CREATE TABLE sqldi._restored_rows (catalog name NOT NULL, fields jsonb NOT NULL);
ALTER TABLE sqldi._restored_rows REPLICA IDENTITY FULL;

-- A queued job follows renamed columns, as a model does.
ALTER TABLE sqldi._jobs
    ADD option_columns jsonb GENERATED ALWAYS AS (sqldi._option_columns(object, options)) STORED;
CALL pg_temp.retire('sqldi._stored_sources(regclass)');
CALL pg_temp.retire('sqldi._changes_since(regclass, jsonb, bigint)');
CALL pg_temp.retire('sqldi.enable_ai_query(regclass, text, text[], text[], text[], text[], text[], '
                    'jsonb, integer, integer, bigint, integer, text, boolean, text)');

-- See sql/catalog/rebuilds.sql.
ALTER TABLE sqldi._objects
    ADD trained_as jsonb GENERATED ALWAYS AS (sqldi._trained_as(object, last_version)) STORED;
ALTER TABLE sqldi._models ADD claims_foreign_vectors boolean
    GENERATED ALWAYS AS (sqldi._claims_foreign_vectors(object, model_id)) STORED;
-- Nothing reads or writes sqldi._models.column_names. It stays so that older dumps restore.
CALL pg_temp.retire('sqldi._column_names(regclass, uuid)');

-- See sql/catalog/labels.sql.
ALTER TABLE sqldi._columns ADD label_type regtype, ADD labels text[], ADD label_tokens text[];
ALTER TABLE sqldi._columns
    ALTER label_type TYPE regtype
        USING CASE WHEN sqldi._labels_of(column_type) IS NOT NULL THEN column_type END,
    ALTER labels TYPE text[] USING sqldi._labels_of(column_type),
    ALTER label_tokens TYPE text[] USING sqldi._labels_of(column_type);
ALTER TABLE sqldi._columns
    ADD label_ids oid[] GENERATED ALWAYS AS (sqldi._label_ids(label_type, labels)) STORED;
-- cell_type is the column's present type, where values are read as another.
ALTER TYPE sqldi._model_column
    ADD ATTRIBUTE cell_type regtype, ADD ATTRIBUTE old_tokens text[], ADD ATTRIBUTE new_tokens text[];
