/* Where PostgreSQL 16, 17 and 18 differ. The rest of the code is written as if for the newest. */
#ifndef SQLDI_COMPATIBILITY_H
#define SQLDI_COMPATIBILITY_H

#include "common/hashfn.h"
#include "nodes/pg_list.h"

#if PG_VERSION_NUM >= 180000
#define begin_index_scan(table, index, snapshot, key_count)                                        \
    index_beginscan(table, index, snapshot, NULL, key_count, 0)
#define primary_key_of(table) RelationGetPrimaryKeyIndex(table, false)
#define pathkey_is_descending(pathkey) ((pathkey)->pk_cmptype == COMPARE_GT)
#define EXECUTOR_RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count
#define EXECUTOR_RUN_ARGUMENTS query, direction, count
#else
#define begin_index_scan(table, index, snapshot, key_count)                                        \
    index_beginscan(table, index, snapshot, key_count, 0)
#define primary_key_of(table) RelationGetPrimaryKeyIndex(table)
#define pathkey_is_descending(pathkey) ((pathkey)->pk_strategy == BTGreaterStrategyNumber)
#define EXECUTOR_RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count, bool once
#define EXECUTOR_RUN_ARGUMENTS query, direction, count, once
#endif

#if PG_VERSION_NUM >= 170000

#include "common/hashfn_unstable.h"
#include "storage/dsm_registry.h"
#include "storage/procnumber.h"

#define local_transaction_of(process) ((process)->vxid.lxid)

/* Whatever is acquired between these two is released by the second, even after an error. */
#define begin_attempt() BeginInternalSubTransaction(NULL)
#define roll_back_attempt() RollbackAndReleaseCurrentSubTransaction()

/* These hashes are never stored, so they may differ from one version to the next. */
#define hash_in_memory(data, length) fasthash32(data, length, 0)

#else

#include "postmaster/autovacuum.h"
#include "storage/backendid.h"

#define local_transaction_of(process) ((process)->lxid)
#define AmAutoVacuumWorkerProcess() IsAutoVacuumWorkerProcess()
#define BumpContextCreate GenerationContextCreate
#define pg_atomic_read_membarrier_u32(atomic) pg_atomic_fetch_add_u32(atomic, 0)

/* Backend IDs count from 1, and process numbers from 0. */
typedef int ProcNumber;
#define MyProcNumber (MyBackendId - 1)
#define ParallelLeaderProcNumber (ParallelLeaderBackendId - 1)

/* The outer loop runs once. It declares the state that foreach_current_index reads. */
#define foreach_item(type, item, list, read)                                                       \
    for (ForEachState item##__state = {(list), 0}; item##__state.i >= 0; item##__state.i = -1)     \
        for (type item; item##__state.i < list_length(item##__state.l) &&                          \
                        (item = read(list_nth_cell(item##__state.l, item##__state.i)), true);      \
             item##__state.i++)
#define foreach_ptr(type, item, list) foreach_item(type *, item, list, lfirst)
#define foreach_node(type, item, list) foreach_ptr (type, item, list)
#define foreach_oid(item, list) foreach_item(Oid, item, list, lfirst_oid)

static inline uint64
murmurhash64(uint64 word)
{
    word = (word ^ word >> 33) * UINT64CONST(0xff51afd7ed558ccd);
    word = (word ^ word >> 33) * UINT64CONST(0xc4ceb9fe1a85ec53);
    return word ^ word >> 33;
}

#define hash_in_memory(data, length) hash_bytes((const unsigned char *) (data), length)

/* These are in compatibility.c. */
extern void begin_attempt(void);
extern void roll_back_attempt(void);
extern void *GetNamedDSMSegment(const char *name, Size size, void (*initialize)(void *),
                                bool *found);
extern Oid get_rel_relam(Oid relation);

#endif

#endif
