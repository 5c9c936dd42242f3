/*
 * What the calls of one statement share: model columns, questions and the memory for their memos.
 *
 * Nothing here outlives the snapshot and the role that it was read under. That is what gives a
 * statement one model version, and what makes a revoke take effect at the next one.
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

typedef struct Statement
{
    dlist_node link;
    MemoryContext owner;
    MemoryContextCallback on_owner_reset;
    Viewpoint viewpoint;

    /* Goes up whenever the fields below are thrown away. */
    uint64 generation;
    MemoryContext memory;
    MemoryContext memo_memory; /* a bump allocator: no pfree */
    const Kernel *kernel;
    List *columns;   /* ModelColumn */
    List *readers;   /* ValueReader */
    List *questions; /* Question */
} Statement;

/* All call sites of a query have the same fn_mcxt, so that identifies it. */
extern Statement *statement_in(MemoryContext owner);

/* Starts afresh if the snapshot or the role has changed, as in a PL/pgSQL expression. */
extern void statement_revalidate(Statement *statement);

/* Whether so many more bytes would stay within work_mem. */
extern bool statement_has_room(const Statement *statement, Size bytes);

#endif
