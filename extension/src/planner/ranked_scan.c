/* The plan node. It hands out the rows that index_rows.c or table_rows.c finds. */
#include "postgres.h"

#include "access/genam.h"
#include "commands/explain.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#endif
#include "executor/executor.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "accounting/ai.h"
#include "compatibility.h"
#include "planner/ranked_match.h"
#include "planner/ranked_rows.h"
#include "planner/ranked_scan.h"

typedef struct RankedScan
{
    CustomScanState node;
    RankedRows rows;
    const RowFinder *finder;
    List *arguments; /* ExprStates; NULL for the varying one */
    List *lower_bounds;
    List *upper_bounds;
    ExprState *whole_filter;

    /*
     * The scan has its own Statement, because the one that function calls share may be reset
     * between two FETCHes of a cursor.
     */
    MemoryContext statement_memory;
    Statement *statement;

    /* These are made anew for each rescan. */
    MemoryContext pass_memory;
    void *finding;
} RankedScan;

static NullableDatum
evaluate(RankedScan *scan, ExprState *expression)
{
    NullableDatum result = {0, true};

    if (expression != NULL)
        result.value = ExecEvalExpr(expression, scan->node.ss.ps.ps_ExprContext, &result.isnull);
    return result;
}

static void
start_pass(RankedScan *scan)
{
    MemoryContext caller = MemoryContextSwitchTo(scan->pass_memory);
    RankedRows *rows = &scan->rows;
    const Ranking *ranking = &rows->ranking;
    NullableDatum arguments[FUNC_MAX_ARGS];

    foreach_ptr (ExprState, argument, scan->arguments)
        arguments[foreach_current_index(argument)] = evaluate(scan, argument);
    rows->range = ALL_SCORES;
    foreach_ptr (ExprState, bound, scan->lower_bounds)
        range_raise_lowest(&rows->range, evaluate(scan, bound));
    foreach_ptr (ExprState, bound, scan->upper_bounds)
        range_lower_highest(&rows->range, evaluate(scan, bound));

    AiTimer timer = ai_time_call(AI_RANKED_SCAN);

    if (scan->statement == NULL)
        scan->statement = statement_in(scan->statement_memory);
    rows->scorer = signature_scorer(ranking->call, ranking->varying, scan->statement, arguments);
    rows->varying = &rows->scorer->operands[ranking->varying];

    const ValueReader *reader = rows->varying->reader;

    /* The plan was made for the latest model version, but the snapshot may see another. */
    if (!reader->column->kind->has_labels || !can_rank_as(reader->type, reader->column->type))
        ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                errmsg("column \"%s\" has been retrained as another kind", reader->column->name),
                errhint("Retry the transaction."));
    rows->ranker = ranker_begin(rows->scorer, ranking->descending, ranking->wanted);
    ai_stop(&timer);
    scan->finding = scan->finder->begin(rows);
    MemoryContextSwitchTo(caller);
}

static TupleTableSlot *
next_row(ScanState *state)
{
    RankedScan *scan = (RankedScan *) state;

    if (scan->finding == NULL)
        start_pass(scan);
    if (!scan->finder->next(scan->finding))
        ExecClearTuple(state->ss_ScanTupleSlot);
    return state->ss_ScanTupleSlot;
}

static bool
recheck_row(ScanState *state, TupleTableSlot *row)
{
    state->ps.ps_ExprContext->ecxt_scantuple = row;
    return ExecQualAndReset(((RankedScan *) state)->whole_filter, state->ps.ps_ExprContext);
}

static TupleTableSlot *
execute(CustomScanState *node)
{
    return ExecScan(&node->ss, next_row, recheck_row);
}

