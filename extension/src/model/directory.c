#include "postgres.h"

#include "miscadmin.h"

#include "compatibility.h"
#include "model/arena.h"
#include "model/directory.h"
#include "model/shared_memory.h"
#include "settings.h"

/* Without preloading, two releases of the library can run at once. Each needs its own directory. */
#define DIRECTORY_NAME "sqldi cache 2"

#define foreach_entry(entry, directory)                                                            \
    for (CacheEntry *entry = (directory)->entries; entry < (directory)->entries + CACHE_ENTRIES;   \
         entry++)

typedef struct Usage
{
    int64 bytes;
    int64 evictable_bytes;
    CacheEntry *free;
    CacheEntry *least_recent; /* among the entries that can be evicted */
} Usage;

static void
initialize(void *memory)
{
    Directory *directory = memset(memory, 0, sizeof(Directory));

    LWLockInitialize(&directory->lock, LWLockNewTrancheId());
    foreach_entry(entry, directory) pg_atomic_init_u32(&entry->users, 0);
}

static bool
is_in_use(CacheEntry *entry)
{
    return pg_atomic_read_membarrier_u32(&entry->users) > 0;
}

static void
evict(CacheEntry *entry)
{
    arena_free(entry->offset, entry->bytes);
    entry->state = ENTRY_FREE;
}

static void
evict_abandoned(Directory *directory)
{
    foreach_entry(entry, directory)
    {
        if (entry->state != ENTRY_FREE && !is_in_use(entry) &&
            (entry->state == ENTRY_LOADING || entry->is_dropped))
            evict(entry);
    }
}

/* Several processes may create an arena at once. Only that of the first to return is kept. */
static bool
open_arena(Directory *directory)
{
    LWLockAcquire(&directory->lock, LW_SHARED);

    dsm_handle handle = directory->arena;

    LWLockRelease(&directory->lock);
    if (handle != DSM_HANDLE_INVALID)
        return arena_open(handle);

    dsm_segment *created = arena_create();

    if (created == NULL)
        return false;
    LWLockAcquire(&directory->lock, LW_EXCLUSIVE);

    bool is_first = directory->arena == DSM_HANDLE_INVALID;
    bool is_open = arena_open(is_first ? dsm_segment_handle(created) : directory->arena);

    if (is_first && is_open)
    {
        arena_free(0, (int64) dsm_segment_map_length(created));
        dsm_pin_segment(created);
        directory->arena = dsm_segment_handle(created);
    }
    LWLockRelease(&directory->lock);
    dsm_detach(created);
    return is_open;
}

Directory *
directory_lock(void)
{
    static Directory *directory;

    if (directory == NULL)
    {
        Directory *found = shared_memory_named(DIRECTORY_NAME, sizeof(Directory), initialize);

        if (found == NULL)
            return NULL;
        LWLockRegisterTranche(found->lock.tranche, "SqldiCache");
        if (!open_arena(found))
            return NULL;
        directory = found;
    }
    LWLockAcquire(&directory->lock, LW_EXCLUSIVE);
    evict_abandoned(directory);
    return directory;
}

void
directory_unlock(Directory *directory)
{
    LWLockRelease(&directory->lock);
}

static bool
is_of_model(const CacheEntry *entry, const pg_uuid_t *model_id)
{
    return entry->database == MyDatabaseId && memcmp(&entry->model_id, model_id, UUID_LEN) == 0;
}

bool
entry_holds_model(const CacheEntry *entry, const pg_uuid_t *model_id)
{
    return entry->state == ENTRY_READY && is_of_model(entry, model_id);
}

CacheEntry *
directory_find(Directory *directory, const ModelColumn *column)
{
    foreach_entry(entry, directory)
    {
        if (entry->state != ENTRY_FREE && entry->vector_table == column->vector_table &&
            entry->column_id == column->id && entry->sizes.dimensions == column->dimensions &&
            entry->sizes.is_working == column->reads_working &&
            is_of_model(entry, &column->model_id))
            return entry;
    }
    return NULL;
}

static Usage
usage_of(Directory *directory)
{
    Usage usage = {0};

    foreach_entry(entry, directory)
    {
        if (entry->state == ENTRY_FREE)
        {
            usage.free = entry;
            continue;
        }
        usage.bytes += entry->bytes;
        if (entry->state != ENTRY_READY || is_in_use(entry))
            continue;
        usage.evictable_bytes += entry->bytes;
        if (usage.least_recent == NULL || entry->last_used_at < usage.least_recent->last_used_at)
            usage.least_recent = entry;
    }
    return usage;
}

/* Evicts until the cache is within the limit, and has a free entry if one is wanted. */
static Usage
evict_down_to(Directory *directory, int64 limit, bool wants_entry)
{
    for (;;)
    {
        Usage usage = usage_of(directory);

        if (usage.least_recent == NULL || (usage.bytes <= limit && (usage.free || !wants_entry)))
            return usage;
        evict(usage.least_recent);
    }
}

void
directory_trim(Directory *directory)
{
    evict_down_to(directory, settings_cache_bytes(), false);
}

/* How much the cache could hold in all. */
static int64
capacity(Usage usage)
{
    return Min(settings_cache_bytes(), usage.bytes + shared_memory_available());
}

bool
directory_could_fit(Directory *directory, Size bytes)
{
    Usage usage = usage_of(directory);
    int64 room = capacity(usage) - (usage.bytes - usage.evictable_bytes);

    return room > 0 && bytes <= (uint64) room && (usage.free || usage.least_recent);
}

/* The first gap that is large enough. Gaps take no memory, so it does not matter how many remain.
 */
static int64
free_offset(Directory *directory, int64 bytes)
{
    int64 offset = 0;

    for (bool has_moved = true; has_moved;)
    {
        has_moved = false;
        foreach_entry(entry, directory)
        {
            int64 end = entry->offset + arena_extent(entry->bytes);

            if (entry->state != ENTRY_FREE && entry->offset < offset + bytes && offset < end)
            {
                offset = end;
                has_moved = true;
            }
        }
    }
    return offset;
}

CacheEntry *
directory_reserve(Directory *directory, const ModelColumn *column, ResidentSizes sizes)
{
    Size bytes = resident_size(sizes);

    if (!directory_could_fit(directory, bytes))
        return NULL;

    CacheEntry *entry =
        evict_down_to(directory, capacity(usage_of(directory)) - (int64) bytes, true).free;

    entry->offset = free_offset(directory, (int64) bytes);
    entry->state = ENTRY_LOADING;
    entry->is_dropped = false;
    pg_atomic_write_u32(&entry->users, 1);
    entry->database = MyDatabaseId;
    entry->vector_table = column->vector_table;
    entry->model_id = column->model_id;
    entry->column_id = column->id;
    entry->sizes = sizes;
    entry->bytes = (int64) bytes;
    entry->uses = 0;
    return entry;
}

void
directory_evict_model(Directory *directory, const pg_uuid_t *model_id)
{
    foreach_entry(entry, directory) entry->is_dropped |= is_of_model(entry, model_id);
    evict_abandoned(directory);
}
