/* Ranks a cached column. It scans the coarse codes once, and computes exact scores on demand. */
#ifndef SQLDI_LAZY_RANKING_H
#define SQLDI_LAZY_RANKING_H

#include "functions/ranker.h"
#include "model/resident.h"

typedef struct LazyRanking LazyRanking;

/* `wanted` is how many tokens will probably be asked for. */
extern LazyRanking *lazy_ranking_begin(Scorer *scorer, const Resident *resident, bool descending,
                                       int64 wanted);
extern bool lazy_ranking_next(LazyRanking *ranking, Ranked *next);

#endif
