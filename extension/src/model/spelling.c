#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_collation.h"
#include "utils/builtins.h"
#include "utils/datum.h"

#include "model/cache.h"
#include "model/catalog.h"
#include "model/memo.h"
#include "model/spelling.h"
#include "model/vector_table.h"

typedef struct Spellings
{
    Datum model;
    FmgrInfo find; /* sqldi._spelling */
    Memo *found;
} Spellings;

Spellings *
spellings_create(HeapTupleHeader model)
{
    Spellings *spellings = palloc0(sizeof(Spellings));

    spellings->model = datumCopy(PointerGetDatum(model), false, -1);
    fmgr_info(catalog_function("_spelling"), &spellings->find);
    return spellings;
}

static bool
is_stored(ModelColumn *column, Bytes token)
{
    float unit[MAX_DIMENSIONS];
    int64 rows;

    cache_note_lookup(column);
    if (column->resident != NULL)
        return resident_find(column->resident, token) != NO_SLOT;
    return vector_table_find(column, token, unit, &rows);
}

static Bytes
spelling_from_sql(Spellings *spellings, Bytes token)
{
    NullableDatum found = catalog_call(
        &spellings->find, 2,
        (NullableDatum[]){
            {spellings->model, false},
            {PointerGetDatum(cstring_to_text_with_len(token.data, token.length)), false}});

    return found.isnull ? NO_BYTES : bytes_of_varlena(found.value);
}

Bytes
stored_spelling(ModelColumn *column, Bytes token)
{
    Spellings *spellings = column->spellings;
    MemoryContext memory = column->statement->memo_memory;

    if (spellings == NULL || token.data == NULL)
        return token;
    if (spellings->found == NULL)
        spellings->found = memo_create(column->statement);

    const Memoized *known = memo_find(spellings->found, token);

    if (known)
        return *known->token;
    if ((column->kind->has_labels || column->label_set != NULL) && is_stored(column, token))
        return token;

    Bytes spelling = spelling_from_sql(spellings, token);

    if (memo_has_room(spellings->found, token, sizeof(Bytes) + spelling.length))
    {
        Bytes *kept = MemoryContextAlloc(memory, sizeof(Bytes));

        *kept = spelling.data == NULL ? NO_BYTES : bytes_copy(spelling, memory);
        memo_add(spellings->found, token, (Memoized){.token = kept});
    }
    return spelling;
}
