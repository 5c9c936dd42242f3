#include "postgres.h"

#include "miscadmin.h"

#include "compatibility.h"
#include "model/directory.h"
#include "model/shared_memory.h"
#include "settings.h"

#define DIRECTORY_NAME "sqldi cache"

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

Directory *
directory_lock(void)
{
    static Directory *directory;

    if (directory == NULL)
    {
        directory = shared_memory_named(DIRECTORY_NAME, sizeof(Directory), initialize);
        if (directory == NULL)
            return NULL;
        LWLockRegisterTranche(directory->lock.tranche, "SqldiCache");
    }
    LWLockAcquire(&directory->lock, LW_EXCLUSIVE);
    foreach_entry(entry, directory) if (entry->state == ENTRY_LOADING && !is_in_use(entry))
        entry->state = ENTRY_FREE;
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

static void
evict(CacheEntry *entry)
{
    shared_memory_destroy(entry->handle);
    entry->state = ENTRY_FREE;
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

CacheEntry *
directory_reserve(Directory *directory, const ModelColumn *column, ResidentSizes sizes)
{
    Size bytes = resident_size(sizes);

    if (!directory_could_fit(directory, bytes))
        return NULL;

    CacheEntry *entry =
        evict_down_to(directory, capacity(usage_of(directory)) - (int64) bytes, true).free;

    entry->state = ENTRY_LOADING;
    entry->serial = ++directory->last_serial;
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
    foreach_entry(entry, directory) if (entry_holds_model(entry, model_id) && !is_in_use(entry))
        evict(entry);
}
