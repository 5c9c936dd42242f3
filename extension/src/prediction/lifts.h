/* Turns a tally's votes into the logarithms that they add to logits, before any weight. */
#ifndef SQLDI_LIFTS_H
#define SQLDI_LIFTS_H

#include "prediction/predictor.h"

#define NO_OUTCOME (-1)

typedef struct Lift
{
    Outcome *outcome;
    double terms[LEVELS];
    double with_one_less[LEVELS];
} Lift;

typedef struct Lifts
{
    int count;
    Lift items[FLEXIBLE_ARRAY_MEMBER];
} Lifts;

#define LIFTS_SIZE(count) (offsetof(Lifts, items) + (count) * sizeof(Lift))
#define MAX_LIFTS (MOST_VOTES + 1)

/* How many buckets on either side of a number share its vote, at each level. */
extern const int level_reaches[LEVELS];

/*
 * Makes the lifts in the scratch space, which has room for MAX_LIFTS. Those of a tally that is used
 * often are kept in tally->lifts. Any others have with_one_less only where a vote for `own`
 * reaches.
 */
extern const Lifts *lifts_make(Predictor *predictor, Tally *tally, int32 own, Lifts *scratch);

#endif
