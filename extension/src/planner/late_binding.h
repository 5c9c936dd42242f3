/*
 * Binds a call in the middle of planning. Without preloading, that is the only chance for a
 * connection's first scoring statement.
 */
#ifndef SQLDI_LATE_BINDING_H
#define SQLDI_LATE_BINDING_H

#include "nodes/pathnodes.h"

#include "functions/signatures.h"

/* Raises, with a hint to preload, where the planner has already erased what binding needs. */
extern FuncExpr *bind_late(PlannerInfo *root, const FuncExpr *call, const Signature *signature);

/* Binds a call on rows, whose other arguments are all keys. It needs no query, so root may be NULL.
 */
extern FuncExpr *bind_by_types(PlannerInfo *root, const FuncExpr *call, const Signature *signature);

#endif
