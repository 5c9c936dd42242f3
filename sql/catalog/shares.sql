-- The roles that an object's models are shared with.
--
-- A grant would keep its role from being dropped, and a regrole would fail a restore where the role
-- is missing. So sqldi._objects stores names and origins, from which identity.sql makes shared_roles.
-- Only that column gives access. A share that a restore could not match with a role is NULL there.

-- Stores the shares under their roles' present names, with one added or removed. Writes nothing
-- unless something changes, and tells whether it did.
CREATE OR REPLACE FUNCTION sqldi._store_shares(
    target regclass, added name DEFAULT NULL, removed name DEFAULT NULL)
RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    UPDATE sqldi._owned_objects o SET (shared_with, share_origins) = (
        SELECT *
        FROM sqldi._changed_shares(o.shared_with, o.share_origins, o.shared_roles, added, removed))
    WHERE object = target AND NOT is_stray AND (shared_with, coalesce(share_origins, '{}')) <> (
        SELECT *
        FROM sqldi._changed_shares(o.shared_with, o.share_origins, o.shared_roles, added, removed));
    RETURN FOUND;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._changed_shares(
    names name[], origins text[], roles oid[], added name, removed name,
    OUT new_names name[], OUT new_origins text[])
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT coalesce(array_agg(name ORDER BY place), '{}'),
           coalesce(array_agg(origin ORDER BY place), '{}')
    FROM (
        SELECT * FROM (
            SELECT CASE WHEN role IS NULL THEN name ELSE (sqldi._role_names(ARRAY[role]))[1] END,
                   coalesce(sqldi._role_origin(role), origin, ''), place
            FROM unnest(names, origins, roles) WITH ORDINALITY AS share (name, origin, role, place)
        ) AS present (name, origin, place)
        WHERE name IS DISTINCT FROM added AND name IS DISTINCT FROM removed
        UNION ALL
        SELECT added, sqldi._role_origin(sqldi._role_id(added)), NULL
    ) AS changed
    WHERE name IS NOT NULL;
END;

CREATE OR REPLACE VIEW sqldi.suspended_shares AS
SELECT object, role FROM sqldi._owned_objects, unnest(shared_with, shared_roles) AS share (role, id)
WHERE id IS NULL AND NOT is_stray;
COMMENT ON VIEW sqldi.suspended_shares IS
    'Shares that a restore could not match with a role. They give nothing until sqldi.share is called';
CALL pg_temp.grant_once('SELECT', 'sqldi.suspended_shares');
