-- The chance of each outcome in a row. training/sqldi/model/prediction/scoring.py is the reference.

-- PostgreSQL raises an error where a product underflows.
CREATE OR REPLACE FUNCTION sqldi._flushed(number double precision) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN abs(number) < 1e-150 THEN 0 ELSE number END;

-- A quotient within a billion either way, for any divisor that is not negative.
CREATE OR REPLACE FUNCTION sqldi._held_ratio(part double precision, whole double precision)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN abs(part) < 1e-250 THEN 0
            WHEN abs(part) / 1e9 >= whole THEN sign(part) * 1e9
            WHEN abs(part) < whole / 1e30 THEN 0
            ELSE part / whole END;

-- The log of each bucket's chance around the regression's estimate, by Student's distribution with
-- two degrees of freedom.
CREATE OR REPLACE FUNCTION sqldi._estimate_logs(
    cuts double precision[], estimate double precision, spread double precision)
RETURNS double precision[]
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN ARRAY(
        SELECT ln(greatest(below - lag(below, 1, -0.5) OVER (), 1e-9))
        FROM (SELECT coalesce(error / (2 * sqrt(2 + error * error)), 0.5) AS below
              FROM (SELECT sqldi._held_ratio(cut - estimate, spread) AS error
                    FROM unnest(cuts || NULL::float8) AS cut OFFSET 0) AS errors OFFSET 0) AS shares);
END
$$;

-- What a code adds to the logits and to the estimate. Rows that agree in the first five columns
-- share a line, which is what makes many rows affordable.
CREATE OR REPLACE FUNCTION sqldi._cast_votes(p sqldi._predictor, coded sqldi._coded_row[])
RETURNS TABLE (
    source integer, code bigint, weight double precision, own integer, fold integer,
    effect double precision, outcomes integer[], logits double precision[])
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    -- By source, level and fold.
    weights float8[] := sqldi._floats(jsonb_path_query_array(p.definition, '$.sources[*].weights'));
    last integer := cardinality(p.centres);
    divisors float8[];
    tallied text;
    levels text;
BEGIN
    IF last IS NULL THEN
        tallied := 'outcome_rows';
        levels := $sql$
            SELECT outcome, lift, lift / 10, lift / 100 FROM (
                SELECT outcome, (rows - floor - CASE
                    WHEN outcome = own OR outcome = 0 AND $6[own] = 1 THEN 1 ELSE 0 END) / $5[outcome]
                FROM (SELECT unnest(outcomes), unnest(tally)) AS listed (outcome, rows)
                OFFSET 0) AS lifted (outcome, lift)
            WHERE lift > 0$sql$;
    ELSE
        divisors := ARRAY(
            SELECT ARRAY(SELECT strength * (SELECT sum(share) FROM unnest(
                                    p.shares[greatest(bucket - reach, 1):bucket + reach]) AS share)
                         FROM generate_series(1, last) AS bucket)
            FROM (VALUES (3, 0), (3, 2), (30, 6)) AS level (strength, reach));
        -- Running totals, in which the place of a bucket is 7 more than its number.
        tallied := $sql$ARRAY(
            SELECT sum(coalesce(outcome_rows[array_position(outcomes, bucket)], 0))
                       OVER (ROWS UNBOUNDED PRECEDING)
            FROM generate_series(-6, least(outcomes[cardinality(outcomes)] + 6, $4) + 6) AS bucket)$sql$;
        levels := $sql$
            SELECT b, (tally[b + 7] - tally[b + 6] - (b = counted)::integer) / $7[1][b],
                   (tally[b + 9] - tally[b + 4] - (abs(b - counted) <= 2)::integer) / $7[2][b],
                   (tally[b + 13] - tally[b] - (abs(b - counted) <= 6)::integer) / $7[3][b]
            FROM (SELECT generate_series(greatest(outcomes[1] - 6, 1),
                                         least(outcomes[cardinality(outcomes)] + 6, $4))) AS near (b)$sql$;
    END IF;
    RETURN QUERY EXECUTE format($query$
        SELECT source, code, weight, own, fold, coalesce(weight * effects[fold + 1], 0), added.*
        FROM (SELECT source, code, array_agg(weight) AS weights, array_agg(own) AS owns,
                     array_agg(fold) AS folds
              FROM (SELECT DISTINCT * FROM (
                        SELECT unnest(sources) AS source, unnest(codes) AS code,
                               unnest(weights) AS weight, own, fold FROM unnest($1)) AS each) AS asked
              GROUP BY source, code) AS wanted,
        LATERAL (
            SELECT outcomes || '{}'::integer[] AS outcomes, %s || '{}'::integer[] AS tally, effects,
                   sqldi._vote_floor(rows, $8) AS floor
            FROM %s AS v WHERE (column_id, v.source, v.code) = ($2, wanted.source, wanted.code)
            LIMIT 1) AS stored,
        LATERAL (
            SELECT *, CASE WHEN own = ANY (outcomes) THEN own ELSE -99 END AS counted,
                   weight * $3[source][1][fold + 1] AS w1, weight * $3[source][2][fold + 1] AS w2,
                   weight * $3[source][3][fold + 1] AS w3
            FROM unnest(weights, owns, folds) AS one (weight, own, fold) OFFSET 0) AS ballot,
        LATERAL (
            SELECT coalesce(array_agg(outcome), '{}'),
                   array_agg(w1 * ln(1 + lift1) + w2 * ln(1 + lift2) + w3 * ln(1 + lift3))
            FROM (%s) AS level (outcome, lift1, lift2, lift3)) AS added$query$,
        tallied, p.votes, levels)
    USING coded, (p.model).column_id, weights, last, p.shares, p.outcome_rows, divisors,
          (p.definition -> 'size')::integer;
