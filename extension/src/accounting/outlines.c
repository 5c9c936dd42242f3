#include "postgres.h"

#include "nodes/nodes.h"

#include "accounting/outlines.h"

static const struct
{
    NodeTag tag;
    const char *name;
} step_names[] = {
    {T_Append, "Append"},
    {T_BitmapAnd, "BitmapAnd"},
    {T_BitmapHeapScan, "Bitmap Heap Scan"},
    {T_BitmapIndexScan, "Bitmap Index Scan"},
    {T_BitmapOr, "BitmapOr"},
    {T_CteScan, "CTE Scan"},
    {T_CustomScan, "Custom Scan"},
    {T_ForeignScan, "Foreign Scan"},
    {T_FunctionScan, "Function Scan"},
    {T_Gather, "Gather"},
    {T_GatherMerge, "Gather Merge"},
    {T_Group, "Group"},
    {T_Hash, "Hash"},
    {T_HashJoin, "Hash Join"},
    {T_IncrementalSort, "Incremental Sort"},
    {T_IndexOnlyScan, "Index Only Scan"},
    {T_IndexScan, "Index Scan"},
    {T_Limit, "Limit"},
    {T_LockRows, "LockRows"},
    {T_Material, "Materialize"},
    {T_Memoize, "Memoize"},
    {T_MergeAppend, "Merge Append"},
    {T_MergeJoin, "Merge Join"},
    {T_ModifyTable, "Modify"},
    {T_NamedTuplestoreScan, "Named Tuplestore Scan"},
    {T_NestLoop, "Nested Loop"},
    {T_ProjectSet, "ProjectSet"},
    {T_RecursiveUnion, "Recursive Union"},
    {T_Result, "Result"},
    {T_SampleScan, "Sample Scan"},
    {T_SeqScan, "Seq Scan"},
    {T_SetOp, "SetOp"},
    {T_Sort, "Sort"},
    {T_SubqueryScan, "Subquery Scan"},
    {T_TableFuncScan, "Table Function Scan"},
    {T_TidRangeScan, "Tid Range Scan"},
    {T_TidScan, "Tid Scan"},
    {T_Unique, "Unique"},
    {T_ValuesScan, "Values Scan"},
    {T_WindowAgg, "WindowAgg"},
    {T_WorkTableScan, "WorkTable Scan"},
};

void
outlines_initialize(OutlineShelf *shelves)
{
    for (OutlineShelf *shelf = shelves; shelf < shelves + OUTLINE_SHELVES; shelf++)
    {
        SpinLockInit(&shelf->lock);
        shelf->oldest = 0;
        for (int i = 0; i < OUTLINES_PER_SHELF; i++)
            pg_atomic_init_u64(&shelf->identities[i], 0);
    }
}

static OutlineShelf *
shelf_of(OutlineShelf *shelves, int64 identity)
{
    return &shelves[(uint64) identity % OUTLINE_SHELVES];
}

/* No plan has the identity 0, which marks a free place. */
static int
place_of(OutlineShelf *shelf, int64 identity)
{
    for (int i = 0; i < OUTLINES_PER_SHELF && identity != 0; i++)
        if (pg_atomic_read_u64(&shelf->identities[i]) == (uint64) identity)
            return i;
    return -1;
}

bool
outline_is_kept(OutlineShelf *shelves, int64 identity)
{
    return place_of(shelf_of(shelves, identity), identity) >= 0;
}

void
outline_keep(OutlineShelf *shelves, int64 identity, const Outline *outline)
{
    OutlineShelf *shelf = shelf_of(shelves, identity);

    SpinLockAcquire(&shelf->lock);
    if (place_of(shelf, identity) < 0)
    {
        shelf->outlines[shelf->oldest] = *outline;
        pg_atomic_write_u64(&shelf->identities[shelf->oldest], identity);
        shelf->oldest = (shelf->oldest + 1) % OUTLINES_PER_SHELF;
    }
    SpinLockRelease(&shelf->lock);
}

bool
outline_look_up(OutlineShelf *shelves, int64 identity, Outline *copy)
{
    OutlineShelf *shelf = shelf_of(shelves, identity);

    SpinLockAcquire(&shelf->lock);

    int place = place_of(shelf, identity);

    if (place >= 0)
        *copy = shelf->outlines[place];
    SpinLockRelease(&shelf->lock);
    return place >= 0;
}

const char *
plan_step_name(PlanStep step)
{
    if (step.tag == T_Agg)
        return step.strategy == AGG_PLAIN    ? "Aggregate"
               : step.strategy == AGG_SORTED ? "GroupAggregate"
               : step.strategy == AGG_HASHED ? "HashAggregate"
                                             : "MixedAggregate";
    for (size_t i = 0; i < lengthof(step_names); i++)
        if (step_names[i].tag == step.tag)
            return step_names[i].name;
    return "Other";
}
