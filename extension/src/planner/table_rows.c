/*
 * Finds the rows without an index. The best tokens are the candidates, and a first pass over the
 * table looks only for those. A row that is known to come next is returned at once, so a LIMIT may
 * end the pass early. The others wait in a sort. If more rows are asked for than the candidates
 * have, a second pass scores and sorts all the rest.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/builtins.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "compatibility.h"
#include "functions/look_ahead.h"
#include "model/token_key.h"
#include "planner/ranked_rows.h"

/* Nearly every look-up is for some other token, and should end at an empty place. */
#define PLACES_PER_CANDIDATE 16

typedef struct Candidate
{
    Bytes token;
    ValueState state;
    ItemPointerData only_row; /* where one row for each value is enough, and has been found */
} Candidate;

/* The columns of a waiting row. Its value's bytes keep equal values together among equal keys. */
enum
{
    SORT_KEY,
    SORT_IMAGE,
    SORT_ROW,
    SORT_COLUMNS,
};

typedef struct TableRows
{
    RankedRows *rows;
    MemoryContext memory;
    AttrNumber column;
    Unscored unscored;

    /* If no row has a score, all are tied, and the first values that are met are the candidates. */
    bool takes_any_value;

    Candidate *candidates;
    int count;
    int current;        /* the rows of earlier candidates have all been returned */
    Candidate **places; /* a hash table */
    uint32 place_mask;

    bool needs_second_pass;
    bool is_second_pass;
    TableScanDesc scan; /* NULL once the pass has ended */
    Tuplesortstate *waiting;
    TupleTableSlot *sorted;
} TableRows;

static pg_attribute_always_inline Candidate **
place_of(const TableRows *finding, Bytes token)
{
    TokenKey key = token_key(token);
    uint32 place = token_key_hash(&key, token) & finding->place_mask;

    while (unlikely(finding->places[place] != NULL) &&
           !bytes_equal(finding->places[place]->token, token))
        place = (place + 1) & finding->place_mask;
    return &finding->places[place];
}

static Candidate *
add_candidate(TableRows *finding, Bytes token)
{
    Candidate *candidate = &finding->candidates[finding->count++];

    candidate->token = bytes_copy(token, finding->memory);
    *place_of(finding, token) = candidate;
    return candidate;
}

static void
choose_candidates(TableRows *finding)
{
    RankedRows *rows = finding->rows;
    int wanted = rows->ranking.wanted;
    Ranked next;

    finding->takes_any_value =
        scorer_is_always_null(rows->scorer) && rows->ranking.unscored != UNSCORED_NOWHERE;
    finding->unscored = finding->takes_any_value ? UNSCORED_LAST : rows->ranking.unscored;
    finding->candidates = palloc0_array(Candidate, wanted);
    finding->place_mask = pg_nextpower2_32(wanted * PLACES_PER_CANDIDATE) - 1;
    finding->places = palloc0_array(Candidate *, finding->place_mask + 1);
    while (finding->count < wanted && next_ranked_token(rows, &next))
        add_candidate(finding, next.token);
    finding->needs_second_pass = finding->count == wanted || finding->unscored == UNSCORED_LAST;
}

static void
begin_pass(TableRows *finding)
{
    const ScanState *node = finding->rows->node;
    MemoryContext caller = MemoryContextSwitchTo(finding->memory);
    AttrNumber keys[] = {SORT_KEY + 1, SORT_IMAGE + 1, SORT_ROW + 1};
    Oid operators[] = {Float8LessOperator, lookup_type_cache(BYTEAOID, TYPECACHE_LT_OPR)->lt_opr,
                       TIDLessOperator};
    Oid collations[SORT_COLUMNS] = {0};
    bool nulls_first[SORT_COLUMNS] = {0};

    finding->waiting =
        tuplesort_begin_heap(finding->sorted->tts_tupleDescriptor, SORT_COLUMNS, keys, operators,
                             collations, nulls_first, work_mem, NULL, TUPLESORT_NONE);
    finding->scan = table_beginscan(node->ss_currentRelation, node->ps.state->es_snapshot, 0, NULL);
    MemoryContextSwitchTo(caller);
}

