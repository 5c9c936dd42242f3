/* Reads a predictor's counts as they are asked for, and keeps them. */
#include "postgres.h"

#include <math.h>

#include "utils/array.h"
#include "utils/memutils.h"

#include "accounting/ai.h"
#include "compatibility.h"
#include "model/memo.h"
#include "model/part_scan.h"
#include "prediction/count_memory.h"
#include "prediction/predictor.h"

/* Codes with few rows mostly have the same votes, so they share tallies. */
#define MOST_ROWS_OF_SHARED_TALLY 32

#define ROWS_BETWEEN_MEASUREMENTS 64
#define NUMBER_BITS 24

/* All codes of a column or source are read once one in this many has been looked up. */
#define CODES_PER_LOOKUP_BEFORE_LOADING 256
#define LOOKUPS_BEFORE_LOADING 256

/* A large source has millions of these. */
typedef struct Kept
{
    uint64 code : CODE_BITS;
    uint64 number : NUMBER_BITS; /* of a tally or an outcome, among the items */
    uint64 status : 1;
} Kept;

#define SH_PREFIX kept
#define SH_ELEMENT_TYPE Kept
#define SH_KEY_TYPE uint64
#define SH_KEY code
#define SH_HASH_KEY(table, key) ((uint32) murmurhash64(key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* What is known of one column's tokens, or of one source's tallies. */
typedef struct Shelf
{
    Predictor *predictor;
    int64 size;
    Memo *codes;
    kept_hash *tallies;
    int64 lookups, loaded;
    bool is_complete;
} Shelf;

typedef struct Counts
{
    Statement keeper;
    Shelf *columns;
    Shelf *sources;
    void **items; /* the first is NULL */
    int32 item_count, item_capacity;
    Memo *shared_tallies;
    kept_hash *outcomes;
    Outcome *few_outcomes[MOST_VOTES];
} Counts;

static void
require(const Predictor *predictor, bool is_sound, const char *detail)
{
    if (!is_sound)
        column_report_damage(predictor->target, detail);
}

static bool
stop_at_once(const Datum *row, void *unused)
{
    return false;
}

/* Without this check, a truncated part would silently make every value unknown. */
static void
require_rows(const Predictor *predictor, Oid table, PartIndex index, int64 column_id)
{
    require(predictor,
            !part_scan(predictor->target, table, index, 1, &column_id, stop_at_once, NULL),
            "It has lost its votes or its codes.");
}

static void
require_parts(const Predictor *predictor)
{
    const Definition *definition = predictor->definition;

    if (definition->source_count > 0)
        require_rows(predictor, predictor->votes_table, VOTES_BY_CODE, predictor->target->id);
    for (int i = 0; i < definition->term_count; i++)
    {
        const ModelColumn *column = predictor->model->columns[definition->terms[i].column];

        if (!column->buckets && definition->terms[i].size > 1)
            require_rows(predictor, predictor->codes_table, CODES_BY_CODE, column->id);
    }
}

static pg_noinline void
create_counts(Predictor *predictor, MemoryContext memory)
{
    require_parts(predictor);

    const Definition *definition = predictor->definition;
    Counts *counts = MemoryContextAllocZero(memory, sizeof(Counts));

    statement_init_keeper(&counts->keeper, memory);
    counts->item_count = counts->item_capacity = 1;
    counts->items = MemoryContextAllocZero(memory, sizeof(void *));
    counts->shared_tallies = memo_create(&counts->keeper);
    counts->outcomes = kept_create(memory, 8, NULL);
    counts->columns =
        MemoryContextAllocZero(memory, predictor->model->column_count * sizeof(Shelf));
    counts->sources = MemoryContextAllocZero(memory, definition->source_count * sizeof(Shelf));
    for (int i = 0; i < predictor->model->column_count; i++)
        counts->columns[i] = (Shelf){.predictor = predictor,
                                     .size = predictor->model->columns[i]->token_count,
                                     .codes = memo_create(&counts->keeper)};
    for (int i = 0; i < definition->source_count; i++)
        counts->sources[i] = (Shelf){.predictor = predictor,
                                     .size = Min(definition->sources[i].size, definition->rows),
                                     .tallies = kept_create(memory, 8, NULL)};
    predictor->memory = counts->keeper.memo_memory;
    predictor->counts = counts;
}

void
predictor_begin_row(Predictor *predictor)
{
    MemoryContext memory = count_memory_begin_row(predictor->model);

    if (unlikely(predictor->counts == NULL))
        create_counts(predictor, memory);
}

/* Notes a look-up, and reads the whole shelf when that has become the cheaper way. */
static void
note_lookup(Shelf *shelf, Oid table, PartIndex index, int count, const int64 *values,
            PartVisitor keep)
{
    RowModel *model = shelf->predictor->model;

    count_memory_note_growth(model);
    if (++shelf->lookups ==
            Max(shelf->size / CODES_PER_LOOKUP_BEFORE_LOADING, LOOKUPS_BEFORE_LOADING) &&
        !count_memory_has_overflowed(model))
    {
        AiTimer timer = ai_time_step();

        shelf->is_complete =
            part_scan(shelf->predictor->target, table, index, count, values, keep, shelf);
        ai_stop(&timer);
    }
}

