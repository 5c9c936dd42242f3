-- The SQL that reads followed columns for the rows called `source`. Training and explanations share it.
-- An owner can write a path, so all names come from the system's catalog, and no operator from them.

-- Both sides of each pair of columns that a step joins, and a template that compares them.
-- It leaves the server no choice of an operator or a cast, because a role could add one of its own.
CREATE OR REPLACE FUNCTION sqldi._joined_columns(ids jsonb, before text, step jsonb)
RETURNS TABLE (place bigint, near text, far text, equals text)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT place, quote_ident(ours.name), quote_ident(theirs.name), format(
        CASE
            WHEN EXISTS (
                SELECT FROM pg_type WHERE oid IN (ours.type, theirs.type) AND (
                    typtype = 'e' OR ours.type <> theirs.type AND sqldi._related_type(oid, false) <> oid))
                THEN 'sqldi._printed(%%s)%1$s OPERATOR(pg_catalog.=) sqldi._printed(%%s)'
            WHEN own.schema IS NULL THEN '%%s%1$s OPERATOR(pg_catalog.=) %%s'
            ELSE '%%s::%3$s%1$s OPERATOR(%2$s.=) %%s::%4$s' END,
        VARIADIC ARRAY(SELECT replace(name, '%', '%%') FROM unnest(ARRAY[
            CASE WHEN nullif(ours.collation_id, 0) <> nullif(theirs.collation_id, 0)
                 THEN ' COLLATE ' || (CASE step -> 'is_down' WHEN 'true' THEN ours.collation_id
                                      ELSE theirs.collation_id END)::regcollation END,
            own.schema, format_type(ours.type, -1), format_type(theirs.type, -1)]) AS name))
    FROM ROWS FROM (jsonb_array_elements_text(step -> 'near'), jsonb_array_elements_text(step -> 'far'))
             WITH ORDINALITY AS pair (near, far, place),
         sqldi._related_attribute(ids, before, pair.near) AS ours,
         sqldi._related_attribute(ids, step ->> 'table', pair.far) AS theirs,
         -- An extension's type, such as citext, has its own equality.
         LATERAL (SELECT (
             SELECT oprnamespace::regnamespace::text FROM pg_opclass
             JOIN pg_amop ON amopfamily = opcfamily AND amopstrategy = 3
                 AND (amoplefttype, amoprighttype) = (ours.type::oid, theirs.type::oid)
             JOIN pg_operator o ON o.oid = amopopr AND oprname = '='
                 AND oprnamespace <> 'pg_catalog'::regnamespace
             WHERE opcintype = ours.type AND opcdefault AND opcmethod = 403 LIMIT 1)) AS own (schema);
END;

-- What stands for a step's table in a FROM. A foreign key does not cover inheritance children.
-- A second fan, as from a rating to its film's tags, takes a few children, so it is no product.
CREATE OR REPLACE FUNCTION sqldi._step_sql(ids jsonb, before text, step jsonb, is_second_fan boolean)
RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    rows text;
    names text;
BEGIN
    SELECT CASE relkind WHEN 'r' THEN 'ONLY ' WHEN 'p' THEN '' END || relation::text,
           (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
            WHERE attrelid = relation AND attnum = ANY (numbers) AND NOT attisdropped)
    INTO rows, names FROM sqldi._related_tables(ids) JOIN pg_class ON oid = relation
    WHERE place = (step ->> 'table')::integer;
    RETURN CASE WHEN NOT is_second_fan THEN rows ELSE format(
        '(SELECT * FROM (SELECT %1$s, pg_catalog.row_number() OVER (PARTITION BY %3$s ORDER BY '
        'pg_catalog.hashtext(ROW(%1$s)::pg_catalog.text COLLATE "C")) AS "sqldi place" FROM %2$s) AS child '
        'WHERE "sqldi place" <= 8)',
        names, rows, (SELECT string_agg(far, ', ') FROM sqldi._joined_columns(ids, before, step))) END;
