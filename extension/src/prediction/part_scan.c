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
#include "model/vector_table.h"
#include "prediction/part_scan.h"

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

static const struct
{
    const Shape *shape;
    int count;
    AttrNumber columns[MAX_KEYS];
} indexes[] = {
    [VOTES_BY_CODE] = {&votes, 3, {VOTES_COLUMN_ID + 1, VOTES_SOURCE + 1, VOTES_CODE + 1}},
    [CODES_BY_TOKEN] = {&codes, 2, {CODES_COLUMN_ID + 1, CODES_TOKEN_HASH + 1}},
    [CODES_BY_CODE] = {&codes, 2, {CODES_COLUMN_ID + 1, CODES_CODE + 1}},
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

bool
part_scan(const ModelColumn *column, Oid table_id, PartIndex wanted, int count, const int64 *values,
          PartVisitor visitor, void *argument)
{
    const Shape *shape = indexes[wanted].shape;
    Relation table = open_part_table(table_id);
    int column_count = check_columns(column, shape, table);
    Relation index = open_integer_index(table, indexes[wanted].count, indexes[wanted].columns);
    ScanKeyData keys[MAX_KEYS];
    bool goes_on = true;

    require(column, shape, index != NULL, "has lost an index");
    ai_note_lookup();
    for (int i = 0; i < count; i++)
        set_key(&keys[i], i, shape->types[indexes[wanted].columns[i] - 1], values[i]);

    IndexScanDesc scan = begin_index_scan(table, index, GetActiveSnapshot(), count);
    TupleTableSlot *row = table_slot_create(table, NULL);
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "sqldi part row", ALLOCSET_DEFAULT_SIZES);

    index_rescan(scan, keys, count, NULL, 0);
    while (goes_on && index_getnext_slot(scan, ForwardScanDirection, row))
    {
        Datum fields[MAX_COLUMNS];

        CHECK_FOR_INTERRUPTS();
        slot_getsomeattrs(row, column_count);
        for (int i = 0; i < column_count; i++)
        {
            require(column, shape, !row->tts_isnull[i] || i == VOTES_EFFECTS, "holds a NULL");
            fields[i] = row->tts_isnull[i] ? (Datum) 0 : row->tts_values[i];
        }

        MemoryContext caller = MemoryContextSwitchTo(memory);

        goes_on = visitor(fields, argument);
        MemoryContextSwitchTo(caller);
        MemoryContextReset(memory);
    }
    MemoryContextDelete(memory);
    ExecDropSingleTupleTableSlot(row);
    index_endscan(scan);
    index_close(index, NoLock);
    table_close(table, NoLock);
    return goes_on;
}
