/* A row needs no tracing: its type says which model gives it its meaning. */
#ifndef SQLDI_ROW_ORIGIN_H
#define SQLDI_ROW_ORIGIN_H

#include "planner/origin.h"

/*
 * The type's table or view if it has a model, and else its nearest ancestor that has. The relations
 * that the answer depends on are added to the list.
 */
extern Origin origin_of_row_type(Oid type, List **relations);

/* Whether one of the call's arguments is a row of a table or view. */
extern bool has_row_argument(const FuncExpr *call);

/* Whether one is, and none is a column. Such a call can be bound without its query. */
extern bool has_rows_and_no_columns(const FuncExpr *call);

#endif
