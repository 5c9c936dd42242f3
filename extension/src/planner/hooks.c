/*
 * Binds calls before planning, while views can still be told from their base tables. Binding at
 * parse time instead would freeze the model into stored views.
 *
 * The public functions' support function catches the calls that the hook does not see: those in
 * inlined SQL functions, and those of the statement whose planning loads this library.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/planner.h"
#include "utils/syscache.h"

#include "planner/bind.h"
#include "planner/hooks.h"
#include "planner/late_binding.h"
#include "planner/parameters.h"
#include "planner/ranked_path.h"
#include "planner/row_origin.h"
#include "planner/subselect_order.h"

typedef struct Planning
{
    const Scope *scope;
    List *relations;       /* that the bound calls depend on; NIL if there is no call */
    bool may_inline_calls; /* the query reads a set-returning SQL function */
    bool has_inlined_calls;
    bool forbids_inlining;
} Planning;

static planner_hook_type next_planner;
static needs_fmgr_hook_type next_needs_fmgr_hook;

/* The innermost query that is being planned through our hook. */
static Planning *current_planning;

static bool
is_set_returning_sql(Oid function)
{
    HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));

    if (!HeapTupleIsValid(row))
        return false;

    Form_pg_proc form = (Form_pg_proc) GETSTRUCT(row);
    bool matches = form->proretset && form->prolang == SQLlanguageId;

    ReleaseSysCache(row);
    return matches;
}

static pg_noinline bool bind_calls_within(Node *node, Planning *planning);

/* This runs for every statement on the server, so the commonest nodes are skipped first. */
static bool
bind_calls(Node *node, Planning *planning)
{
    if (node == NULL || IsA(node, Var) || IsA(node, Const) || IsA(node, RangeTblRef))
        return false;
    return bind_calls_within(node, planning);
}

static pg_noinline bool
bind_calls_within(Node *node, Planning *planning)
{
    if (IsA(node, TargetEntry))
        return bind_calls((Node *) ((TargetEntry *) node)->expr, planning);
    if (IsA(node, Query))
    {
        Scope scope = {(Query *) node, planning->scope};

        planning->scope = &scope;
        query_tree_walker(scope.query, bind_calls, planning, 0);
        planning->scope = scope.outer;
        if (planning->relations != NIL)
            pass_order_to_subselect(scope.query);
        return false;
    }
    if (IsA(node, FuncExpr))
    {
        FuncExpr *call = (FuncExpr *) node;
        const Signature *signature = signature_of_public_call(node);

        if (signature != NULL)
            planning->relations =
                list_concat(planning->relations, bind_call(call, signature, planning->scope));
        else if (call->funcretset && is_set_returning_sql(call->funcid))
            planning->may_inline_calls = true;
    }
    return expression_tree_walker(node, bind_calls, planning);
}

/* The planner does not inline a function for which needs_fmgr_hook returns true. */
static bool
needs_real_call(Oid function)
{
    return (current_planning && current_planning->forbids_inlining &&
            is_set_returning_sql(function)) ||
           (next_needs_fmgr_hook && next_needs_fmgr_hook(function));
}

static PlannedStmt *
plan(Planning *planning, Query *query, const char *text, int options, ParamListInfo parameters)
{
    Planning *outer = current_planning;
    PlannedStmt *planned;

    current_planning = planning;
    PG_TRY();
    {
        planned =
            (next_planner ? next_planner : standard_planner)(query, text, options, parameters);
    }
    PG_FINALLY();
    {
        current_planning = outer;
    }
    PG_END_TRY();
    return planned;
}

static PlannedStmt *
bind_and_plan(Query *query, const char *text, int options, ParamListInfo parameters)
{
    Planning planning = {0};

    bind_calls((Node *) query, &planning);

    Query *untouched = planning.may_inline_calls ? copyObject(query) : NULL;
    PlannedStmt *planned = plan(&planning, query, text, options, parameters);

    /*
     * An inlined SQL function had a scoring call, which could not be bound. Plan again without
     * inlining: the function's body then comes through this hook as a query of its own.
     */
    if (planning.has_inlined_calls)
    {
        planning.forbids_inlining = true;
        planned = plan(&planning, untouched, text, options, parameters);
    }
    planned->relationOids = list_concat(planned->relationOids, planning.relations);
    return planned;
}

PG_FUNCTION_INFO_V1(sqldi_unbound_support);

Datum
sqldi_unbound_support(PG_FUNCTION_ARGS)
{
    SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);

    if (!IsA(request, SupportRequestSimplify))
        PG_RETURN_POINTER(NULL);

    const Signature *signature = signature_of_public_call((Node *) request->fcall);

    if (signature == NULL)
        PG_RETURN_POINTER(NULL);
    if (has_rows_and_no_columns(request->fcall))
        PG_RETURN_POINTER(bind_by_types(request->root, request->fcall, signature));

    /* A constraint, a default or a PL/pgSQL expression: there is no query to take a column from. */
    if (request->root == NULL || request->root->parse == NULL)
        report_no_column(signature);
    if (current_planning == NULL)
        PG_RETURN_POINTER(bind_late(request->root, request->fcall, signature));

    /* The call is in a scalar SQL function, where its arguments are parameters and not columns. */
    if (!current_planning->may_inline_calls || current_planning->forbids_inlining)
    {
        if (!has_row_argument(request->fcall))
            report_no_column(signature);
        PG_RETURN_POINTER(bind_by_types(request->root, request->fcall, signature));
    }

    /* bind_and_plan will discard this plan and make another, so any placeholder will do. */
    current_planning->has_inlined_calls = true;
    PG_RETURN_POINTER(makeNullConst(FLOAT8OID, -1, InvalidOid));
}

void
planner_hooks_install(void)
{
    next_planner = planner_hook;
    planner_hook = bind_and_plan;
    next_needs_fmgr_hook = needs_fmgr_hook;
    needs_fmgr_hook = needs_real_call;
    parameter_hook_install();
    ranked_path_hooks_install();
}
