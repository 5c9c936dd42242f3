#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/tableam.h"
#include "access/transam.h"
#include "access/xlog.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/miscnodes.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "compatibility.h"
#include "functions/row_probe.h"

/* The table itself, or one of its partitions or children. */
typedef struct Member
{
    Relation table;
    Relation index;
    IndexScanDesc scan; /* NULL until it is needed, as is the row */
    TupleTableSlot *row;
} Member;

struct RowProbe
{
    List *members;
    FmgrInfo input;
    Oid input_parameter;
    bool is_widened; /* the tokens are reals, and the column has become a double */
    RegProcedure equality;
    MemoryContext value_memory;
};

/* Whether a token, read as this type, is equal to every value that has the token. */
static bool
is_found_by_token(Oid type)
{
    static const Oid types[] = {INT2OID,      INT4OID,        INT8OID,     NUMERICOID, FLOAT4OID,
                                FLOAT8OID,    UUIDOID,        BOOLOID,     DATEOID,    TIMEOID,
                                TIMESTAMPOID, TIMESTAMPTZOID, INTERVALOID, INETOID,    BYTEAOID};
    char category;
    bool is_preferred;

    for (size_t i = 0; i < lengthof(types); i++)
        if (types[i] == type)
            return true;
    get_type_category_preferred(type, &category, &is_preferred);
    return category == TYPCATEGORY_STRING || category == TYPCATEGORY_ENUM;
}

static bool
may_see_all_rows(Oid relation, AttrNumber number)
{
    Oid role = GetUserId();

    return object_aclcheck(NamespaceRelationId, get_rel_namespace(relation), role, ACL_USAGE) ==
               ACLCHECK_OK &&
           (pg_class_aclcheck(relation, role, ACL_SELECT) == ACLCHECK_OK ||
            pg_attribute_aclcheck(relation, number, role, ACL_SELECT) == ACLCHECK_OK) &&
           check_enable_rls(relation, InvalidOid, true) != RLS_ENABLED;
}

/* A new index may lack rows that an older snapshot sees. The planner makes the same test. */
static bool
is_too_new(Relation index)
{
    return index->rd_index->indcheckxmin &&
           !TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
                                  TransactionXmin);
}

static Relation
open_index_on(Relation table, const char *column_name, const TypeCacheEntry *type)
{
    AttrNumber number = get_attnum(RelationGetRelid(table), column_name);

    if (number <= 0 || !RelationIsPopulated(table) ||
        (!RelationIsPermanent(table) && RecoveryInProgress()))
        return NULL;

    Oid collation = TupleDescAttr(RelationGetDescr(table), number - 1)->attcollation;

    foreach_oid (id, RelationGetIndexList(table))
    {
        Relation index = index_open(id, AccessShareLock);

        if (index->rd_rel->relam == BTREE_AM_OID && index->rd_index->indisvalid &&
            index->rd_index->indkey.values[0] == number && index->rd_indcollation[0] == collation &&
            index->rd_opcintype[0] == type->btree_opintype &&
            op_in_opfamily(type->eq_opr, index->rd_opfamily[0]) &&
            RelationGetIndexPredicate(index) == NIL && !is_too_new(index))
            return index;
        index_close(index, AccessShareLock);
    }
    return NULL;
}

/* False if a table that can hold rows has no such index. */
static bool
open_members(RowProbe *probe, const ModelColumn *column, const TypeCacheEntry *type)
{
    foreach_oid (id, find_all_inheritors(column->object, AccessShareLock, NULL))
    {
        Relation table = try_relation_open(id, AccessShareLock);

        if (table == NULL)
            return false;

        bool is_passed_over =
            table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE || RELATION_IS_OTHER_TEMP(table);
        Relation index = is_passed_over ? NULL : open_index_on(table, column->name, type);

        if (index == NULL)
        {
            relation_close(table, NoLock);
            if (is_passed_over)
                continue;
            return false;
        }

        Member *member = palloc(sizeof(Member));

        *member = (Member){.table = table, .index = index};
        probe->members = lappend(probe->members, member);
    }
    return true;
}

RowProbe *
row_probe_begin(const ModelColumn *column)
{
    AttrNumber number = get_attnum(column->object, column->name);
    Oid input;

    if (!column->kind->has_labels || number <= 0 || !is_found_by_token(column->type) ||
        !may_see_all_rows(column->object, number))
        return NULL;

    /* With the lock, the column can no longer change. It may have since the snapshot was taken. */
    LockRelationOid(column->object, AccessShareLock);

    Oid declared = get_atttype(column->object, get_attnum(column->object, column->name));
    Oid present = OidIsValid(declared) ? getBaseType(declared) : InvalidOid;
    bool is_widened = column->type == FLOAT4OID && present == FLOAT8OID;

    if ((present != column->type && !is_widened) ||
        get_attnum(column->object, column->name) != number)
        return NULL;

    const TypeCacheEntry *type =
        lookup_type_cache(present, TYPECACHE_EQ_OPR | TYPECACHE_BTREE_OPFAMILY);
    RowProbe *probe = palloc0(sizeof(RowProbe));

    probe->value_memory =
        AllocSetContextCreate(CurrentMemoryContext, "sqldi value", ALLOCSET_SMALL_SIZES);
    if (!OidIsValid(type->eq_opr) || !open_members(probe, column, type))
    {
        row_probe_end(probe);
        return NULL;
    }
    probe->is_widened = is_widened;
    probe->equality = get_opcode(type->eq_opr);
    getTypeInputInfo(column->type, &input, &probe->input_parameter);
    fmgr_info(input, &probe->input);
    return probe;
}

static bool
member_has(RowProbe *probe, Member *member, Datum value)
{
    ScanKeyData key;

    if (member->scan == NULL)
    {
        member->scan = begin_index_scan(member->table, member->index, GetActiveSnapshot(), 1);
        member->row = table_slot_create(member->table, NULL);
    }
    ScanKeyEntryInitialize(&key, 0, 1, BTEqualStrategyNumber, InvalidOid,
                           member->index->rd_indcollation[0], probe->equality, value);
    index_rescan(member->scan, &key, 1, NULL, 0);
    return index_getnext_slot(member->scan, ForwardScanDirection, member->row);
}

bool
row_probe_finds(RowProbe *probe, Bytes label)
{
    ErrorSaveContext ignored = {.type = T_ErrorSaveContext};
    Datum value;

    MemoryContextReset(probe->value_memory);

    MemoryContext caller = MemoryContextSwitchTo(probe->value_memory);
    bool is_valid = InputFunctionCallSafe(&probe->input, pnstrdup(label.data, label.length),
                                          probe->input_parameter, -1, (Node *) &ignored, &value);

    if (is_valid && probe->is_widened)
        value = Float8GetDatum(DatumGetFloat4(value));
    MemoryContextSwitchTo(caller);
    if (!is_valid)
        return false;
    foreach_ptr (Member, member, probe->members)
    {
        CHECK_FOR_INTERRUPTS();
        if (member_has(probe, member, value))
            return true;
    }
    return false;
}

void
row_probe_end(RowProbe *probe)
{
    foreach_ptr (Member, member, probe->members)
    {
        if (member->scan != NULL)
        {
            ExecDropSingleTupleTableSlot(member->row);
            index_endscan(member->scan);
        }
        index_close(member->index, NoLock);
        relation_close(member->table, NoLock);
    }
    MemoryContextDelete(probe->value_memory);
}
