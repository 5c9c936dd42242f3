#ifndef SQLDI_RANKED_COST_H
#define SQLDI_RANKED_COST_H

#include "planner/ranked_match.h"

/* How many values the scan must rank for a LIMIT of so many rows. */
extern int values_wanted(PlannerInfo *root, const RelOptInfo *table, const RankedMatch *match);

/* Sets the path's rows and costs. Its parent and target must be set. */
extern void cost_ranked_scan(PlannerInfo *root, const RankedMatch *match, Path *path);

#endif
