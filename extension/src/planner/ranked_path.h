/* Offers the planner the ranked scan. */
#ifndef SQLDI_RANKED_PATH_H
#define SQLDI_RANKED_PATH_H

#include "nodes/parsenodes.h"

extern void ranked_path_hooks_install(void);

/*
 * A sub-select with DISTINCT is planned without knowing the order that its reader wants. Where that
 * is a score's, this makes it the order in which the sub-select would look for duplicates.
 */
extern void pass_order_to_subselect(Query *query);

#endif
