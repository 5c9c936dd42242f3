#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "functions/look_ahead.h"

/* A cheaper plan reads too few rows to gain, and most statements on a server are such. */
#define LEAST_PLAN_COST 1000

#define CALLS_BETWEEN_SEARCHES 4096

/* About how far into a row its first cell reaches. */
#define FIRST_CELLS_END 48

typedef struct RunningPlan
{
    dlist_node link;
    PlanState *root;
    MemoryContextCallback on_end;
} RunningPlan;

typedef struct Search
{
    LookAhead *ahead;
    Oid type;
    Datum value;
} Search;

static ExecutorStart_hook_type next_start;
static dlist_head running_plans = DLIST_STATIC_INIT(running_plans);

static void
forget_plan(void *plan)
{
    dlist_delete(&((RunningPlan *) plan)->link);
}

static void
start_and_remember(QueryDesc *query, int flags)
{
    (next_start ? next_start : standard_ExecutorStart)(query, flags);
    if (query->plannedstmt->planTree->total_cost < LEAST_PLAN_COST || query->planstate == NULL)
        return;

    MemoryContext memory = query->estate->es_query_cxt;
    RunningPlan *plan = MemoryContextAlloc(memory, sizeof(RunningPlan));

    plan->root = query->planstate;
    plan->on_end = (MemoryContextCallback){.func = forget_plan, .arg = plan};
    MemoryContextRegisterResetCallback(memory, &plan->on_end);
    dlist_push_head(&running_plans, &plan->link);
}

void
look_ahead_hook_install(void)
{
    next_start = ExecutorStart_hook;
    ExecutorStart_hook = start_and_remember;
}

/* Whether the scan has pinned a page and listed its visible rows, which may then be read. */
static bool
is_on_page(const ScanState *node)
{
    TableScanDesc scan = node->ss_currentScanDesc;

    return scan != NULL && scan->rs_rd->rd_tableam == GetHeapamTableAmRoutine() &&
           (scan->rs_flags & SO_ALLOW_PAGEMODE) && BufferIsValid(((HeapScanDesc) scan)->rs_cbuf);
}

static bool
find_origin(PlanState *node, void *argument)
{
    Search *search = argument;
    ScanState *scan = (ScanState *) node;

    if (IsA(node, SeqScanState) && is_on_page(scan))
    {
        const TupleTableSlot *row = scan->ss_ScanTupleSlot;

        for (int i = 0; i < row->tts_nvalid; i++)
        {
            Form_pg_attribute column = TupleDescAttr(row->tts_tupleDescriptor, i);

            if (!row->tts_isnull[i] && row->tts_values[i] == search->value &&
                !column->attisdropped && getBaseType(column->atttypid) == search->type)
            {
                search->ahead->scan = scan;
                search->ahead->column = (AttrNumber) (i + 1);
                return true;
            }
        }
    }
    return planstate_tree_walker(node, find_origin, argument);
}

static void
search_plan(LookAhead *ahead, const ValueReader *reader, Datum value)
{
    dlist_iter iter;

    ahead->scan = NULL;
    ahead->is_by_value = reader->type_by_value;
    ahead->calls_until_search = CALLS_BETWEEN_SEARCHES;

    /* Reading a composite key can raise an error, and a filter or a policy may reject its row. */
    if (reader->column->composite != NULL)
        return;
    dlist_foreach (iter, &running_plans)
    {
        PlanState *root = dlist_container(RunningPlan, link, iter.cur)->root;

        /* The statement lives no longer than this plan, so its scans outlast the look-ahead. */
        if (root->state->es_query_cxt == reader->column->statement->owner)
            find_origin(root, &(Search){ahead, reader->type, value});
    }
}

void
fetch_page(HeapScanDesc scan)
{
    Page page = BufferGetPage(scan->rs_cbuf);

    for (int i = 0; i < (int) scan->rs_ntuples; i++)
    {
        const char *row = PageGetItem(page, PageGetItemId(page, scan->rs_vistuples[i]));

        __builtin_prefetch(row + offsetof(HeapTupleHeaderData, t_infomask2), 0, TO_SECOND_CACHE);
        __builtin_prefetch(row + FIRST_CELLS_END, 0, TO_SECOND_CACHE);
    }
}

/* NO_BYTES for a NULL, and for a value that is not stored plainly in the page. */
static inline Bytes
token_on_line(LookAhead *ahead, const ValueReader *reader, Page page, OffsetNumber line)
{
    ItemId item = PageGetItemId(page, line);
    HeapTupleData row = {.t_len = ItemIdGetLength(item),
                         .t_data = (HeapTupleHeader) PageGetItem(page, item)};
    bool is_null;
    Datum cell = heap_getattr(&row, ahead->column,
                              ahead->scan->ss_ScanTupleSlot->tts_tupleDescriptor, &is_null);

    if (is_null || (reader->type_length == -1 && (VARATT_IS_EXTERNAL(DatumGetPointer(cell)) ||
                                                  VARATT_IS_COMPRESSED(DatumGetPointer(cell)))))
        return NO_BYTES;
    ahead->marks[line - FirstOffsetNumber] = mark_of(ahead, &row, cell);
    return tokenizer_token(reader->tokenizer, cell);
}

void
look_ahead(LookAhead *ahead, const ValueReader *reader, Datum value)
{
    ahead->lines = 0;
    if (ahead->scan == NULL || !is_on_page(ahead->scan))
        search_plan(ahead, reader, value);
    if (ahead->scan == NULL)
        return;

    const Resident *resident = reader->column->resident;
    HeapScanDesc scan = (HeapScanDesc) ahead->scan->ss_currentScanDesc;
    Page page = BufferGetPage(scan->rs_cbuf);
    int count = (int) scan->rs_ntuples;
    Bytes tokens[MaxHeapTuplesPerPage];
    Probe probes[MaxHeapTuplesPerPage];
    char digits[MaxHeapTuplesPerPage][MAXINT8LEN + 1];

    ahead->page = scan->rs_cblock;
    fetch_page(scan);
    for (int i = 0; i < count; i++)
    {
        tokens[i] = token_on_line(ahead, reader, page, scan->rs_vistuples[i]);

        /* The tokenizer writes every number into the same place. */
        if (reader->type_by_value && tokens[i].data != NULL && tokens[i].length <= MAXINT8LEN)
            tokens[i].data = memcpy(digits[i], tokens[i].data, tokens[i].length);
    }
    for (int i = 0; i < count; i++)
    {
        probes[i] = resident_probe(resident, tokens[i]);
        __builtin_prefetch(probes[i].entry, 0, TO_SECOND_CACHE);
    }

    /* The visible lines are in ascending order. */
    for (int i = 0; i < count; i++)
    {
        while (ahead->lines < scan->rs_vistuples[i] - FirstOffsetNumber)
            ahead->slots[ahead->lines++] = NOT_SEEN;
        ahead->slots[ahead->lines++] =
            tokens[i].data == NULL ? NOT_SEEN : resident_follow(resident, &probes[i], tokens[i]);
    }
}
