/*
 * What the calls of one statement share: model columns, questions and the memory for their memos.
 *
 * All of it is thrown away when the snapshot or the role changes. So a statement sees one model
 * version, and a REVOKE takes effect with the next statement.
 */
#ifndef SQLDI_STATEMENT_H
#define SQLDI_STATEMENT_H

#include "lib/ilist.h"
#include "nodes/pg_list.h"

#include "kernels/kernels.h"

typedef struct Viewpoint
{
    LocalTransactionId transaction;
    TransactionId xmin;
    TransactionId xmax;
    uint32 running;
    CommandId command;
    Oid role;
} Viewpoint;

static inline bool
viewpoints_equal(const Viewpoint *a, const Viewpoint *b)
{
    return a->transaction == b->transaction && a->xmin == b->xmin && a->xmax == b->xmax &&
           a->running == b->running && a->command == b->command && a->role == b->role;
}

typedef struct Statement
{
    dlist_node link;
    MemoryContext owner;
    MemoryContextCallback on_owner_reset;
    Viewpoint viewpoint;

    /* Where the running call began. An error leaves this set, but ends that subtransaction. */
    SubTransactionId call_began_in;

    /* Goes up whenever the fields below are thrown away. */
    uint64 generation;
    MemoryContext memory;
    MemoryContext memo_memory; /* a bump allocator: no pfree */
    MemoryContext hold_memory; /* resetting it lets go of the shared cache */
    const Kernel *kernel;
    List *columns;   /* ModelColumn */
    List *readers;   /* ValueReader */
    List *questions; /* Question */
} Statement;

/*
 * Finds or creates the statement that lives in this memory context. Functions pass their fn_mcxt,
 * which is the same for all calls in a query.
 */
extern Statement *statement_in(MemoryContext owner);

/* Makes one that belongs to no query, and so never starts afresh. It lasts as long as the memory.
 */
extern void statement_init_keeper(Statement *keeper, MemoryContext memory);

/*
 * These enclose each call for a row. The first starts afresh if the snapshot or the role has
 * changed, as in a PL/pgSQL expression. All such expressions share a statement, and a call can run
 * a user's code, such as a domain's check. So it raises if another call is still using the
 * statement.
 */
extern void statement_begin_call(Statement *statement);

static inline void
statement_end_call(Statement *statement)
{
    statement->call_began_in = InvalidSubTransactionId;
}

/* Whether allocating this many more bytes would stay within work_mem. */
extern bool statement_has_room(const Statement *statement, Size bytes);

#endif
