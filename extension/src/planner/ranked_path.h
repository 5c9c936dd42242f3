/* Offers the planner the ranked scan. */
#ifndef SQLDI_RANKED_PATH_H
#define SQLDI_RANKED_PATH_H

#include "nodes/pathnodes.h"

#include "planner/ranking.h"

extern void ranked_path_hooks_install(void);

/* If the path is a ranked scan, this also gives its ranking. */
extern bool is_ranked_path(const Path *path, Ranking *ranking);

#endif
