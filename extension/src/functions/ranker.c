/* Picks the lazy ranking where the column is cached, and else sorts the whole vector table. */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/tuplesort.h"

#include "functions/lazy_ranking.h"
#include "model/cache.h"
#include "model/vector_table.h"

/* How many more tokens than expected can be asked for before a column is sorted a second time. */
#define SPARE_TOKENS 1000

/* The columns of a sorted row. Its key is the score, negated for a descending order. */
enum
{
    SORT_KEY,
    SORT_TOKEN,
    SORT_ROWS,
    SORT_COLUMNS,
};

struct Ranker
{
    Scorer *scorer;
    bool descending;
    LazyRanking *lazy;
    Tuplesortstate *sort;
    TupleTableSlot *row;
    int64 limit; /* how many tokens the sort has kept, or 0 for all */
    int64 returned;
};

static void
add_to_sort(const StoredToken *stored, void *argument)
{
    Ranker *ranker = argument;
    TupleTableSlot *row = ExecClearTuple(ranker->row);
    float score = scorer_score_vector(ranker->scorer, stored->unit);

    if (isnan(score))
        return;
    memset(row->tts_isnull, 0, SORT_COLUMNS * sizeof(bool));
    row->tts_values[SORT_KEY] = Float8GetDatum(ranker->descending ? -score : score);
    row->tts_values[SORT_TOKEN] =
        PointerGetDatum(cstring_to_text_with_len(stored->token.data, stored->token.length));
    row->tts_values[SORT_ROWS] = Int64GetDatum(stored->rows);
    tuplesort_puttupleslot(ranker->sort, ExecStoreVirtualTuple(row));
}

static void
sort_all(Ranker *ranker, int64 limit)
{
    const Scorer *scorer = ranker->scorer;
    const ModelColumn *column = scorer->operands[scorer->sole_varying].reader->column;
    TupleDesc columns = CreateTemplateTupleDesc(SORT_COLUMNS);
    AttrNumber keys[] = {SORT_KEY + 1, SORT_TOKEN + 1};
    Oid operators[] = {Float8LessOperator, TextLessOperator};
    Oid collations[] = {InvalidOid, C_COLLATION_OID};
    bool nulls_first[] = {false, false};

    TupleDescInitEntry(columns, SORT_KEY + 1, "key", FLOAT8OID, -1, 0);
    TupleDescInitEntry(columns, SORT_TOKEN + 1, "token", TEXTOID, -1, 0);
    TupleDescInitEntry(columns, SORT_ROWS + 1, "rows", INT8OID, -1, 0);
    ranker->row = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
    ranker->limit = limit;
    ranker->sort =
        tuplesort_begin_heap(columns, lengthof(keys), keys, operators, collations, nulls_first,
                             work_mem, NULL, limit > 0 ? TUPLESORT_ALLOWBOUNDED : TUPLESORT_NONE);
    if (limit > 0)
        tuplesort_set_bound(ranker->sort, limit);
    vector_table_each(column, true, add_to_sort, ranker);
    tuplesort_performsort(ranker->sort);
}

Ranker *
ranker_begin(Scorer *scorer, bool descending, int64 wanted)
{
    Ranker *ranker = palloc0(sizeof(Ranker));
    ModelColumn *column = scorer->operands[scorer->sole_varying].reader->column;

    ranker->scorer = scorer;
    ranker->descending = descending;
    if (scorer_is_always_null(scorer))
        return ranker;
    if (cache_load(column) != NULL)
        ranker->lazy = lazy_ranking_begin(scorer, column->resident, descending, wanted);
    else
        sort_all(ranker, wanted > 0 ? wanted + SPARE_TOKENS : 0);
    return ranker;
}

static void
sort_beyond_limit(Ranker *ranker)
{
    ranker_end(ranker);
    sort_all(ranker, 0);
    tuplesort_skiptuples(ranker->sort, ranker->returned, true);
}

bool
ranker_next(Ranker *ranker, Ranked *next)
{
    if (ranker->lazy != NULL)
        return lazy_ranking_next(ranker->lazy, next);
    if (ranker->limit > 0 && ranker->returned == ranker->limit)
        sort_beyond_limit(ranker);
    if (ranker->sort == NULL ||
        !tuplesort_gettupleslot(ranker->sort, true, false, ranker->row, NULL))
        return false;

    ranker->returned++;
    slot_getallattrs(ranker->row);

    float key = (float) DatumGetFloat8(ranker->row->tts_values[SORT_KEY]);

    next->score = ranker->descending ? -key : key;
    next->token = bytes_of_varlena(ranker->row->tts_values[SORT_TOKEN]);
    next->rows = DatumGetInt64(ranker->row->tts_values[SORT_ROWS]);
    return true;
}

void
ranker_end(Ranker *ranker)
{
    if (ranker->sort != NULL)
    {
        ExecDropSingleTupleTableSlot(ranker->row);
        tuplesort_end(ranker->sort);
    }
}