END
$$;

-- A FROM list with the tables on these paths, which share their first step, and each path's reading.
CREATE OR REPLACE FUNCTION sqldi._path_rows(
    ids jsonb, paths jsonb[], models sqldi._model_column[], OUT tables text, OUT readings text[])
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    joined text[] := '{}';
    way text;
    step jsonb;
    before text;
    alias integer;
    depth integer;
    has_turned boolean;
    model sqldi._model_column;
    attribute record;
BEGIN
    FOR n IN 1 .. cardinality(paths) LOOP
        SELECT '', '0', 0, 0, false INTO way, before, alias, depth, has_turned;
        FOR step IN SELECT jsonb_array_elements(paths[n] -> 'steps') LOOP
            way := way || step;
            IF way <> ALL (joined) THEN
                joined := joined || way;
                tables := concat(
                    tables || CASE step -> 'is_down' WHEN 'true' THEN ' JOIN ' ELSE ' LEFT JOIN ' END,
                    sqldi._step_sql(ids, before, step, has_turned AND step -> 'is_down' = 'true'),
                    ' AS step', cardinality(joined),
                    (SELECT ' ON ' || string_agg(format(equals, format('step%s.%s', alias, near),
                                                        format('step%s.%s', cardinality(joined), far)), ' AND ')
                     FROM sqldi._joined_columns(ids, before, step) WHERE alias > 0));
            END IF;
            has_turned := has_turned OR depth > 0 AND step -> 'is_down' <> 'true';
            SELECT step ->> 'table', array_position(joined, way), depth + 1
            INTO before, alias, depth;
        END LOOP;
        CONTINUE WHEN paths[n] ->> 'column' IS NULL;
        attribute := sqldi._related_attribute(ids, before, paths[n] ->> 'column');
        model := models[n];
        model.column_type := sqldi._related_type(attribute.type, false);
        model.day_start := NULL;
        readings[n] := sqldi._reading_sql(model, format(
            CASE model.column_type WHEN attribute.type THEN 'step%s.%I'
                                   ELSE 'sqldi._printed(step%s.%I)' END, alias, attribute.name));
    END LOOP;
END
$$;

-- The columns of a path's first table that lead to `source`, as key1, key2, ..., and that join.
CREATE OR REPLACE FUNCTION sqldi._path_keys(
    ids jsonb, path jsonb, alias text, OUT keys text, OUT names text, OUT condition text)
LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
    SELECT string_agg(format('step1.%s AS "sqldi key %s"', far, place), ', '),
           string_agg(format('"sqldi key %s"', place), ', '),
           string_agg(format(equals, 'source.' || near, format('%I."sqldi key %s"', alias, place)), ' AND ')
    FROM sqldi._joined_columns(ids, '0', path -> 'steps' -> 0);
END;

-- A join that gives `source` a row for each value of a followed column, and that value's reading.
CREATE OR REPLACE FUNCTION sqldi._related_values(
    ids jsonb, path jsonb, model sqldi._model_column, alias text, OUT joins text, OUT cell text)
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT format(' JOIN (SELECT %s, %s AS "sqldi value" FROM %s) AS %I ON %s',
                  keys, readings[1], tables, alias, condition),
           format('%I."sqldi value"', alias)
    FROM sqldi._path_rows(ids, ARRAY[path], ARRAY[model]), sqldi._path_keys(ids, path, alias);
END;

-- Joins that leave `source` with its rows, and each column's cell: an array of labels, or a position.
--
-- The columns that lie on the same children are read together. Numbers are averaged over all of
-- them. Labels come from the 100 commonest combinations, repeated in proportion. Ties go by a hash,
-- so that rows with the same children keep the same ones.
CREATE OR REPLACE FUNCTION sqldi._related_cells(
    ids jsonb, paths jsonb[], models sqldi._model_column[], OUT joins text, OUT cells text[])
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    branch record;
    rows record;
    link record;
    column_sql record;
    alias text;
