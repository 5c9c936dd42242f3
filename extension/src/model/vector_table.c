#include "postgres.h"

#include "access/genam.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "accounting/ai.h"
#include "compatibility.h"
#include "model/novel.h"
#include "model/unit_vector.h"
#include "model/vector_table.h"

/* Reading a row through the index costs about as much as passing over this many. */
#define ROWS_PER_INDEXED_ROW 8

/* The table's columns, as sqldi._stage_model creates them. */
enum
{
    TOKEN_HASH = 1,
    ROWS,
    COLUMN_ID,
    TOKEN,
    EMBEDDING,
    WORKING,
};

/* What follows the length word of a pgvector value. */
typedef struct VectorBody
{
    int16 dimensions;
    int16 unused;
    float values[FLEXIBLE_ARRAY_MEMBER];
} VectorBody;

static Form_pg_attribute
attribute(Relation table, AttrNumber number)
{
    return TupleDescAttr(RelationGetDescr(table), number - 1);
}

/* A dropped column has no type, but keeps its length. The vector's size is checked per row. */
static bool
has_expected_columns(Relation table)
{
    return table->rd_rel->relkind == RELKIND_RELATION &&
           RelationGetNumberOfAttributes(table) >= WORKING &&
           attribute(table, TOKEN_HASH)->atttypid == INT8OID &&
           attribute(table, ROWS)->atttypid == INT8OID &&
           attribute(table, COLUMN_ID)->atttypid == INT2OID &&
           attribute(table, TOKEN)->atttypid == TEXTOID &&
           attribute(table, EMBEDDING)->attlen == -1 &&
           !attribute(table, EMBEDDING)->attisdropped && attribute(table, WORKING)->attlen == -1 &&
           !attribute(table, WORKING)->attisdropped;
}

/*
 * The lock is held until the transaction ends, so the version cannot be dropped in mid-statement.
 */
Relation
open_part_table(Oid id)
{
    Relation table = try_table_open(id, AccessShareLock);

    if (table == NULL)
        ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                errmsg("the model version that this statement sees has been removed"),
                errhint("Retry the transaction."));
    return table;
}

static Relation
open_table(const ModelColumn *column)
{
    Relation table = open_part_table(column->vector_table);

    if (!has_expected_columns(table))
        column_report_damage(column, "The columns of its vector table have been changed.");
    return table;
}

static bool
is_integer_index(Relation index, int count, const AttrNumber *columns)
{
    Form_pg_index form = index->rd_index;

    if (index->rd_rel->relam != BTREE_AM_OID || !form->indisvalid || form->indnkeyatts != count)
        return false;
    for (int i = 0; i < count; i++)
        if (form->indkey.values[i] != columns[i] || index->rd_opfamily[i] != INTEGER_BTREE_FAM_OID)
            return false;
    return RelationGetIndexPredicate(index) == NIL;
}

Relation
open_integer_index(Relation table, int count, const AttrNumber *columns)
{
    foreach_oid (id, RelationGetIndexList(table))
    {
        Relation index = index_open(id, AccessShareLock);

        if (is_integer_index(index, count, columns))
            return index;
        index_close(index, AccessShareLock);
    }
    return NULL;
}

static Relation
open_token_index(const ModelColumn *column, Relation table)
{
    Relation index = open_integer_index(table, 2, (AttrNumber[]){COLUMN_ID, TOKEN_HASH});

    if (index == NULL)
        column_report_damage(column, "Its vector table has lost its index.");
    return index;
}

static Datum
required(const ModelColumn *column, TupleTableSlot *row, AttrNumber number)
{
    bool is_null;
    Datum value = slot_getattr(row, number, &is_null);

    if (is_null)
        column_report_damage(column, "Its vector table holds a NULL.");
    return value;
}

static void
copy_vector(const ModelColumn *column, Datum value, int dimensions, float *vector)
{
    Bytes stored = bytes_of_varlena(value);
    Size size = dimensions * sizeof(float);

    if (stored.length != offsetof(VectorBody, values) + size)
        column_report_damage(column, "Its vector table holds a vector of the wrong size.");
    memcpy(vector, stored.data + offsetof(VectorBody, values), size);
}

