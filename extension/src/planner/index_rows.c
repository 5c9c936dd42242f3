/* Finds each ranked value's rows in a btree, and the rows without a score by sweeping it. */
#include "postgres.h"

#include "access/genam.h"
#include "access/itup.h"
#include "access/relscan.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/miscnodes.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "accounting/ai.h"
#include "compatibility.h"
#include "planner/ranked_rows.h"

typedef enum Phase
{
    READING_UNSCORED,
    READING_RANKED,
    FINISHED,
} Phase;

typedef struct IndexRows
{
    RankedRows *rows;
    MemoryContext memory;
    Phase phase;
    IndexScanDesc scan; /* NULL once it has finished */
    FmgrInfo input;
    Oid input_parameter;

    /* The value that the scan is on. */
    MemoryContext value_memory;
    ValueState value;
    bool has_swept_value; /* swept_image is set, to NO_BYTES for NULL */
    Bytes swept_image;
} IndexRows;

static void
enter_phase(IndexRows *finding, Phase phase)
{
    const ScanState *node = finding->rows->node;
    MemoryContext caller = MemoryContextSwitchTo(finding->memory);

    if (finding->scan != NULL)
        index_endscan(finding->scan);
    finding->scan = NULL;
    finding->phase = phase;
    finding->value = VALUE_FINISHED;
    if (phase != FINISHED)
        finding->scan = begin_index_scan(node->ss_currentRelation, finding->rows->index,
                                         node->ps.state->es_snapshot, phase == READING_RANKED);
    if (phase == READING_UNSCORED)
    {
        finding->scan->xs_want_itup = true;
        index_rescan(finding->scan, NULL, 0, NULL, 0);
    }
    MemoryContextSwitchTo(caller);
}

static void *
begin(RankedRows *rows)
{
    IndexRows *finding = palloc0(sizeof(IndexRows));
    Oid input;

    finding->rows = rows;
    finding->memory = CurrentMemoryContext;
    finding->value_memory =
        AllocSetContextCreate(CurrentMemoryContext, "sqldi value", ALLOCSET_SMALL_SIZES);
    getTypeInputInfo(rows->varying->reader->type, &input, &finding->input_parameter);
    fmgr_info(input, &finding->input);
    enter_phase(finding,
                rows->ranking.unscored == UNSCORED_FIRST ? READING_UNSCORED : READING_RANKED);
    return finding;
}

/* False if no value of the table's column has this token, as when an enum has lost a label. */
static bool
value_of_token(IndexRows *finding, Bytes token, Datum *value)
{
    const ValueReader *reader = finding->rows->varying->reader;
    ErrorSaveContext ignored = {.type = T_ErrorSaveContext};
    Bytes label = column_label_of(reader->column, token);

    if (!InputFunctionCallSafe(&finding->input, pnstrdup(label.data, label.length),
                               finding->input_parameter, -1, (Node *) &ignored, value))
        return false;

    Bytes again = tokenizer_token(reader->tokenizer, *value);

    return again.data != NULL && bytes_equal(again, token);
}

static bool
probe_next_value(IndexRows *finding)
{
    RankedRows *rows = finding->rows;
    Ranked next;
    Datum value;
    ScanKeyData key;
    bool found = false;

    while (!found && next_ranked_token(rows, &next))
    {
        MemoryContextReset(finding->value_memory);

        MemoryContext caller = MemoryContextSwitchTo(finding->value_memory);

        found = value_of_token(finding, next.token, &value);
        if (found)
            ScanKeyEntryInitialize(&key, 0, 1, BTEqualStrategyNumber, InvalidOid,
                                   rows->index->rd_indcollation[0], rows->ranking.equality, value);
        MemoryContextSwitchTo(caller);
    }
    if (found)
    {
        index_rescan(finding->scan, &key, 1, NULL, 0);
        finding->value = VALUE_UNTRIED;
        rows->visits++;
    }
    return found;
}

static bool
next_ranked_row(IndexRows *finding, TupleTableSlot *row)
{
    while (finding->value == VALUE_FINISHED ||
           !index_getnext_slot(finding->scan, ForwardScanDirection, row))
    {
        if (!probe_next_value(finding))
            return false;
    }
    return true;
}

/*
 * Passes over the index entry's value unless it scores NULL. Equal values are adjacent in the
 * index, so each is checked only once.
 */
static void
judge_swept_value(IndexRows *finding)
{
    const Operand *varying = finding->rows->varying;
    ExprContext *context = finding->rows->node->ps.ps_ExprContext;
    MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
    bool is_null;
    Datum value = index_getattr(finding->scan->xs_itup, 1, finding->scan->xs_itupdesc, &is_null);
    Bytes image = is_null ? NO_BYTES : reader_image(varying->reader, &value);
    Bytes last = finding->swept_image;

    if (!finding->has_swept_value || is_null != (last.data == NULL) ||
        (!is_null && !bytes_equal(image, last)))
    {
        AiTimer timer = ai_count_call(AI_RANKED_VALUE) ? ai_time_sample() : (AiTimer){0};

        MemoryContextReset(finding->value_memory);
        finding->swept_image = is_null ? NO_BYTES : bytes_copy(image, finding->value_memory);
        finding->has_swept_value = true;

        bool is_wanted = is_null || is_unscored(finding->rows, reader_vector(varying->reader, value,
                                                                             varying->scratch));

        finding->value = is_wanted ? VALUE_UNTRIED : VALUE_FINISHED;
        ai_stop(&timer);
    }
    MemoryContextSwitchTo(caller);
    ResetExprContext(context);
}

static bool
next_unscored_row(IndexRows *finding, TupleTableSlot *row)
{
    /* An MVCC snapshot sees at most one row per index entry. */
    while (index_getnext_tid(finding->scan, ForwardScanDirection) != NULL)
    {
        CHECK_FOR_INTERRUPTS();
        judge_swept_value(finding);
        if (finding->value != VALUE_FINISHED && index_fetch_heap(finding->scan, row))
            return true;
    }
    return false;
}

static bool
next(void *state)
{
    IndexRows *finding = state;
    TupleTableSlot *row = finding->rows->node->ss_ScanTupleSlot;
    Unscored unscored = finding->rows->ranking.unscored;

    while (finding->phase != FINISHED)
    {
        CHECK_FOR_INTERRUPTS();

        bool is_ranked = finding->phase == READING_RANKED;

        if (is_ranked ? next_ranked_row(finding, row) : next_unscored_row(finding, row))
        {
            if (row_passes(finding->rows, &finding->value))
                return true;
        }
        else if (is_ranked)
            enter_phase(finding, unscored == UNSCORED_LAST ? READING_UNSCORED : FINISHED);
        else
            enter_phase(finding, unscored == UNSCORED_FIRST ? READING_RANKED : FINISHED);
    }
    return false;
}

static void
end(void *finding)
{
    enter_phase(finding, FINISHED);
}

const RowFinder index_row_finder = {begin, next, end};
