#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compatibility.h"
#include "model/statement.h"
#include "settings.h"

/* Small, so that the last block cannot overshoot work_mem by much. */
#define MEMO_MAX_BLOCK_SIZE (64 * 1024)

static dlist_head open_statements = DLIST_STATIC_INIT(open_statements);

/*
 * A viewpoint identifies a snapshot without copying it. While xmax stays the same, running
 * transactions can only end, so their count changes whenever their list does.
 */
static inline Viewpoint
current_viewpoint(void)
{
    if (!ActiveSnapshotSet())
        elog(ERROR, "cannot score without a snapshot");

    Snapshot snapshot = GetActiveSnapshot();

    return (Viewpoint){
        .transaction = local_transaction_of(MyProc),
        .xmin = snapshot->xmin,
        .xmax = snapshot->xmax,
        .running = snapshot->xcnt + snapshot->subxcnt,
        .command = snapshot->curcid,
        .role = GetUserId(),
    };
}

static MemoryContext
create_memo_memory(MemoryContext parent)
{
    return BumpContextCreate(parent, "sqldi memos", 0, ALLOCSET_DEFAULT_INITSIZE,
                             MEMO_MAX_BLOCK_SIZE);
}

static void
start_afresh(Statement *statement, Viewpoint viewpoint)
{
    statement->generation++;
    statement->columns = statement->readers = statement->questions = NIL;
    statement->viewpoint = (Viewpoint){0};
    MemoryContextReset(statement->memory);
    statement->memo_memory = create_memo_memory(statement->memory);
    statement->hold_memory = statement->memory;
    statement->kernel = settings_kernel();
    statement->viewpoint = viewpoint;
}

static pg_noinline void
require_no_call(Statement *statement, LocalTransactionId transaction)
{
    if (statement->viewpoint.transaction == transaction &&
        SubTransactionIsActive(statement->call_began_in))
        ereport(ERROR, errcode(ERRCODE_INVALID_RECURSION),
                errmsg("a value was scored while another was being read"),
                errhint("Do not score values in a check or a cast that scoring itself needs."));
    statement_end_call(statement);
}

static inline void
revalidate(Statement *statement)
{
    Viewpoint now = current_viewpoint();

    if (unlikely(statement->call_began_in != InvalidSubTransactionId))
        require_no_call(statement, now.transaction);
    if (unlikely(!viewpoints_equal(&now, &statement->viewpoint)))
        start_afresh(statement, now);
}

static void
forget_statement(void *statement)
{
    dlist_delete(&((Statement *) statement)->link);
}

Statement *
statement_in(MemoryContext owner)
{
    dlist_iter iter;
    Statement *statement;

    dlist_foreach (iter, &open_statements)
    {
        statement = dlist_container(Statement, link, iter.cur);
        if (statement->owner == owner)
        {
            revalidate(statement);
            return statement;
        }
    }

    statement = MemoryContextAllocZero(owner, sizeof(Statement));
    statement->owner = owner;
    statement->memory = AllocSetContextCreate(owner, "sqldi statement", ALLOCSET_SMALL_SIZES);
    statement->on_owner_reset.func = forget_statement;
    statement->on_owner_reset.arg = statement;
    MemoryContextRegisterResetCallback(owner, &statement->on_owner_reset);
    dlist_push_head(&open_statements, &statement->link);
    start_afresh(statement, current_viewpoint());
    return statement;
}

void
statement_init_keeper(Statement *keeper, MemoryContext memory)
{
    *keeper = (Statement){
        .memory = memory,
        .memo_memory = create_memo_memory(memory),
        .hold_memory = AllocSetContextCreate(memory, "sqldi holds", ALLOCSET_SMALL_SIZES),
    };
}

void
statement_begin_call(Statement *statement)
{
    revalidate(statement);
    statement->call_began_in = GetCurrentSubTransactionId();
}

bool
statement_has_room(const Statement *statement, Size bytes)
{
    return MemoryContextMemAllocated(statement->memory, true) + bytes <= (Size) work_mem * 1024;
}
