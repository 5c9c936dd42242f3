/* Gives each argument of a public scoring call its model column. */
#ifndef SQLDI_BIND_H
#define SQLDI_BIND_H

#include "functions/signatures.h"
#include "planner/origin.h"

/*
 * Turns the call into its bound form, in place, or raises. It returns the relations that the plan
 * then depends on. Without a scope, no argument is taken for a column.
 */
extern List *bind_call(FuncExpr *call, const Signature *signature, const Scope *scope);

#endif
