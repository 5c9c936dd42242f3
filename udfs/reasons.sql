-- The reasons for a prediction: what each source says, and the counts behind it.

-- The values from the cut `low` to under the cut `high`, either of which may be NULL.
CREATE OR REPLACE FUNCTION sqldi._range_text(
    low double precision, high double precision, type regtype, modifier integer, origin numeric)
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (
    SELECT coalesce('from ' || first || ' to under ' || beyond, 'under ' || beyond, first || ' or more',
                    'not NULL')
    FROM sqldi._position_text(low, type, modifier, origin, true) AS first,
         sqldi._position_text(high, type, modifier, origin, true) AS beyond);

-- What these codes of these sources stand for, and their rows with each outcome. `clause` is for a
-- sentence.
CREATE OR REPLACE FUNCTION sqldi._facts(p sqldi._predictor, sources integer[], codes bigint[])
RETURNS TABLE (
    source integer, code bigint, source_column text, source_value text, clause text, rows bigint,
    outcomes integer[], outcome_rows integer[])
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
BEGIN
    RETURN QUERY EXECUTE format($query$
        WITH term AS MATERIALIZED (
            SELECT number, id, column_name::text COLLATE "default" AS name, model.column_type AS type,
                   model.origin, sqldi._type_modifier($1, column_name) AS modifier,
                   (sqldi._kind(c.kind)).has_many_tokens, (term -> 'size')::bigint AS size,
                   sqldi._floats(term -> 'cuts') AS cuts, (term ->> 'period')::float8 AS period
            FROM jsonb_array_elements($2 -> 'terms') WITH ORDINALITY AS listed (term, number)
            CROSS JOIN CAST(term -> 'column_id' AS smallint) AS id
            JOIN (SELECT * FROM sqldi._readable_columns WHERE (object, model_id) = ($1, $3) OFFSET 0)
                AS c ON column_id = id
            CROSS JOIN sqldi._resolve($1, column_name) AS model)
        SELECT asked.*, told.*, stored.*
        FROM (SELECT DISTINCT * FROM unnest($5, $6) AS given (source, code)) AS asked,
        LATERAL (SELECT rows, outcomes, outcome_rows FROM %s AS v
                 WHERE (column_id, v.source, v.code) = ($4, asked.source, asked.code) LIMIT 1) AS stored,
        LATERAL (
            SELECT string_agg(name, ', ' ORDER BY place),
                   CASE WHEN count(*) = 1 THEN min(shown)
                        ELSE string_agg(coalesce(shown, 'NULL'), ', ' ORDER BY place) END,
                   string_agg(name || CASE
                       WHEN shown IS NULL THEN ' is empty'
                       WHEN cuts IS NOT NULL THEN ' is ' || shown
                       WHEN has_many_tokens THEN ' has "' || shown || '"'
                       ELSE ' is "' || shown || '"' END, ' and ' ORDER BY place)
            FROM (SELECT *, (asked.code / lead(size, 1, 1) OVER later / lead(size, 2, 1) OVER later
                             %% size)::integer AS own
                  FROM unnest(sqldi._floats($2 -> 'sources' -> (asked.source - 1) -> 'terms'))
                      WITH ORDINALITY AS part (number, place) JOIN term USING (number)
                  WINDOW later AS (ORDER BY place)) AS part,
            LATERAL (SELECT CASE
                WHEN own = 0 THEN NULL
                WHEN cuts IS NULL THEN (
                    SELECT token COLLATE "default" FROM %s AS c WHERE (column_id, c.code) = (id, own))
                WHEN period IS NULL
                    THEN sqldi._range_text(cuts[own - 1], cuts[own], type, modifier, origin)
                ELSE CASE WHEN period > 86400 THEN 'on a ' || to_char(date '1969-12-31' + own, 'FMDay')
                          ELSE format('from %%s:00 to under %%s:00', own - 1, own) END
                     || CASE WHEN type = 'timestamptz'::regtype THEN ' UTC' ELSE '' END
                END OFFSET 0) AS spelled (shown)) AS told$query$, p.votes, p.codes)
    USING p.object, p.definition, (p.model).model_id, (p.model).column_id, sources, codes;
END
$$;

-- How far each column, pair, triple or word of a row speaks for the outcome `wanted[place]`, in log
-- odds against `rivals[place]`, or else against all others by their shares. The source and code are
-- of the resolution that says so most. The regression's part is what the outcome's log chance would
-- lose if the estimate went without that column.
CREATE OR REPLACE FUNCTION sqldi._evidence(
    p sqldi._predictor, coded sqldi._coded_row[], wanted integer[], rivals integer[])
RETURNS TABLE (place integer, source integer, code bigint, contribution double precision)
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
#variable_conflict use_column
DECLARE
    shares float8[] := p.shares;
    total_share float8 := (
        SELECT sum(share) FROM unnest(shares[(p.cuts IS NOT NULL)::integer:]) AS share);
    spread float8 := p.definition -> 'spread';
    intercepts float8[] := sqldi._floats(p.definition -> 'intercepts');
    estimate_weights float8[] := sqldi._floats(p.definition -> 'estimate_weights');
    slopes integer[] := sqldi._floats(jsonb_path_query_array(p.definition, '$.slopes[*].column_id'));
