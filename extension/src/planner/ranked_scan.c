/*
 * Rows come from ordinary index scans under the statement's snapshot, and pass through the node's
 * filter, so visibility and row security are PostgreSQL's own.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relscan.h"
#include "access/tableam.h"
#include "commands/explain.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#endif
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/miscnodes.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/ruleutils.h"

#include "accounting/ai.h"
#include "compatibility.h"
#include "functions/ranker.h"
#include "functions/signatures.h"
#include "model/catalog.h"
#include "planner/ranked_match.h"
#include "planner/ranked_scan.h"

typedef enum Phase
{
    NOT_STARTED,
    READING_UNSCORED,
    READING_RANKED,
    FINISHED,
} Phase;

typedef struct RankedScan
{
    CustomScanState node;
    Ranking ranking;
    List *arguments; /* ExprStates; NULL for the varying one */
    List *lower_bounds;
    List *upper_bounds;
    Relation index;
    IndexScanDesc probe;
    IndexScanDesc sweep;
    int64 values_probed;

    /*
     * The scan has its own Statement, because the one that function calls share may be reset
     * between two FETCHes of a cursor.
     */
    MemoryContext statement_memory;
    Statement *statement;

    /* The rest is made anew for each rescan. */
    MemoryContext pass_memory;
    MemoryContext value_memory;
    Phase phase;
    Scorer *scorer;
    Operand *varying;
    Ranker *ranker;
    ScoreRange range;
    FmgrInfo input;
    Oid input_parameter;

    bool is_in_value;     /* the probe is open, or the sweep is on an unscored value */
    bool has_swept_value; /* swept_image is set, to NO_BYTES for NULL */
    Bytes swept_image;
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
    NullableDatum arguments[FUNC_MAX_ARGS];
    Oid input;

    foreach_ptr (ExprState, argument, scan->arguments)
        arguments[foreach_current_index(argument)] = evaluate(scan, argument);
    scan->range = ALL_SCORES;
    foreach_ptr (ExprState, bound, scan->lower_bounds)
        range_raise_lowest(&scan->range, evaluate(scan, bound));
    foreach_ptr (ExprState, bound, scan->upper_bounds)
        range_lower_highest(&scan->range, evaluate(scan, bound));

    AiTimer timer = ai_time_call(AI_RANKED_SCAN);

    if (scan->statement == NULL)
        scan->statement = statement_in(scan->statement_memory);
    scan->scorer =
        signature_scorer(scan->ranking.call, scan->ranking.varying, scan->statement, arguments);
    scan->varying = &scan->scorer->operands[scan->ranking.varying];

    const ValueReader *reader = scan->varying->reader;

    /* The plan was made for the latest model version, but the snapshot may see another. */
    if (!reader->column->kind->has_labels || !can_rank_as(reader->type, reader->column->type))
        ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                errmsg("column \"%s\" has been retrained as another kind", reader->column->name),
                errhint("Retry the transaction."));
    getTypeInputInfo(reader->type, &input, &scan->input_parameter);
    fmgr_info(input, &scan->input);
    scan->ranker = ranker_begin(scan->scorer, scan->ranking.descending, 0);
    ai_stop(&timer);
    MemoryContextSwitchTo(caller);
}

static void
enter_phase(RankedScan *scan, Phase phase)
{
    const ScanState *state = &scan->node.ss;
    IndexScanDesc *used = phase == READING_UNSCORED ? &scan->sweep : &scan->probe;

    scan->phase = phase;
    scan->is_in_value = scan->has_swept_value = false;
    if (phase == FINISHED)
        return;
    if (*used == NULL)
        *used = begin_index_scan(state->ss_currentRelation, scan->index,
                                 state->ps.state->es_snapshot, phase == READING_UNSCORED ? 0 : 1);
    if (phase == READING_UNSCORED)
    {
        scan->sweep->xs_want_itup = true;
        index_rescan(scan->sweep, NULL, 0, NULL, 0);
    }
}

/* False if no value of the table's column has this token, as when an enum has lost a label. */
static bool
value_of_token(RankedScan *scan, Bytes token, Datum *value)
{
    ErrorSaveContext ignored = {.type = T_ErrorSaveContext};
    Bytes label = column_label_of(scan->varying->reader->column, token);

    if (!InputFunctionCallSafe(&scan->input, pnstrdup(label.data, label.length),
                               scan->input_parameter, -1, (Node *) &ignored, value))
        return false;

    Bytes again = tokenizer_token(scan->varying->reader->tokenizer, *value);

    return again.data != NULL && bytes_equal(again, token);
}

