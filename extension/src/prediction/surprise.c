#include "postgres.h"

#include <math.h>

#include "mb/pg_wchar.h"

#include "prediction/surprise.h"

/* How often each kind of error is taken to happen, and what marks it. */
#define LABEL_SWAP_RATE 0.02
#define TYPING_RATE 2.0
#define TYPING_SHARE 0.02 /* of the right label's rows */
#define TYPING_ROWS 10.0
#define COMPARED_CHARACTERS 200
#define NUMBER_SWAP_RATE 0.002
#define MAGNITUDE_RATE 0.0003
#define USUAL_DISTANCE 3.0
#define LARGEST_DISTANCE 1e9

#define LEAST_DIVISOR 1e-200

/* Even chances reach a quartile exactly, and rounding must not decide where. */
#define SLACK 1e-9

static double
ratio(double dividend, double divisor)
{
    return dividend / Max(divisor, LEAST_DIVISOR);
}

static double
damping(double excess)
{
    return 1 / (1 + excess * excess);
}

static int
first_characters(Bytes label, pg_wchar *characters)
{
    return pg_mb2wchar_with_len(label.data, characters,
                                pg_mbcharcliplen(label.data, label.length, COMPARED_CHARACTERS));
}

static double
closeness(Bytes one, Bytes other)
{
    pg_wchar a[COMPARED_CHARACTERS * MAX_MULTIBYTE_CHAR_LEN + 1], b[lengthof(a)];
    int a_length = first_characters(one, a), b_length = first_characters(other, b);
    int shorter = Min(a_length, b_length), prefix = 0, suffix = 0, equal = 0;

    while (prefix < shorter && a[prefix] == b[prefix])
        prefix++;
    while (prefix + suffix < shorter && a[a_length - 1 - suffix] == b[b_length - 1 - suffix])
        suffix++;
    for (int i = 0; i < shorter; i++)
        equal += a[i] == b[i];
    return ratio(Max(prefix + suffix, equal), Max(a_length, b_length));
}

/* A wrong label is another row's, or a misspelling of the likeliest. */
static double
label_odds(Chances *chances)
{
    Predictor *predictor = chances->predictor;
    const ModelColumn *column = predictor->target;
    double rows = chances->own == NO_OUTCOME
                      ? 0
                      : predictor_outcome(predictor, chances->own)->rows - chances->is_counted;
    const Outcome *own = predictor_outcome(predictor, rows > 0 ? chances->own : NEW_LABEL);
    const Outcome *best = chances_likeliest(chances);
    double typing = 0;

    if (best->code != chances->own)
    {
        double likeness = closeness(column_label_of(column, chances->cell.token),
                                    column_label_of(column, best->token));

        typing = TYPING_RATE * pow(likeness, 3) * pow(best->chance, 4) *
                 damping(rows / (TYPING_SHARE * best->rows)) * damping(rows / TYPING_ROWS);
    }
    return ratio(LABEL_SWAP_RATE * own->share + typing, chance_of(chances, own));
}

/* The first bucket, from 0, at which the cumulative chance reaches the share. */
static int
quantile(const Chances *chances, double share)
{
    double reached = SLACK;
    int bucket = 0;

    while (bucket < chances->count - 1 && (reached += chances->outcomes[bucket]->chance) < share)
        bucket++;
    return bucket;
}

/* From the median, in interquartile ranges. */
static double
distance_of(const Chances *chances)
{
    const Definition *definition = chances->predictor->definition;
    const double *cuts = definition->cuts.values, *centres = definition->centres.values;
    int low = quantile(chances, 0.25), high = quantile(chances, 0.75);
    double range = (high == chances->count - 1 ? centres[high] : cuts[high]) -
                   (low == 0 ? centres[low] : cuts[low - 1]);
    double offset = fabs(chances->cell.position - centres[quantile(chances, 0.5)]);

    return offset == 0 ? 0 : range > 0 ? fmin(offset / range, LARGEST_DISTANCE) : LARGEST_DISTANCE;
}

/* A wrong number is another row's, or far off. */
static double
number_odds(const Chances *chances)
{
    const Outcome *own = chances->outcomes[chances->own - 1];
    double below = 0, above = 0;

    for (int i = 0; i < chances->own - 1; i++)
        below += chances->outcomes[i]->chance;
    for (int i = chances->own; i < chances->count; i++)
        above += chances->outcomes[i]->chance;
    return ratio(NUMBER_SWAP_RATE * own->share, own->chance) +
           ratio(MAGNITUDE_RATE * (1 + distance_of(chances) / USUAL_DISTANCE),
                 Min(below, above) + own->chance / 2);
}

double
surprise_of(Chances *chances)
{
    double odds = chances->predictor->target->buckets ? number_odds(chances) : label_odds(chances);

    return isfinite(odds) ? odds / (1 + odds) : 1;
}
