/* Returns a column's tokens one by one, in the exact order of their scores. */
#ifndef SQLDI_RANKER_H
#define SQLDI_RANKER_H

#include "functions/scorer.h"

typedef struct Ranked
{
    Bytes token; /* valid until the next call */
    float score;
    int64 rows;
} Ranked;

typedef struct Ranker Ranker;

/*
 * Ranks the column of the scorer's sole varying operand; ties go in the tokens' byte order. Tokens
 * that score NULL are left out. `wanted` is how many will probably be asked for, or 0.
 */
extern Ranker *ranker_begin(Scorer *scorer, bool descending, int64 wanted);
extern bool ranker_next(Ranker *ranker, Ranked *next);
extern void ranker_end(Ranker *ranker);

#endif
