/*
 * Estimates the share of rows that pass thresholds on a score, by scoring the values that ANALYZE
 * has sampled. PostgreSQL's own guess is a third, whatever the threshold.
 */
#ifndef SQLDI_THRESHOLD_SHARE_H
#define SQLDI_THRESHOLD_SHARE_H

#include "planner/ranked_match.h"

/* False without statistics, or if an argument is not known until the query runs. */
extern bool sample_threshold_share(PlannerInfo *root, const RankedMatch *match, double *share);

#endif
