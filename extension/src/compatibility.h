/* Where PostgreSQL 17 and 18 differ. */
#ifndef SQLDI_COMPATIBILITY_H
#define SQLDI_COMPATIBILITY_H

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

#endif