static bool
has_room_for_next(Shelf *shelf)
{
    return ++shelf->loaded % ROWS_BETWEEN_MEASUREMENTS != 0 ||
           count_memory_has_room(shelf->predictor->model);
}

static bool
keep_code(const Datum *row, void *argument)
{
    Shelf *shelf = argument;
    int32 code = DatumGetInt32(row[CODES_CODE]);

    require(shelf->predictor, code > 0, "It has a code that is out of range.");
    memo_add(shelf->codes, bytes_of_varlena(row[CODES_TOKEN]), (Memoized){.code = code});
    return true;
}

static bool
keep_code_while_room(const Datum *row, void *argument)
{
    return keep_code(row, argument) && has_room_for_next(argument);
}

static pg_noinline int32
fetch_code(Shelf *shelf, const ModelColumn *column, Bytes token)
{
    Oid table = shelf->predictor->codes_table;
    int64 values[] = {column->id,
                      (int64) hash_bytes_extended((const uint8 *) token.data, token.length, 0)};

    part_scan(column, table, CODES_BY_TOKEN, 2, values, keep_code, shelf);
    note_lookup(shelf, table, CODES_BY_CODE, 1, values, keep_code_while_room);

    const Memoized *known = memo_find(shelf->codes, token);

    if (known)
        return known->code;
    memo_add(shelf->codes, token, (Memoized){.code = NO_CODE});
    return NO_CODE;
}

int32
predictor_code(Predictor *predictor, int column, Bytes token)
{
    Shelf *shelf = &predictor->counts->columns[column];
    const Memoized *known = memo_find(shelf->codes, token);

    if (known)
        return known->code;
    return shelf->is_complete ? NO_CODE
                              : fetch_code(shelf, predictor->model->columns[column], token);
}

static const void *
elements_of(const Predictor *predictor, Datum value, int *count)
{
    ArrayType *array = DatumGetArrayTypeP(value);

    require(predictor, ARR_NDIM(array) <= 1 && !array_contains_nulls(array),
            "Its votes hold a malformed array.");
    *count = ARR_NDIM(array) == 0 ? 0 : ARR_DIMS(array)[0];
    return ARR_DATA_PTR(array);
}

static int32
add_item(Counts *counts, void *item)
{
    if (counts->item_count == counts->item_capacity)
    {
        if (counts->item_capacity == 1 << NUMBER_BITS)
            ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                    errmsg("a row has too many words or labels to be predicted from"));
        counts->items = repalloc_array(counts->items, void *, 2 * counts->item_capacity);
        counts->item_capacity *= 2; /* only now, since the counts outlive an error */
    }
    counts->items[counts->item_count] = item;
    return counts->item_count++;
}

static int32
add_tally(Predictor *predictor, const Vote *votes, int count, bool has_floor, const double *effects)
{
    Tally *tally =
        MemoryContextAlloc(predictor->memory, offsetof(Tally, votes) + count * sizeof(Vote));

    tally->effects = effects == NULL
                         ? NULL
                         : memcpy(MemoryContextAlloc(predictor->memory, FOLDS * sizeof(double)),
                                  effects, FOLDS * sizeof(double));
    tally->lifts = NULL;
    tally->uses = 0;
    tally->has_floor = has_floor;
    tally->count = count;
    memcpy(tally->votes, votes, count * sizeof(Vote));
    return add_item(predictor->counts, tally);
}

static int32
share_tally(Predictor *predictor, const Vote *votes, int count)
{
    Bytes image = {(const char *) votes, count * sizeof(Vote)};
    const Memoized *known = memo_find(predictor->counts->shared_tallies, image);

    if (known)
        return known->code;

    int32 number = add_tally(predictor, votes, count, false, NULL);

    memo_add(predictor->counts->shared_tallies, image, (Memoized){.code = number});
    return number;
}