static void
begin(CustomScanState *node, EState *executor, int flags)
{
    RankedScan *scan = (RankedScan *) node;
    CustomScan *plan = (CustomScan *) node->ss.ps.plan;
    const Ranking *ranking = &scan->rows.ranking;

    ranked_rows_init(&scan->rows, &node->ss,
                     ranking_from_lists(plan->custom_exprs, plan->custom_private));

    /* The finders apply the conditions themselves, to learn which of them a row has failed. */
    scan->whole_filter = node->ss.ps.qual;
    node->ss.ps.qual = NULL;
    foreach_ptr (Expr, argument, ranking->call->args)
    {
        bool varies = foreach_current_index(argument) == BOUND_FIRST_OPERAND + ranking->varying;

        scan->arguments =
            lappend(scan->arguments, varies ? NULL : ExecInitExpr(argument, &node->ss.ps));
    }
    scan->lower_bounds = ExecInitExprList(ranking->lower_bounds, &node->ss.ps);
    scan->upper_bounds = ExecInitExprList(ranking->upper_bounds, &node->ss.ps);
    if (OidIsValid(ranking->index))
        scan->rows.index = index_open(ranking->index, AccessShareLock);
    scan->finder = scan->rows.index != NULL ? &index_row_finder : &table_row_finder;
    scan->statement_memory =
        AllocSetContextCreate(CurrentMemoryContext, "sqldi ranked scan", ALLOCSET_SMALL_SIZES);
    scan->pass_memory =
        AllocSetContextCreate(scan->statement_memory, "sqldi ranking", ALLOCSET_DEFAULT_SIZES);
}

static void
end_pass(RankedScan *scan)
{
    ExecClearTuple(scan->node.ss.ss_ScanTupleSlot);
    if (scan->finding != NULL)
    {
        scan->finder->end(scan->finding);
        ranker_end(scan->rows.ranker);
    }
    scan->finding = NULL;
    MemoryContextReset(scan->pass_memory);
}

static void
rescan(CustomScanState *node)
{
    end_pass((RankedScan *) node);
    ExecScanReScan(&node->ss);
}

static void
end(CustomScanState *node)
{
    RankedScan *scan = (RankedScan *) node;

    end_pass(scan);
    if (scan->rows.index != NULL)
        index_close(scan->rows.index, NoLock);
}

static void
explain(CustomScanState *node, List *ancestors, ExplainState *output)
{
    static const char *const unscored_labels[] = {
        [UNSCORED_NOWHERE] = "",
        [UNSCORED_FIRST] = " NULLS FIRST",
        [UNSCORED_LAST] = " NULLS LAST",
    };
    const RankedRows *rows = &((RankedScan *) node)->rows;
    const Ranking *ranking = &rows->ranking;
    List *context = set_deparse_context_plan(output->deparse_cxt, node->ss.ps.plan, ancestors);
    char *score = deparse_expression((Node *) ranking->call, context, output->verbose, false);

    if (rows->index != NULL)
        ExplainPropertyText("Index Name", RelationGetRelationName(rows->index), output);
    ExplainPropertyText("Ranked By",
                        psprintf("%s %s%s", score, ranking->descending ? "DESC" : "ASC",
                                 unscored_labels[ranking->unscored]),
                        output);
    if (ranking->one_row_per_value)
        ExplainPropertyBool("One Row per Value", true, output);
    if (output->analyze)
        ExplainPropertyInteger(rows->index != NULL ? "Values Probed" : "Table Rows Read", NULL,
                               rows->visits, output);
}

static Node *
create_state(CustomScan *plan)
{
    static const CustomExecMethods methods = {
        .CustomName = RANKED_SCAN_NAME,
        .BeginCustomScan = begin,
        .ExecCustomScan = execute,
        .EndCustomScan = end,
        .ReScanCustomScan = rescan,
        .ExplainCustomScan = explain,
    };
    RankedScan *scan = (RankedScan *) newNode(sizeof(RankedScan), T_CustomScanState);

    scan->node.methods = &methods;
    scan->node.slotOps = &TTSOpsBufferHeapTuple;
    return (Node *) scan;
}

const CustomScanMethods ranked_scan_methods = {
    .CustomName = RANKED_SCAN_NAME,
    .CreateCustomScanState = create_state,
};
