-- What lies behind a trained view or parent table, and whether SELECT on it still shows a reader all
-- that its model was trained on. The rule is closed: what is not known to be harmless is a fault.

-- The object itself, its partitions and children, and whatever a view reads. Written in SQL, this would
-- be inlined and thought to give hundreds of rows, and each access check would scan all of pg_class.
CREATE OR REPLACE FUNCTION sqldi._sources(object regclass)
RETURNS TABLE (relation oid, is_child boolean)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 2
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
BEGIN
    RETURN QUERY
    WITH RECURSIVE source (relation, is_child) AS (
        SELECT object::oid, false
        UNION
        SELECT below.* FROM source, LATERAL (
            SELECT inhrelid, true FROM pg_inherits
            WHERE inhparent = source.relation AND NOT inhdetachpending
            UNION ALL
            SELECT d.refobjid, false
            FROM pg_class v
            JOIN pg_rewrite r ON r.ev_class = v.oid AND r.ev_type = '1'
            JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
            WHERE v.oid = source.relation AND v.relkind = 'v'
              AND d.refclassid = 'pg_class'::regclass
        ) AS below
    )
    SELECT source.relation, bool_and(source.is_child) FROM source GROUP BY 1;
END
$$;

-- The parsed query of each view among those. A rename leaves it as it is, but a restore does not.
CREATE OR REPLACE FUNCTION sqldi._view_rules(object regclass)
RETURNS TABLE (view_id oid, rule_id oid, tree text)
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT v.oid, r.oid, r.ev_action::text
    FROM sqldi._sources(object)
    JOIN pg_class v ON v.oid = relation AND v.relkind = 'v'
    JOIN pg_rewrite r ON r.ev_class = v.oid AND r.ev_type = '1';
END;

CREATE OR REPLACE FUNCTION sqldi._digest(content text) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN encode(sha256(convert_to(content, getdatabaseencoding())), 'hex');

CREATE OR REPLACE FUNCTION sqldi._rules_digest(object regclass) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT sqldi._digest(string_agg(tree, '' ORDER BY view_id)) FROM sqldi._view_rules(object));

-- The built-in functions that make JSON of any value. They call a user-defined type's cast to json.
CREATE OR REPLACE FUNCTION sqldi._makes_json(function name) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN function ~ '^((array_|row_)?to_jsonb?|jsonb?_(build_(array|object)|(object_)?agg.*))$';

-- A function in SQL or PL/pgSQL is never trusted, because its author can declare anything of it and
-- replace it. The stable ones here depend only on how a session shows dates and numbers.
CREATE OR REPLACE FUNCTION sqldi._is_same_for_all(function oid) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN EXISTS (
    SELECT FROM pg_proc p JOIN pg_language l ON l.oid = prolang
    WHERE p.oid = function AND CASE
        WHEN p.oid >= 16384 THEN provolatile = 'i' AND lanname IN ('c', 'internal') AND prokind = 'f'
        ELSE provolatile = 'i' OR sqldi._makes_json(proname) OR provolatile = 's' AND proname ~
            '^(concat(_ws)?|format|textanycat|anytextcat|array_to_string|to_(char|number|date)|'
            'to_timestamp|date(_part|_trunc)?|extract|time(stamp)?(tz)?|timezone|numeric|money|'
            'quote_(literal|nullable)|convert_(to|from)|enum_(in|first|last|range)|interval_in|'
            'make_timestamptz|date_(add|subtract)|generate_series|'
            '(date|timestamp|timestamptz)_(eq|ne|lt|le|gt|ge|pl|mi)_.*)$'
    END);