static void
read_working_vector(const ModelColumn *column, TupleTableSlot *row, float *vector)
{
    bool is_novel;
    Datum learned = slot_getattr(row, WORKING, &is_novel);

    if (is_novel)
        novel_vector(column, bytes_of_varlena(required(column, row, TOKEN)),
                     DatumGetInt64(required(column, row, ROWS)), vector);
    else
        copy_vector(column, learned, column->dimensions - 1, vector);
    vector[column->dimensions - 1] = 0;
}

static void
read_vector(const ModelColumn *column, TupleTableSlot *row, float *unit)
{
    if (column->reads_working)
    {
        read_working_vector(column, row, unit);
        return;
    }
    copy_vector(column, required(column, row, EMBEDDING), column->dimensions, unit);
    if (!unit_vector(unit, column->dimensions, unit))
        column_report_damage(column, "Its vector table holds a vector without a direction.");
}

static IndexScanDesc
begin_column_scan(const ModelColumn *column, Relation table, Relation index)
{
    IndexScanDesc scan = begin_index_scan(table, index, GetActiveSnapshot(), 1);
    ScanKeyData key;

    ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT2EQ, Int16GetDatum(column->id));
    index_rescan(scan, &key, 1, NULL, 0);
    return scan;
}

/* Without this check, a truncated vector table would silently score every value as unknown. */
static void
require_rows(const ModelColumn *column, Relation table, Relation index, TupleTableSlot *row)
{
    IndexScanDesc scan = begin_column_scan(column, table, index);

    if (!index_getnext_slot(scan, ForwardScanDirection, row))
        column_report_damage(column, "Its vector table has lost its rows.");
    index_endscan(scan);
}

bool
vector_table_find(ModelColumn *column, Bytes token, float *unit, int64 *rows)
{
    Relation table = open_table(column);
    Relation index = open_token_index(column, table);
    TupleTableSlot *row = table_slot_create(table, NULL);
    ScanKeyData keys[2];
    bool found = false;

    ai_note_lookup();

    /* The same hash as hashtextextended(token, 0). */
    ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_INT2EQ, Int16GetDatum(column->id));
    ScanKeyInit(&keys[1], 2, BTEqualStrategyNumber, F_INT8EQ,
                hash_any_extended((const unsigned char *) token.data, token.length, 0));

    IndexScanDesc scan = begin_index_scan(table, index, GetActiveSnapshot(), 2);

    index_rescan(scan, keys, 2, NULL, 0);
    while (!found && index_getnext_slot(scan, ForwardScanDirection, row))
    {
        CHECK_FOR_INTERRUPTS();
        found = bytes_equal(bytes_of_varlena(required(column, row, TOKEN)), token);
    }
    if (found)
    {
        read_vector(column, row, unit);
        *rows = DatumGetInt64(required(column, row, ROWS));
    }
    else if (!column->has_shown_rows && column->token_count > 0)
        require_rows(column, table, index, row);
    column->has_shown_rows = true;

    index_endscan(scan);
    ExecDropSingleTupleTableSlot(row);
    index_close(index, NoLock);
    table_close(table, NoLock);
    return found;
}

/* Replaces `best` with each equal token of the index that is to be preferred. */
static void
find_equal_in(const ModelColumn *column, Relation table, Relation index, Datum wanted,
              StoredToken *best)
{
    IndexScanDesc scan = begin_index_scan(table, index, GetActiveSnapshot(), 1);
    TupleTableSlot *row = table_slot_create(table, NULL);
    Oid collation = index->rd_indcollation[0];
    ScanKeyData key;

    ScanKeyEntryInitialize(&key, 0, 1, HTEqualStrategyNumber, InvalidOid, collation, F_TEXTEQ,
                           wanted);
    index_rescan(scan, &key, 1, NULL, 0);
    while (index_getnext_slot(scan, ForwardScanDirection, row))
    {
        Datum token = required(column, row, TOKEN);
        int64 rows = DatumGetInt64(required(column, row, ROWS));

        CHECK_FOR_INTERRUPTS();
        if (DatumGetInt16(required(column, row, COLUMN_ID)) != column->id ||
            !DatumGetBool(DirectFunctionCall2Coll(texteq, collation, token, wanted)))
            continue;
        if (best->token.data == NULL || rows > best->rows ||
            (rows == best->rows && bytes_compare(bytes_of_varlena(token), best->token) < 0))
            *best = (StoredToken){
                .token = bytes_copy(bytes_of_varlena(token), CurrentMemoryContext), .rows = rows};
    }
    index_endscan(scan);
    ExecDropSingleTupleTableSlot(row);
}

