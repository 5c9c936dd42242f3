/* Allocates dynamic shared memory in such a way that a shortage does not fail the query. */
#ifndef SQLDI_SHARED_MEMORY_H
#define SQLDI_SHARED_MEMORY_H

#include "storage/dsm.h"

/* What the system could still give us, less a reserve for parallel queries. May be negative. */
extern int64 shared_memory_available(void);

/* These return NULL when memory is short. What they return stays mapped until it is detached. */
extern void *shared_memory_named(const char *name, Size size, void (*initialize)(void *));
extern dsm_segment *shared_memory_create(Size size);

#endif
