/*
 * The memory of all cached columns: one sparse file, which takes one of the server's dynamic shared
 * memory slots. A column is a range of it, and only ranges in use have pages.
 *
 * Processes keep the file mapped, because mapping a large column again would take longer than
 * scanning it. Freeing a range takes its pages from all of them at once, even from idle ones.
 */
#ifndef SQLDI_ARENA_H
#define SQLDI_ARENA_H

#include "storage/dsm.h"

/*
 * Returns a new segment whose file can become the arena, or NULL if there is no memory for one. The
 * caller must hold no lightweight lock, and must detach the segment.
 */
extern dsm_segment *arena_create(void);

/* Opens the segment's file for the rest of this process's life. The functions below need that. */
extern bool arena_open(dsm_handle handle);

/* Rounds a size up to whole pages. A range starts at a page, and shares no page with another. */
extern int64 arena_extent(int64 bytes);

/*
 * Gives a range its pages, so that writing to it cannot raise SIGBUS. Returns false if memory is
 * short. After that or a cancellation, the caller must free the range.
 */
extern bool arena_allocate(int64 offset, int64 bytes);
extern void arena_free(int64 offset, int64 bytes);

/* The range's address, which stays valid. NULL if it cannot be mapped. */
extern char *arena_address(int64 offset, int64 bytes);

#endif
