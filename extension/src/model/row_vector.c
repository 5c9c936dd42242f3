#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "model/cache.h"
#include "model/memo.h"
#include "model/novel.h"
#include "model/row_vector.h"
#include "model/vector_table.h"

/* Compilers turn a loop of this fixed length into SIMD instructions. */
#define LANES 16

typedef struct WorkingColumn
{
    ModelColumn stored;

    /* A short statement finds its vectors here, without the lock of the shared cache. */
    Memo *vectors_by_token;
} WorkingColumn;

static pg_noinline void
create_working_columns(RowModel *model)
{
    WorkingColumn *columns =
        MemoryContextAlloc(model->keeper.memory, model->column_count * sizeof(WorkingColumn));

    for (int i = 0; i < model->column_count; i++)
    {
        columns[i].stored = *model->columns[i];
        columns[i].stored.reads_working = true;
        columns[i].stored.resident = NULL;
        columns[i].stored.lookups = 0;
        columns[i].vectors_by_token = memo_create(&model->keeper);
    }
    model->working = columns;
}

static const float *
cached_vector(const Resident *resident, Bytes token)
{
    Slot slot = resident ? resident_find(resident, token) : NO_SLOT;

    return slot == NO_SLOT ? NULL : resident_vector(resident, slot);
}

static pg_noinline const float *
fetch_vector(WorkingColumn *column, Bytes token, float *scratch)
{
    ModelColumn *stored = &column->stored;
    Size size = stored->dimensions * sizeof(float);
    int64 rows;

    cache_note_lookup(stored);

    const float *vector = cached_vector(stored->resident, token);

    if (vector == NULL)
    {
        if (stored->resident != NULL || !vector_table_find(stored, token, scratch, &rows))
            novel_vector(stored, token, 0, scratch);
        vector = scratch;
    }
    if (memo_has_room(column->vectors_by_token, token, size))
    {
        float *kept = MemoryContextAlloc(stored->statement->memo_memory, size);

        memo_add(column->vectors_by_token, token, (Memoized){.vector = memcpy(kept, vector, size)});
    }
    return vector;
}

static const float *
working_vector(WorkingColumn *column, Bytes token, float *scratch)
{
    const float *cached = cached_vector(column->stored.resident, token);

    if (cached != NULL)
        return cached;

    const Memoized *known = memo_find(column->vectors_by_token, token);

    return known ? known->vector : fetch_vector(column, token, scratch);
}

static pg_noinline void
add_to(float *restrict sum, const float *restrict vector, Size dimensions)
{
    Size i = 0;

    for (; i + LANES <= dimensions; i += LANES)
        for (Size lane = 0; lane < LANES; lane++)
            sum[i + lane] += vector[i + lane];
    for (; i < dimensions; i++)
        sum[i] += vector[i];
}

static void
scale(float *vector, float factor, Size dimensions)
{
    Size i = 0;

    for (; i + LANES <= dimensions; i += LANES)
        for (Size lane = 0; lane < LANES; lane++)
            vector[i + lane] *= factor;
    for (; i < dimensions; i++)
        vector[i] *= factor;
}

bool
row_vector(RowModel *model, const Words *cells, const Kernel *kernel, float *unit)
{
    int dimensions = model->whole->dimensions;
    float scratch[MAX_DIMENSIONS];
    double fill = 0;

    if (unlikely(model->working == NULL))
        create_working_columns(model);
    memset(unit, 0, dimensions * sizeof(float));
    for (int i = 0; i < model->column_count; i++)
    {
        for (int j = 0; j < cells[i].count; j++)
        {
            CHECK_FOR_INTERRUPTS();
            add_to(unit, working_vector(&model->working[i], cells[i].words[j], scratch),
                   dimensions);
        }
        if (cells[i].count > 0)
            fill += model->columns[i]->in_rows->fill_share;
    }
    unit[dimensions - 1] = (float) (model->whole->in_rows->constant * Min(fill, 1));

    float square = kernel->dot(unit, unit, dimensions);

    if (!isfinite(square))
        column_report_damage(model->whole, "It gives a row a vector without a length.");
    if (square == 0)
        return false;
    scale(unit, 1 / sqrtf(square), dimensions);
    return true;
}