CREATE OR REPLACE FUNCTION sqldi._functions_in(tree text) RETURNS oid[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY(
    SELECT DISTINCT id[1]::oid
    FROM regexp_matches(tree, ':(?:funcid|opfuncid|aggfnoid|winfnoid) ([0-9]+) ', 'g') AS id);

-- Why a view's query could give two readers different rows. NULL if it cannot.
CREATE OR REPLACE FUNCTION sqldi._variation_in(tree text, functions oid[]) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
AS $$
BEGIN
    RETURN coalesce(
        (SELECT 'calls ' || min(f::regprocedure::text) FROM unnest(functions) AS f
         WHERE NOT sqldi._is_same_for_all(f)),
        CASE WHEN tree ~ '[{]SQLVALUEFUNCTION ' THEN 'uses the current role or time' END,
        (SELECT 'reads the system catalog ' || min(id[1]::oid::regclass::text)
         FROM regexp_matches(tree, ':relid ([1-9][0-9]{0,4}) ', 'g') AS id
         WHERE id[1]::integer < 16384),
        -- The text 'today' is a date.
        (SELECT 'casts text to ' || min(t.oid::regtype::text)
         FROM regexp_matches(tree, ':resulttype ([0-9]+) :resultcollid [0-9]+ :coerceformat', 'g') AS id
         JOIN pg_type t ON t.oid = id[1]::oid
         JOIN pg_type element
             ON element.oid = CASE t.typinput WHEN 'array_in'::regproc THEN t.typelem ELSE t.oid END
         WHERE NOT sqldi._is_same_for_all(element.typinput)),
        -- The type's owner can add such a cast at any time.
        (SELECT 'makes JSON, and uses the type ' || min(id[1]::oid::regtype::text)
         FROM regexp_matches(tree, ':[a-z_]*type(?:id)? ([0-9]{5,10}) ', 'g') AS id
         WHERE id[1]::bigint >= 16384
           AND EXISTS (SELECT FROM pg_proc WHERE oid = ANY (functions) AND sqldi._makes_json(proname))),
        -- pg_depend does not say which columns these read, so their grants could not be checked.
        CASE WHEN tree ~ ':varattno 0 ' THEN 'uses a whole row as a value' END,
        (SELECT 'uses a construct that sqldi cannot check (' || min(node[1]) || ')'
         FROM regexp_matches(tree, '(?<!\\)[{]([A-Z_]+)', 'g') AS node
         WHERE node[1] <> ALL ('{
             QUERY, RANGETBLENTRY, RTEPERMISSIONINFO, RANGETBLREF, RANGETBLFUNCTION, ALIAS, FROMEXPR,
             JOINEXPR, TARGETENTRY, SORTGROUPCLAUSE, GROUPINGSET, WINDOWCLAUSE, SETOPERATIONSTMT,
             COMMONTABLEEXPR, SUBLINK, VAR, CONST, PARAM, AGGREF, GROUPINGFUNC, WINDOWFUNC, FUNCEXPR,
             NAMEDARGEXPR, OPEXPR, DISTINCTEXPR, NULLIFEXPR, SCALARARRAYOPEXPR, BOOLEXPR, NULLTEST,
             BOOLEANTEST, CASEEXPR, CASEWHEN, CASETESTEXPR, COALESCEEXPR, MINMAXEXPR, ARRAYEXPR,
             ROWEXPR, SUBSCRIPTINGREF, FIELDSELECT, RELABELTYPE, COERCEVIAIO, ARRAYCOERCEEXPR,
             COLLATEEXPR, ROWCOMPAREEXPR, JSONISPREDICATE, JSONFORMAT}'::text[])));
END
$$;

-- What a model keeps of its sources, as of its read. It is empty for a table without children.
--   relations    each one's name, by its OID
--   rules        a digest of the views that outlasts a rename
--   definitions  one that outlasts a restore
--   functions    those that the views call
--   variation    why readers may see different rows, if they may
CREATE OR REPLACE FUNCTION sqldi._describe_sources(object regclass) RETURNS jsonb
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
SET standard_conforming_strings = on SET DateStyle = 'ISO, YMD' SET TimeZone = 'UTC'
SET IntervalStyle = 'iso_8601' SET extra_float_digits = 1 SET bytea_output = 'hex'
SET lc_monetary = 'C'
AS $$
BEGIN
    IF (SELECT relkind IN ('r', 'm') AND NOT relhassubclass FROM pg_class WHERE oid = object) THEN
        RETURN '{}';
    END IF;
    RETURN (
        WITH view AS (
            SELECT view_id, tree, pg_get_viewdef(view_id) AS definition,
                   sqldi._functions_in(tree) AS functions
            FROM sqldi._view_rules(object)
        ), source AS (
            SELECT c.oid, c.relkind, nspname, relname, is_child
            FROM sqldi._sources(object) JOIN pg_class c ON c.oid = relation
            JOIN pg_namespace n ON n.oid = relnamespace
        )
        SELECT jsonb_strip_nulls(jsonb_build_object(
            'object', object::oid,
            'relations', (
                SELECT jsonb_object_agg(oid, jsonb_build_object(
                    'schema', nspname, 'name', relname, 'is_child', is_child)) FROM source),
            'rules', sqldi._rules_digest(object),
            'definitions', (
                SELECT sqldi._digest(
                    string_agg(definition, '' ORDER BY view_id::regclass::text COLLATE "C"))
                FROM view),
            'functions', (SELECT jsonb_agg(DISTINCT f) FROM view, unnest(functions) AS f),
            'variation', coalesce(
                (SELECT min(format('%s %s', view_id::regclass, reason))
                 FROM view, sqldi._variation_in(tree, functions) AS reason WHERE reason IS NOT NULL),
                (SELECT min(format('%s is a foreign table or a sequence', oid::regclass))
                 FROM source WHERE relkind NOT IN ('r', 'p', 'v', 'm'))))));
END
$$;

-- The partitions and children that a model learned from, each as it is now known. A restore changes
-- all OIDs, so they are then found by name, and one that is not found has no relation.
CREATE OR REPLACE FUNCTION sqldi._trained_children(object regclass, sources jsonb)
RETURNS TABLE (relation oid, described jsonb, is_lost boolean)
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT found.oid, value, is_restored AND found.oid IS NULL
    FROM jsonb_each(CASE WHEN jsonb_typeof(sources -> 'relations') = 'object'
                         THEN sources -> 'relations' END),
         LATERAL (SELECT sources ->> 'object' <> object::oid::text) AS epoch (is_restored)
    LEFT JOIN LATERAL (
        SELECT oid FROM pg_class
        WHERE NOT is_restored AND oid = CASE WHEN pg_input_is_valid(key, 'oid') THEN key::oid END
        UNION ALL
        SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE is_restored AND nspname = (value ->> 'schema')::name
          AND relname = (value ->> 'name')::name) AS found ON true
    WHERE value -> 'is_child' = 'true';
END;

-- Why a role with SELECT on the object might not see all that a model with these sources holds.
-- NULL if it would. An object's owner can write `sources`, so nothing in it may raise an error.
-- A parent that is restored without one of its partitions takes ownership or a share until a refresh.
CREATE OR REPLACE FUNCTION sqldi._hidden_from_reader(object regclass, sources jsonb) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
DECLARE
    relation record;
    present jsonb := sources;
    reason text;
BEGIN
    SELECT relkind, relhassubclass INTO relation FROM pg_class WHERE oid = object;
    IF relation.relkind IN ('r', 'm') AND coalesce(sources = '{}', NOT relation.relhassubclass) THEN
        RETURN NULL;
    ELSIF sources IS NULL THEN
        RETURN 'release 0.1.0 did not record what it was trained on, and a refresh would';
    ELSIF sources ? 'variation' THEN
        RETURN sources ->> 'variation';
    END IF;

    IF relation.relkind = 'v' THEN
        IF sources ->> 'rules' IS DISTINCT FROM sqldi._rules_digest(object) THEN
            present := sqldi._describe_sources(object);
            IF present -> 'definitions' IS DISTINCT FROM sources -> 'definitions' THEN
                RETURN 'the view, or one under it, has been changed since it was trained';
            END IF;
        END IF;
        reason := coalesce(
            present ->> 'variation',
            (SELECT min(format('%s has row security', c.oid::regclass))
             FROM sqldi._sources(object) AS s JOIN pg_class c ON c.oid = s.relation
             WHERE relrowsecurity AND NOT is_child),
            (SELECT 'you may not call a function that the view calls'
             FROM jsonb_path_query(present, '$.functions[*]') AS f
             WHERE CASE WHEN pg_input_is_valid(f #>> '{}', 'oid')
                        THEN NOT has_function_privilege((f #>> '{}')::oid, 'EXECUTE') END LIMIT 1),
            -- A view reads with its owner's rights, or the caller's if it is a security_invoker.
            (SELECT min(format('%s may not read %s', reader, d.refobjid::regclass))
             FROM sqldi._view_rules(object)
             JOIN pg_class v ON v.oid = view_id
             JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = rule_id
                 AND d.refclassid = 'pg_class'::regclass AND d.refobjid <> v.oid,
             LATERAL (SELECT coalesce(
                 (SELECT current_user FROM pg_options_to_table(v.reloptions)
                  WHERE CASE option_name WHEN 'security_invoker' THEN option_value::boolean END),
                 pg_get_userbyid(v.relowner))) AS role (reader)
             WHERE CASE d.refobjsubid
                 WHEN 0 THEN has_any_column_privilege(reader, d.refobjid, 'SELECT')
                 ELSE has_column_privilege(reader, d.refobjid, d.refobjsubid::smallint, 'SELECT')
             END IS NOT TRUE));
    END IF;

    -- The rows of a dropped child count as deleted. Those of a detached one are now its own.
    RETURN coalesce(reason, (
        SELECT min(format('%I.%I has been detached since it was trained',
                          coalesce(described ->> 'schema', ''), coalesce(described ->> 'name', '')))
        FROM sqldi._trained_children(object, sources) AS child
        LEFT JOIN pg_class c ON c.oid = child.relation
        WHERE is_lost OR child.relation NOT IN (SELECT s.relation FROM sqldi._sources(object) AS s)
            AND (NOT has_table_privilege(c.oid, 'SELECT') OR row_security_active(c.oid)
                 OR NOT has_schema_privilege(c.relnamespace, 'USAGE'))));
END
$$;

-- The same description under today's names and OIDs, so that it holds after a dump or a rename.
CREATE OR REPLACE FUNCTION sqldi._followed_sources(object regclass, sources jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    present jsonb;
BEGIN
    IF sources IS NULL OR sources = '{}' OR sources ? 'variation' THEN
        RETURN sources;
    END IF;
    present := sqldi._describe_sources(object);
    IF present -> 'rules' IS DISTINCT FROM sources -> 'rules'
        AND present -> 'definitions' IS DISTINCT FROM sources -> 'definitions'
        OR EXISTS (SELECT FROM sqldi._trained_children(object, sources) WHERE is_lost)
    THEN
        RETURN sources;
    END IF;
    -- A rebuild may rename a view's table, and then make both anew under their former names.
    present := present || jsonb_strip_nulls(jsonb_build_object(
        'as_trained', coalesce(sources -> 'as_trained', sources -> 'definitions')));
    RETURN present || jsonb_build_object('object', object::oid::text, 'relations', (
        SELECT coalesce(jsonb_object_agg(id, described), '{}') FROM (
            SELECT * FROM jsonb_each(present -> 'relations') WHERE value -> 'is_child' = 'false'
            UNION ALL
            SELECT c.oid::text, jsonb_build_object('schema', nspname, 'name', relname, 'is_child', true)
            FROM sqldi._trained_children(object, sources) JOIN pg_class c ON c.oid = relation
            JOIN pg_namespace n ON n.oid = relnamespace) AS known (id, described)));
END
$$;
