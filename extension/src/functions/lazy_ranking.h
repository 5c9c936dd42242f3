/* Ranks a cached column. It scans the 8-bit codes once, and computes exact scores on demand. */
#ifndef SQLDI_LAZY_RANKING_H
#define SQLDI_LAZY_RANKING_H

#include "functions/ranker.h"
#include "model/resident.h"

typedef struct LazyRanking LazyRanking;

extern LazyRanking *lazy_ranking_begin(Scorer *scorer, const Resident *resident, bool descending);
extern bool lazy_ranking_next(LazyRanking *ranking, Ranked *next);

#endif
