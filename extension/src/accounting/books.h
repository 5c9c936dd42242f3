/*
 * The counters that accounting keeps in shared memory. They take about 3 MB, and last until the
 * server stops.
 */
#ifndef SQLDI_BOOKS_H
#define SQLDI_BOOKS_H

#include "tcop/cmdtag.h"

#include "accounting/clocks.h"
#include "accounting/ledger.h"
#include "accounting/outlines.h"
#include "settings.h"

#define STATEMENT_PAGES 1024
#define DATABASE_PAGES 128
#define AI_PAGES 128
#define UTILITY_RUNS 1024

/* The counters of each ledger. Times are in nanoseconds. */
enum
{
    STATEMENT_CALLS,
    STATEMENT_CPU,
    STATEMENT_PLAN,
    STATEMENT_PLAN_CHANGED_AT,
};

enum
{
    DATABASE_CPU,
    DATABASE_LOCK_TIMEOUTS,
    DATABASE_STATEMENT_TIMEOUTS,
    DATABASE_AI_CALLS,
    DATABASE_AI_ELAPSED,
};

enum
{
    AI_CALLS,
    AI_CACHE_HITS,
    AI_ELAPSED,
    AI_CPU,
};

typedef struct UtilityRun
{
    Oid database;
    Oid role;
    Oid relation;
    int pid;
    CommandTag command;
    bool succeeded;
    TimestampTz started_at;
    Times times;
} UtilityRun;

typedef struct Books
{
    LedgerPage statement_pages[STATEMENT_PAGES];
    LedgerPage database_pages[DATABASE_PAGES];
    LedgerPage ai_pages[AI_PAGES];
    OutlineShelf outline_shelves[OUTLINE_SHELVES];

    /* A ring: the newest run overwrites the oldest. */
    slock_t runs_lock;
    uint64 runs_ever;
    UtilityRun runs[UTILITY_RUNS];

    /* The CPU time of finished parallel workers, indexed by their leader's process number. */
    pg_atomic_uint64 worker_cpu[FLEXIBLE_ARRAY_MEMBER];
} Books;

/* NULL unless the library was preloaded. */
extern Books *books;

/*
 * Statements are keyed by database, role and query ID, databases by their OID alone, and AI calls
 * by database, role and AiFunction.
 */
#define STATEMENT_LEDGER ((Ledger) {books->statement_pages, STATEMENT_PAGES})
#define DATABASE_LEDGER ((Ledger) {books->database_pages, DATABASE_PAGES})
#define AI_LEDGER ((Ledger) {books->ai_pages, AI_PAGES})

extern void books_reserve(void);

static inline bool
books_are_kept(void)
{
    return books != NULL && settings_track_accounting;
}

extern Account *books_database_account(void);

/*
 * The CPU time of this session's finished parallel workers. It does not start at zero, so subtract
 * an earlier reading.
 */
extern int64 books_worker_cpu_clock(void);

/* Called by a parallel worker, once, before its leader learns that it has finished. */
extern void books_hand_cpu_to_leader(void);

#endif
