/*
 * INSERT, UPDATE, DELETE or MERGE on a view reaches the planner as a statement on its base table.
 * If the view has a model, its columns must still use that one.
 */
#ifndef SQLDI_TARGET_VIEW_H
#define SQLDI_TARGET_VIEW_H

#include "planner/origin.h"

/*
 * If the statement changes this column through a view with a model, returns the view's column.
 * Otherwise returns ORIGIN_NONE.
 */
extern Origin origin_in_target_view(const Query *query, const Var *column, int call_location);

#endif
