-- Keeping a role's code from running with the rights of a more powerful role that trains its table.
-- SET ROLE would not do, because a function can undo it. So such a source is refused.
--
-- Code can come from a view, an index, a statistic, a partition key, a cast, a range type, a domain
-- within an array or a composite, a foreign table, a row policy, or a trigger or rule on a new part.
-- A superuser's run also keeps the schema from being renamed, for which it holds a transaction id.

-- Whether the role that logged in can do all that this one can, and more.
CREATE OR REPLACE FUNCTION sqldi._is_junior(role oid) RETURNS boolean
LANGUAGE sql STABLE
RETURN pg_has_role(session_user, role, 'MEMBER')
   AND NOT pg_has_role(role, (SELECT oid FROM pg_roles WHERE rolname = session_user), 'MEMBER');

-- The tables under the object to which such a role could add code, as in an index.
CREATE OR REPLACE FUNCTION sqldi._junior_tables(object regclass) RETURNS text[]
LANGUAGE sql STABLE
RETURN ARRAY(
    SELECT (pg_identify_object('pg_class'::regclass, c.oid, 0)).identity
    FROM sqldi._sources(object) JOIN pg_class c ON c.oid = relation
    WHERE relkind IN ('r', 'p') AND sqldi._is_junior(relowner) AND pg_has_role(relowner, 'USAGE')
    ORDER BY c.oid);

-- The user-defined types that the object's values are made of. A domain's checks run only where a
-- value of it is made, and not where a column of it is read.
CREATE OR REPLACE FUNCTION sqldi._types_in(object regclass, is_written boolean)
RETURNS TABLE (type_id oid, is_made boolean)
LANGUAGE sql STABLE ROWS 5
BEGIN ATOMIC
    WITH RECURSIVE used (type_id, is_made) AS (
        SELECT atttypid, is_written
        FROM sqldi._sources(object) JOIN pg_attribute ON attrelid = relation WHERE atttypid >= 16384
        UNION
        SELECT refobjid, true FROM sqldi._view_rules(object) JOIN pg_depend
            ON classid = 'pg_rewrite'::regclass AND objid = rule_id
            AND refclassid = 'pg_type'::regclass
        UNION
        SELECT below.* FROM used JOIN pg_type t ON t.oid = used.type_id, LATERAL (
            SELECT t.typbasetype, used.is_made
            UNION ALL SELECT t.typelem, true
            UNION ALL SELECT atttypid, true FROM pg_attribute WHERE attrelid = t.typrelid
            UNION ALL SELECT rngsubtype, true FROM pg_range WHERE rngtypid = t.oid
            UNION ALL SELECT rngtypid, true FROM pg_range WHERE rngmultitypid = t.oid
        ) AS below (type_id, is_made)
        WHERE below.type_id >= 16384
    )
    SELECT type_id, is_made FROM used;
END;

-- What sqldi.token gives for a user-defined type that has no cast to text. No lock keeps such a cast
-- from being created during a read, so a junior role's types are read with this.
CREATE OR REPLACE FUNCTION sqldi._printed(value anyelement) RETURNS text
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE
SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO, YMD' SET TimeZone = 'UTC'
SET IntervalStyle = 'iso_8601' SET extra_float_digits = 1 SET bytea_output = 'hex'
SET lc_monetary = 'C'
AS $$
BEGIN
    RETURN format('%s', value);
END
$$;

