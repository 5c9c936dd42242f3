#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "accounting/ai.h"
#include "accounting/books.h"
#include "accounting/meter.h"
#include "accounting/stopwatch.h"

static bool is_running;
static AccountKey payer;

/* Charges the CPU time since the stopwatch started. Returns the statement's account, or NULL. */
static Account *
charge(void)
{
    int64 cpu = stopwatch_stop();
    Account *statement = payer.subject ? ledger_account(STATEMENT_LEDGER, payer) : NULL;

    if (statement != NULL)
        account_add(statement, STATEMENT_CPU, cpu);
    account_add(books_database_account(), DATABASE_CPU, cpu);
    return statement;
}

void
meter_run_for(int64 query_id)
{
    if (is_running && payer.subject == query_id)
        return;
    if (is_running)
        charge();
    stopwatch_start();
    payer = (AccountKey){MyDatabaseId, GetUserId(), query_id};
    is_running = true;
}

static void
note_plan(Account *statement, int64 plan_id)
{
    int64 previous = account_get(statement, STATEMENT_PLAN);

    if (plan_id == previous)
        return;
    account_set(statement, STATEMENT_PLAN, plan_id);
    if (previous != 0)
        account_set(statement, STATEMENT_PLAN_CHANGED_AT, GetCurrentTimestamp());
}

void
meter_complete(int64 query_id, int64 plan_id)
{
    meter_run_for(query_id);
    payer.role = GetUserId(); /* pg_stat_statements also takes the role at the end */
    ai_flush();

    Account *statement = charge();

    is_running = false;
    if (statement != NULL)
    {
        account_add(statement, STATEMENT_CALLS, 1);
        note_plan(statement, plan_id);
    }
}

void
meter_stop(void)
{
    ai_flush();
    if (is_running)
        charge();
    is_running = false;
}
