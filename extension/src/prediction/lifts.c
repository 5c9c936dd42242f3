#include "postgres.h"

#include <math.h>

#include "prediction/count_memory.h"
#include "prediction/lifts.h"

/* Most codes of a large source are rare, and their lifts would take far more room than their votes.
 */
#define USES_BEFORE_KEEPING 8

/* How many rows it takes for a vote to count, at each level. See model/prediction/scoring.py. */
static const double label_strengths[LEVELS] = {1, 10, 100};
static const double number_strengths[LEVELS] = {3, 3, 30};
const int level_reaches[LEVELS] = {0, 2, 6};

static void
set_terms(Lift *lift, int level, double rows, double divisor, bool may_lose_one)
{
    lift->terms[level] = rows > 0 ? log(1 + rows / divisor) : 0;
    lift->with_one_less[level] = may_lose_one && rows > 1 ? log(1 + (rows - 1) / divisor) : 0;
}

static void
lift_labels(Predictor *predictor, const Tally *tally, int32 own, bool is_kept, Lifts *lifts)
{
    lifts->count = tally->count;
    for (int i = 0; i < tally->count; i++)
    {
        Vote vote = tally->votes[i];
        Lift *lift = &lifts->items[i];

        lift->outcome = predictor_outcome(predictor, vote.outcome);
        for (int level = 0; level < LEVELS; level++)
            set_terms(lift, level, vote.rows, label_strengths[level] * lift->outcome->share,
                      is_kept || vote.outcome == own || vote.outcome == NEW_LABEL);
    }
}

static void
lift_buckets(Predictor *predictor, const Tally *tally, int32 own, bool is_kept, Lifts *lifts)
{
    int32 last = predictor->definition->size - 1;
    double rows[MOST_VOTES], shares[MOST_VOTES]; /* of a bucket and all below it */

    memset(rows, 0, (last + 1) * sizeof(double));
    shares[0] = 0;
    for (int i = 0; i < tally->count; i++)
        rows[tally->votes[i].outcome] += tally->votes[i].rows;
    for (int32 bucket = 1; bucket <= last; bucket++)
    {
        rows[bucket] += rows[bucket - 1];
        shares[bucket] = shares[bucket - 1] + predictor_outcome(predictor, bucket)->share;
    }

    lifts->count = 0;
    for (int32 bucket = 1; bucket <= last; bucket++)
    {
        Lift *lift = &lifts->items[lifts->count];

        for (int level = 0; level < LEVELS; level++)
        {
            int reach = level_reaches[level];
            int32 below = Max(bucket - reach - 1, 0), top = Min(bucket + reach, last);

            set_terms(lift, level, rows[top] - rows[below],
                      number_strengths[level] * (shares[top] - shares[below]),
                      is_kept || abs(bucket - own) <= reach);
        }
        if (lift->terms[LEVELS - 1] != 0)
        {
            lift->outcome = predictor_outcome(predictor, bucket);
            lifts->count++;
        }
    }
}

const Lifts *
lifts_make(Predictor *predictor, Tally *tally, int32 own, Lifts *scratch)
{
    bool is_kept = ++tally->uses == USES_BEFORE_KEEPING && count_memory_has_room(predictor->model);

    (predictor->target->buckets ? lift_buckets : lift_labels)(predictor, tally, own, is_kept,
                                                              scratch);
    if (is_kept)
        tally->lifts = memcpy(MemoryContextAlloc(predictor->memory, LIFTS_SIZE(scratch->count)),
                              scratch, LIFTS_SIZE(scratch->count));
    return scratch;
}
