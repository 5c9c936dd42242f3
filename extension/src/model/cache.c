#include "postgres.h"

#include "storage/ipc.h"
#include "utils/timestamp.h"

#include "accounting/ai.h"
#include "model/arena.h"
#include "model/cache.h"
#include "model/directory.h"

/* A statement with fewer look-ups does not touch the cache, or its lock. */
#define LOOKUPS_BEFORE_ATTACHING 8

/*
 * A column is loaded once a statement has made one look-up for this many of its tokens. A look-up
 * costs about five times as much as loading a token, and later queries gain from the load too.
 */
#define TOKENS_PER_LOOKUP_BEFORE_LOADING 16
#define LOOKUPS_BETWEEN_ATTEMPTS 256

/* This process's use of an entry. */
typedef struct Claim
{
    CacheEntry *entry;
    uint32 holds; /* how many of the entry's users are in this process */
} Claim;

typedef struct Hold
{
    Resident resident;
    ModelColumn *column;
    Claim *claim;
    MemoryContextCallback on_statement_end;
} Hold;

static Claim claims[CACHE_ENTRIES];

static void
release(void *argument)
{
    Claim *claim = argument;
    CacheEntry *entry = claim->entry;

    /* When the process exits, release_all may have released this hold already. */
    if (claim->holds == 0)
        return;

    /* This load has failed. Its range is ours only until we let go, so it is freed first. */
    if (entry->state == ENTRY_LOADING)
        arena_free(entry->offset, entry->bytes);
    claim->holds--;
    pg_atomic_fetch_sub_u32(&entry->users, 1);
}

/* The column of a row model outlives its hold. Its next look-up attaches it again. */
static void
end_hold(void *argument)
{
    Hold *hold = argument;

    hold->column->resident = NULL;
    hold->column->lookups = LOOKUPS_BEFORE_ATTACHING - 1;
    release(hold->claim);
}

static void
release_all(int code, Datum unused)
{
    for (int i = 0; i < CACHE_ENTRIES; i++)
        while (claims[i].holds > 0)
            release(&claims[i]);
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
        directory_trim(directory);
    return directory;
}

/* Records that one of the entry's users is in this process. */
static Claim *
claim_entry(Directory *directory, CacheEntry *entry)
{
    Claim *claim = &claims[entry - directory->entries];

    claim->entry = entry;
    claim->holds++;
    return claim;
}

/* The caller holds the directory's lock. The entry cannot be evicted until the statement ends. */
static void
attach(ModelColumn *column, Directory *directory, CacheEntry *entry)
{
    char *memory = arena_address(entry->offset, entry->bytes);

    if (memory == NULL)
    {
        column->cannot_be_cached = true;
        return;
    }

    Hold *hold = MemoryContextAlloc(column->statement->hold_memory, sizeof(Hold));

    pg_atomic_fetch_add_u32(&entry->users, 1);
    hold->column = column;
    hold->claim = claim_entry(directory, entry);
    hold->on_statement_end.func = end_hold;
    hold->on_statement_end.arg = hold;
    MemoryContextRegisterResetCallback(column->statement->hold_memory, &hold->on_statement_end);

    entry->uses++;
    entry->last_used_at = GetCurrentTimestamp();
    hold->resident = resident_at(memory, entry->sizes);
    column->resident = &hold->resident;
}

/* Runs without the lock: the entry is loading, so nobody else touches its range. */
static void
fill_and_publish(ModelColumn *column, CacheEntry *entry)
{
    char *memory = arena_address(entry->offset, entry->bytes);

    if (memory == NULL || !arena_allocate(entry->offset, entry->bytes))
        return;

    Resident resident = resident_at(memory, entry->sizes);

    resident_fill(&resident, column, entry->sizes);

    Directory *directory = directory_lock();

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

    Claim *claim = claim_entry(directory, entry);

    directory_unlock(directory);
    PG_TRY();
    {
        fill_and_publish(column, entry);
    }
    PG_FINALLY();
    {
        release(claim);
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
    ResidentSizes at_least = {.count = column->token_count,
                              .dimensions = column->dimensions,
                              .is_working = column->reads_working};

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