BEGIN
    RETURN QUERY
    WITH made_of AS MATERIALIZED (
        SELECT number::integer AS source, ARRAY(
            SELECT DISTINCT (p.definition -> 'terms' -> (term::integer - 1) -> 'column_id')::integer
            FROM jsonb_array_elements(own -> 'terms') AS term ORDER BY 1) AS ids
        FROM jsonb_array_elements(p.definition -> 'sources') WITH ORDINALITY AS listed (own, number)
    ), said AS MATERIALIZED (
        SELECT place, fold, source, code, ids, effect, CASE WHEN weight < 1 THEN code END AS word,
               coalesce(slope_parts[array_position(slopes, ids[1])]
                        * (cardinality(ids) = 1)::integer, 0) AS slope_part,
               coalesce((
                   SELECT sum(logit * CASE
                       WHEN outcome = wanted[place] THEN 1
                       WHEN rivals[place] IS NOT NULL THEN -(outcome = rivals[place])::integer
                       ELSE -shares[outcome] / (total_share - shares[wanted[place]]) END)
                   FROM unnest(outcomes, logits) AS one (outcome, logit)), 0) AS votes
        FROM (SELECT place, unnest(sources) AS source, unnest(codes) AS code, unnest(weights) AS weight,
                     own, fold, slope_parts FROM unnest(coded)) AS ballot
        JOIN sqldi._cast_votes(p, coded) USING (source, code, weight, own, fold)
        JOIN made_of USING (source)
    ), line AS (
        SELECT place, fold, sum(votes) AS votes, sum(effect) + min(slope_part) AS part,
               intercepts[fold + 1] + sum(sum(effect) + min(slope_part)) OVER (PARTITION BY place)
                   AS estimate,
               array_agg(source ORDER BY votes DESC, source) AS sources,
               array_agg(code ORDER BY votes DESC, source) AS codes
        FROM said GROUP BY place, fold, ids, word
    ), summed AS MATERIALIZED (
        SELECT place, sources, codes, votes + coalesce(estimate_weights[fold + 1] * (
            SELECT whole[wanted[place]] - lacking[wanted[place]]
                   - coalesce(whole[rivals[place]] - lacking[rivals[place]], 0)
            FROM sqldi._estimate_logs(p.cuts, estimate, spread) AS whole,
                 sqldi._estimate_logs(p.cuts, estimate - part, spread) AS lacking), 0) AS total
        FROM line)
    SELECT place, sources[shown], codes[shown], total
    FROM (SELECT *, CASE WHEN total < 0 THEN cardinality(codes) ELSE 1 END AS shown FROM summed) AS s;
END
$$;

-- A code's rows with an outcome. NULL if they may be too few to have been kept.
CREATE OR REPLACE FUNCTION sqldi._rows_with(
    outcome integer, outcomes integer[], outcome_rows integer[], code_rows bigint, size integer)
RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(outcome_rows[array_position(outcomes, outcome)],
                CASE WHEN sqldi._vote_floor(code_rows, size) = 0 THEN 0 END);

CREATE OR REPLACE FUNCTION sqldi.explain_prediction(
    object regclass, "row" jsonb, column_name text, value text DEFAULT NULL)
RETURNS TABLE (
    source_column text, source_value text, contribution double precision, rows bigint,
    agreeing_rows bigint)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10 COST 50000
SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    p sqldi._predictor := sqldi._predictor_of(object, column_name);
    coded sqldi._coded_row[] := sqldi._coded_rows(p, "row");
    named sqldi._coded_row;
    wanted integer;
BEGIN
    IF value IS NULL THEN
        SELECT best INTO wanted FROM sqldi._judged(p, coded);
    ELSE
        named := (sqldi._coded_rows(p, jsonb_build_object(column_name::name, CASE
            WHEN (p.model).column_type IN ('json'::regtype, 'jsonb'::regtype) THEN value::jsonb
            ELSE to_jsonb(value) END)))[1];
        wanted := coalesce(named.outcome, CASE WHEN named.token IS NOT NULL THEN 0 END);
    END IF;
    IF wanted IS NULL THEN
        RETURN;
    END IF;
    RETURN QUERY
    WITH line AS MATERIALIZED (SELECT * FROM sqldi._evidence(p, coded, ARRAY[wanted], NULL))
    SELECT f.source_column, f.source_value, line.contribution, f.rows, CASE WHEN wanted = 0 THEN 0 ELSE
        sqldi._rows_with(wanted, outcomes, outcome_rows, f.rows, cardinality(p.shares)) END
    FROM line JOIN sqldi._facts(p, ARRAY(SELECT source FROM line), ARRAY(SELECT code FROM line)) AS f
        USING (source, code)
    ORDER BY abs(line.contribution) DESC, source, code;
END
$$;
COMMENT ON FUNCTION sqldi.explain_prediction(regclass, jsonb, text, text) IS
    'What speaks for and against a value of a column in any row, strongest first';

CREATE OR REPLACE FUNCTION sqldi.explain_prediction(
    object regclass, "row" jsonb, column_name text, value anycompatible)
RETURNS TABLE (
    source_column text, source_value text, contribution double precision, rows bigint,
    agreeing_rows bigint)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 10 COST 50000 SET search_path = pg_catalog, pg_temp
AS 'SELECT * FROM sqldi.explain_prediction($1, $2, $3, sqldi._as_text($1, $3, $4))';
