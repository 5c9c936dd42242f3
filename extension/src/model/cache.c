#include "postgres.h"

#include "storage/ipc.h"
#include "utils/timestamp.h"

#include "accounting/ai.h"
#include "model/cache.h"
#include "model/directory.h"
#include "model/shared_memory.h"

/* A statement with fewer look-ups does not touch the cache, or its lock. */
#define LOOKUPS_BEFORE_ATTACHING 8

/*
 * A column is loaded once a statement has made one look-up for this many of its tokens. A look-up
 * costs about five times as much as loading a token, and later queries gain from the load too.
 */
#define TOKENS_PER_LOOKUP_BEFORE_LOADING 16
#define LOOKUPS_BETWEEN_ATTEMPTS 256

/*
 * This process's mapping of a cached column. It is kept between statements, because mapping a large
 * column again would take longer than scanning it.
 */
typedef struct Mapping
{
    CacheEntry *entry;
    uint64 serial;
    dsm_segment *segment;
    uint32 holds; /* how many of the entry's users are in this process */
} Mapping;

typedef struct Hold
{
    Resident resident;
    MemoryContextCallback on_statement_end;
} Hold;

static Mapping mappings[CACHE_ENTRIES];

static void
release(void *argument)
{
    Mapping *mapping = argument;

    /* When the process exits, release_all may have released this hold already. */
    if (mapping->holds > 0)
    {
        mapping->holds--;
        pg_atomic_fetch_sub_u32(&mapping->entry->users, 1);
    }
}

static void
release_all(int code, Datum unused)
{
    for (int i = 0; i < CACHE_ENTRIES; i++)
        while (mappings[i].holds > 0)
            release(&mappings[i]);
}

static void
unmap(Mapping *mapping)
{
    dsm_segment *segment = mapping->segment;

    mapping->segment = NULL;
    if (segment != NULL)
        dsm_detach(segment);
}

static void
unmap_evicted(void)
{
    for (Mapping *mapping = mappings; mapping < mappings + CACHE_ENTRIES; mapping++)
        if (mapping->segment != NULL &&
            (mapping->entry->state == ENTRY_FREE || mapping->entry->serial != mapping->serial))
            unmap(mapping);
}

static Directory *
lock_and_tidy(void)
{
    static bool releases_at_exit;

    if (!releases_at_exit)
    {
        before_shmem_exit(release_all, 0);
        releases_at_exit = true;
    }

    Directory *directory = directory_lock();

    if (directory != NULL)
    {
        directory_trim(directory);
        unmap_evicted();
    }
    return directory;
}

static Mapping *
mapping_of(Directory *directory, CacheEntry *entry)
{
    Mapping *mapping = &mappings[entry - directory->entries];

    mapping->entry = entry;
    mapping->serial = entry->serial;
    return mapping;
}

/* The caller holds the directory's lock. The entry cannot be evicted until the statement ends. */
static void
attach(ModelColumn *column, Directory *directory, CacheEntry *entry)
{
    Hold *hold = MemoryContextAlloc(column->statement->memory, sizeof(Hold));
    Mapping *mapping = mapping_of(directory, entry);

    if (mapping->segment == NULL)
    {
        mapping->segment = dsm_attach(entry->handle);
        if (mapping->segment == NULL)
            elog(ERROR, "a segment of the sqldi cache has vanished");
        dsm_pin_mapping(mapping->segment);
    }
    pg_atomic_fetch_add_u32(&entry->users, 1);
    mapping->holds++;
    hold->on_statement_end.func = release;
    hold->on_statement_end.arg = mapping;
    MemoryContextRegisterResetCallback(column->statement->memory, &hold->on_statement_end);

    entry->uses++;
    entry->last_used_at = GetCurrentTimestamp();
    hold->resident = resident_at(dsm_segment_address(mapping->segment), entry->sizes);
    column->resident = &hold->resident;
}

/* Runs without the lock: the entry is loading, so nobody else touches it. */
static void
fill_and_publish(ModelColumn *column, Mapping *mapping)
{
    CacheEntry *entry = mapping->entry;

    mapping->segment = shared_memory_create(entry->bytes);
    if (mapping->segment == NULL)
        return;

    Resident resident = resident_at(dsm_segment_address(mapping->segment), entry->sizes);

    resident_fill(&resident, column, entry->sizes);

    Directory *directory = directory_lock();

    dsm_pin_segment(mapping->segment);
    entry->handle = dsm_segment_handle(mapping->segment);
    entry->loaded_at = entry->last_used_at = GetCurrentTimestamp();
    entry->state = ENTRY_READY;
    attach(column, directory, entry);
    directory_unlock(directory);
}

static void
load(ModelColumn *column)
{
    ResidentSizes sizes = resident_measure(column);
    Directory *directory = lock_and_tidy();

    /* Another process may have begun to load the column while this one measured it. */
    CacheEntry *entry = directory_find(directory, column);

    if (entry != NULL)
    {
        if (entry->state == ENTRY_READY)
            attach(column, directory, entry);
        directory_unlock(directory);
        return;
    }

    column->cannot_be_cached = true; /* so that a failed load is not tried again */
    entry = sizes.has_uncommitted_rows ? NULL : directory_reserve(directory, column, sizes);
    if (entry == NULL)
    {
        directory_unlock(directory);
        return;
    }

    Mapping *mapping = &mappings[entry - directory->entries];
    dsm_segment *evicted = mapping->segment;

    mapping_of(directory, entry)->segment = NULL;
    mapping->holds++;
    directory_unlock(directory);

    PG_TRY();
    {
        if (evicted != NULL)
            dsm_detach(evicted);
        fill_and_publish(column, mapping);
    }
    PG_FINALLY();
    {
        if (mapping->entry->state != ENTRY_READY)
            unmap(mapping);
        release(mapping);
    }
    PG_END_TRY();
}

static void
attach_or_load(ModelColumn *column, bool may_load)
{
    Directory *directory = lock_and_tidy();

    if (directory == NULL)
    {
        column->cannot_be_cached = true;
        return;
    }

    CacheEntry *entry = directory_find(directory, column);
    ResidentSizes at_least = {.count = column->token_count, .dimensions = column->dimensions};

    if (entry != NULL && entry->state == ENTRY_READY)
        attach(column, directory, entry);
    else if (entry == NULL && may_load)
        column->cannot_be_cached = !directory_could_fit(directory, resident_size(at_least));
    directory_unlock(directory);

    if (entry == NULL && may_load && !column->cannot_be_cached)
    {
        AiTimer timer = ai_time_step();

        load(column);
        ai_stop(&timer);
    }
}

void
cache_note_lookup(ModelColumn *column)
{
    if (column->resident != NULL || column->cannot_be_cached)
        return;
    column->lookups++;
    if (column->lookups == LOOKUPS_BEFORE_ATTACHING)
        attach_or_load(column, false);
    else if (column->lookups % LOOKUPS_BETWEEN_ATTEMPTS == 0)
        attach_or_load(column,
                       column->lookups >= column->token_count / TOKENS_PER_LOOKUP_BEFORE_LOADING);
}

const Resident *
cache_load(ModelColumn *column)
{
    if (column->resident == NULL && !column->cannot_be_cached)
        attach_or_load(column, true);
    return column->resident;
}
