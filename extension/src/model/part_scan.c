#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "accounting/ai.h"
#include "compatibility.h"
#include "model/part_scan.h"
#include "model/vector_table.h"

#define MAX_COLUMNS (VOTES_EFFECTS + 1)
#define MAX_KEYS 3

typedef struct Shape
{
    const char *name;
    Oid types[MAX_COLUMNS + 1]; /* InvalidOid ends them */
} Shape;

static const Shape votes = {
    "votes", {INT8OID, INT8OID, INT2OID, INT2OID, INT4ARRAYOID, INT4ARRAYOID, FLOAT8ARRAYOID}};
static const Shape codes = {"codes", {INT8OID, INT8OID, INT4OID, INT2OID, TEXTOID}};
static const Shape items = {"items", {INT8OID, INT4OID, INT4OID, INT2OID, INT2OID, TEXTOID}};
static const Shape holdings = {"holdings", {INT8OID, INT2OID, INT2OID, TEXTOID, INT4ARRAYOID}};
static const Shape neighbors = {"neighbors",
                                {INT4OID, INT2OID, INT2OID, INT4ARRAYOID, INT4ARRAYOID}};

static const struct
{
    const Shape *shape;
    int count;
    AttrNumber columns[MAX_KEYS];
} indexes[] = {
    [VOTES_BY_CODE] = {&votes, 3, {VOTES_COLUMN_ID + 1, VOTES_SOURCE + 1, VOTES_CODE + 1}},
    [CODES_BY_TOKEN] = {&codes, 2, {CODES_COLUMN_ID + 1, CODES_TOKEN_HASH + 1}},
    [CODES_BY_CODE] = {&codes, 2, {CODES_COLUMN_ID + 1, CODES_CODE + 1}},
    [ITEMS_BY_TOKEN] = {&items, 2, {ITEMS_COLUMN_ID + 1, ITEMS_TOKEN_HASH + 1}},
    [ITEMS_BY_CODE] = {&items, 3, {ITEMS_COLUMN_ID + 1, ITEMS_CODE + 1, ITEMS_PARTNER + 1}},
    [HOLDINGS_BY_TOKEN] = {&holdings, 2, {HOLDINGS_COLUMN_ID + 1, HOLDINGS_TOKEN_HASH + 1}},
    [NEIGHBORS_BY_CODE] = {&neighbors,
                           3,
                           {NEIGHBORS_COLUMN_ID + 1, NEIGHBORS_CODE + 1, NEIGHBORS_PARTNER + 1}},
};

struct PartScan
{
    const ModelColumn *column;
    PartIndex by;
    int key_count;
    int column_count;
    Relation table;
    Relation index;
    IndexScanDesc entries;
    TupleTableSlot *row;
    MemoryContext row_memory;
};

static void
require(const ModelColumn *column, const Shape *shape, bool is_sound, const char *fault)
{
    if (!is_sound)
        column_report_damage(column, psprintf("Its table of %s %s.", shape->name, fault));
}

/* Returns the number of columns. */
static int
check_columns(const ModelColumn *column, const Shape *shape, Relation table)
{
    int count = 0;

    for (; OidIsValid(shape->types[count]); count++)
        require(column, shape,
                table->rd_rel->relkind == RELKIND_RELATION &&
                    count < RelationGetNumberOfAttributes(table) &&
                    TupleDescAttr(RelationGetDescr(table), count)->atttypid == shape->types[count],
                "has been changed");
    return count;
}

static void
set_key(ScanKey key, int place, Oid type, int64 value)
{
    if (type == INT2OID)
        ScanKeyInit(key, place + 1, BTEqualStrategyNumber, F_INT2EQ, Int16GetDatum(value));
    else if (type == INT4OID)
        ScanKeyInit(key, place + 1, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(value));
    else
        ScanKeyInit(key, place + 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(value));
}

PartScan *
part_scan_begin(const ModelColumn *column, Oid table, PartIndex by, int count)
{
    const Shape *shape = indexes[by].shape;
    PartScan *scan = palloc_object(PartScan);

    *scan = (PartScan){.column = column, .by = by, .key_count = count};
    scan->table = open_part_table(table);
    scan->column_count = check_columns(column, shape, scan->table);
    scan->index = open_integer_index(scan->table, indexes[by].count, indexes[by].columns);
    require(column, shape, scan->index != NULL, "has lost an index");
    scan->entries = begin_index_scan(scan->table, scan->index, GetActiveSnapshot(), count);
    scan->row = table_slot_create(scan->table, NULL);
    scan->row_memory =
        AllocSetContextCreate(CurrentMemoryContext, "sqldi part row", ALLOCSET_DEFAULT_SIZES);
    return scan;
}

bool
part_scan_visit(PartScan *scan, const int64 *values, PartVisitor visitor, void *argument)
{
    const Shape *shape = indexes[scan->by].shape;
    TupleTableSlot *row = scan->row;
    ScanKeyData keys[MAX_KEYS];
    bool goes_on = true;

    for (int i = 0; i < scan->key_count; i++)
        set_key(&keys[i], i, shape->types[indexes[scan->by].columns[i] - 1], values[i]);
    index_rescan(scan->entries, keys, scan->key_count, NULL, 0);
    while (goes_on && index_getnext_slot(scan->entries, ForwardScanDirection, row))
    {
        Datum fields[MAX_COLUMNS];

        CHECK_FOR_INTERRUPTS();
        slot_getsomeattrs(row, scan->column_count);
        for (int i = 0; i < scan->column_count; i++)
        {
            require(scan->column, shape, !row->tts_isnull[i] || i == VOTES_EFFECTS, "holds a NULL");
            fields[i] = row->tts_isnull[i] ? (Datum) 0 : row->tts_values[i];
        }

        MemoryContext caller = MemoryContextSwitchTo(scan->row_memory);

        goes_on = visitor(fields, argument);
        MemoryContextSwitchTo(caller);
        MemoryContextReset(scan->row_memory);
    }
    return goes_on;
}

void
part_scan_end(PartScan *scan)
{
    MemoryContextDelete(scan->row_memory);
    ExecDropSingleTupleTableSlot(scan->row);
    index_endscan(scan->entries);
    index_close(scan->index, NoLock);
    table_close(scan->table, NoLock);
    pfree(scan);
}

bool
part_scan(const ModelColumn *column, Oid table, PartIndex by, int count, const int64 *values,
          PartVisitor visitor, void *argument)
{
    PartScan *scan = part_scan_begin(column, table, by, count);

    ai_note_lookup();

    bool is_complete = part_scan_visit(scan, values, visitor, argument);

    part_scan_end(scan);
    return is_complete;
}