static void *
begin(RankedRows *rows)
{
    TableRows *finding = palloc0(sizeof(TableRows));
    TupleDesc columns = CreateTemplateTupleDesc(SORT_COLUMNS);

    TupleDescInitEntry(columns, SORT_KEY + 1, "key", FLOAT8OID, -1, 0);
    TupleDescInitEntry(columns, SORT_IMAGE + 1, "image", BYTEAOID, -1, 0);
    TupleDescInitEntry(columns, SORT_ROW + 1, "row", TIDOID, -1, 0);
    finding->rows = rows;
    finding->memory = CurrentMemoryContext;
    finding->column = ranking_column(&rows->ranking)->varattno;
    finding->sorted = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
    choose_candidates(finding);
    begin_pass(finding);
    return finding;
}

static void
make_wait(TableRows *finding, double key, Bytes image, ItemPointer row)
{
    TupleTableSlot *sorted = ExecClearTuple(finding->sorted);
    text *bytes = image.data ? cstring_to_text_with_len(image.data, image.length) : NULL;

    sorted->tts_values[SORT_KEY] = Float8GetDatum(key);
    sorted->tts_values[SORT_IMAGE] = PointerGetDatum(bytes);
    sorted->tts_values[SORT_ROW] = PointerGetDatum(row);
    sorted->tts_isnull[SORT_KEY] = sorted->tts_isnull[SORT_ROW] = false;
    sorted->tts_isnull[SORT_IMAGE] = bytes == NULL;
    tuplesort_puttupleslot(finding->waiting, ExecStoreVirtualTuple(sorted));
}

static bool
passes(TableRows *finding, HeapTuple row, ValueState *value)
{
    ExecStoreBufferHeapTuple(row, finding->rows->node->ss_ScanTupleSlot,
                             ((HeapScanDesc) finding->scan)->rs_cbuf);
    return row_passes(finding->rows, value);
}

static const float *
vector_of(const TableRows *finding, NullableDatum value)
{
    const Operand *varying = finding->rows->varying;

    return value.isnull ? NULL
                        : reader_memoized_vector(varying->reader, value.value, varying->scratch);
}

/* A row whose value is no candidate. The first pass takes only those that come before them. */
static void
take_other_row(TableRows *finding, HeapTuple row, NullableDatum value)
{
    RankedRows *rows = finding->rows;
    double key = -INFINITY;

    if ((finding->unscored == UNSCORED_FIRST &&
         is_unscored(rows, vector_of(finding, value)) == finding->is_second_pass) ||
        !passes(finding, row, &(ValueState){VALUE_UNTRIED}))
        return;
    if (finding->is_second_pass)
    {
        float score = scorer_score_vector(rows->scorer, vector_of(finding, value));

        key = isnan(score) ? INFINITY : rows->ranking.descending ? -score : score;
    }
    make_wait(finding, key,
              value.isnull ? NO_BYTES : reader_image(rows->varying->reader, &value.value),
              &row->t_self);
}

/* Returns true if the row comes next. */
static bool
take_candidate_row(TableRows *finding, HeapTuple row, Candidate *candidate)
{
    const Ranking *ranking = &finding->rows->ranking;

    if (!passes(finding, row, &candidate->state))
        return false;
    if (ranking->one_row_per_value)
        candidate->only_row = row->t_self;
    else if (candidate == finding->candidates && finding->unscored != UNSCORED_FIRST)
        return true;
    else
        make_wait(finding, candidate - finding->candidates, NO_BYTES, &row->t_self);
    return false;
}

