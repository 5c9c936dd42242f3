/* Records each maintenance command in shared memory, where a rollback cannot undo the record. */
#ifndef SQLDI_UTILITIES_H
#define SQLDI_UTILITIES_H

#include "nodes/nodes.h"

/*
 * Starts recording a maintenance command, and returns true; maintenance_end must then follow.
 * Returns false for other statements, and for a step inside a running command, such as the ANALYZE
 * that a concurrent REFRESH runs.
 */
extern bool maintenance_begin(Node *statement);

/* Ends the command, if one is running. Safe while an error is being handled. */
extern void maintenance_end(bool succeeded);

#endif
