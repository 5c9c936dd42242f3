/* The SQL side of accounting. Without pg_read_all_stats, a role sees only its own work. */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "accounting/ai.h"
#include "accounting/books.h"
#include "accounting/cpu_busy.h"
#include "version.h"

#define MAX_COLUMNS 8

static bool
may_see_all(void)
{
    return has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
}

static bool
may_see(Oid role)
{
    return may_see_all() || has_privs_of_role(GetUserId(), role);
}

static Datum
milliseconds(int64 nanoseconds)
{
    return Float8GetDatum((double) nanoseconds / NS_PER_MS);
}

/* The rows are filled by position, so the SQL must declare the columns that this library knows. */
static void
start_rows(FunctionCallInfo fcinfo)
{
    version_require_match();
    InitMaterializedSRF(fcinfo, 0);
}

static void
return_row(FunctionCallInfo fcinfo, Datum *values, bool *nulls)
{
    bool no_nulls[MAX_COLUMNS] = {0};
    ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls ? nulls : no_nulls);
}

static void
return_statement(FunctionCallInfo fcinfo, Account *account)
{
    int64 plan = account_get(account, STATEMENT_PLAN);
    TimestampTz changed_at = account_get(account, STATEMENT_PLAN_CHANGED_AT);
    Datum values[] = {
        ObjectIdGetDatum(account->key.database),
        ObjectIdGetDatum(account->key.role),
        Int64GetDatum(account->key.subject),
        Int64GetDatum(account_get(account, STATEMENT_CALLS)),
        milliseconds(account_get(account, STATEMENT_CPU)),
        Int64GetDatum(plan),
        TimestampTzGetDatum(changed_at),
        TimestampTzGetDatum(account->opened_at),
    };
    bool nulls[lengthof(values)] = {[5] = plan == 0, [6] = changed_at == 0};

    return_row(fcinfo, values, nulls);
}

static void
return_ai_function(FunctionCallInfo fcinfo, Account *account)
{
    Datum values[] = {
        ObjectIdGetDatum(account->key.database),
        ObjectIdGetDatum(account->key.role),
        CStringGetTextDatum(ai_function_name(account->key.subject)),
        Int64GetDatum(account_get(account, AI_CALLS)),
        Int64GetDatum(account_get(account, AI_CACHE_HITS)),
        milliseconds(account_get(account, AI_ELAPSED)),
        milliseconds(account_get(account, AI_CPU)),
        TimestampTzGetDatum(account->opened_at),
    };

    return_row(fcinfo, values, NULL);
}

static void
return_accounts(FunctionCallInfo fcinfo, Ledger ledger, void (*give)(FunctionCallInfo, Account *))
{
    int count;
    Account *accounts = ledger_copy(ledger, &count);

    for (int i = 0; i < count; i++)
        if (may_see(accounts[i].key.role))
            give(fcinfo, &accounts[i]);
    pfree(accounts);
}

PG_FUNCTION_INFO_V1(sqldi_is_preloaded);

Datum
sqldi_is_preloaded(PG_FUNCTION_ARGS)
{
    PG_RETURN_BOOL(books != NULL);
}

PG_FUNCTION_INFO_V1(sqldi_accounted_statements);