static bool
rank_next_value(RankedScan *scan, Ranked *next)
{
    AiTimer timer = ai_count_call(AI_RANKED_VALUE) ? ai_time_sample() : (AiTimer){0};
    bool found = ranker_next(scan->ranker, next);

    ai_stop(&timer);
    return found;
}

static bool
probe_next_value(RankedScan *scan)
{
    Ranked next;
    Datum value;
    ScanKeyData key;
    bool found = false;

    while (!found && rank_next_value(scan, &next))
    {
        bool is_too_low = next.score < scan->range.lowest;
        bool is_too_high = next.score > scan->range.highest;

        CHECK_FOR_INTERRUPTS();
        if (scan->ranking.descending ? is_too_low : is_too_high)
            return false;
        if (is_too_low || is_too_high)
            continue;
        MemoryContextReset(scan->value_memory);

        MemoryContext caller = MemoryContextSwitchTo(scan->value_memory);

        found = value_of_token(scan, next.token, &value);
        if (found)
            ScanKeyEntryInitialize(&key, 0, 1, BTEqualStrategyNumber, InvalidOid,
                                   scan->index->rd_indcollation[0], scan->ranking.equality, value);
        MemoryContextSwitchTo(caller);
    }
    if (found)
    {
        index_rescan(scan->probe, &key, 1, NULL, 0);
        scan->values_probed++;
    }
    return found;
}

static bool
next_ranked_row(RankedScan *scan, TupleTableSlot *row)
{
    while (!scan->is_in_value || !index_getnext_slot(scan->probe, ForwardScanDirection, row))
    {
        scan->is_in_value = probe_next_value(scan);
        if (!scan->is_in_value)
            return false;
    }
    return true;
}

static bool
is_unscored(RankedScan *scan, Datum value)
{
    if (scorer_is_always_null(scan->scorer))
        return true;

    const float *vector = reader_vector(scan->varying->reader, value, scan->varying->scratch);

    /* If the score is a single cosine, a known value always has one, so it is not computed. */
    return vector == NULL || (scorer_query_vector(scan->scorer) == NULL &&
                              isnan(scorer_score_vector(scan->scorer, vector)));
}

/*
 * Sets is_in_value if the index entry's value scores NULL. Equal values are adjacent in the index,
 * so each is checked only once.
 */
