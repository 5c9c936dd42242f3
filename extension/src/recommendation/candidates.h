/* Sums the weights from someone's items, and gives the items that score, best first. */
#ifndef SQLDI_CANDIDATES_H
#define SQLDI_CANDIDATES_H

#include "recommendation/recommender.h"

typedef struct Candidate
{
    int64 total;
    int32 code;
    int32 strongest; /* the greatest of its weights */
    int32 reason;    /* the held item that has that weight */
    char status;     /* the hash table's */
} Candidate;

typedef struct Candidates Candidates;

extern Candidates *candidates_score(const Recommender *recommender, Integers held);

/* NULL after the last one that is not held, and whose total is above 0. */
extern const Candidate *candidates_next(Candidates *candidates);

/* Whether an item is neither held nor among those. */
extern bool candidates_lack(Candidates *candidates, int32 code);

#endif
