-- A dropped table or view leaves its model to its heir: the relation that has the name it was last
-- trained under, the same owner and the trained columns.
-- It must have no model of its own. The columns go by name, in any order, and may have changed type
-- without loss. Between a swap of names and the drop, the new relation has no model.
-- Without an heir the model is deleted: by the extension at the commit, with a NOTICE that says why.

-- Whether the relation has a column of this name whose values the model can go on scoring.
CREATE OR REPLACE FUNCTION sqldi._has_column(heir regclass, trained sqldi._columns) RETURNS boolean
LANGUAGE sql STABLE
RETURN (trained).path IS NOT NULL OR EXISTS (
    SELECT FROM pg_attribute
    WHERE attrelid = heir AND attname = (trained).column_name AND attnum > 0
      AND sqldi._is_lossless((trained).kind, (trained).column_type, atttypid, (trained).labels));

-- Each dropped object that has a version, with its heir, or else the reason why it has none.
-- The dropped object's owner is known by its vector tables, which follow REASSIGN OWNED too.
CREATE OR REPLACE VIEW sqldi._dropped_objects AS
SELECT o.object, format('%I.%I', o.trained_as ->> 'schema', o.trained_as ->> 'name') AS name,
       CASE WHEN obstacle IS NULL THEN c.oid::regclass END AS heir, c.relowner AS owner, obstacle,
       current.trained_at
FROM sqldi._objects o
CROSS JOIN LATERAL (
    SELECT model_id, trained_at FROM sqldi._models m WHERE m.object = o.object AND version IS NOT NULL
    ORDER BY model_id IS NOT DISTINCT FROM o.deployed_model DESC, version DESC LIMIT 1) AS current
LEFT JOIN pg_namespace n ON nspname = (o.trained_as ->> 'schema')::name
LEFT JOIN pg_class c ON relnamespace = n.oid AND relname = (o.trained_as ->> 'name')::name
    AND relkind IN ('r', 'p', 'v', 'm', 'f')
CROSS JOIN LATERAL (SELECT CASE
    WHEN c.oid IS NULL THEN 'No table or view has that name now.'
    WHEN EXISTS (SELECT FROM sqldi._objects own WHERE own.object = c.oid)
        THEN 'Its successor has a model of its own.'
    WHEN (SELECT bool_and(vectors.relowner = c.relowner AND NOT claims_foreign_vectors)
          FROM sqldi._models m JOIN pg_class vectors ON vectors.oid = sqldi._vector_table(m.model_id)
          WHERE m.object = o.object) IS NOT TRUE
        THEN 'Its successor does not belong to the owner of its vectors.'
    ELSE (SELECT 'Its successor lacks these columns, or has them with other types: '
                 || string_agg(quote_ident(column_name), ', ' ORDER BY column_id) || '.'
          FROM sqldi._columns trained
          WHERE (trained.object, trained.model_id) = (o.object, current.model_id)
            AND NOT is_dropped AND NOT sqldi._has_column(c.oid, trained))
    END) AS found (obstacle)
WHERE NOT o.is_stray AND NOT o.is_discarded AND o.trained_as IS NOT NULL
  AND NOT EXISTS (SELECT FROM pg_class WHERE oid = o.object);

-- The heirs that have yet to get their models. Any role may learn that an object has a model.
CREATE OR REPLACE FUNCTION sqldi._waiting_heirs() RETURNS regclass[]
LANGUAGE sql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN ARRAY(SELECT heir FROM sqldi._dropped_objects WHERE heir IS NOT NULL);

-- A version's sources under its heir. SELECT stays enough only if the heir is defined as the object
-- was, and still reads every former source that exists. Rows that were dropped count as deleted.
CREATE OR REPLACE FUNCTION sqldi._inherited_sources(former sqldi._objects, sources jsonb, heir regclass)
RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    present jsonb := sqldi._describe_sources(heir);
BEGIN
    IF sources IS NULL AND former.trained_as -> 'is_plain' = 'true' THEN
        sources := '{}';
    END IF;
    IF sources ? 'variation' THEN
        RETURN sources;
    END IF;
    -- After a restore that was not followed, the OIDs of the former sources mean nothing.
    IF (sources = '{}' OR sources ->> 'object' = former.object::oid::text)
        AND coalesce(present -> 'definitions' IN (sources -> 'definitions', sources -> 'as_trained'),
                     NOT sources ? 'definitions' AND NOT present ? 'definitions')
        AND NOT EXISTS (
            SELECT FROM jsonb_object_keys(sources -> 'relations') AS id JOIN pg_class ON oid = id::oid
            WHERE oid NOT IN (SELECT relation FROM sqldi._sources(heir)))
    THEN
        RETURN present;
    END IF;
    RETURN jsonb_build_object(
        'variation', 'it has been rebuilt in another way since it was trained, and needs a refresh');
END
$$;

-- Only the catalog's owner can run this. The options name columns, and so mean the heir's.
-- It notifies no worker, because a transaction that has done so cannot be prepared.
CREATE OR REPLACE FUNCTION sqldi._bequeath(dropped regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    former sqldi._objects;
    successor regclass;
BEGIN
    SELECT * INTO former FROM sqldi._objects WHERE object = dropped FOR UPDATE;
    SELECT heir INTO successor FROM sqldi._dropped_objects WHERE object = dropped;
    IF successor IS NULL THEN
        RETURN;
    END IF;
    UPDATE sqldi._objects SET object = successor, label = sqldi._label_of(successor)
    WHERE object = dropped;
    -- A run that is under way has read the dropped object, so it must fail.
    UPDATE sqldi._models
    SET object = successor, sources = sqldi._inherited_sources(former, sources, successor),
        related = sqldi._current_related(related, related_ids),
        is_discarded = is_discarded OR version IS NULL
    WHERE object = dropped;
    UPDATE sqldi._columns c
    SET object = successor, is_dropped = is_dropped OR NOT sqldi._has_column(successor, c),
        neighbors = (SELECT live.neighbors FROM sqldi._live_columns(successor) AS live
                     WHERE live.column_name = c.column_name)
    WHERE object = dropped;
    UPDATE sqldi._jobs SET object = successor WHERE object = dropped;
    PERFORM sqldi._follow_names(successor);
END
$$;

-- A role that could pass on another's model could also hold its rows locked. So except at a commit,
-- a model waits for a call by its owner. It waits after any trouble too, and is not removed meanwhile.
CREATE OR REPLACE FUNCTION sqldi._follow_rebuilds(is_commit boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    dropped record;
BEGIN
    FOR dropped IN
        SELECT object, name FROM sqldi._dropped_objects
        WHERE heir IS NOT NULL AND (is_commit OR pg_has_role(session_user, owner, 'MEMBER'))
        ORDER BY trained_at DESC
    LOOP
        BEGIN
            PERFORM sqldi._bequeath(dropped.object);
        EXCEPTION WHEN OTHERS THEN
            PERFORM sqldi._warn_of_drift(format('%s: %s', dropped.name, SQLERRM));
        END;
    END LOOP;
END
$$;

-- The objects that this transaction has dropped, and may yet rebuild. Only the extension lists any.
CREATE OR REPLACE FUNCTION sqldi._undecided_drops() RETURNS oid[]
LANGUAGE sql STABLE
RETURN coalesce(nullif(current_setting('sqldi_ddl.dropped', true), ''), '{}')::oid[];
