-- Predictions, and how surprising a cell is, in plain SQL. They are the reference for the native ones.

-- From 0 to 1: how much of the longer spelling the two share, at their ends or place by place.
CREATE OR REPLACE FUNCTION sqldi._closeness(a text, b text) RETURNS double precision
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    one text[] COLLATE "C" := string_to_array(left(a, 200) COLLATE "C", NULL);
    other text[] COLLATE "C" := string_to_array(left(b, 200) COLLATE "C", NULL);
    shorter integer := least(cardinality(one), cardinality(other));
BEGIN
    RETURN (
        SELECT greatest(
            least(coalesce(min(i) FILTER (WHERE one[i + 1] <> other[i + 1]), shorter) + coalesce(min(i)
                FILTER (WHERE one[cardinality(one) - i] <> other[cardinality(other) - i]), shorter), shorter),
            count(*) FILTER (WHERE one[i + 1] = other[i + 1]))
        FROM generate_series(0, shorter - 1) AS i
    )::float8 / greatest(cardinality(one), cardinality(other), 1);
END
$$;

-- Each row's predicted outcome and its chance. `expected` is a number's position, and `label` a
-- label's token. The surprise is the odds of an error, as a probability.
CREATE OR REPLACE FUNCTION sqldi._judged(p sqldi._predictor, coded sqldi._coded_row[])
RETURNS TABLE (
    place integer, best integer, label text, expected double precision, probability double precision,
    surprise double precision)
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    swapped_label CONSTANT float8 := 0.02;
    typing_error CONSTANT float8 := 2;
    -- A mistyped label is rare, both beside the right one and in itself.
    mistyped_share CONSTANT float8 := 0.02;
    mistyped_rows CONSTANT float8 := 10;
    swapped_number CONSTANT float8 := 0.002;
    wrong_magnitude CONSTANT float8 := 0.0003;
    usual_distance CONSTANT float8 := 3;
    -- Even chances reach a quartile exactly, and rounding must not decide where.
    slack CONSTANT float8 := 1e-9;
    shares float8[] := p.shares;
    counts bigint[] := p.outcome_rows;
    cuts float8[] := p.cuts;
    centres float8[] := p.centres;
    last integer := cardinality(centres);
    blend float8 := p.definition -> 'blend';
    line record;
    one sqldi._coded_row;
    others bigint;
    seen integer;
    chance float8;
    odds float8;
    spread record;
