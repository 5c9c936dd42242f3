#include "postgres.h"

#include "access/htup_details.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compatibility.h"
#include "model/buckets.h"
#include "model/composite_key.h"
#include "model/reader.h"
#include "model/row_cells.h"

/* Longer values seldom repeat. */
#define MAX_MEMOIZED_LENGTH 256

/* Most numbers are quick to place, and must not take the room of values that need a call of SQL. */
#define MAX_MEMOIZED_NUMBERS 256

typedef struct Cell
{
    int position; /* in the row, from 0 */
    ValueReader *reader;
    Memo *tokens_by_value;
    Memo *positions_by_value; /* for those that need a call of SQL */
    Bytes sole_token;
} Cell;

struct RowCells
{
    RowModel *model;
    TypeCacheEntry *type;
    uint64 type_version; /* that the fields below were made for */
    TupleDesc attributes;
    Datum *values;
    bool *is_null;
    Cell *cells;
    Words *tokens;
};

static int
position_of(TupleDesc attributes, const ModelColumn *column)
{
    for (int i = 0; i < attributes->natts; i++)
    {
        Form_pg_attribute attribute = TupleDescAttr(attributes, i);

        if (!attribute->attisdropped && namestrcmp(&attribute->attname, column->name) == 0)
            return i;
    }
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("a row of %s has no column \"%s\"", format_type_be(attributes->tdtypeid),
                   column->name),
            errhint("Give a row of %s.", quote_identifier(get_rel_name(column->object))));
}

/* Nothing locks the table of a row that is a parameter, so its type can change between two rows. */
static pg_noinline void
lay_out(RowCells *cells)
{
    RowModel *model = cells->model;
    MemoryContext memory = model->keeper.memory;
    TypeCacheEntry *type = lookup_type_cache(cells->type->type_id, TYPECACHE_TUPDESC);
    uint64 version = type->tupDesc_identifier;
    TupleDesc attributes = CreateTupleDescCopyConstr(type->tupDesc);

    cells->attributes = NULL;
    for (int i = 0; i < model->column_count; i++)
    {
        Cell *cell = &cells->cells[i];

        cell->position = position_of(attributes, model->columns[i]);

        ValueReader *reader =
            reader_for(model->columns[i], TupleDescAttr(attributes, cell->position)->atttypid);

        if (reader != cell->reader)
        {
            cell->tokens_by_value = memo_create(&model->keeper);
            cell->positions_by_value = memo_create(&model->keeper);
        }
        cell->reader = reader;
    }

    MemoryContext caller = MemoryContextSwitchTo(memory);

    cells->values = palloc_array(Datum, attributes->natts);
    cells->is_null = palloc_array(bool, attributes->natts);
    cells->attributes = CreateTupleDescCopyConstr(attributes);
    cells->type_version = version;
    MemoryContextSwitchTo(caller);
}

RowCells *
row_cells_for(RowModel *model, Oid row_type)
{
    foreach_ptr (RowCells, known, model->layouts)
    {
        if (known->type->type_id == row_type)
            return known;
    }

    TypeCacheEntry *type = lookup_type_cache(row_type, TYPECACHE_TUPDESC);
    MemoryContext caller = MemoryContextSwitchTo(model->keeper.memory);
    RowCells *cells = palloc0_object(RowCells);

    cells->model = model;
    cells->type = type;
    cells->cells = palloc0_array(Cell, model->column_count);
    cells->tokens = palloc_array(Words, model->column_count);
    model->layouts = lappend(model->layouts, cells);
    MemoryContextSwitchTo(caller);
    return cells;
}

static void
memoize(Cell *cell, Bytes image, Words tokens)
{
    const ModelColumn *column = cell->reader->column;
    MemoryContext memory = column->statement->memo_memory;
    Size size = sizeof(Words) + tokens.count * sizeof(Bytes);

    if ((column->buckets && memo_size(cell->tokens_by_value) >= MAX_MEMOIZED_NUMBERS) ||
        !memo_has_room(cell->tokens_by_value, image, size + image.length))
        return;

    Words *kept = MemoryContextAlloc(memory, size);

    *kept = (Words){.count = tokens.count, .words = (Bytes *) (kept + 1)};
    for (int i = 0; i < tokens.count; i++)
        kept->words[i] = bytes_copy(tokens.words[i], memory);
    memo_add(cell->tokens_by_value, image, (Memoized){.tokens = kept});
}

