/* Traces an expression back to the table or view whose model gives it its meaning. */
#ifndef SQLDI_ORIGIN_H
#define SQLDI_ORIGIN_H

#include "nodes/parsenodes.h"

/* A query and those around it, which its outer references point to. */
typedef struct Scope
{
    Query *query;
    const struct Scope *outer;
} Scope;

typedef enum OriginKind
{
    ORIGIN_NONE,     /* not a column of a relation */
    ORIGIN_NO_MODEL, /* a column of a relation without a model */
    ORIGIN_MODEL,
    ORIGIN_CONFLICT, /* a union of different model columns */
    ORIGIN_CYCLE,    /* a recursive query's reference to itself */
} OriginKind;

typedef struct Origin
{
    OriginKind kind;
    Oid relation;
    char *column;
} Origin;

/*
 * call_location is the call's position in the statement's text. It is negative for a call that
 * comes from a stored definition, such as a view's.
 */
extern Origin origin_of(Node *expression, const Scope *scope, int call_location);

/* Strips implicit casts, COLLATE clauses and the planner's placeholders from an expression. */
extern Node *strip_transparent(Node *expression);

#endif
