/*
 * The one bounded memory that the counts of all of a model's predictors share. It is emptied when
 * it is full, and when it is over work_mem and no statement uses the model.
 */
#ifndef SQLDI_COUNT_MEMORY_H
#define SQLDI_COUNT_MEMORY_H

#include "model/row_model.h"

/* Call this first. If it empties the memory, each predictor's counts become NULL. */
extern MemoryContext count_memory_begin_row(RowModel *model);

/* Has the next row measure it. */
extern void count_memory_note_growth(RowModel *model);

/* Whether what merely saves time may still be put into it. */
extern bool count_memory_has_room(const RowModel *model);

/* Whether it has been full since the model was last idle, so that reading ahead would be in vain.
 */
extern bool count_memory_has_overflowed(const RowModel *model);

#endif