static Words
costly_tokens(Cell *cell, Datum value)
{
    ValueReader *reader = cell->reader;
    Bytes image = reader_image(reader, &value);

    if (image.length > MAX_MEMOIZED_LENGTH)
        return reader_tokens(reader, value);

    const Memoized *known = memo_find(cell->tokens_by_value, image);

    if (known)
        return *known->tokens;

    Words tokens = reader_tokens(reader, value);

    memoize(cell, image, tokens);
    return tokens;
}

static Words
cell_tokens(Cell *cell, Datum value)
{
    Words tokens = {.count = 1, .words = &cell->sole_token};

    if (cell->reader->has_cheap_tokens)
        cell->sole_token = tokenizer_token(cell->reader->tokenizer, value);
    else
        tokens = costly_tokens(cell, value);
    return tokens.count == 1 && column_is_null_label(cell->reader->column, tokens.words[0])
               ? (Words){0}
               : tokens;
}

void
row_cells_begin(RowCells *cells, Datum row)
{
    HeapTupleHeader header = DatumGetHeapTupleHeader(row);
    HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};

    if (unlikely(cells->attributes == NULL || cells->type->tupDesc == NULL ||
                 cells->type->tupDesc_identifier != cells->type_version))
        lay_out(cells);
    heap_deform_tuple(&tuple, cells->attributes, cells->values, cells->is_null);
    cells->model->rows_begun++;
}

/*
 * Reading a cell can run a user's code, such as a domain's check. If that scores a row of the same
 * model, it overwrites what this row has read so far.
 */
static inline void
require_same_row(const RowCells *cells, uint64 row_number)
{
    if (unlikely(cells->model->rows_begun != row_number))
        ereport(ERROR, errcode(ERRCODE_INVALID_RECURSION),
                errmsg("a row of %s was scored while another was being read",
                       get_rel_name(cells->model->whole->object)),
                errhint("Do not score rows in a check or a cast that their own cells need."));
}

Words
row_cells_tokens(RowCells *cells, int column)
{
    Cell *cell = &cells->cells[column];
    uint64 row_number = cells->model->rows_begun;
    Words tokens = cells->is_null[cell->position]
                       ? (Words){0}
                       : cell_tokens(cell, cells->values[cell->position]);

    require_same_row(cells, row_number);
    return tokens;
}

const Words *
row_cells_read(RowCells *cells, Datum row)
{
    row_cells_begin(cells, row);
    for (int i = 0; i < cells->model->column_count; i++)
        cells->tokens[i] = row_cells_tokens(cells, i);
    return cells->tokens;
}

static double
costly_position(Cell *cell, Datum value)
{
    Bytes image = reader_image(cell->reader, &value);
    const Memoized *known = memo_find(cell->positions_by_value, image);

    if (known)
        return known->position;

    double position = tokenizer_position(cell->reader->tokenizer, value);

    if (memo_has_room(cell->positions_by_value, image, 0))
        memo_add(cell->positions_by_value, image, (Memoized){.position = position});
    return position;
}

double
row_cells_position(RowCells *cells, int column)
{
    Cell *cell = &cells->cells[column];
    const ValueReader *reader = cell->reader;
    Datum value = cells->values[cell->position];
    uint64 row_number = cells->model->rows_begun;
    double position;

    if (cells->is_null[cell->position])
        return get_float8_nan();
    if (!position_shortcut(reader->column, reader->type, value, &position))
        position = costly_position(cell, value);
    require_same_row(cells, row_number);
    return position_is_null(reader->column->buckets, position) ? get_float8_nan() : position;
}

static NullableDatum
field_of(const RowCells *cells, const ModelColumn *column, Oid *type)
{
    int position = position_of(cells->attributes, column);

    *type = TupleDescAttr(cells->attributes, position)->atttypid;
    return (NullableDatum){cells->values[position], cells->is_null[position]};
}

Bytes
row_cells_key(RowCells *cells, ModelColumn *key)
{
    uint64 row_number = cells->model->rows_begun;
    bool is_whole = true;
    StringInfoData token;
    Oid type;

    if (key->composite == NULL)
    {
        NullableDatum field = field_of(cells, key, &type);
        Bytes label = field.isnull ? NO_BYTES
                                   : tokenizer_token(reader_for(key, type)->tokenizer, field.value);

        require_same_row(cells, row_number);
        return label.data && column_is_null_label(key, label) ? NO_BYTES : label;
    }
    initStringInfo(&token);
    for (int i = 0; i < key->composite->count; i++)
    {
        NullableDatum field = field_of(cells, &key->composite->parts[i], &type);

        is_whole &= composite_key_append(key->composite, &token, i, type, field);
        require_same_row(cells, row_number);
    }
    return is_whole ? (Bytes){token.data, token.len} : NO_BYTES;
}
