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
#include "model/composite_key.h"

/* The table itself, or one of its partitions or children. */
typedef struct Member
{
    Relation table;
    Relation index;
    int parts[INDEX_MAX_KEYS]; /* which part each of the index's first columns is */
    IndexScanDesc scan;        /* NULL until it is needed, as is the row */
    TupleTableSlot *row;
} Member;

/* The column, or one of those of a composite key. */
typedef struct Part
{
    const char *name;
    const TypeCacheEntry *type;
    RegProcedure equality;
    FmgrInfo input;
    Oid input_parameter;
    bool is_widened; /* the tokens are reals, and the column has become a double */
} Part;

struct RowProbe
{
    List *members;
    const CompositeKey *composite;
    int part_count;
    Part *parts;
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

/* Whether the index begins with the parts, in any order. */
static bool
match_parts(const RowProbe *probe, Member *member)
{
    Relation index = member->index;

    if (IndexRelationGetNumberOfKeyAttributes(index) < probe->part_count)
        return false;
    for (int i = 0; i < probe->part_count; i++)
    {
        const TypeCacheEntry *type = probe->parts[i].type;
        AttrNumber number = get_attnum(RelationGetRelid(member->table), probe->parts[i].name);
        int place = 0;

        while (place < probe->part_count && index->rd_index->indkey.values[place] != number)
            place++;
        if (number <= 0 || place == probe->part_count ||
            index->rd_indcollation[place] !=
                TupleDescAttr(RelationGetDescr(member->table), number - 1)->attcollation ||
            index->rd_opcintype[place] != type->btree_opintype ||
            !op_in_opfamily(type->eq_opr, index->rd_opfamily[place]) || member->parts[place] >= 0)
            return false;
        member->parts[place] = i;
    }
    return true;
}

static Member *
open_member(const RowProbe *probe, Relation table)
{
    if (!RelationIsPopulated(table) || (!RelationIsPermanent(table) && RecoveryInProgress()))
        return NULL;

    Member *member = palloc(sizeof(Member));

    foreach_oid (id, RelationGetIndexList(table))
    {
        Relation index = index_open(id, AccessShareLock);

        *member = (Member){.table = table, .index = index};
        memset(member->parts, -1, sizeof(member->parts));
        if (index->rd_rel->relam == BTREE_AM_OID && index->rd_index->indisvalid &&
            match_parts(probe, member) && RelationGetIndexPredicate(index) == NIL &&
            !is_too_new(index))
            return member;
        index_close(index, AccessShareLock);
    }
    return NULL;
}

/* False if a table that can hold rows has no such index. */
static bool
open_members(RowProbe *probe, const ModelColumn *column)
{
    foreach_oid (id, find_all_inheritors(column->object, AccessShareLock, NULL))
    {
        Relation table = try_relation_open(id, AccessShareLock);

        if (table == NULL)
            return false;

        bool is_passed_over =
            table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE || RELATION_IS_OTHER_TEMP(table);
        Member *member = is_passed_over ? NULL : open_member(probe, table);

        if (member == NULL)
        {
            relation_close(table, NoLock);
            if (is_passed_over)
                continue;
            return false;
        }
        probe->members = lappend(probe->members, member);
    }
    return true;
}

static bool
describe_part(Part *part, const ModelColumn *column)
{
    AttrNumber number = get_attnum(column->object, column->name);
    Oid input;

    if (!column->kind->has_labels || number <= 0 || !is_found_by_token(column->type) ||
        !may_see_all_rows(column->object, number))
        return false;

    /* With the lock, the column can no longer change. It may have since the snapshot was taken. */
    LockRelationOid(column->object, AccessShareLock);

    Oid declared = get_atttype(column->object, get_attnum(column->object, column->name));
    Oid present = OidIsValid(declared) ? getBaseType(declared) : InvalidOid;

    part->is_widened = column->type == FLOAT4OID && present == FLOAT8OID;
    if ((present != column->type && !part->is_widened) ||
        get_attnum(column->object, column->name) != number)
        return false;

    part->name = column->name;
    part->type = lookup_type_cache(present, TYPECACHE_EQ_OPR | TYPECACHE_BTREE_OPFAMILY);
    if (!OidIsValid(part->type->eq_opr))
        return false;
    part->equality = get_opcode(part->type->eq_opr);
    getTypeInputInfo(column->type, &input, &part->input_parameter);
    fmgr_info(input, &part->input);
    return true;
}

RowProbe *
row_probe_begin(const ModelColumn *column)
{
    RowProbe *probe = palloc0(sizeof(RowProbe));

    probe->composite = column->composite;
    probe->part_count = column->composite ? column->composite->count : 1;
    probe->parts = palloc_array(Part, probe->part_count);
    for (int i = 0; i < probe->part_count; i++)
        if (!describe_part(&probe->parts[i],
                           column->composite ? &column->composite->parts[i] : column))
            return NULL;

    probe->value_memory =
        AllocSetContextCreate(CurrentMemoryContext, "sqldi value", ALLOCSET_SMALL_SIZES);
    if (!open_members(probe, column))
    {
        row_probe_end(probe);
        return NULL;
    }
    return probe;
}

static bool
member_has(RowProbe *probe, Member *member, const Datum *values)
{
    ScanKeyData keys[INDEX_MAX_KEYS];

    if (member->scan == NULL)
    {
        member->scan =
            begin_index_scan(member->table, member->index, GetActiveSnapshot(), probe->part_count);
        member->row = table_slot_create(member->table, NULL);
    }
    for (int place = 0; place < probe->part_count; place++)
    {
        int part = member->parts[place];

        ScanKeyEntryInitialize(&keys[place], 0, place + 1, BTEqualStrategyNumber, InvalidOid,
                               member->index->rd_indcollation[place], probe->parts[part].equality,
                               values[part]);
    }
    index_rescan(member->scan, keys, probe->part_count, NULL, 0);
    return index_getnext_slot(member->scan, ForwardScanDirection, member->row);
}

static bool
read_values(RowProbe *probe, Bytes label, Datum *values)
{
    ErrorSaveContext ignored = {.type = T_ErrorSaveContext};
    char *texts[INDEX_MAX_KEYS];

    if (probe->composite == NULL)
        texts[0] = pnstrdup(label.data, label.length);
    else if (!composite_key_split(probe->composite, label, texts))
        return false;
    for (int i = 0; i < probe->part_count; i++)
    {
        Part *part = &probe->parts[i];

        if (!InputFunctionCallSafe(&part->input, texts[i], part->input_parameter, -1,
                                   (Node *) &ignored, &values[i]))
            return false;
        if (part->is_widened)
            values[i] = Float8GetDatum(DatumGetFloat4(values[i]));
    }
    return true;
}

bool
row_probe_finds(RowProbe *probe, Bytes label)
{
    Datum values[INDEX_MAX_KEYS];

    MemoryContextReset(probe->value_memory);

    MemoryContext caller = MemoryContextSwitchTo(probe->value_memory);
    bool is_valid = read_values(probe, label, values);

    MemoryContextSwitchTo(caller);
    if (!is_valid)
        return false;
    foreach_ptr (Member, member, probe->members)
    {
        CHECK_FOR_INTERRUPTS();
        if (member_has(probe, member, values))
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
