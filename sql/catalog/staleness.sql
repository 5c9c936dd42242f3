-- How much an object has changed since a model read it. This goes by the server's cumulative
-- statistics, so it costs writers nothing. They can count too much, because a session reports its
-- writes some seconds late, and so a small table is also looked at.

-- The tables that hold the object's rows. Their numbers of rows are estimates.
CREATE OR REPLACE FUNCTION sqldi._counters(object regclass)
RETURNS TABLE (relation oid, changes bigint, updates bigint, file oid, rows bigint)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT c.oid,
           pg_stat_get_tuples_inserted(c.oid) + pg_stat_get_tuples_updated(c.oid)
               + pg_stat_get_tuples_deleted(c.oid),
           pg_stat_get_tuples_updated(c.oid), relfilenode,
           greatest(pg_stat_get_live_tuples(c.oid), reltuples::bigint)
    FROM sqldi._sources(object) JOIN pg_class c ON c.oid = relation
    WHERE c.relkind IN ('r', 'm');
END;

-- Two readings can be compared if these agree. A reset, a crash, a restore or a new view changes them.
-- NULL where the server counts nothing.
CREATE OR REPLACE FUNCTION sqldi._counting_epoch(object regclass) RETURNS jsonb
LANGUAGE sql STABLE
RETURN (
    SELECT jsonb_build_object(
        'epoch', concat_ws(' ', object::oid, extract(epoch FROM pg_stat_get_db_stat_reset_time(oid))),
        'crash', extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()),
        'rules', sqldi._rules_digest(object))
    FROM pg_database
    WHERE datname = current_database() AND EXISTS (SELECT FROM sqldi._counters(object))
      AND current_setting('track_counts')::boolean AND NOT pg_is_in_recovery());

-- Counts the rows of those tables: all, those that `since` may not have seen, and those that it
-- cannot have. All NULL if they take more pages than this, are locked, or are not the caller's own:
-- even planning a query can run code of its table's owner.
CREATE OR REPLACE FUNCTION sqldi._look_at_rows(
    object regclass, most_pages integer, since pg_snapshot,
    OUT total bigint, OUT perhaps_new bigint, OUT surely_new bigint)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET lock_timeout = '100ms'
SET row_security = off
AS $$
DECLARE
    scans text;
BEGIN
    SELECT string_agg(format('SELECT age(xmin) FROM ONLY %s', c.oid::regclass), ' UNION ALL ')
    INTO scans FROM sqldi._counters(object) JOIN pg_class c ON c.oid = relation
    HAVING bool_and(pg_has_role(relowner, current_user, 'MEMBER')) AND count(*) <= 100
       AND sum(pg_relation_size(c.oid)) <= most_pages * current_setting('block_size')::bigint;
    IF scans IS NOT NULL THEN
        EXECUTE format('SELECT count(*), count(*) FILTER (WHERE age BETWEEN 0 AND age($1)), '
                       'count(*) FILTER (WHERE age BETWEEN 0 AND age($2)) FROM (%s) AS rows', scans)
        INTO total, perhaps_new, surely_new
        USING pg_snapshot_xmin(since)::xid, pg_snapshot_xmax(since)::xid;
    END IF;
EXCEPTION WHEN lock_not_available OR insufficient_privilege OR object_not_in_prerequisite_state THEN
    NULL;
END
$$;

-- What a version keeps, as of its read.
CREATE OR REPLACE FUNCTION sqldi._activity(object regclass) RETURNS jsonb
LANGUAGE sql STABLE
RETURN sqldi._counting_epoch(object) || jsonb_build_object(
    'snapshot', pg_current_snapshot(),
    'tables', (SELECT jsonb_agg(counters) FROM sqldi._counters(object) AS counters),
    -- For a table, the model itself has this number.
    'counted_rows', CASE WHEN (SELECT relkind FROM pg_class WHERE oid = object) = 'v'
                         THEN (sqldi._look_at_rows(object, 8192, pg_current_snapshot())).total END);

-- The first two are NULL if unknown. Without `may_look`, they may be too high.
CREATE OR REPLACE FUNCTION sqldi._changes_since(
    object regclass, activity jsonb, sources jsonb, source_rows bigint, may_look boolean,
    OUT changed_rows bigint, OUT changed_share double precision, OUT is_count_lost boolean)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    epoch jsonb := sqldi._counting_epoch(object);
    old_rows bigint;
    counted record;
    seen record;
    gone bigint;
