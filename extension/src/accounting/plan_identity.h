#ifndef SQLDI_PLAN_IDENTITY_H
#define SQLDI_PLAN_IDENTITY_H

#include "nodes/plannodes.h"

#include "accounting/outlines.h"

/*
 * A hash of the plan's nodes, tables and indexes, but not of its constants or costs. Never 0.
 * The same walk fills in `outline`.
 */
extern int64 plan_identity(const PlannedStmt *statement, Outline *outline);

#endif
