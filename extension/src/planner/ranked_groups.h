/* DISTINCT and GROUP BY over a ranked scan, so that a LIMIT stops them after the best groups. */
#ifndef SQLDI_RANKED_GROUPS_H
#define SQLDI_RANKED_GROUPS_H

#include "nodes/pathnodes.h"

/* Whether the query orders its groups by a score of one of the columns that it groups by. */
extern bool ranks_groups(PlannerInfo *root);

extern void ranked_group_hook_install(void);

#endif