Datum
sqldi_accounted_statements(PG_FUNCTION_ARGS)
{
    start_rows(fcinfo);
    if (books_are_kept())
        return_accounts(fcinfo, STATEMENT_LEDGER, return_statement);
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(sqldi_plan_steps);

/* An outline does not say whose plan it was, so it is only for those who may see all. */
Datum
sqldi_plan_steps(PG_FUNCTION_ARGS)
{
    Outline outline;

    start_rows(fcinfo);
    if (!books_are_kept() || !may_see_all() ||
        !outline_look_up(books->outline_shelves, PG_GETARG_INT64(0), &outline))
        PG_RETURN_VOID();
    for (int i = 0; i < Min(outline.step_count, STEPS_PER_OUTLINE); i++)
    {
        PlanStep step = outline.steps[i];
        Datum values[] = {
            Int32GetDatum(step.depth),
            CStringGetTextDatum(plan_step_name(step)),
            ObjectIdGetDatum(step.relation),
            Int32GetDatum(outline.step_count),
        };

        return_row(fcinfo, values, NULL);
    }
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(sqldi_accounted_ai_functions);

Datum
sqldi_accounted_ai_functions(PG_FUNCTION_ARGS)
{
    start_rows(fcinfo);
    if (books_are_kept())
        return_accounts(fcinfo, AI_LEDGER, return_ai_function);
    PG_RETURN_VOID();
}

/* The totals cover all roles' work, so they are NULL for a role without pg_read_all_stats. */
static void
return_database(FunctionCallInfo fcinfo, Oid database)
{
    Account account = ledger_look_up(DATABASE_LEDGER, (AccountKey){.database = database});
    Datum values[] = {
        ObjectIdGetDatum(database),
        milliseconds(account_get(&account, DATABASE_CPU)),
        Int64GetDatum(account_get(&account, DATABASE_LOCK_TIMEOUTS)),
        Int64GetDatum(account_get(&account, DATABASE_STATEMENT_TIMEOUTS)),
        Int64GetDatum(account_get(&account, DATABASE_AI_CALLS)),
        milliseconds(account_get(&account, DATABASE_AI_ELAPSED)),
        TimestampTzGetDatum(account.complete_since),
    };
    bool nulls[lengthof(values)] = {0};

    memset(&nulls[1], !may_see_all(), lengthof(values) - 1);
    return_row(fcinfo, values, nulls);
}

PG_FUNCTION_INFO_V1(sqldi_accounted_databases);

Datum
sqldi_accounted_databases(PG_FUNCTION_ARGS)
{
    start_rows(fcinfo);
    if (!books_are_kept())
        PG_RETURN_VOID();

    Relation databases = table_open(DatabaseRelationId, AccessShareLock);
    TableScanDesc scan = table_beginscan_catalog(databases, 0, NULL);

    for (HeapTuple row; (row = heap_getnext(scan, ForwardScanDirection)) != NULL;)
        return_database(fcinfo, ((Form_pg_database) GETSTRUCT(row))->oid);
    table_endscan(scan);
    table_close(databases, AccessShareLock);
    PG_RETURN_VOID();
}

static void
return_run(FunctionCallInfo fcinfo, const UtilityRun *run)
{
    Datum values[] = {
        ObjectIdGetDatum(run->database),
        Int32GetDatum(run->pid),
        CStringGetTextDatum(GetCommandTagName(run->command)),
        ObjectIdGetDatum(run->relation),
        TimestampTzGetDatum(run->started_at),
        milliseconds(run->times.elapsed),
        milliseconds(run->times.cpu),
        BoolGetDatum(run->succeeded),
    };
    bool nulls[lengthof(values)] = {[3] = !OidIsValid(run->relation)};

    return_row(fcinfo, values, nulls);
}

PG_FUNCTION_INFO_V1(sqldi_accounted_utilities);

Datum
sqldi_accounted_utilities(PG_FUNCTION_ARGS)
{
    start_rows(fcinfo);
    if (!books_are_kept())
        PG_RETURN_VOID();
    for (uint64 place = 0; place < UTILITY_RUNS; place++)
    {
        SpinLockAcquire(&books->runs_lock);

        bool is_filled = place < books->runs_ever;
        UtilityRun run = books->runs[place];

        SpinLockRelease(&books->runs_lock);
        if (is_filled && may_see(run.role))
            return_run(fcinfo, &run);
    }
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(sqldi_cpu_clock);

Datum
sqldi_cpu_clock(PG_FUNCTION_ARGS)
{
    CpuBusy busy;

    start_rows(fcinfo);
    if (may_see_all() && cpu_busy_read("", &busy))
        return_row(fcinfo, (Datum[]){Float8GetDatum(busy.seconds), Float8GetDatum(busy.cpus)},
                   NULL);
    PG_RETURN_VOID();
}
