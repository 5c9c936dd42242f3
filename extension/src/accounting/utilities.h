/* Records each maintenance command in shared memory, where a rollback cannot undo the record. */
#ifndef SQLDI_UTILITIES_H
#define SQLDI_UTILITIES_H

#include "nodes/nodes.h"

/*
 * False if the statement is no maintenance command, or a step of one, as when a concurrent REFRESH
 * analyzes its own temporary tables. Otherwise maintenance_end must follow.
 */
extern bool maintenance_begin(Node *statement);

/* Ends the command, if one is running. Safe while an error is being handled. */
extern void maintenance_end(bool succeeded);

#endif