/* Returns its number among the items. */
static int32
read_tally(Predictor *predictor, const Datum *row)
{
    const Definition *definition = predictor->definition;
    int count, other_count;
    const int32 *outcomes = elements_of(predictor, row[VOTES_OUTCOMES], &count);
    const int32 *rows = elements_of(predictor, row[VOTES_OUTCOME_ROWS], &other_count);
    int64 floor = definition->size > MOST_VOTES ? DatumGetInt64(row[VOTES_ROWS]) / MOST_VOTES : 0;
    int32 first = predictor->target->buckets ? 1 : NEW_LABEL;
    const double *effects = NULL;
    Vote votes[MOST_VOTES + 1];

    require(predictor, count == other_count && count <= MOST_VOTES + 1 && floor >= 0,
            "Its votes have impossible sizes.");
    for (int i = 0; i < count; i++)
    {
        require(predictor,
                outcomes[i] >= first && outcomes[i] < definition->size && rows[i] > floor,
                "It has a vote that is out of range.");
        votes[i] = (Vote){outcomes[i], rows[i] - floor};
    }
    if (row[VOTES_EFFECTS] != (Datum) 0)
    {
        effects = elements_of(predictor, row[VOTES_EFFECTS], &other_count);
        require(predictor, other_count == FOLDS, "Its votes have impossible sizes.");
    }
    return effects == NULL && DatumGetInt64(row[VOTES_ROWS]) <= MOST_ROWS_OF_SHARED_TALLY
               ? share_tally(predictor, votes, count)
               : add_tally(predictor, votes, count, floor > 0, effects);
}

static void
keep(kept_hash *table, int64 code, int32 number)
{
    bool found;
    Kept *kept = kept_insert(table, code, &found);

    if (!found)
        kept->number = number;
}

/* GCC drops a call of a function that only prefetches, unless it is inlined first. */
static pg_attribute_always_inline void
prefetch(const kept_hash *table, int64 code)
{
    __builtin_prefetch(&table->data[(uint32) murmurhash64(code) & table->sizemask]);
}

static bool
keep_tally(const Datum *row, void *argument)
{
    Shelf *shelf = argument;
    uint64 code = DatumGetInt64(row[VOTES_CODE]);

    require(shelf->predictor, code >> CODE_BITS == 0, "It has a code that is out of range.");
    prefetch(shelf->tallies, code);
    keep(shelf->tallies, code, read_tally(shelf->predictor, row));
    return has_room_for_next(shelf);
}

static pg_noinline Tally *
fetch_tally(Predictor *predictor, int source, int64 code)
{
    Shelf *shelf = &predictor->counts->sources[source];
    int64 values[] = {predictor->target->id, source + 1, code};

    part_scan(predictor->target, predictor->votes_table, VOTES_BY_CODE, 3, values, keep_tally,
              shelf);
    note_lookup(shelf, predictor->votes_table, VOTES_BY_CODE, 2, values, keep_tally);

    Kept *known = kept_lookup(shelf->tallies, code);

    if (known)
        return predictor->counts->items[known->number];
    keep(shelf->tallies, code, 0);
    return NULL;
}

void
predictor_prefetch(const Predictor *predictor, int source, int64 code)
{
    prefetch(predictor->counts->sources[source].tallies, code);
}

Tally *
predictor_tally(Predictor *predictor, int source, int64 code)
{
    Shelf *shelf = &predictor->counts->sources[source];
    Kept *known = kept_lookup(shelf->tallies, code);

    if (known)
        return predictor->counts->items[known->number];
    return shelf->is_complete ? NULL : fetch_tally(predictor, source, code);
}

typedef struct LabelSearch
{
    Predictor *predictor;
    Outcome *outcome;
} LabelSearch;

static bool
read_label(const Datum *row, void *argument)
{
    LabelSearch *search = argument;

    search->outcome->rows = (double) DatumGetInt64(row[CODES_ROWS]);
    search->outcome->token =
        bytes_copy(bytes_of_varlena(row[CODES_TOKEN]), search->predictor->memory);
    return false;
}

static pg_noinline Outcome *
fetch_outcome(Predictor *predictor, int32 code)
{
    const Definition *definition = predictor->definition;
    Outcome *outcome = MemoryContextAllocZero(predictor->memory, sizeof(Outcome));

    outcome->code = code;
    if (predictor->target->buckets)
        outcome->rows = definition->bucket_rows.values[code - 1];
    else if (code == NEW_LABEL)
        outcome->rows = definition->new_rows;
    else
    {
        part_scan(predictor->target, predictor->codes_table, CODES_BY_CODE, 2,
                  (int64[]){predictor->target->id, code}, read_label,
                  &(LabelSearch){predictor, outcome});
        require(predictor, outcome->rows > 0, "Its table of codes has lost a label.");
    }
    outcome->share = Max(outcome->rows - 1, 0.5) / definition->rows;
    outcome->log_share = log(outcome->share);
    count_memory_note_growth(predictor->model);
    if (code < MOST_VOTES)
        predictor->counts->few_outcomes[code] = outcome;
    else
        keep(predictor->counts->outcomes, code, add_item(predictor->counts, outcome));
    return outcome;
}

Outcome *
predictor_outcome(Predictor *predictor, int32 code)
{
    Counts *counts = predictor->counts;
    Kept *known = code < MOST_VOTES ? NULL : kept_lookup(counts->outcomes, code);
    Outcome *outcome =
        code < MOST_VOTES ? counts->few_outcomes[code] : counts->items[known ? known->number : 0];

    return outcome ? outcome : fetch_outcome(predictor, code);
}