Bytes
vector_table_find_equal(const ModelColumn *column, Bytes token, Oid collation)
{
    Relation table = open_table(column);
    Datum wanted = PointerGetDatum(cstring_to_text_with_len(token.data, token.length));
    StoredToken best = {0};

    foreach_oid (id, RelationGetIndexList(table))
    {
        Relation index = index_open(id, AccessShareLock);

        if (index->rd_rel->relam == HASH_AM_OID && index->rd_index->indisvalid &&
            index->rd_index->indkey.values[0] == TOKEN && index->rd_opcintype[0] == TEXTOID &&
            index->rd_indcollation[0] == collation)
            find_equal_in(column, table, index, wanted, &best);
        index_close(index, NoLock);
    }
    table_close(table, NoLock);
    return best.token;
}

typedef struct Visit
{
    const ModelColumn *column;
    TupleTableSlot *row;
    float *unit; /* NULL if vectors are not wanted */
    MemoryContext memory;
    TokenVisitor visitor;
    void *argument;
    int64 count;
} Visit;

static bool
is_own_write(TupleTableSlot *row)
{
    bool is_null;
    Datum writer = slot_getsysattr(row, MinTransactionIdAttributeNumber, &is_null);

    return TransactionIdIsCurrentTransactionId(DatumGetTransactionId(writer));
}

static void
visit_row(Visit *visit)
{
    const ModelColumn *column = visit->column;

    CHECK_FOR_INTERRUPTS();
    if (DatumGetInt16(required(column, visit->row, COLUMN_ID)) != column->id)
        return;

    MemoryContext caller = MemoryContextSwitchTo(visit->memory);
    StoredToken stored = {
        .token = bytes_of_varlena(required(column, visit->row, TOKEN)),
        .rows = DatumGetInt64(required(column, visit->row, ROWS)),
        .unit = visit->unit,
        .is_uncommitted = is_own_write(visit->row),
    };

    visit->count++;
    if (visit->unit != NULL)
        read_vector(column, visit->row, visit->unit);
    visit->visitor(&stored, visit->argument);
    MemoryContextSwitchTo(caller);
    MemoryContextReset(visit->memory);
}

static void
visit_by_index(Relation table, Visit *visit)
{
    Relation index = open_token_index(visit->column, table);
    IndexScanDesc scan = begin_column_scan(visit->column, table, index);

    while (index_getnext_slot(scan, ForwardScanDirection, visit->row))
        visit_row(visit);
    index_endscan(scan);
    index_close(index, NoLock);
}

static void
visit_in_sequence(Relation table, Visit *visit)
{
    TableScanDesc scan = table_beginscan(table, GetActiveSnapshot(), 0, NULL);

    while (table_scan_getnextslot(scan, ForwardScanDirection, visit->row))
        visit_row(visit);
    table_endscan(scan);
}

void
vector_table_each(const ModelColumn *column, bool with_vectors, TokenVisitor visitor,
                  void *argument)
{
    Relation table = open_table(column);
    float unit[MAX_DIMENSIONS];
    Visit visit = {
        .column = column,
        .row = table_slot_create(table, NULL),
        .unit = with_vectors ? unit : NULL,
        .memory =
            AllocSetContextCreate(CurrentMemoryContext, "sqldi token", ALLOCSET_DEFAULT_SIZES),
        .visitor = visitor,
        .argument = argument,
    };

    ai_note_miss();
    if (column->token_count < table->rd_rel->reltuples / ROWS_PER_INDEXED_ROW)
        visit_by_index(table, &visit);
    else
        visit_in_sequence(table, &visit);
    if (visit.count != column->token_count)
        column_report_damage(column, "Its vector table has gained or lost rows.");
    ExecDropSingleTupleTableSlot(visit.row);
    MemoryContextDelete(visit.memory);
    table_close(table, NoLock);
}
