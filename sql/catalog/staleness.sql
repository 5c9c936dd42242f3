-- How much an object has changed since a model read it. This goes by the server's cumulative
-- statistics, so it costs writers nothing, and is an estimate.

CREATE OR REPLACE FUNCTION sqldi._stored_sources(object regclass) RETURNS SETOF oid
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT c.oid FROM sqldi._sources(object) JOIN pg_class c ON c.oid = relation
    WHERE c.relkind IN ('r', 'm');
END;

-- Two readings can be compared if they have the same epoch, which a reset or a restore changes.
-- NULL where the server counts nothing.
CREATE OR REPLACE FUNCTION sqldi._activity(object regclass) RETURNS jsonb
LANGUAGE sql STABLE
RETURN (
    SELECT jsonb_build_object(
        'epoch', concat_ws(' ', object::oid, (
            SELECT extract(epoch FROM pg_stat_get_db_stat_reset_time(oid))
            FROM pg_database WHERE datname = current_database())),
        'changes', sum(pg_stat_get_tuples_inserted(source) + pg_stat_get_tuples_updated(source)
                       + pg_stat_get_tuples_deleted(source)),
        'rows', sum(pg_stat_get_live_tuples(source)))
    FROM sqldi._stored_sources(object) AS source
    HAVING count(*) > 0 AND current_setting('track_counts')::boolean AND NOT pg_is_in_recovery());

CREATE OR REPLACE FUNCTION sqldi._changes_since(
    object regclass, activity jsonb, source_rows bigint,
    OUT changed_rows bigint, OUT changed_share double precision)
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    latest jsonb := sqldi._activity(object);
    changes bigint;
    counted_rows bigint;
    reported_late bigint;
BEGIN
    changes := (latest -> 'changes')::bigint - (activity -> 'changes')::bigint;
    counted_rows := activity -> 'rows';
    reported_late := abs(source_rows - counted_rows);
    IF latest -> 'epoch' IS DISTINCT FROM activity -> 'epoch' OR changes < 0 THEN
        RETURN;
    END IF;
    -- The counters of changes miss a TRUNCATE, so the number of rows is compared as well.
    changed_rows := greatest(changes, abs((latest -> 'rows')::bigint - counted_rows));
    IF (SELECT relkind FROM pg_class WHERE oid = object) <> 'v' THEN
        -- A session reports its writes some seconds late, so the model may have read them already.
        IF changed_rows >= reported_late THEN
            changed_rows := changed_rows - reported_late;
        END IF;
        counted_rows := source_rows;
    END IF;
    changed_share := changed_rows::float8 / coalesce(nullif(counted_rows, 0), source_rows);
EXCEPTION WHEN data_exception THEN
    -- An owner can write anything into their own row, which must not break a listing of all.
    changed_rows := NULL;
END
$$;