-- Refuses an object that could run a junior role's code, if it is read with row_security and
-- constraint_exclusion off, or if it is written. The caller has locked it.
CREATE OR REPLACE FUNCTION sqldi._require_harmless(object regclass, is_written boolean) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    risk record;
BEGIN
    IF is_written AND NOT sqldi._is_junior((SELECT relowner FROM pg_class WHERE oid = object)) THEN
        RETURN;
    END IF;
    WITH source AS (
        SELECT c.* FROM sqldi._sources(object) JOIN pg_class c ON c.oid = relation
    ), used AS (
        SELECT t.oid, typowner, typtype, is_made
        FROM sqldi._types_in(object, is_written) JOIN pg_type t ON t.oid = type_id
    ), junior_view (author) AS (
        SELECT relowner FROM source WHERE relkind = 'v' AND sqldi._is_junior(relowner)
    ), expression (place, author, tree) AS (
        -- The planner evaluates parts of indexes, statistics and partition keys.
        SELECT format(place, s.oid::regclass), relowner, tree::text FROM source s, LATERAL (
            SELECT '%s', ev_action FROM pg_rewrite WHERE ev_class = s.oid AND s.relkind = 'v'
                AND ev_type = '1'
            UNION ALL SELECT 'an index of %s', indexprs FROM pg_index WHERE indrelid = s.oid
            UNION ALL SELECT 'an index of %s', indpred FROM pg_index WHERE indrelid = s.oid
            UNION ALL SELECT 'a statistic of %s', stxexprs FROM pg_statistic_ext
                WHERE stxrelid = s.oid
            UNION ALL SELECT 'a partition key above %s', partexprs FROM pg_partitioned_table
                WHERE partrelid = s.oid OR partrelid IN (SELECT pg_partition_ancestors(s.oid))
            UNION ALL SELECT 'a check of %s', conbin FROM pg_constraint
                WHERE conrelid = s.oid AND is_written
            UNION ALL SELECT 'a column of %s', adbin FROM pg_attrdef
                JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
                WHERE adrelid = s.oid AND (is_written OR attgenerated = 'v')
        ) AS stored (place, tree)
        WHERE tree IS NOT NULL
    ), called (place, function) AS (
        SELECT place, unnest(sqldi._functions_in(tree)) FROM expression
        UNION ALL
        SELECT format('a cast of %s', used.oid::regtype), castfunc
        FROM used JOIN pg_cast ON used.oid IN (castsource, casttarget)
        UNION ALL
        SELECT format('the range %s', used.oid::regtype), rngsubdiff
        FROM used JOIN pg_range ON rngtypid = used.oid
    )
    SELECT author::regrole, reason INTO risk FROM (
        SELECT proowner, format('%s calls %s', place, function::regprocedure)
        FROM called JOIN pg_proc p ON p.oid = function WHERE NOT sqldi._is_same_for_all(function)
        UNION ALL
        -- Built-in functions can do harm too, such as those that run a query or read a file.
        SELECT author, place || ' ' || sqldi._variation_in(tree, sqldi._functions_in(tree))
        FROM (TABLE expression
              UNION SELECT place, v.author, tree FROM expression, junior_view v) AS chosen
        WHERE sqldi._is_junior(author)
        UNION ALL
        -- No lock keeps a check from being added to it.
        SELECT typowner, format('it makes values of the domain %s', oid::regtype)
        FROM used WHERE is_made AND typtype = 'd'
        UNION ALL
        SELECT relowner, format('%s is a foreign table', oid::regclass)
        FROM source WHERE relkind = 'f'
        UNION ALL
        SELECT relowner, format('%s has been altered', oid::regclass) FROM source
        WHERE is_written AND (relkind <> 'r' OR relhastriggers OR relhasrules OR relrowsecurity)
        UNION ALL
        -- Such a view reads with the caller's rights, and the model would show its owner the rows.
        SELECT author, format('a security_invoker view may read %s', s.oid::regclass)
        FROM junior_view, source s
        WHERE (s.relrowsecurity OR NOT has_table_privilege(author, s.oid, 'SELECT'))
          AND EXISTS (SELECT FROM source, pg_options_to_table(source.reloptions)
                      WHERE CASE option_name WHEN 'security_invoker' THEN option_value::boolean END)
    ) AS risks (author, reason)
    WHERE reason IS NOT NULL AND sqldi._is_junior(author) ORDER BY reason LIMIT 1;

    IF FOUND THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('%s could run code of the role %s with the rights of %I: %s',
                             object, risk.author, session_user, risk.reason),
            HINT = format('Connect as %s, or store the rows in a table or a materialized view, and '
                          'train that.', risk.author);
    END IF;
END
$$;
