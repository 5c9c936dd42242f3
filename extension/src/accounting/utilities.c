#include "postgres.h"

#include "catalog/index.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/timestamp.h"

#include "accounting/utilities.h"

static Maintenance *innermost;

static int64
session_cpu_clock(void)
{
    return own_cpu_clock() + books_worker_cpu_clock();
}

/* An index counts as its table, as in the progress views: a concurrent rebuild changes its OID. */
static void
add_relation(Maintenance *maintenance, const RangeVar *name)
{
    Oid named = name ? RangeVarGetRelid(name, NoLock, true) : InvalidOid;
    Oid table = OidIsValid(named) ? IndexGetRelation(named, true) : InvalidOid;
    Oid relation = OidIsValid(table) ? table : named;

    for (int i = 0; i < maintenance->relation_count; i++)
        if (maintenance->relations[i] == relation)
            return;
    maintenance->relations[maintenance->relation_count++] = relation;
}

static void
add_vacuumed_relations(Maintenance *maintenance, List *relations)
{
    if (relations == NIL || list_length(relations) > MAX_NAMED_RELATIONS)
        add_relation(maintenance, NULL);
    else
        foreach_node (VacuumRelation, named, relations)
            add_relation(maintenance, named->relation);
}

bool
maintenance_begin(Maintenance *maintenance, Node *statement)
{
    maintenance->relation_count = 0;
    if (IsA(statement, VacuumStmt))
        add_vacuumed_relations(maintenance, ((VacuumStmt *) statement)->rels);
    else if (IsA(statement, IndexStmt))
        add_relation(maintenance, ((IndexStmt *) statement)->relation);
    else if (IsA(statement, ReindexStmt))
        add_relation(maintenance, ((ReindexStmt *) statement)->relation);
    else if (IsA(statement, ClusterStmt))
        add_relation(maintenance, ((ClusterStmt *) statement)->relation);
    else if (IsA(statement, RefreshMatViewStmt))
        add_relation(maintenance, ((RefreshMatViewStmt *) statement)->relation);
    else
        return false;

    maintenance->run = (UtilityRun){
        .database = MyDatabaseId,
        .role = GetUserId(),
        .pid = MyProcPid,
        .command = CreateCommandTag(statement),
        .started_at = GetCurrentTimestamp(),
        .times = {elapsed_clock(), session_cpu_clock()},
    };
    maintenance->outer = innermost;
    innermost = maintenance;
    return true;
}

void
maintenance_end(bool succeeded)
{
    const Maintenance *ended = innermost;
    UtilityRun run = ended->run;

    innermost = ended->outer;
    run.succeeded = succeeded;
    run.times.cpu = session_cpu_clock() - run.times.cpu;
    run.times.elapsed = elapsed_clock() - run.times.elapsed;
    for (int i = 0; i < ended->relation_count; i++)
    {
        run.relation = ended->relations[i];
        SpinLockAcquire(&books->runs_lock);
        books->runs[books->runs_ever++ % UTILITY_RUNS] = run;
        SpinLockRelease(&books->runs_lock);
    }
}

/* A fatal error does not unwind the stack, so the commands are still there. */
void
maintenance_abandon_all(void)
{
    while (innermost != NULL)
        maintenance_end(false);
}
