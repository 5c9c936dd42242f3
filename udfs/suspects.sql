-- The cells of a table that are most likely wrong. All rows are ranked, and only the worst explained.

-- The extension's ai_surprise, which is far faster than plain SQL. NULL in the portable edition.
CREATE OR REPLACE FUNCTION sqldi._surprise_function() RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (
    SELECT format('%s.%I', pronamespace::regnamespace, proname)
    FROM pg_proc p JOIN pg_depend ON (classid, objid, deptype) = ('pg_proc'::regclass, p.oid, 'e')
    JOIN pg_extension e ON (refclassid, refobjid) = ('pg_extension'::regclass, e.oid)
    WHERE proname = 'ai_surprise' AND extname = 'sqldi' AND has_schema_privilege(pronamespace, 'USAGE')
      AND has_function_privilege(p.oid, 'EXECUTE'));

-- A query for the worst cells of a column, as sqldi._suspect[]. It takes the predictor and their number.
CREATE OR REPLACE FUNCTION sqldi._suspects_sql(p sqldi._predictor, condition text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    names name[] := ARRAY(SELECT sqldi._read_columns(p.object));
    relation record;
    key_name text := (
        SELECT column_name FROM sqldi._readable_columns c
        WHERE c.object = p.object AND is_deployed AND (sqldi._kind(kind)).is_key);
    key_model sqldi._model_column;
    key text := 'given.address';
    cells record;
    ranked text;
BEGIN
    IF NOT (SELECT bool_and(has_column_privilege(p.object, name::text, 'SELECT')) FROM unnest(names) AS name)
    THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied to audit %s', p.object),
            DETAIL = 'An audit reads the rows, so a shared model is not enough.',
            HINT = 'It takes SELECT on every trained column.';
    END IF;
    SELECT relname, relkind, has_table_privilege(oid, 'SELECT') AS is_readable INTO relation
    FROM pg_class WHERE oid = p.object;
    IF key_name IS NOT NULL THEN
        key_model := sqldi._resolve(p.object, key_name);
        key := sqldi._reading_sql(key_model, sqldi._cell_sql(key_model, key_name));
    END IF;
    SELECT string_agg(format('%I AS f%s', name, number), ', ') AS numbered,
           format('AS given, LATERAL (SELECT %s) AS source',
                  string_agg(format('given.f%s AS %I', number, name), ', ')) AS named
    INTO cells FROM unnest(names) WITH ORDINALITY AS listed (name, number);

    -- A whole row, like its address, takes the right to all columns.
    ranked := format(
        E'SELECT %s::pg_catalog.text AS address, %s FROM %s AS %I WHERE (%s\n)',
        CASE WHEN relation.is_readable AND relation.relkind IN ('r', 'm') THEN 'ctid' ELSE 'NULL' END,
        concat_ws(', ', cells.numbered, CASE WHEN relation.is_readable THEN
            sqldi._surprise_function() || format('(%I.*, %L) AS surprise', relation.relname, p.column_name)
        END), p.object, relation.relname, coalesce(condition, 'true'));
    IF NOT relation.is_readable OR sqldi._surprise_function() IS NULL THEN
        -- Rows with the same outcome share most work, so they go into the same batch.
        ranked := format($query$
            WITH kept AS MATERIALIZED (SELECT pg_catalog.row_number() OVER () AS place, * FROM (%s) AS t)
            SELECT address, surprise, %s FROM kept JOIN (
                SELECT place, surprise FROM (
                    SELECT pg_catalog.array_agg(coded) AS batch FROM (
                        SELECT coded, pg_catalog.row_number() OVER (ORDER BY (coded).outcome) AS number
                        FROM (%s) AS c WHERE (coded).token IS NOT NULL OR (coded).number IS NOT NULL) AS c
                    GROUP BY number / 10000) AS batches, sqldi._judged($1, batch)
                ORDER BY surprise DESC, place LIMIT $2) AS worst USING (place)$query$,
            ranked, (SELECT string_agg('f' || number, ', ') FROM generate_subscripts(names, 1) AS number),
            sqldi._coded_rows_sql(p, 'kept ' || cells.named, false));
    END IF;
    RETURN format($query$
        WITH worst AS MATERIALIZED (
            SELECT pg_catalog.row_number() OVER () AS place, *
            FROM (SELECT * FROM (%s) AS ranked ORDER BY surprise DESC NULLS LAST LIMIT $2) AS first
            WHERE surprise IS NOT NULL)
        SELECT pg_catalog.array_agg(ROW(%L, key, value, surprise, coded)::sqldi._suspect)
        FROM (SELECT given.place, given.surprise, %s, source.%2$I::pg_catalog.text FROM worst %4$s)
            AS cell (place, surprise, key, value)
        JOIN (%5$s) AS c ON (coded).place = place$query$,
        ranked, p.column_name, key, cells.named, sqldi._coded_rows_sql(p, 'worst ' || cells.named, false));
END
$$;

-- The columns to audit that have values, each with its query.
CREATE OR REPLACE FUNCTION sqldi._audit_plan(object regclass, k integer, columns text[], condition text)
RETURNS TABLE (p sqldi._predictor, query text)
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    name text;
BEGIN
    PERFORM sqldi._require_count(k, 'lines'), sqldi._row_model(object);
    IF columns IS NULL THEN
        columns := sqldi._predicted_columns(object);
        IF columns = '{}' THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('no column of %s was trained for prediction', object),
                HINT = sqldi._predict_hint(object, '{all}');
        END IF;
    END IF;
    FOR name IN SELECT DISTINCT unnest(columns) ORDER BY 1 LOOP
        p := sqldi._predictor_of(object, name);
        CONTINUE WHEN p.definition IS NULL;
        query := sqldi._suspects_sql(p, condition);
        RETURN NEXT;
    END LOOP;
END
$$;

-- A count that speaks for the expected outcome, `best`, in words. For a number it is of the range in
-- which most of the rows lie that are on the expected side of the cell's own bucket, `seen`.
CREATE OR REPLACE FUNCTION sqldi._count_text(
    p sqldi._predictor, best integer, label text, seen integer, clause text, rows bigint,
    outcomes integer[], outcome_rows integer[], OUT words text, OUT share double precision)
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    agreeing bigint := outcome_rows[array_position(outcomes, best)];
    usual text := '"' || label || '"';
    covered float8 := 0;
    low integer;
    high integer;
BEGIN
    IF p.cuts IS NOT NULL THEN
        SELECT sum(count), min(outcome), max(outcome) INTO agreeing, low, high
        FROM (SELECT *, sum(count) OVER (ORDER BY outcome) AS reached, sum(count) OVER () AS total
              FROM unnest(outcomes, outcome_rows) AS vote (outcome, count)
              WHERE seen = best OR sign(outcome - seen) = sign(best - seen)) AS side
        WHERE reached > 0.05 * total AND reached - count < 0.95 * total;
        usual := sqldi._range_text(
            p.cuts[low - 1], p.cuts[high], (p.model).column_type, p.modifier, (p.model).origin);
        covered := (SELECT sum(part) FROM unnest(p.shares[low:high]) AS part);
    END IF;
    words := format('%s is %s in ', p.column_name, usual) || agreeing || ' of the ' || rows
        || CASE rows WHEN 1 THEN ' row' ELSE ' rows' END || coalesce(' where ' || clause, ' with a value');
    -- A few rows prove little, and a range is the clearer the fewer of all rows it holds.
    share := agreeing / (rows + 2.0) * (1 - covered);
END
$$;

-- The k worst of the cells, with what was expected and why.
CREATE OR REPLACE FUNCTION sqldi._explained_cells(object regclass, k integer, suspects sqldi._suspect[])
RETURNS TABLE (
    key text, column_name text, value text, expected text, surprise double precision, reason text)
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT cell.key, name, cell.value, cell.expected, cell.surprise, cell.reason
    FROM (SELECT column_name AS name, array_agg(ROW(first.*)::sqldi._suspect) AS own
          FROM (SELECT * FROM unnest(suspects)
                ORDER BY surprise DESC, column_name, key, (coded).place LIMIT k) AS first
          GROUP BY column_name) AS by_column,
         sqldi._explained_column(sqldi._predictor_of(object, name), own) AS cell
    ORDER BY cell.surprise DESC, name, cell.key;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._explained_column(p sqldi._predictor, suspects sqldi._suspect[])
RETURNS TABLE (key text, value text, expected text, surprise double precision, reason text)
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
#variable_conflict use_column
DECLARE
    counts integer[] := p.outcome_rows[1:];
    all_outcomes integer[] := ARRAY(SELECT generate_subscripts(counts, 1));
    renumbered sqldi._coded_row[] := '{}';
    one sqldi._coded_row;
BEGIN
    FOR one IN SELECT (coded).* FROM unnest(suspects) LOOP
        one.place := cardinality(renumbered) + 1;
        renumbered := renumbered || one;
    END LOOP;
    RETURN QUERY
    WITH cell AS MATERIALIZED (
        SELECT place, key, value, s.surprise, best, label, expected, coalesce((coded).outcome, 0) AS seen
        FROM (SELECT *, ordinality::integer AS place FROM unnest(suspects) WITH ORDINALITY) AS s
        JOIN sqldi._judged(p, renumbered) USING (place)
    ), line AS MATERIALIZED (
        SELECT * FROM (
            SELECT *, row_number() OVER (PARTITION BY place ORDER BY contribution DESC, source, code) AS rank,
                   max(contribution) OVER (PARTITION BY place) AS strongest
            FROM sqldi._evidence(p, renumbered, ARRAY(SELECT best FROM cell ORDER BY place),
                                 ARRAY(SELECT nullif(seen, best) FROM cell ORDER BY place))
            WHERE contribution > 0) AS ranked
        WHERE rank <= 5 AND contribution >= strongest / 3
    ), told AS (
        -- Of the strong reasons, the clearest has the fewest rows against it and the fewest columns.
        SELECT DISTINCT ON (place) place, words
        FROM line JOIN cell USING (place)
        JOIN sqldi._facts(p, ARRAY(SELECT source FROM line), ARRAY(SELECT code FROM line))
            USING (source, code),
        sqldi._count_text(p, best, label, seen, clause, rows, outcomes, outcome_rows)
        WHERE words IS NOT NULL AND rows > 1
        ORDER BY place, share DESC, length(clause), rank)
    SELECT key, value, sqldi._predicted_text(p, label, expected) COLLATE "default", surprise,
           coalesce(words, (sqldi._count_text(p, best, label, seen, NULL, (p.definition -> 'rows')::bigint,
                                              all_outcomes, counts)).words)
           || CASE WHEN label IS NULL OR seen = best OR counts[seen] > 1 THEN ''
                   WHEN seen = 0 THEN format('; no trained row has "%s"', value)
                   ELSE format('; only one row has "%s"', value) END
    FROM cell LEFT JOIN told USING (place);
END
$$;

-- The k worst cells of each column. The condition is the caller's code, so it gets the caller's path.
CREATE OR REPLACE FUNCTION sqldi._ranked_cells(
    object regclass, k integer, columns text[], condition text, callers_path text)
RETURNS sqldi._suspect[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    step record;
    worst sqldi._suspect[];
    suspects sqldi._suspect[];
BEGIN
    FOR step IN SELECT * FROM sqldi._audit_plan(object, k, columns, condition) LOOP
        PERFORM set_config('search_path', callers_path, true);
        EXECUTE step.query INTO worst USING step.p, k;
        PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
        suspects := suspects || worst;
    END LOOP;
    RETURN suspects;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._suspect_cells(object regclass, k integer, columns text[], condition text)
RETURNS TABLE (
    key text, column_name text, value text, expected text, surprise double precision, reason text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM sqldi._explained_cells(
        object, k, sqldi._ranked_cells(object, k, columns, condition, current_setting('search_path')));
END;

CREATE OR REPLACE FUNCTION sqldi.suspect_cells(
    object regclass, k integer DEFAULT 100, columns text[] DEFAULT NULL)
RETURNS TABLE (
    key text, column_name text, value text, expected text, surprise double precision, reason text)
LANGUAGE sql STABLE ROWS 100 COST 1000000 SET search_path = pg_catalog, pg_temp
AS 'SELECT * FROM sqldi._suspect_cells(object, k, columns, NULL)';
COMMENT ON FUNCTION sqldi.suspect_cells IS 'The k cells of a table that are most likely wrong, worst first';
