/*
 * Finds a model column in the shared cache, or loads it there. No process waits for another: while
 * a column is missing or being loaded, its vectors are read from its table.
 */
#ifndef SQLDI_CACHE_H
#define SQLDI_CACHE_H

#include "model/resident.h"

/* Call this before each look-up of a token. After enough look-ups it sets column->resident. */
extern void cache_note_lookup(ModelColumn *column);

/*
 * Loads the column now, for a caller that needs every token. Returns NULL if it cannot be cached.
 */
extern const Resident *cache_load(ModelColumn *column);

#endif
