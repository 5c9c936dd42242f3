-- Asking for a match from SQL. `sqldi worker` does the work.

-- Repeats those checks of training/sqldi/engines/matching/ that need not read the tables.
CREATE OR REPLACE FUNCTION sqldi._queue_match(
    object regclass, result text[], existing regclass, default_schema name, other regclass,
    column_name text, columns text[], min_probability double precision, one_to_one boolean)
RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    owner name := (SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = object);
    schema name := coalesce(result[cardinality(result) - 1], default_schema);
    wrong record;
BEGIN
    SELECT * INTO wrong FROM (VALUES
        (object IS NULL OR result IS NULL, 'a match needs a table and a name for its result',
         'For example: SELECT sqldi.match(''people'', ''people_matches'');'),
        (cardinality(result) > 2 OR octet_length(result[cardinality(result)]) > 53,
         'the name of the result is not valid', 'Write it as in SQL, in at most 53 bytes.'),
        (NOT coalesce(min_probability > 0 AND min_probability < 1, false),
         format('min_probability cannot be %s', coalesce(min_probability::text, 'NULL')),
         'Give a number between 0 and 1, such as 0.9.'),
        (column_name IS NOT NULL AND columns IS NOT NULL,
         'column_name and columns cannot be given together',
         'The first matches one column''s spellings, and the second matches rows. Give one.'),
        (cardinality(columns) = 0 OR array_ndims(columns) > 1, 'columns must be a list of names',
         'Name some, or leave it out.'),
        (one_to_one AND other IS NULL, 'one_to_one needs two tables', 'Give other, or leave it out.'),
        (other = object, format('%s is named twice', object),
         'To match a table with itself, leave out other.')
    ) AS checks (is_wrong, message, hint) WHERE is_wrong;
    IF FOUND THEN
        RAISE invalid_parameter_value USING MESSAGE = wrong.message, HINT = wrong.hint;
    END IF;
    -- The worker logs in as the owner, and must have exactly the rights of the role that asks.
    IF owner <> current_user THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('only %I, the owner of %s, can queue a match of it', owner, object),
            HINT = 'SET ROLE to the owner, or match a view of your own. The command `sqldi match` '
                   'needs only SELECT.';
    END IF;
    PERFORM sqldi._require_trainable(object);
    IF NOT has_table_privilege(other, 'SELECT') THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied for %s', other), HINT = 'Ask its owner for SELECT.';
    END IF;
    IF existing IS NOT NULL
        AND starts_with(obj_description(existing, 'pg_class'), 'Made by sqldi match.') IS NOT TRUE
    THEN
        RAISE duplicate_table USING
            MESSAGE = format('%s exists, and match did not make it', existing),
            HINT = 'Choose another name for the result, or drop or rename that table.';
    ELSIF existing IS NULL AND has_schema_privilege(schema, 'CREATE') IS NOT TRUE THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('%I may not create the result in the schema "%s"', owner, schema),
            HINT = 'Name a schema of your own, or ask for CREATE on this one.';
    END IF;
    PERFORM sqldi._column_type(listed, column_name) FROM unnest(ARRAY[object, other]) AS listed
    WHERE listed IS NOT NULL AND column_name IS NOT NULL;
    PERFORM sqldi._column_type(object, name) FROM unnest(columns) AS name
    WHERE NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = other AND attname = name);
    PERFORM sqldi._notice_if_no_worker(object);
    RETURN sqldi._queue_job(object, 'match', jsonb_build_object(
        'into', CASE WHEN existing IS NULL THEN format('%I.%I', schema, result[cardinality(result)])
                     ELSE existing::text END,
        'other', other::text, 'column', column_name, 'columns', columns,
        'min_probability', min_probability, 'one_to_one', one_to_one));
END
$$;

-- This has no search path of its own, because the result's name is read under the caller's.
CREATE OR REPLACE FUNCTION sqldi.match(
    object regclass, result text, other regclass DEFAULT NULL, column_name text DEFAULT NULL,
    columns text[] DEFAULT NULL, min_probability double precision DEFAULT 0.5,
    one_to_one boolean DEFAULT false)
RETURNS bigint
LANGUAGE sql
RETURN sqldi._queue_match(object, parse_ident(result), to_regclass(result), current_schema(), other,
                          column_name, columns, min_probability, one_to_one);
COMMENT ON FUNCTION sqldi.match IS
    'Queue a search for the rows that are the same thing, in one table or two, and return the job''s id';
