#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "compatibility.h"
#include "model/buckets.h"
#include "model/cache.h"
#include "model/catalog.h"
#include "model/reader.h"
#include "model/row_vector.h"
#include "model/unit_vector.h"
#include "model/vector_table.h"

static ValueReader *
find_or_create(ModelColumn *column, Oid type, ValueReader *elements)
{
    Statement *statement = column->statement;

    foreach_ptr (ValueReader, known, statement->readers)
    {
        if (known->column == column && known->type == type && known->elements == elements)
            return known;
    }

    bool reads_rows = column->row_model != NULL && elements == NULL;

    if (reads_rows && !OidIsValid(relation_of_row_type(type)))
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("a value of type %s is not one row", format_type_be(type)),
                errhint("To compare with several rows, give a cluster its member and one array."));
    if (elements == NULL && !reads_rows && type != column->type &&
        (type_is_array(type) || type_is_rowtype(type)))
        OidFunctionCall3Coll(catalog_function("_require_same_shape"), DEFAULT_COLLATION_OID,
                             ObjectIdGetDatum(type), ObjectIdGetDatum(column->type),
                             CStringGetTextDatum(column->name));

    MemoryContext caller = MemoryContextSwitchTo(statement->memory);
    ValueReader *reader = palloc0(sizeof(ValueReader));

    reader->column = column;
    reader->type = type;
    get_typlenbyval(type, &reader->type_length, &reader->type_by_value);
    reader->elements = elements;
    if (reads_rows)
        reader->cells = row_cells_for(column->row_model, type);
    else if (elements == NULL)
    {
        reader->tokenizer = tokenizer_create(column, type);
        reader->has_cheap_tokens =
            column->kind->has_labels && tokenizer_is_cheap(reader->tokenizer);
    }
    reader->vectors_by_value = memo_create(statement);
    if (!column->kind->has_labels)
    {
        reader->vectors_by_token = memo_create(statement);
        reader->weighted_by_token = memo_create(statement);
    }
    statement->readers = lappend(statement->readers, reader);
    MemoryContextSwitchTo(caller);
    return reader;
}

ValueReader *
reader_for(ModelColumn *column, Oid type)
{
    return find_or_create(column, getBaseType(type), NULL);
}

ValueReader *
reader_for_mean(ModelColumn *column, Oid array_type)
{
    Oid element_type = array_type == TEXTOID ? TEXTOID : get_base_element_type(array_type);

    if (!OidIsValid(element_type))
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("VARIADIC takes an array, not %s", format_type_be(array_type)));
    return find_or_create(column, getBaseType(array_type), reader_for(column, element_type));
}

/* A vector in the scratch space is copied. Any other lasts as long as the statement already. */
static void
memoize(const ModelColumn *column, Memo *memo, Bytes key, const float *vector, const float *scratch)
{
    Size size = vector == scratch ? column->dimensions * sizeof(float) : 0;

    if (!memo_has_room(memo, key, size))
        return;
    if (vector == scratch)
        vector = memcpy(MemoryContextAlloc(column->statement->memo_memory, size), vector, size);
    memo_add(memo, key, (Memoized){.vector = vector});
}

static const float *
stored_vector(ModelColumn *column, Bytes token, float *scratch, int64 *rows)
{
    cache_note_lookup(column);
    if (column->resident == NULL)
        return vector_table_find(column, token, scratch, rows) ? scratch : NULL;

    Slot slot = resident_find(column->resident, token);

    if (slot == NO_SLOT)
        return NULL;
    *rows = column->resident->rows[slot];
    return resident_vector(column->resident, slot);
}

/* Returns the token's unit vector. One of several is multiplied by its weight. */
static const float *
token_vector(ValueReader *reader, Bytes token, bool is_weighted, float *scratch)
{
    ModelColumn *column = reader->column;
    Memo *by_token = is_weighted ? reader->weighted_by_token : reader->vectors_by_token;
    const Memoized *known = by_token ? memo_find(by_token, token) : NULL;
    int64 rows;

    if (known)
        return known->vector;

    const float *vector = stored_vector(column, token, scratch, &rows);

    if (vector != NULL && is_weighted)
    {
        float weight = word_weight(column, rows);

        for (int i = 0; i < column->dimensions; i++)
            scratch[i] = weight * vector[i];
        vector = scratch;
    }
    if (by_token)
        memoize(column, by_token, token, vector, scratch);
    return vector;
}

