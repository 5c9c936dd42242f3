#ifndef SQLDI_SUBSELECT_ORDER_H
#define SQLDI_SUBSELECT_ORDER_H

#include "nodes/parsenodes.h"

/*
 * PostgreSQL plans a sub-select with DISTINCT or GROUP BY without knowing the outer query's ORDER
 * BY. If that orders by a score, this makes the score the first DISTINCT key, or orders the groups
 * by it, so that a ranked scan can serve both.
 */
extern void pass_order_to_subselect(Query *query);

#endif