BEGIN
    joins := '';
    cells := array_fill(''::text, ARRAY[cardinality(paths)]);
    FOR branch IN
        SELECT array_agg(n ORDER BY n) AS places, array_agg(paths[n] ORDER BY n) AS paths,
               array_agg(models[n] ORDER BY n) AS models
        FROM generate_subscripts(paths, 1) AS n, LATERAL (
            SELECT coalesce(max(depth) FILTER (WHERE step -> 'is_down' = 'true'), 1)::integer
            FROM jsonb_array_elements(paths[n] -> 'steps') WITH ORDINALITY AS s (step, depth)) AS last (depth)
        GROUP BY jsonb_path_query_array(paths[n], '$.steps[0 to $end]', jsonb_build_object('end', depth - 1))
        ORDER BY min(n)
    LOOP
        alias := 'sqldi branch ' || branch.places[1];
        rows := sqldi._path_rows(ids, branch.paths, branch.models);
        link := sqldi._path_keys(ids, branch.paths[1], alias);
        -- Each piece is a list of expressions, with a comma before each.
        SELECT string_agg(format(', (%s)%s AS c%s', reading,
                                 CASE WHEN is_mean THEN '::pg_catalog.numeric' END, n), '')
                   FILTER (WHERE reading IS NOT NULL) AS read,
               string_agg(', c' || n, '') FILTER (WHERE has_labels) AS labels,
               string_agg(format(', sum(c%1$s) AS sum%1$s, pg_catalog.count(c%1$s) AS count%1$s', n), '')
                   FILTER (WHERE is_mean) AS sums,
               string_agg(format(', sum(sum%1$s) OVER w / nullif(sum(count%1$s) OVER w, 0) AS c%1$s', n), '')
                   FILTER (WHERE is_mean) AS means,
               string_agg(format(CASE
                   WHEN has_labels THEN ', pg_catalog.array_agg(c%1$s) FILTER (WHERE c%1$s IS NOT NULL)'
                   WHEN is_mean THEN ', min(c%1$s)::pg_catalog.float8'
                   ELSE ', min(total)::pg_catalog.float8' END || ' AS "sqldi cell %1$s"', n), '') AS outputs
        INTO column_sql
        FROM generate_subscripts(branch.places, 1) AS i, sqldi._kind((branch.models[i]).kind),
             LATERAL (SELECT branch.places[i], rows.readings[i], rows.readings[i] IS NOT NULL AND NOT has_labels)
                 AS one (n, reading, is_mean);
        joins := joins || format($sql$
            LEFT JOIN (
                SELECT %1$s %8$s FROM (
                    SELECT %1$s, n, sum(n) OVER w AS total, row_number() OVER w AS place %5$s %7$s
                    FROM (SELECT %1$s, count(*) AS n %5$s %6$s
                          FROM (SELECT %2$s %4$s FROM %3$s) AS child GROUP BY %1$s %5$s) AS combination
                    WINDOW w AS (
                        PARTITION BY %1$s ORDER BY n DESC, hashtext(pg_catalog.concat('' %5$s) COLLATE "C") %5$s
                        ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
                ) AS ranked, generate_series(1, least(n, 1 + (100 * n - 1) / total::bigint)::integer)
                WHERE place <= 100 GROUP BY %1$s) AS %9$I ON %10$s$sql$,
            link.names, link.keys, rows.tables, column_sql.read, column_sql.labels, column_sql.sums,
            column_sql.means, column_sql.outputs, alias, link.condition);
        FOR i IN 1 .. cardinality(branch.places) LOOP
            cells[branch.places[i]] := format(
                CASE WHEN rows.readings[i] IS NULL THEN 'COALESCE("sqldi cell %s", 0)'
                     ELSE '"sqldi cell %s"' END, branch.places[i]);
        END LOOP;
    END LOOP;
END
$$;
