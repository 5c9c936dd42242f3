#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "compatibility.h"
#include "prediction/count_memory.h"
#include "prediction/predictor.h"

/* The first holds the counts of a million rows. The second keeps counts.c's numbers in range. */
#define LEAST_LIMIT ((Size) 64 << 20)
#define GREATEST_LIMIT ((Size) 512 << 20)

typedef struct CountMemory
{
    MemoryContext context;
    bool has_grown; /* since it was last measured */
    bool has_overflowed;
    bool is_watched;
    MemoryContextCallback on_idle;
} CountMemory;

static Size
used_by(const RowModel *model)
{
    return MemoryContextMemAllocated(model->count_memory->context, true);
}

static Size
limit(void)
{
    return Min(Max((Size) work_mem * 1024, LEAST_LIMIT), GREATEST_LIMIT);
}

static void
forget_counts(RowModel *model)
{
    foreach_ptr (Predictor, predictor, model->predictors)
        predictor->counts = NULL;
    MemoryContextReset(model->count_memory->context);
}

static void
trim_when_idle(void *argument)
{
    RowModel *model = argument;

    model->count_memory->is_watched = model->count_memory->has_overflowed = false;
    if (used_by(model) > (Size) work_mem * 1024)
        forget_counts(model);
}

static CountMemory *
count_memory_of(RowModel *model)
{
    if (unlikely(model->count_memory == NULL))
    {
        CountMemory *memory = MemoryContextAllocZero(model->keeper.memory, sizeof(CountMemory));

        memory->context =
            AllocSetContextCreate(model->memory, "sqldi counts", ALLOCSET_SMALL_SIZES);
        memory->on_idle = (MemoryContextCallback){.func = trim_when_idle, .arg = model};
        model->count_memory = memory;
    }
    if (unlikely(!model->count_memory->is_watched))
    {
        MemoryContextRegisterResetCallback(model->keeper.hold_memory,
                                           &model->count_memory->on_idle);
        model->count_memory->is_watched = true;
    }
    return model->count_memory;
}

MemoryContext
count_memory_begin_row(RowModel *model)
{
    CountMemory *memory = count_memory_of(model);

    if (memory->has_grown && used_by(model) > limit())
    {
        forget_counts(model);
        memory->has_overflowed = true;
    }
    memory->has_grown = false;
    return memory->context;
}

void
count_memory_note_growth(RowModel *model)
{
    model->count_memory->has_grown = true;
}

bool
count_memory_has_room(const RowModel *model)
{
    return used_by(model) < limit() / 4 * 3;
}

bool
count_memory_has_overflowed(const RowModel *model)
{
    return model->count_memory->has_overflowed;
}
