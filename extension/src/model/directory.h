/*
 * The list of cached model columns, which all processes share.
 *
 * An entry is free, loading or ready. The directory's lock protects every field, except that
 * `users` may be decreased without it, so that cleaning up after an error never waits. Only an
 * entry without users may be evicted. A loading entry without users is one whose load has failed.
 */
#ifndef SQLDI_DIRECTORY_H
#define SQLDI_DIRECTORY_H

#include "datatype/timestamp.h"
#include "port/atomics.h"
#include "storage/dsm.h"
#include "storage/lwlock.h"

#include "model/resident.h"

/* On PostgreSQL 16 the directory must fit into the server's spare shared memory. */
#define CACHE_ENTRIES 128

typedef enum EntryState
{
    ENTRY_FREE,
    ENTRY_LOADING,
    ENTRY_READY,
} EntryState;

typedef struct CacheEntry
{
    EntryState state;
    pg_atomic_uint32 users;
    bool is_dropped; /* its model is gone, so it is evicted once it has no users */

    /*
     * The model's UUID is not a key by itself: a copied database has the same UUIDs, and a dropped
     * model's UUID may be used again with another vector table.
     */
    Oid database;
    Oid vector_table;
    pg_uuid_t model_id;
    int16 column_id;

    ResidentSizes sizes;
    int64 bytes;
    int64 offset; /* in the arena */
    TimestampTz loaded_at;
    TimestampTz last_used_at;
    int64 uses;
} CacheEntry;

typedef struct Directory
{
    LWLock lock;
    dsm_handle arena;
    CacheEntry entries[CACHE_ENTRIES];
} Directory;

/* Locks and returns the directory, with the arena open. NULL if there is no memory for them. */
extern Directory *directory_lock(void);
extern void directory_unlock(Directory *directory);

/* The caller of the functions below must hold the lock. */

extern CacheEntry *directory_find(Directory *directory, const ModelColumn *column);

/* Evicts unused entries until the cache fits sqldi.cache_size, which may have been lowered. */
extern void directory_trim(Directory *directory);

/* Whether there would be room after evicting every entry that is not in use. */
extern bool directory_could_fit(Directory *directory, Size bytes);

/* Makes room and returns a loading entry with one user, or else evicts nothing and returns NULL. */
extern CacheEntry *directory_reserve(Directory *directory, const ModelColumn *column,
                                     ResidentSizes sizes);

extern void directory_evict_model(Directory *directory, const pg_uuid_t *model_id);

/* Whether the entry is a ready one of this model in this database. */
extern bool entry_holds_model(const CacheEntry *entry, const pg_uuid_t *model_id);

#endif
