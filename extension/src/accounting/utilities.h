/* Records each maintenance command in shared memory, where a rollback cannot undo the record. */
#ifndef SQLDI_UTILITIES_H
#define SQLDI_UTILITIES_H

#include "nodes/nodes.h"

#include "accounting/books.h"

/* A command that names more is recorded as one that names none. */
#define MAX_NAMED_RELATIONS 32

typedef struct Maintenance
{
    struct Maintenance *outer;
    UtilityRun run; /* its times are the clocks at the start */
    int relation_count;
    Oid relations[MAX_NAMED_RELATIONS];
} Maintenance;

/* False if the statement is no maintenance command. Otherwise maintenance_end must follow. */
extern bool maintenance_begin(Maintenance *maintenance, Node *statement);

/* Ends the innermost command. Safe while an error is being handled. */
extern void maintenance_end(bool succeeded);

/* For a process that exits in the middle of its commands. */
extern void maintenance_abandon_all(void);

#endif