static void
end_pass(TableRows *finding)
{
    table_endscan(finding->scan);
    finding->scan = NULL;
    for (; finding->current < finding->count; finding->current++)
    {
        ItemPointer row = &finding->candidates[finding->current].only_row;

        if (ItemPointerIsValid(row))
            make_wait(finding, finding->current, NO_BYTES, row);
    }
    tuplesort_performsort(finding->waiting);
}

/*
 * Reads on until a candidate's row has been taken, and returns true if that row comes next. A row
 * that is passed over is never put into a slot, which would take longer than the rest.
 */
static bool
read_table(TableRows *finding)
{
    RankedRows *rows = finding->rows;
    ExprContext *context = rows->node->ps.ps_ExprContext;
    TupleDesc columns = RelationGetDescr(rows->node->ss_currentRelation);
    Tokenizer *tokenizer = rows->varying->reader->tokenizer;
    bool takes_others = finding->is_second_pass || finding->unscored == UNSCORED_FIRST;
    HeapTuple row;

    while ((row = heap_getnext(finding->scan, ForwardScanDirection)) != NULL)
    {
        MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
        NullableDatum value;

        if (unlikely(((HeapScanDesc) finding->scan)->rs_cindex == 0))
            fetch_page((HeapScanDesc) finding->scan);
        rows->visits++;
        value.value = heap_getattr(row, finding->column, columns, &value.isnull);

        Bytes token = value.isnull ? NO_BYTES : tokenizer_token(tokenizer, value.value);
        Candidate *candidate = token.data == NULL ? NULL : *place_of(finding, token);

        if (unlikely(finding->takes_any_value) && candidate == NULL && token.data != NULL &&
            finding->count < rows->ranking.wanted)
            candidate = add_candidate(finding, token);

        bool is_taken =
            candidate != NULL && !finding->is_second_pass && candidate->state != VALUE_FINISHED;
        bool comes_next = is_taken && take_candidate_row(finding, row, candidate);

        if (candidate == NULL && takes_others)
            take_other_row(finding, row, value);
        MemoryContextSwitchTo(caller);
        if (!context->ecxt_per_tuple_memory->isReset)
            ResetExprContext(context);
        if (is_taken)
            return comes_next;
    }
    end_pass(finding);
    return false;
}

static void
fetch(const TableRows *finding, ItemPointer row)
{
    const ScanState *node = finding->rows->node;

    if (!table_tuple_fetch_row_version(node->ss_currentRelation, row, node->ps.state->es_snapshot,
                                       node->ss_ScanTupleSlot))
        elog(ERROR, "a row that the ranked scan has seen is gone");
}

static bool
next_found_candidate(TableRows *finding)
{
    while (finding->unscored != UNSCORED_FIRST && finding->current < finding->count &&
           finding->candidates[finding->current].state == VALUE_FINISHED)
    {
        ItemPointer row = &finding->candidates[finding->current++].only_row;

        if (ItemPointerIsValid(row))
        {
            fetch(finding, row);
            return true;
        }
    }
    return false;
}

static bool
next(void *state)
{
    TableRows *finding = state;
    bool is_null;

    for (;;)
    {
        CHECK_FOR_INTERRUPTS();
        if (finding->scan != NULL)
        {
            if (next_found_candidate(finding) || read_table(finding))
                return true;
        }
        else if (tuplesort_gettupleslot(finding->waiting, true, false, finding->sorted, NULL))
        {
            fetch(finding, (ItemPointer) DatumGetPointer(
                               slot_getattr(finding->sorted, SORT_ROW + 1, &is_null)));
            return true;
        }
        else if (finding->needs_second_pass && !finding->is_second_pass)
        {
            tuplesort_end(finding->waiting);
            finding->is_second_pass = true;
            begin_pass(finding);
        }
        else
            return false;
    }
}

static void
end(void *state)
{
    TableRows *finding = state;

    if (finding->scan != NULL)
        table_endscan(finding->scan);
    ExecDropSingleTupleTableSlot(finding->sorted);
    tuplesort_end(finding->waiting);
}

const RowFinder table_row_finder = {begin, next, end};
