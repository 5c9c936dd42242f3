#include "postgres.h"

#include "model/resident.h"
#include "model/vector_table.h"

#define MAX_TOKENS (1 << 28)
#define ARRAY_ALIGNMENT 64

typedef struct Layout
{
    uint32 hash_entries;
    Size axis, blocks, fine_codes, vectors, hash, rows, token_starts, tokens, end;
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
    Layout layout = {.hash_entries = 2 * sizes.count + 1};
    Size coded = sizes.is_working ? 0 : TYPEALIGN(BLOCK_VECTORS, sizes.count);

    layout.blocks = after(layout.axis, sizes.dimensions, sizeof(float));
    layout.fine_codes =
        after(layout.blocks, coded / BLOCK_VECTORS, coarse_block_size(sizes.dimensions));
    layout.vectors = after(layout.fine_codes, coded, fine_code_size(sizes.dimensions));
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
        .block_size = coarse_block_size(sizes.dimensions),
        .fine_size = fine_code_size(sizes.dimensions),
        .hash_entries = layout.hash_entries,
        .axis = (float *) (memory + layout.axis),
        .blocks = memory + layout.blocks,
        .fine_codes = memory + layout.fine_codes,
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
    sizes->has_uncommitted_rows |= stored->is_uncommitted;
    sizes->token_bytes += stored->token.length;
}

ResidentSizes
resident_measure(const ModelColumn *column)
{
    ResidentSizes sizes = {.dimensions = column->dimensions, .is_working = column->reads_working};

    vector_table_each(column, false, measure_token, &sizes);
    return sizes;
}

/* In a collision the more frequent token goes first, so that most look-ups need only one probe. */
static void
add_to_hash(Resident *resident, Slot slot)
{
    Bytes token = resident_token(resident, slot);
    HashEntry homeless = {token_key(token), token.length, slot};
    HashEntry *entry = resident_first_entry(resident, token_key_hash(&homeless.key, token));

    for (; entry->slot != NO_SLOT; entry = resident_next_entry(resident, entry))
    {
        if (resident->rows[entry->slot] < resident->rows[homeless.slot])
        {
            HashEntry displaced = *entry;

            *entry = homeless;
            homeless = displaced;
        }
    }
    *entry = homeless;
}

static void
add_token(const StoredToken *stored, void *argument)
{
    Filling *filling = argument;
    Resident *resident = filling->resident;
    Slot slot = filling->next++;
    uint32 start = resident->token_starts[slot];

    if (slot >= resident->count || stored->token.length > filling->sizes.token_bytes - start)
        column_report_damage(filling->column, "Its vector table changed while it was being read.");
    if (resident_find(resident, stored->token) != NO_SLOT)
        column_report_damage(filling->column, "Its vector table holds a token twice.");

    memcpy(resident->tokens + start, stored->token.data, stored->token.length);
    resident->token_starts[slot + 1] = start + stored->token.length;
    resident->rows[slot] = stored->rows;
    add_to_hash(resident, slot);
    memcpy(resident->vectors + (Size) slot * resident->dimensions, stored->unit,
           resident->dimensions * sizeof(float));
    if (filling->sizes.is_working)
        return;

    CoarseBlock *block = resident_block(resident, slot / BLOCK_VECTORS);

    if (slot % BLOCK_VECTORS == 0)
        memset(block, 0, resident->block_size);
    codes_set(block, slot % BLOCK_VECTORS, resident_fine_code(resident, slot), stored->unit,
              resident->axis, resident->dimensions);
}

void
resident_fill(Resident *resident, const ModelColumn *column, ResidentSizes sizes)
{
    Filling filling = {resident, column, sizes, 0};

    for (uint32 i = 0; i < resident->hash_entries; i++)
        resident->hash[i].slot = NO_SLOT;
    resident->token_starts[0] = 0;
    for (int i = 0; i < resident->dimensions; i++)
        resident->axis[i] = column->centroid ? column->centroid[i] : 0;
    vector_table_each(column, true, add_token, &filling);
    if (filling.next != resident->count)
        column_report_damage(column, "Its vector table changed while it was being read.");
}
