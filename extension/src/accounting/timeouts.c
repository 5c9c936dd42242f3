#include "postgres.h"

#include "access/parallel.h"
#include "miscadmin.h"

#include "accounting/books.h"
#include "accounting/timeouts.h"
#include "compatibility.h"

static emit_log_hook_type next_emit_log;
static int lock_timeouts;
static int statement_timeouts;

/*
 * An error can be logged at any moment, so this touches only local counters. It skips parallel
 * workers, whose errors the leader raises again, and autovacuum, which is often cancelled.
 */
static void
count_timeout(ErrorData *error)
{
    if (error->elevel == ERROR && books_are_kept() && OidIsValid(MyDatabaseId) &&
        !IsParallelWorker() && !AmAutoVacuumWorkerProcess())
    {
        lock_timeouts += error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE;
        statement_timeouts += error->sqlerrcode == ERRCODE_QUERY_CANCELED;
    }
    if (next_emit_log)
        next_emit_log(error);
}

void
timeouts_watch(void)
{
    next_emit_log = emit_log_hook;
    emit_log_hook = count_timeout;
}

void
timeouts_flush(void)
{
    if (lock_timeouts == 0 && statement_timeouts == 0)
        return;

    Account *database = books_database_account();

    account_add(database, DATABASE_LOCK_TIMEOUTS, lock_timeouts);
    account_add(database, DATABASE_STATEMENT_TIMEOUTS, statement_timeouts);
    lock_timeouts = statement_timeouts = 0;
}
