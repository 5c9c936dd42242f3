/* A column's entry is the row that sqldi._resolve returns, after checking the caller's rights. */
#ifndef SQLDI_ENTRY_H
#define SQLDI_ENTRY_H

#include "access/htup.h"

#include "model/statement.h"

extern HeapTupleHeader entry_read(Oid object, const char *name);

/*
 * The same, from an earlier statement of the same epoch if there was one. Reading an entry takes
 * longer than a ranking does. The result is in the current memory context.
 */
extern HeapTupleHeader entry_for(const Statement *statement, Oid object, const char *name);

#endif
