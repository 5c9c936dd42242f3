#include "postgres.h"

#include "access/htup_details.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "model/cache.h"
#include "model/catalog.h"
#include "model/memo.h"
#include "model/spelling.h"
#include "model/vector_table.h"

typedef struct Spellings
{
    Datum model;
    FmgrInfo find; /* sqldi._spelling */
    Oid collation;
    Memo *found;
} Spellings;

Spellings *
spellings_create(const ModelColumn *column, HeapTupleHeader model)
{
    Spellings *spellings = palloc0(sizeof(Spellings));
    AttrNumber number = get_attnum(column->object, column->name);
    Oid type;
    int32 modifier;

    if (number > 0)
        get_atttypetypmodcoll(column->object, number, &type, &modifier, &spellings->collation);
    spellings->found = memo_create(column->statement);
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

    const Memoized *known = memo_find(spellings->found, token);

    if (known)
        return *known->token;

    Bytes spelling = NO_BYTES;

    /* These are shortcuts. A phrase is never stored whole, and can only be a null value. */
    if (column->kind->has_labels || column->label_set != NULL)
    {
        if (is_stored(column, token))
            return token;
        spelling = vector_table_find_equal(column, token, spellings->collation);
    }
    if (spelling.data == NULL)
        spelling = spelling_from_sql(spellings, token);
    if (memo_has_room(spellings->found, token, sizeof(Bytes) + spelling.length))
    {
        Bytes *kept = MemoryContextAlloc(memory, sizeof(Bytes));

        *kept = spelling.data == NULL ? NO_BYTES : bytes_copy(spelling, memory);
        memo_add(spellings->found, token, (Memoized){.token = kept});
    }
    return spelling;
}
