#ifndef SQLDI_SUBSELECT_ORDER_H
#define SQLDI_SUBSELECT_ORDER_H

#include "nodes/parsenodes.h"

/*
 * A sub-select with DISTINCT is planned without knowing the order that its reader wants. Where that
 * is a score's, this makes it the order in which the sub-select would look for duplicates.
 */
extern void pass_order_to_subselect(Query *query);

#endif
