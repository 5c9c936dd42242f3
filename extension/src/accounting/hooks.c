/*
 * The hooks that charge CPU time to statements. As in pg_stat_statements, a statement is top-level
 * if the client sent it, and nested if another statement runs it.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/queryjumble.h"
#include "optimizer/planner.h"
#include "storage/ipc.h"
#include "tcop/utility.h"
#include "utils/backend_status.h"

#include "accounting/ai.h"
#include "accounting/books.h"
#include "accounting/hooks.h"
#include "accounting/meter.h"
#include "accounting/plan_identity.h"
#include "accounting/timeouts.h"
#include "accounting/utilities.h"
#include "compatibility.h"

static planner_hook_type next_planner;
static ExecutorStart_hook_type next_start;
static ExecutorRun_hook_type next_run;
static ExecutorFinish_hook_type next_finish;
static ExecutorEnd_hook_type next_end;
static ProcessUtility_hook_type next_utility;

static int nesting;

static inline bool
is_metered(void)
{
    return nesting == 0 && books_are_kept() && !IsParallelWorker() && OidIsValid(MyDatabaseId);
}

/* Makes the call, and charges any statements that it runs to the statement with this ID. */
#define ON_BEHALF_OF(query_id, call)                                                               \
    do                                                                                             \
    {                                                                                              \
        if (is_metered())                                                                          \
            meter_run_for(query_id);                                                               \
        nesting++;                                                                                 \
        PG_TRY();                                                                                  \
        {                                                                                          \
            call;                                                                                  \
        }                                                                                          \
        PG_FINALLY();                                                                              \
        {                                                                                          \
            nesting--;                                                                             \
        }                                                                                          \
        PG_END_TRY();                                                                              \
    } while (0)

static PlannedStmt *
plan(Query *query, const char *text, int options, ParamListInfo parameters)
{
    PlannedStmt *volatile planned = NULL;

    ON_BEHALF_OF(query->queryId, planned = next_planner(query, text, options, parameters));
    return planned;
}

static void
top_level_mark(void *unused)
{
}

/*
 * The nesting depth alone does not tell whether a query is top-level: one that a function starts
 * may be run or ended later, for example by the commit. So a top-level query is marked when it
 * starts. The mark is a callback on its memory context, and is freed with the query.
 */
static void
mark_as_top_level(const QueryDesc *query)
{
    MemoryContext memory = query->estate->es_query_cxt;
    MemoryContextCallback *mark = MemoryContextAlloc(memory, sizeof(MemoryContextCallback));

    *mark = (MemoryContextCallback){.func = top_level_mark};
    MemoryContextRegisterResetCallback(memory, mark);
}

/* Returns the query's ID if it is a top-level statement, and otherwise 0. */
static int64
payer_of(const QueryDesc *query)
{
    for (MemoryContextCallback *mark = query->estate->es_query_cxt->reset_cbs; mark != NULL;
         mark = mark->next)
        if (mark->func == top_level_mark)
            return query->plannedstmt->queryId;
    return 0;
}

static void
start(QueryDesc *query, int flags)
{
    bool was_metered = is_metered();

    if (was_metered)
        meter_run_for(query->plannedstmt->queryId);
    next_start(query, flags);
    if (was_metered)
        mark_as_top_level(query);
}

static void
run(EXECUTOR_RUN_PARAMETERS)
{
    ON_BEHALF_OF(payer_of(query), next_run(EXECUTOR_RUN_ARGUMENTS));
}

static void
finish(QueryDesc *query)
{
    ON_BEHALF_OF(payer_of(query), next_finish(query));
}

static void
complete_with_plan(int64 query_id, const PlannedStmt *statement)
{
    Outline outline;
    int64 identity = plan_identity(statement, &outline);

    if (unlikely(!outline_is_kept(books->outline_shelves, identity)))
        outline_keep(books->outline_shelves, identity, &outline);
    meter_complete(query_id, identity);
}

static void
end(QueryDesc *query)
{
    const PlannedStmt *statement = query->plannedstmt;
    int64 query_id = is_metered() ? payer_of(query) : 0;

    next_end(query);
    if (query_id != 0)
        complete_with_plan(query_id, statement);
    else if (nesting == 0 && !IsParallelWorker())
        meter_stop();
}

static void
utility(PlannedStmt *statement, const char *text, bool is_read_only, ProcessUtilityContext context,
        ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *destination,
        QueryCompletion *completion)
{
    Node *command = statement->utilityStmt;

    /* What EXECUTE runs is charged to the prepared statement. */
    if (IsA(command, ExecuteStmt) || IsA(command, PrepareStmt))
    {
        next_utility(statement, text, is_read_only, context, parameters, environment, destination,
                     completion);
        return;
    }

    /* pg_stat_statements clears a utility statement's ID, and its hook may have run before ours. */
    volatile int64 query_id = statement->queryId ? statement->queryId : pgstat_get_my_query_id();
    volatile bool was_metered = is_metered();

    if (was_metered)
        meter_run_for(query_id);

    volatile bool is_maintenance =
        context != PROCESS_UTILITY_SUBCOMMAND && books_are_kept() && maintenance_begin(command);
    volatile bool succeeded = false;

    nesting++;
    PG_TRY();
    {
        next_utility(statement, text, is_read_only, context, parameters, environment, destination,
                     completion);
        succeeded = true;
    }
    PG_FINALLY();
    {
        nesting--;
        if (is_maintenance)
            maintenance_end(succeeded);
    }
    PG_END_TRY();
    if (was_metered)
        meter_complete(query_id, 0);
}

/*
 * Charges what is pending when a transaction ends, because a failed statement never reaches
 * ExecutorEnd. The meter keeps running for a procedure that commits and then goes on.
 */
static void
settle(void)
{
    if (proc_exit_inprogress)
        maintenance_end(false); /* A fatal error does not unwind the stack. */
    if (nesting == 0 || proc_exit_inprogress)
        meter_stop();
    timeouts_flush();
}

static void
on_transaction(XactEvent event, void *unused)
{
    if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT)
        settle();
    else if (event == XACT_EVENT_PARALLEL_COMMIT || event == XACT_EVENT_PARALLEL_ABORT)
    {
        ai_flush();
        if (books_are_kept())
            books_hand_cpu_to_leader();
    }
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId own, SubTransactionId parent, void *unused)
{
    if (event == SUBXACT_EVENT_ABORT_SUB)
        settle();
}

#define CHAIN(hook, next, standard, ours) (next = hook ? hook : standard, hook = ours)

void
accounting_hooks_install(void)
{
    if (!process_shared_preload_libraries_in_progress)
        return;
    EnableQueryId();
    books_reserve();
    timeouts_watch();
    CHAIN(planner_hook, next_planner, standard_planner, plan);
    CHAIN(ExecutorStart_hook, next_start, standard_ExecutorStart, start);
    CHAIN(ExecutorRun_hook, next_run, standard_ExecutorRun, run);
    CHAIN(ExecutorFinish_hook, next_finish, standard_ExecutorFinish, finish);
    CHAIN(ExecutorEnd_hook, next_end, standard_ExecutorEnd, end);
    CHAIN(ProcessUtility_hook, next_utility, standard_ProcessUtility, utility);
    RegisterXactCallback(on_transaction, NULL);
    RegisterSubXactCallback(on_subtransaction, NULL);
}
