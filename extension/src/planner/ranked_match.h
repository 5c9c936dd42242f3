/* Decides whether a ranked scan of a table could produce a score, and how. */
#ifndef SQLDI_RANKED_MATCH_H
#define SQLDI_RANKED_MATCH_H

#include "nodes/pathnodes.h"

#include "planner/ranking.h"

typedef struct RankedMatch
{
    Ranking ranking;
    Var *column;
    IndexOptInfo *index; /* NULL if there is none */
    int64 tokens;
    List *pathkeys; /* NIL for a scan that serves only thresholds */

    /* The table's conditions, as RestrictInfos. */
    List *thresholds;
    List *filters; /* those that do more than test the score */
} RankedMatch;

/* Whether a column of this base type can be probed with the tokens of such a model column. */
extern bool can_rank_as(Oid table_type, Oid model_type);

/* Matches a scan that returns rows in the order of the first path key. It may need no index. */
extern bool match_ordering(PlannerInfo *root, RelOptInfo *table, List *pathkeys,
                           RankedMatch *match);

/* Matches a scan for the rows whose score passes a threshold in the WHERE clause. */
extern bool match_threshold(PlannerInfo *root, RelOptInfo *table, RankedMatch *match);

/* Whether values that this column holds equal have the same score. */
extern bool equal_values_score_alike(const Var *column);

/* Whether the query's result would be the same with only one row of the table per value. */
extern bool ignores_repeated_values(PlannerInfo *root, RelOptInfo *table, const Ranking *ranking);

#endif
