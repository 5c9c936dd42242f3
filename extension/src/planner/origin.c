#include "postgres.h"

#include "catalog/partition.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "compatibility.h"
#include "model/catalog.h"
#include "planner/key_origin.h"
#include "planner/origin.h"
#include "planner/target_view.h"

typedef struct CteColumn
{
    const CommonTableExpr *cte;
    AttrNumber number;
    const struct CteColumn *previous;
} CteColumn;

typedef struct Trace
{
    int call_location;
    const CteColumn *entered; /* the CTE columns being traced, to detect recursion */
} Trace;

static const Origin no_origin = {ORIGIN_NONE, InvalidOid, NULL};

static Origin trace_expression(Node *expression, const Scope *scope, Trace trace);
static Origin trace_output(Query *query, AttrNumber number, const Scope *outer, Trace trace);

Node *
strip_transparent(Node *expression)
{
    for (;;)
    {
        if (expression == NULL)
            return NULL;
        if (IsA(expression, RelabelType))
            expression = (Node *) ((RelabelType *) expression)->arg;
        else if (IsA(expression, CollateExpr))
            expression = (Node *) ((CollateExpr *) expression)->arg;
        else if (IsA(expression, PlaceHolderVar))
            expression = (Node *) ((PlaceHolderVar *) expression)->phexpr;
        else if (IsA(expression, FuncExpr) &&
                 ((FuncExpr *) expression)->funcformat == COERCE_IMPLICIT_CAST)
            expression = linitial(((FuncExpr *) expression)->args);
        else
            return expression;
    }
}

static const Scope *
scope_above(const Scope *scope, Index levels)
{
    for (; scope != NULL && levels > 0; levels--)
        scope = scope->outer;
    if (scope == NULL)
        elog(ERROR, "a reference points beyond the outermost query");
    return scope;
}

/* A partition's columns have the same names as its ancestors', but not the same numbers. */
static Origin
origin_in_relation(Oid relation, AttrNumber number)
{
    char *column = get_attname(relation, number, false);

    if (catalog_has_model(relation))
        return (Origin){ORIGIN_MODEL, relation, column};
    if (get_rel_relispartition(relation))
    {
        foreach_oid (ancestor, get_partition_ancestors(relation))
        {
            if (catalog_has_model(ancestor))
                return (Origin){ORIGIN_MODEL, ancestor, column};
        }
    }
    return (Origin){ORIGIN_NO_MODEL, relation, column};
}

/* Values from two sources have a model column only if it is the same one in both. */
static Origin
agreement(Origin a, Origin b)
{
    if (a.kind == ORIGIN_CYCLE || b.kind == ORIGIN_CONFLICT)
        return b;
    if (b.kind == ORIGIN_CYCLE || a.kind == ORIGIN_CONFLICT)
        return a;
    if (a.kind != ORIGIN_MODEL)
        return a;
    if (b.kind != ORIGIN_MODEL)
        return b;
    if (a.relation != b.relation || strcmp(a.column, b.column) != 0)
        a.kind = ORIGIN_CONFLICT;
    return a;
}

static Origin
trace_set_operation(Node *node, AttrNumber number, const Scope *scope, Trace trace)
{
    check_stack_depth();
    if (IsA(node, RangeTblRef))
    {
        RangeTblEntry *branch = rt_fetch(((RangeTblRef *) node)->rtindex, scope->query->rtable);

        return trace_output(branch->subquery, number, scope, trace);
    }

    SetOperationStmt *operation = castNode(SetOperationStmt, node);

    return agreement(trace_set_operation(operation->larg, number, scope, trace),
                     trace_set_operation(operation->rarg, number, scope, trace));
}

static Origin
trace_output(Query *query, AttrNumber number, const Scope *outer, Trace trace)
{
    Scope scope = {query, outer};

    if (query == NULL)
        return no_origin;
    if (query->setOperations)
        return trace_set_operation(query->setOperations, number, &scope, trace);

    TargetEntry *output = get_tle_by_resno(
        query->commandType == CMD_SELECT ? query->targetList : query->returningList, number);

    return output ? trace_expression((Node *) output->expr, &scope, trace) : no_origin;
}