END
$$;

-- Outcomes are in ascending order. One that is not listed has its share times `unlisted`.
CREATE OR REPLACE FUNCTION sqldi._chances(p sqldi._predictor, coded sqldi._coded_row[])
RETURNS TABLE (
    one sqldi._coded_row, estimate double precision, outcomes integer[], chances double precision[],
    unlisted double precision)
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off
SET plan_cache_mode = force_generic_plan SET work_mem = '32MB'
AS $$
DECLARE
    -- Below this a chance is as good as none, and its fourth power is still a double.
    least_logit CONSTANT float8 := -120;
    size integer := p.definition -> 'size';
    shares float8[] := p.shares;
    cuts float8[] := p.cuts;
    spread float8 := p.definition -> 'spread';
    total_share float8 := p.definition -> 'total_share';
    intercepts float8[] := sqldi._floats(p.definition -> 'intercepts');
    share_weights float8[] := sqldi._floats(p.definition -> 'share_weights');
    new_weights float8[] := sqldi._floats(p.definition -> 'new_weights');
    estimate_weights float8[] := sqldi._floats(p.definition -> 'estimate_weights');
    is_sparse boolean := cuts IS NULL AND sqldi._vote_floor(size, size) > 0;
    always integer[] := CASE WHEN is_sparse THEN ARRAY[0, (p.definition -> 'commonest')::integer]
                             ELSE ARRAY(SELECT generate_series((cuts IS NOT NULL)::integer, size - 1)) END;
    -- An array in a variable of its own would be copied whole for each slice.
    laid record;
    line record;
    at_fold integer;
    logs float8[];
    logits float8[];
    top float8;
    rest float8;
BEGIN
    -- All votes lie end to end in two arrays, which come first. A row then names its stretches.
    FOR line IN
        WITH vote AS MATERIALIZED (
            SELECT *, sum(cardinality(v.outcomes)) OVER (ROWS UNBOUNDED PRECEDING)::integer AS stop
            FROM sqldi._cast_votes(p, coded) AS v)
        SELECT NULL::sqldi._coded_row AS one, NULL::float8 AS effect, NULL::integer[] AS starts,
               ARRAY(SELECT unnest(vote.outcomes) FROM vote) AS stops,
               ARRAY(SELECT unnest(vote.logits) FROM vote) AS logits
        UNION ALL
        SELECT asked.one, effect, starts, stops, NULL
        FROM (SELECT unnest(coded) AS one) AS asked LEFT JOIN (
            SELECT place, sum(effect) AS effect, array_agg(stop) AS stops,
                   array_agg(stop - cardinality(vote.outcomes) + 1) AS starts
            FROM (SELECT place, unnest(sources) AS source, unnest(codes) AS code,
                         unnest(weights) AS weight, own, c.fold FROM unnest(coded) AS c) AS ballot
            JOIN vote USING (source, code, weight, own, fold)
            GROUP BY place) AS gathered ON place = (asked.one).place
    LOOP
        IF line.logits IS NOT NULL THEN
            SELECT line.stops AS outcomes, line.logits INTO laid;
            CONTINUE;
        END IF;
        one := line.one;
        at_fold := one.fold + 1;
        IF cuts IS NOT NULL THEN
            estimate := intercepts[at_fold] + coalesce(line.effect, 0)
                + (SELECT coalesce(sum(part), 0) FROM unnest(one.slope_parts) AS part);
            logs := sqldi._estimate_logs(cuts, estimate, spread);
        END IF;
        SELECT array_agg(outcome), array_agg(logit), max(logit),
               CASE WHEN is_sparse THEN greatest(total_share - sum(shares[outcome]), 0) ELSE 0 END
        INTO outcomes, logits, top, rest
        FROM (
            SELECT outcome, sum(logit) + (1 + share_weights[at_fold]) * ln(shares[outcome]) + CASE
                WHEN outcome = 0 THEN new_weights[at_fold]
                WHEN cuts IS NULL THEN 0
                ELSE estimate_weights[at_fold] * (logs[outcome] - ln(shares[outcome])) END AS logit
            FROM (SELECT unnest(laid.outcomes[start:stop]), unnest(laid.logits[start:stop])
                  FROM unnest(line.starts, line.stops) AS stretch (start, stop)
                  UNION ALL SELECT unnest(always), 0) AS vote (outcome, logit)
            GROUP BY outcome ORDER BY outcome) AS summed;
        top := CASE WHEN rest > 0 THEN greatest(top, ln(rest)) ELSE top END;
        top := top + ln(rest * exp(least(greatest(-top, least_logit), -least_logit)) + (
            SELECT sum(exp(greatest(logit - top, least_logit))) FROM unnest(logits) AS logit));
        chances := ARRAY(SELECT exp(greatest(logit - top, least_logit)) FROM unnest(logits) AS logit);
        unlisted := exp(least(greatest(-top, least_logit), -least_logit));
        RETURN NEXT;
    END LOOP;
END
$$;
