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

/* call_location tells whether the call was written in the statement itself. */
extern Origin origin_of(Node *expression, const Scope *scope, int call_location);

/* The expression without the wrappers that leave a column the same column. */
extern Node *strip_transparent(Node *expression);

#endif