BEGIN
    IF cardinality(coded) = 0 THEN
        RETURN;
    END IF;
    FOR line IN EXECUTE format($query$
        SELECT c.*, likeliest.*, (
            SELECT token FROM %s AS stored WHERE (column_id, code) = ($3, best)) AS label
        FROM sqldi._chances($1, $2) AS c LEFT JOIN LATERAL (
            SELECT * FROM unnest(outcomes, chances) AS listed (best, probability)
            WHERE best > 0 AND estimate IS NULL
            ORDER BY probability DESC, $4[best] DESC, best LIMIT 1) AS likeliest ON true$query$, p.codes)
        USING p, coded, (p.model).column_id, counts
    LOOP
        one := line.one;
        place := one.place;
        odds := NULL;
        IF cuts IS NULL THEN
            best := line.best;
            label := line.label;
            probability := line.probability;
            others := coalesce(counts[one.outcome] - (one.own > 0)::integer, 0);
            seen := CASE WHEN others > 0 THEN one.outcome ELSE 0 END;
            chance := coalesce(line.chances[array_position(line.outcomes, seen)],
                               shares[seen] * line.unlisted);
            IF one.token IS NOT NULL THEN
                odds := (swapped_label * shares[seen] + CASE WHEN one.outcome = best THEN 0 ELSE
                    typing_error * sqldi._closeness(one.token, label) ^ 3 * probability ^ 4
                    / (1 + (others / (mistyped_share * counts[best])) ^ 2)
                    / (1 + (others / mistyped_rows) ^ 2) END) / chance;
            END IF;
        ELSE
            SELECT sum(part * sqldi._flushed(centres[bucket])) AS mean,
                   least(sum(part) FILTER (WHERE bucket <= one.outcome),
                         sum(part) FILTER (WHERE bucket >= one.outcome)) AS tail,
                   min(bucket) FILTER (WHERE reached >= 0.25 - slack) AS low,
                   min(bucket) FILTER (WHERE reached >= 0.5 - slack) AS middle,
                   min(bucket) FILTER (WHERE reached >= 0.75 - slack) AS high
            INTO spread
            FROM (SELECT *, sum(part) OVER (ROWS UNBOUNDED PRECEDING) AS reached
                  FROM unnest(line.chances) WITH ORDINALITY AS listed (part, bucket)) AS running;
            expected := least(greatest(blend * sqldi._flushed(line.estimate) + (1 - blend) * spread.mean,
                                       centres[1]), centres[last]);
            best := width_bucket(expected, cuts) + 1;
            probability := line.chances[best];
            chance := line.chances[one.outcome];
            odds := swapped_number * shares[one.outcome] / chance + wrong_magnitude * (
                1 + sqldi._held_ratio(
                        abs(one.number - centres[spread.middle]),
                        least(coalesce(cuts[spread.high], centres[last]), 1e300)
                            - greatest(coalesce(cuts[spread.low - 1], centres[1]), -1e300))
                    / usual_distance) / (spread.tail - chance / 2);
        END IF;
        surprise := odds / (1 + odds);
        RETURN NEXT;
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION sqldi._predicted_text(p sqldi._predictor, label text, place double precision)
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce(label, sqldi._position_text(
    place, ((p).model).column_type, (p).modifier, ((p).model).origin));

-- A line for each of the rows, in their order.
CREATE OR REPLACE FUNCTION sqldi._predictions(object regclass, column_name text, VARIADIC rows jsonb[])
RETURNS TABLE (place integer, predicted text, probability double precision, surprise double precision)
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    p sqldi._predictor := sqldi._predictor_of(object, column_name);
    coded sqldi._coded_row[] := sqldi._coded_rows(p, VARIADIC rows);
BEGIN
    RETURN QUERY
    SELECT number, sqldi._predicted_text(p, label, expected), j.probability, j.surprise
    FROM generate_series(1, cardinality(rows)) AS number
    LEFT JOIN sqldi._judged(p, coded) AS j ON j.place = number
    ORDER BY number;
END
$$;

CREATE OR REPLACE FUNCTION sqldi.predict(
    object regclass, "row" jsonb, column_name text, k integer DEFAULT 3)
RETURNS TABLE (value text, probability double precision)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 3 COST 50000
SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    p sqldi._predictor := sqldi._predictor_of(object, column_name);
    coded sqldi._coded_row[] := sqldi._coded_rows(p, "row");
BEGIN
    PERFORM sqldi._require_count(k, 'lines');
    IF cardinality(coded) = 0 THEN
        RETURN;
    END IF;
    RETURN QUERY EXECUTE format($query$
        WITH c AS (SELECT * FROM sqldi._chances($1, $2))
        SELECT sqldi._predicted_text($1, (
                   SELECT token FROM %s AS stored WHERE (column_id, code) = ($3, outcome)
               ) COLLATE "default", $7[outcome]), chance
        FROM (SELECT outcome, coalesce(chance, $5[outcome] * (SELECT unlisted FROM c)) AS chance
              FROM generate_series(1, array_upper($5, 1)) AS outcome
              LEFT JOIN (SELECT unnest(outcomes), unnest(chances) FROM c) AS listed (outcome, chance)
                  USING (outcome)
              ORDER BY 2 DESC, $6[outcome] DESC, outcome LIMIT $4) AS likeliest$query$, p.codes)
    USING p, coded, (p.model).column_id, k, p.shares, p.outcome_rows, p.centres;
END
$$;
COMMENT ON FUNCTION sqldi.predict IS 'The k likeliest values of a column in any row, from its other cells';
