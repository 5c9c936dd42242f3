/*
 * Gives a statement's model columns their one copy in shared memory. Nobody ever waits for it: a
 * column that is not there, or is being loaded by another process, is read from its table.
 */
#ifndef SQLDI_CACHE_H
#define SQLDI_CACHE_H

#include "model/resident.h"

/* Call before each look-up of one token. Sets column->resident once that is worth it. */
extern void cache_note_lookup(ModelColumn *column);

/* For a caller that needs every token. Returns column->resident, which may still be NULL. */
extern const Resident *cache_load(ModelColumn *column);

#endif