BEGIN
    is_count_lost := epoch IS NOT NULL AND NOT coalesce(
        -- Release 0.1.0 kept the first of them only.
        activity @> CASE WHEN activity ? 'tables' THEN epoch ELSE epoch - '{crash, rules}'::text[] END,
        false);
    IF epoch IS NULL OR is_count_lost THEN
        RETURN;
    END IF;
    old_rows := CASE WHEN (SELECT relkind FROM pg_class WHERE oid = object) = 'v'
                     THEN (activity ->> 'counted_rows')::bigint ELSE source_rows END;

    -- The counters miss a TRUNCATE, which gives the table a new file, and a partition that comes or goes.
    SELECT sum(CASE WHEN old.file IS NULL OR new.file IS NULL THEN coalesce(old.rows, new.rows)
                    WHEN old.file = new.file THEN new.changes - old.changes
                    ELSE greatest(new.changes - old.changes, abs(new.rows - old.rows)) END) AS changes,
           sum(new.changes) - (activity ->> 'changes')::bigint AS changes_since_first_release,
           sum(new.updates - old.updates) AS updates,
           coalesce(sum(old.rows), (activity ->> 'rows')::bigint) AS rows,
           bool_and(old.file IS NOT NULL AND new.file IS NOT NULL) AS has_same_tables,
           bool_and(old.file = new.file) AS has_same_files,
           bool_or(new.changes < old.changes) AS has_gone_back
    INTO counted
    FROM sqldi._counters(object) AS new
    FULL JOIN jsonb_to_recordset(activity -> 'tables')
        AS old (relation oid, changes bigint, updates bigint, file oid, rows bigint) USING (relation);
    changed_rows := coalesce(counted.changes_since_first_release, counted.changes);
    IF changed_rows < 0 OR counted.has_gone_back THEN
        is_count_lost := true;
        changed_rows := NULL;
        RETURN;
    END IF;

    IF may_look AND counted.has_same_tables AND old_rows IS NOT NULL THEN
        -- A tiny table is looked at in any case, to find writes that are not reported yet.
        seen := sqldi._look_at_rows(object, CASE WHEN changed_rows > 0 THEN 8192 ELSE 128 END,
                                    (activity ->> 'snapshot')::pg_snapshot);
        gone := old_rows - (seen.total - seen.perhaps_new);
        -- An updated row is both new and gone. So is every row after a rewrite, as for a wider type,
        -- which is why the counters still bound the result.
        changed_rows := greatest(
            least(changed_rows,
                  seen.perhaps_new + gone - least(counted.updates, seen.perhaps_new, gone)),
            abs(seen.total - old_rows), CASE WHEN counted.has_same_files THEN seen.surely_new END);
    END IF;
    -- A function or a foreign table can give other rows without any change being counted.
    IF changed_rows = 0 AND sources ? 'variation' THEN
        changed_rows := NULL;
    END IF;
    changed_share := changed_rows::float8
        / greatest(coalesce(old_rows, greatest(counted.rows, source_rows)), 1);
EXCEPTION WHEN data_exception THEN
    -- An owner can write anything into their own row, which must not break a listing of all.
    changed_rows := NULL;
END
$$;

-- The same for the object with its related tables. A few new rows in a small look-up table are not a
-- large share, but a large child does not hide the changes to the object itself.
CREATE OR REPLACE FUNCTION sqldi._all_changes_since(
    object regclass, activity jsonb, sources jsonb, source_rows bigint, related_ids jsonb,
    may_look boolean,
    OUT changed_rows bigint, OUT changed_share double precision, OUT is_count_lost boolean)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    others record;
BEGIN
    SELECT * INTO changed_rows, changed_share, is_count_lost
    FROM sqldi._changes_since(object, activity, sources, source_rows, may_look);
    IF related_ids IS NULL OR changed_rows IS NULL THEN
        RETURN;
    END IF;
    SELECT coalesce(sum(since.changed_rows), 0) AS changed, coalesce(sum(rows), 0) AS rows,
           coalesce(bool_or(since.is_count_lost), false) AS is_lost
    INTO others
    FROM sqldi._related_tables(related_ids) AS listed,
         CAST(activity -> 'related' -> place ->> 'source_rows' AS bigint) AS rows,
         sqldi._changes_since(relation, activity -> 'related' -> place, '{}', rows, may_look) AS since
    WHERE place > 0 AND relation IS NOT NULL;
    is_count_lost := others.is_lost;
    changed_rows := CASE WHEN NOT is_count_lost THEN changed_rows + others.changed END;
    changed_share := CASE WHEN NOT is_count_lost
        THEN greatest(changed_share, changed_rows::float8 / greatest(source_rows + others.rows, 1)) END;
EXCEPTION WHEN data_exception THEN
    changed_rows := NULL;
END
$$;