static Origin
trace_cte(const RangeTblEntry *entry, AttrNumber number, const Scope *scope, Trace trace)
{
    scope = scope_above(scope, entry->ctelevelsup);
    foreach_node (CommonTableExpr, cte, scope->query->cteList)
    {
        CteColumn column = {cte, number, trace.entered};

        if (strcmp(cte->ctename, entry->ctename) != 0)
            continue;
        for (const CteColumn *seen = trace.entered; seen != NULL; seen = seen->previous)
            if (seen->cte == cte && seen->number == number)
                return (Origin){ORIGIN_CYCLE, InvalidOid, NULL};
        trace.entered = &column;
        return trace_output(castNode(Query, cte->ctequery), number, scope, trace);
    }
    return no_origin;
}

/* The merged column of a FULL JOIN is a COALESCE of both sides; a model on one is enough. */
static Origin
trace_join_column(Node *alias, const Scope *scope, Trace trace)
{
    if (alias == NULL || !IsA(alias, CoalesceExpr))
        return trace_expression(alias, scope, trace);

    Origin left = trace_expression(linitial(((CoalesceExpr *) alias)->args), scope, trace);
    Origin right = trace_expression(lsecond(((CoalesceExpr *) alias)->args), scope, trace);

    if (right.kind == ORIGIN_NONE || right.kind == ORIGIN_NO_MODEL)
        return left;
    if (left.kind == ORIGIN_NONE || left.kind == ORIGIN_NO_MODEL)
        return right;
    return agreement(left, right);
}

/* A view that has been expanded is a sub-select that remembers its OID. */
static Origin
trace_subquery(const RangeTblEntry *entry, AttrNumber number, const Scope *scope, Trace trace)
{
    Origin view = OidIsValid(entry->relid) ? origin_in_relation(entry->relid, number) : no_origin;

    if (view.kind == ORIGIN_MODEL)
        return view;

    Origin inner = trace_output(entry->subquery, number, scope, trace);

    if (view.kind == ORIGIN_NO_MODEL &&
        (inner.kind == ORIGIN_NONE || inner.kind == ORIGIN_NO_MODEL))
        return view;
    return inner;
}

static Origin
trace_table_column(const RangeTblEntry *entry, const Var *column, const Scope *scope, Trace trace)
{
    Origin view = origin_in_target_view(scope->query, column, trace.call_location);

    return view.kind == ORIGIN_MODEL ? view : origin_in_relation(entry->relid, column->varattno);
}

static Origin
trace_key(const RowExpr *row, const Scope *scope, Trace trace)
{
    Origin *fields = palloc_array(Origin, list_length(row->args));
    int count = 0;

    foreach_ptr (Node, field, row->args)
        fields[count++] = trace_expression(field, scope, trace);
    return origin_of_key(fields, count);
}

static Origin
trace_expression(Node *expression, const Scope *scope, Trace trace)
{
    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    expression = strip_transparent(expression);
    if (expression != NULL && IsA(expression, RowExpr) && exprType(expression) == RECORDOID)
        return trace_key((RowExpr *) expression, scope, trace);
    if (expression == NULL || !IsA(expression, Var) || ((Var *) expression)->varattno <= 0)
        return no_origin;

    const Var *column = (Var *) expression;
    AttrNumber number = column->varattno;

    scope = scope_above(scope, column->varlevelsup);
    if (column->varno < 1 || column->varno > list_length(scope->query->rtable))
        return no_origin;

    const RangeTblEntry *entry = rt_fetch(column->varno, scope->query->rtable);

    switch (entry->rtekind)
    {
        case RTE_RELATION:
            return trace_table_column(entry, column, scope, trace);
        case RTE_NAMEDTUPLESTORE: /* a trigger's transition table */
            return OidIsValid(entry->relid) ? origin_in_relation(entry->relid, number) : no_origin;
        case RTE_SUBQUERY:
            return trace_subquery(entry, number, scope, trace);
        case RTE_CTE:
            return trace_cte(entry, number, scope, trace);
        case RTE_JOIN:
            if (number > list_length(entry->joinaliasvars))
                return no_origin;
            return trace_join_column(list_nth(entry->joinaliasvars, number - 1), scope, trace);
#if PG_VERSION_NUM >= 180000
        case RTE_GROUP:
            if (number > list_length(entry->groupexprs))
                return no_origin;
            return trace_expression(list_nth(entry->groupexprs, number - 1), scope, trace);
#endif
        default:
            return no_origin;
    }
}

Origin
origin_of(Node *expression, const Scope *scope, int call_location)
{
    Origin origin = trace_expression(expression, scope, (Trace){call_location, NULL});

    return origin.kind == ORIGIN_CYCLE ? no_origin : origin;
}
