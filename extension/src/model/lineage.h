/* A partition or a child without a model of its own has that of its nearest ancestor. */
#ifndef SQLDI_LINEAGE_H
#define SQLDI_LINEAGE_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

/*
 * InvalidOid if there is none. The relations that the answer depends on are added to the list.
 * Without a snapshot, it reads the latest state.
 */
extern Oid nearest_with_model(Oid relation, Snapshot snapshot, List **relations);

#endif
