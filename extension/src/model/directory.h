/*
 * The list of cached model columns, which all processes share.
 *
 * An entry is free, loading or ready. Its lock covers everything but `users`, which only goes up
 * under the lock but goes down without it, so that clean-up after an error need not wait. Only an
 * entry without users may be evicted, and one that is loading without users has been abandoned.
 */
#ifndef SQLDI_DIRECTORY_H
#define SQLDI_DIRECTORY_H

#include "datatype/timestamp.h"
#include "port/atomics.h"
#include "storage/dsm.h"
#include "storage/lwlock.h"

#include "model/resident.h"

/* Well under the number of segments that a server allows. */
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
    uint64 serial; /* never used twice */
    pg_atomic_uint32 users;

    /* A copied database has the same UUIDs, and a UUID may be claimed again for another table. */
    Oid database;
    Oid vector_table;
    pg_uuid_t model_id;
    int16 column_id;

    ResidentSizes sizes;
    int64 bytes;
    dsm_handle handle;
    TimestampTz loaded_at;
    TimestampTz last_used_at;
    int64 uses;
} CacheEntry;

typedef struct Directory
{
    LWLock lock;
    uint64 last_serial;
    CacheEntry entries[CACHE_ENTRIES];
} Directory;

/* Takes the lock. NULL, and no lock, if there is no shared memory even for the list. */
extern Directory *directory_lock(void);
extern void directory_unlock(Directory *directory);

/* The rest need the lock. */

extern CacheEntry *directory_find(Directory *directory, const ModelColumn *column);

/* Evicts what a lowered sqldi.cache_size has no room for. */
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
