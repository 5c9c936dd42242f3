#include "postgres.h"

#include "catalog/index.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/timestamp.h"

#include "accounting/books.h"
#include "accounting/utilities.h"
#include "compatibility.h"

/* A command that names more relations than this is recorded without any relation. */
#define MAX_NAMED_RELATIONS 32

static bool is_running;
static UtilityRun running; /* its times are the clocks at the start */
static int relation_count;
static Oid relations[MAX_NAMED_RELATIONS];

static int64
session_cpu_clock(void)
{
    return own_cpu_clock() + books_worker_cpu_clock();
}

/*
 * An index is recorded as its table, as in PostgreSQL's progress views, because REINDEX
 * CONCURRENTLY changes the index's OID.
 */
static void
add_relation(const RangeVar *name)
{
    Oid named = name ? RangeVarGetRelid(name, NoLock, true) : InvalidOid;
    Oid table = OidIsValid(named) ? IndexGetRelation(named, true) : InvalidOid;
    Oid relation = OidIsValid(table) ? table : named;

    for (int i = 0; i < relation_count; i++)
        if (relations[i] == relation)
            return;
    relations[relation_count++] = relation;
}

static void
add_vacuumed_relations(List *names)
{
    if (names == NIL || list_length(names) > MAX_NAMED_RELATIONS)
        add_relation(NULL);
    else
        foreach_node (VacuumRelation, named, names)
            add_relation(named->relation);
}

bool
maintenance_begin(Node *statement)
{
    if (is_running)
        return false;
    relation_count = 0;
    if (IsA(statement, VacuumStmt))
        add_vacuumed_relations(((VacuumStmt *) statement)->rels);
    else if (IsA(statement, IndexStmt))
        add_relation(((IndexStmt *) statement)->relation);
    else if (IsA(statement, ReindexStmt))
        add_relation(((ReindexStmt *) statement)->relation);
    else if (IsA(statement, ClusterStmt))
        add_relation(((ClusterStmt *) statement)->relation);
    else if (IsA(statement, RefreshMatViewStmt))
        add_relation(((RefreshMatViewStmt *) statement)->relation);
    else
        return false;

    running = (UtilityRun){
        .database = MyDatabaseId,
        .role = GetUserId(),
        .pid = MyProcPid,
        .command = CreateCommandTag(statement),
        .started_at = GetCurrentTimestamp(),
        .times = {elapsed_clock(), session_cpu_clock()},
    };
    is_running = true;
    return true;
}

void
maintenance_end(bool succeeded)
{
    if (!is_running)
        return;

    UtilityRun run = running;

    is_running = false;
    run.succeeded = succeeded;
    run.times.cpu = session_cpu_clock() - run.times.cpu;
    run.times.elapsed = elapsed_clock() - run.times.elapsed;
    for (int i = 0; i < relation_count; i++)
    {
        run.relation = relations[i];
        SpinLockAcquire(&books->runs_lock);
        books->runs[books->runs_ever++ % UTILITY_RUNS] = run;
        SpinLockRelease(&books->runs_lock);
    }
}