static void
judge_swept_value(RankedScan *scan)
{
    MemoryContext caller =
        MemoryContextSwitchTo(scan->node.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
    bool is_null;
    Datum value = index_getattr(scan->sweep->xs_itup, 1, scan->sweep->xs_itupdesc, &is_null);
    Bytes image = is_null ? NO_BYTES : reader_image(scan->varying->reader, &value);
    Bytes last = scan->swept_image;

    if (!scan->has_swept_value || is_null != (last.data == NULL) ||
        (!is_null && !bytes_equal(image, last)))
    {
        AiTimer timer = ai_count_call(AI_RANKED_VALUE) ? ai_time_sample() : (AiTimer){0};

        MemoryContextReset(scan->value_memory);
        scan->swept_image = is_null ? NO_BYTES : bytes_copy(image, scan->value_memory);
        scan->has_swept_value = true;
        scan->is_in_value = is_null || is_unscored(scan, value);
        ai_stop(&timer);
    }
    MemoryContextSwitchTo(caller);
    ResetExprContext(scan->node.ss.ps.ps_ExprContext);
}

static bool
next_unscored_row(RankedScan *scan, TupleTableSlot *row)
{
    /* An MVCC snapshot sees at most one row per index entry. */
    while (index_getnext_tid(scan->sweep, ForwardScanDirection) != NULL)
    {
        CHECK_FOR_INTERRUPTS();
        judge_swept_value(scan);
        if (scan->is_in_value && index_fetch_heap(scan->sweep, row))
            return true;
    }
    return false;
}

static TupleTableSlot *
next_row(ScanState *state)
{
    RankedScan *scan = (RankedScan *) state;
    TupleTableSlot *row = state->ss_ScanTupleSlot;
    Unscored unscored = scan->ranking.unscored;

    for (;;)
    {
        switch (scan->phase)
        {
            case NOT_STARTED:
                start_pass(scan);
                enter_phase(scan, unscored == UNSCORED_FIRST ? READING_UNSCORED : READING_RANKED);
                break;
            case READING_UNSCORED:
                if (next_unscored_row(scan, row))
                    return row;
                enter_phase(scan, unscored == UNSCORED_FIRST ? READING_RANKED : FINISHED);
                break;
            case READING_RANKED:
                if (next_ranked_row(scan, row))
                    return row;
                enter_phase(scan, unscored == UNSCORED_LAST ? READING_UNSCORED : FINISHED);
                break;
            case FINISHED:
                return ExecClearTuple(row);
        }
    }
}

/* There is nothing to recheck: every condition is in the node's filter, which ExecScan applies. */
static bool
recheck_row(ScanState *state, TupleTableSlot *row)
{
    return true;
}

static TupleTableSlot *
execute(CustomScanState *node)
{
    RankedScan *scan = (RankedScan *) node;
    TupleTableSlot *result = ExecScan(&node->ss, next_row, recheck_row);

    /* The value's other rows can be skipped only now that this row has passed the filter. */
    if (scan->ranking.one_row_per_value)
        scan->is_in_value = false;
    return result;
}

static void
begin(CustomScanState *node, EState *executor, int flags)
{
    RankedScan *scan = (RankedScan *) node;
    CustomScan *plan = (CustomScan *) node->ss.ps.plan;
    Ranking *ranking = &scan->ranking;

    *ranking = ranking_from_lists(plan->custom_exprs, plan->custom_private);
    foreach_ptr (Expr, argument, ranking->call->args)
    {
        bool varies = foreach_current_index(argument) == BOUND_FIRST_OPERAND + ranking->varying;

        scan->arguments =
            lappend(scan->arguments, varies ? NULL : ExecInitExpr(argument, &node->ss.ps));
    }
    scan->lower_bounds = ExecInitExprList(ranking->lower_bounds, &node->ss.ps);
    scan->upper_bounds = ExecInitExprList(ranking->upper_bounds, &node->ss.ps);
    scan->index = index_open(ranking->index, AccessShareLock);
    scan->statement_memory =
        AllocSetContextCreate(CurrentMemoryContext, "sqldi ranked scan", ALLOCSET_SMALL_SIZES);
    scan->pass_memory =
        AllocSetContextCreate(scan->statement_memory, "sqldi ranking", ALLOCSET_DEFAULT_SIZES);
    scan->value_memory =
        AllocSetContextCreate(scan->statement_memory, "sqldi value", ALLOCSET_SMALL_SIZES);
}

static void
end_pass(RankedScan *scan)
{
    if (scan->ranker != NULL)
        ranker_end(scan->ranker);
    scan->ranker = NULL;
    scan->phase = NOT_STARTED;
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
    if (scan->probe != NULL)
        index_endscan(scan->probe);
    if (scan->sweep != NULL)
        index_endscan(scan->sweep);
    index_close(scan->index, NoLock);
}

static void
explain(CustomScanState *node, List *ancestors, ExplainState *output)
{
    static const char *const unscored_labels[] = {
        [UNSCORED_NOWHERE] = "",
        [UNSCORED_FIRST] = " NULLS FIRST",
        [UNSCORED_LAST] = " NULLS LAST",
    };
    RankedScan *scan = (RankedScan *) node;
    List *context = set_deparse_context_plan(output->deparse_cxt, node->ss.ps.plan, ancestors);
    char *score = deparse_expression((Node *) scan->ranking.call, context, output->verbose, false);

    ExplainPropertyText("Index Name", RelationGetRelationName(scan->index), output);
    ExplainPropertyText("Ranked By",
                        psprintf("%s %s%s", score, scan->ranking.descending ? "DESC" : "ASC",
                                 unscored_labels[scan->ranking.unscored]),
                        output);
    if (scan->ranking.one_row_per_value)
        ExplainPropertyBool("One Row per Value", true, output);
    if (output->analyze)
        ExplainPropertyInteger("Values Probed", NULL, scan->values_probed, output);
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