static const float *
phrase_vector(ValueReader *reader, Words phrase, float *scratch)
{
    int dimensions = reader->column->dimensions;
    float sum[MAX_DIMENSIONS];

    memset(sum, 0, dimensions * sizeof(float));
    for (int i = 0; i < phrase.count; i++)
    {
        CHECK_FOR_INTERRUPTS();

        const float *word = token_vector(reader, phrase.words[i], true, scratch);

        for (int j = 0; word != NULL && j < dimensions; j++)
            sum[j] += word[j];
    }
    return unit_vector(sum, dimensions, scratch) ? scratch : NULL;
}

static const float *
mean_vector(ValueReader *elements, Datum value, float *mean)
{
    int dimensions = elements->column->dimensions;
    ArrayType *array = DatumGetArrayTypeP(value);
    int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
    const float **units = palloc_array(const float *, count);
    ArrayIterator iterator = array_create_iterator(array, 0, NULL);
    bool all_known = count > 0;
    Datum element;
    bool is_null;

    /* The loop goes on after an unknown element, so that an invalid one is always an error. */
    for (int i = 0; array_iterate(iterator, &element, &is_null); i++)
    {
        CHECK_FOR_INTERRUPTS();
        units[i] = is_null
                       ? NULL
                       : reader_memoized_vector(elements, element, palloc_array(float, dimensions));
        all_known &= units[i] != NULL;
    }
    return all_known && unit_mean(units, count, dimensions, mean) ? mean : NULL;
}

/* The mean of an array. A string that stands alone may be a list itself, such as '{a,b}'. */
static const float *
list_vector(ValueReader *reader, Datum value, float *mean)
{
    ValueReader *elements = reader->elements;
    Datum lone = value;

    if (reader->type == TEXTARRAYOID)
    {
        ArrayType *array = DatumGetArrayTypeP(value);

        if (ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)) != 1 || ARR_HASNULL(array))
            return mean_vector(elements, PointerGetDatum(array), mean);
        lone = PointerGetDatum(ARR_DATA_PTR(array));
    }
    else if (reader->type != TEXTOID)
        return mean_vector(elements, value, mean);

    Bytes string = bytes_of_varlena(lone);

    if (string.length == 0 || string.data[0] != '{')
        return reader_vector(elements, lone, mean);

    Datum values = OidFunctionCall3Coll(catalog_function("_values_in"), DEFAULT_COLLATION_OID,
                                        ObjectIdGetDatum(reader->column->object),
                                        CStringGetTextDatum(reader->column->name), lone);

    return mean_vector(elements, values, mean);
}

Words
reader_tokens(ValueReader *reader, Datum value)
{
    if (reader->column->buckets)
        return tokens_at(reader->column->buckets, tokenizer_position(reader->tokenizer, value));

    Bytes token = tokenizer_token(reader->tokenizer, value);

    if (token.data == NULL)
        return (Words){0};
    if (reader->column->kind->split)
        return reader->column->kind->split(reader->column, token);

    Words own = {1, palloc_object(Bytes)};

    own.words[0] = bytes_copy(token, CurrentMemoryContext);
    return own;
}

const float *
reader_vector(ValueReader *reader, Datum value, float *scratch)
{
    if (reader->elements)
        return list_vector(reader, value, scratch);
    if (reader->cells)
        return row_vector(reader->column->row_model, row_cells_read(reader->cells, value),
                          reader->column->statement->kernel, scratch)
                   ? scratch
                   : NULL;
    if (!reader->column->kind->has_labels)
    {
        Words tokens = reader_tokens(reader, value);

        return tokens.count == 1 && reader->column->buckets
                   ? token_vector(reader, tokens.words[0], false, scratch)
                   : phrase_vector(reader, tokens, scratch);
    }

    Bytes token = tokenizer_token(reader->tokenizer, value);

    return token.data ? token_vector(reader, token, false, scratch) : NULL;
}

const float *
reader_memoized_vector(ValueReader *reader, Datum value, float *scratch)
{
    if (reader_finds_slots(reader) || reader->cells)
        return reader_vector(reader, value, scratch);

    Bytes image = reader_image(reader, &value);
    const Memoized *known = memo_find(reader->vectors_by_value, image);

    if (known)
        return known->vector;

    const float *vector = reader_vector(reader, value, scratch);

    memoize(reader->column, reader->vectors_by_value, image, vector, scratch);
    return vector;
}
