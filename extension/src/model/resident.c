#include "postgres.h"

#include "port/pg_bitutils.h"

#include "model/resident.h"
#include "model/vector_table.h"

#define MAX_TOKENS (1 << 28)
#define ARRAY_ALIGNMENT 64

typedef struct Layout
{
    uint32 hash_entries;
    Size blocks, vectors, hash, rows, token_starts, tokens, end;
} Layout;

typedef struct Filling
{
    Resident *resident;
    const ModelColumn *column;
    ResidentSizes sizes;
    Slot next;
} Filling;

static Size
after(Size start, Size count, Size size)
{
    return TYPEALIGN(ARRAY_ALIGNMENT, start + count * size);
}

static Layout
layout_of(ResidentSizes sizes)
{
    Layout layout = {.hash_entries = pg_nextpower2_32(sizes.count + sizes.count / 3 + 2)};

    layout.vectors = after(layout.blocks, (sizes.count + BLOCK_VECTORS - 1) / BLOCK_VECTORS,
                           code_block_size(sizes.dimensions));
    layout.hash = after(layout.vectors, sizes.count, sizes.dimensions * sizeof(float));
    layout.rows = after(layout.hash, layout.hash_entries, sizeof(HashEntry));
    layout.token_starts = after(layout.rows, sizes.count, sizeof(int64));
    layout.tokens = after(layout.token_starts, sizes.count + 1, sizeof(uint32));
    layout.end = after(layout.tokens, sizes.token_bytes, 1);
    return layout;
}

Size
resident_size(ResidentSizes sizes)
{
    if (sizeof(Size) < sizeof(int64) || sizes.count > MAX_TOKENS ||
        sizes.token_bytes > PG_UINT32_MAX)
        return SIZE_MAX;
    return layout_of(sizes).end;
}

Resident
resident_at(char *memory, ResidentSizes sizes)
{
    Layout layout = layout_of(sizes);

    return (Resident){
        .count = (int32) sizes.count,
        .dimensions = sizes.dimensions,
        .block_size = code_block_size(sizes.dimensions),
        .hash_mask = layout.hash_entries - 1,
        .blocks = memory + layout.blocks,
        .vectors = (float *) (memory + layout.vectors),
        .hash = (HashEntry *) (memory + layout.hash),
        .rows = (int64 *) (memory + layout.rows),
        .token_starts = (uint32 *) (memory + layout.token_starts),
        .tokens = memory + layout.tokens,
    };
}

static void
measure_token(const StoredToken *stored, void *argument)
{
    ResidentSizes *sizes = argument;

    sizes->count++;
    sizes->token_bytes += stored->token.length;
}

ResidentSizes
resident_measure(const ModelColumn *column)
{
    ResidentSizes sizes = {.dimensions = column->dimensions};

    vector_table_each(column, false, measure_token, &sizes);
    return sizes;
}

static void
add_token(const StoredToken *stored, void *argument)
{
    Filling *filling = argument;
    Resident *resident = filling->resident;
    Slot slot = filling->next++;
    uint32 start = resident->token_starts[slot];
    uint32 tag;

    if (slot >= resident->count || stored->token.length > filling->sizes.token_bytes - start)
        column_report_damage(filling->column, "Its vector table changed while it was being read.");

    HashEntry *entry = resident_probe(resident, stored->token, &tag);

    if (entry->tag != 0)
        column_report_damage(filling->column, "Its vector table holds a token twice.");
    *entry = (HashEntry){tag, slot, start, stored->token.length};
    memcpy(resident->tokens + start, stored->token.data, stored->token.length);
    resident->token_starts[slot + 1] = start + stored->token.length;
    resident->rows[slot] = stored->rows;
    memcpy(resident->vectors + (Size) slot * resident->dimensions, stored->unit,
           resident->dimensions * sizeof(float));

    CodeBlock *block = resident_block(resident, slot / BLOCK_VECTORS);

    if (slot % BLOCK_VECTORS == 0)
        memset(block, 0, resident->block_size);
    code_block_set(block, slot % BLOCK_VECTORS, stored->unit, resident->dimensions);
}

void
resident_fill(Resident *resident, const ModelColumn *column, ResidentSizes sizes)
{
    Filling filling = {resident, column, sizes, 0};

    memset(resident->hash, 0, ((Size) resident->hash_mask + 1) * sizeof(HashEntry));
    resident->token_starts[0] = 0;
    vector_table_each(column, true, add_token, &filling);
    if (filling.next != resident->count)
        column_report_damage(column, "Its vector table changed while it was being read.");
}
