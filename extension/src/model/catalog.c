#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "parser/parse_func.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/uuid.h"

#include "compatibility.h"
#include "model/catalog.h"
#include "model/column.h"
#include "version.h"

#define CATALOG_SCHEMA "sqldi"

/* Columns of sqldi._objects. */
#define OBJECTS_OBJECT 1
#define OBJECTS_DEPLOYED_MODEL 2

/* Columns of sqldi._columns. */
#define COLUMNS_OBJECT 1
#define COLUMNS_MODEL_ID 2
#define COLUMNS_NAME 4
#define COLUMNS_KIND 5
#define COLUMNS_TOKENS 7

Oid
catalog_function(const char *name)
{
    List *qualified = list_make2(makeString(CATALOG_SCHEMA), makeString(pstrdup(name)));

    version_require_match();
    return LookupFuncName(qualified, -1, NULL, false);
}

NullableDatum
catalog_call(FmgrInfo *function, int count, const NullableDatum *arguments)
{
    LOCAL_FCINFO(call, 5);
    NullableDatum result;

    InitFunctionCallInfoData(*call, function, count, DEFAULT_COLLATION_OID, NULL, NULL);
    memcpy(call->args, arguments, count * sizeof(NullableDatum));
    result.value = FunctionCallInvoke(call);
    result.isnull = call->isnull;
    return result;
}

Oid
catalog_value_list_type(void)
{
    return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("value_list"),
                           ObjectIdGetDatum(get_namespace_oid(CATALOG_SCHEMA, false)));
}

static Oid
catalog_table(const char *name)
{
    Oid table = get_relname_relid(name, get_namespace_oid(CATALOG_SCHEMA, false));

    if (!OidIsValid(table))
        elog(ERROR, "the table sqldi.%s is missing", name);
    return table;
}

Oid
catalog_objects_table(void)
{
    return catalog_table("_objects");
}

/* The attribute numbers above hold only for the version that this library is written for. */
static Relation
open_catalog_table(const char *name)
{
    Relation table = table_open(catalog_table(name), AccessShareLock);

    version_require_match();
    return table;
}

bool
catalog_find_deployed_model(Oid relation, Snapshot snapshot, pg_uuid_t *model_id)
{
    Relation objects = open_catalog_table("_objects");
    Oid index = primary_key_of(objects);
    ScanKeyData key;
    bool is_null = true;

    ScanKeyInit(&key, OBJECTS_OBJECT, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relation));

    SysScanDesc scan = systable_beginscan(objects, index, OidIsValid(index), snapshot, 1, &key);
    HeapTuple row = systable_getnext(scan);

    if (HeapTupleIsValid(row))
    {
        Datum deployed = heap_getattr(row, OBJECTS_DEPLOYED_MODEL, objects->rd_att, &is_null);

        if (!is_null)
            *model_id = *DatumGetUUIDP(deployed);
    }
    systable_endscan(scan);
    table_close(objects, AccessShareLock);
    return !is_null;
}

bool
catalog_has_model(Oid relation)
{
    pg_uuid_t model_id;

    return catalog_find_deployed_model(relation, NULL, &model_id);
}

/* These columns are all NOT NULL. */
static Datum
required(Relation table, HeapTuple row, AttrNumber number)
{
    bool is_null;
    Datum value = heap_getattr(row, number, RelationGetDescr(table), &is_null);

    if (is_null)
        elog(ERROR, "sqldi.%s holds a NULL", RelationGetRelationName(table));
    return value;
}

static SysScanDesc
scan_columns(Relation columns, Oid relation, const pg_uuid_t *model_id)
{
    Oid index = primary_key_of(columns);
    ScanKeyData keys[2];

    ScanKeyInit(&keys[0], COLUMNS_OBJECT, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(relation));
    ScanKeyInit(&keys[1], COLUMNS_MODEL_ID, BTEqualStrategyNumber, F_UUID_EQ,
                UUIDPGetDatum(model_id));
    return systable_beginscan(columns, index, OidIsValid(index), NULL, 2, keys);
}

/* From 1, or 0 unless the row is a part of a composite key. */
static int
key_place(Relation columns, HeapTuple row)
{
    AttrNumber number = get_attnum(RelationGetRelid(columns), "key_place");
    bool is_null;

    if (number == InvalidAttrNumber)
        elog(ERROR, "sqldi._columns has no key_place");

    Datum place = heap_getattr(row, number, RelationGetDescr(columns), &is_null);

    return is_null ? 0 : DatumGetInt16(place);
}

List *
catalog_key_parts(Oid relation)
{
    char *names[INDEX_MAX_KEYS] = {0};
    List *parts = NIL;
    pg_uuid_t model_id;
    HeapTuple row;

    if (!catalog_find_deployed_model(relation, NULL, &model_id))
        return NIL;

    Relation columns = open_catalog_table("_columns");
    SysScanDesc scan = scan_columns(columns, relation, &model_id);

    while (HeapTupleIsValid(row = systable_getnext(scan)))
    {
        int place = key_place(columns, row);

        if (place >= 1 && place <= INDEX_MAX_KEYS)
            names[place - 1] =
                pstrdup(NameStr(*DatumGetName(required(columns, row, COLUMNS_NAME))));
    }
    systable_endscan(scan);
    table_close(columns, AccessShareLock);
    for (int i = 0; i < INDEX_MAX_KEYS && names[i] != NULL; i++)
        parts = lappend(parts, names[i]);
    return parts;
}

bool
catalog_find_vocabulary(Oid relation, const char *column_name, Vocabulary *vocabulary)
{
    pg_uuid_t model_id;
    HeapTuple row;
    bool found = false;

    /* The present type counts. If it has changed with a loss, the scan fails when it starts. */
    AttrNumber number = get_attnum(relation, column_name);
    Oid type, collation;
    int32 modifier;

    if (number <= 0 || !catalog_find_deployed_model(relation, NULL, &model_id))
        return false;
    get_atttypetypmodcoll(relation, number, &type, &modifier, &collation);

    /* A token then stands for several spellings, of which an index may find only one. */
    if (OidIsValid(collation) && !get_collation_isdeterministic(collation))
        return false;

    Relation columns = open_catalog_table("_columns");
    SysScanDesc scan = scan_columns(columns, relation, &model_id);

    while (HeapTupleIsValid(row = systable_getnext(scan)))
    {
        if (namestrcmp(DatumGetName(required(columns, row, COLUMNS_NAME)), column_name) != 0 ||
            key_place(columns, row) != 0)
            continue;

        const ColumnKind *kind =
            column_kind_named(TextDatumGetCString(required(columns, row, COLUMNS_KIND)));

        found = kind != NULL && kind->has_labels;
        vocabulary->type = getBaseType(type);
        vocabulary->tokens = DatumGetInt64(required(columns, row, COLUMNS_TOKENS));
        break;
    }
    systable_endscan(scan);
    table_close(columns, AccessShareLock);
    return found;
}

char *
catalog_train_hint(Oid relation)
{
    return TextDatumGetCString(
        OidFunctionCall1(catalog_function("_train_hint"), ObjectIdGetDatum(relation)));
}

PG_FUNCTION_INFO_V1(sqldi_invalidate_plans);

/*
 * Makes bound statements be planned again when a model is deployed or dropped. Otherwise a cached
 * plan on a view would keep using the base table's model after the view got its own. It also
 * ends the epoch of what sessions have resolved.
 */
Datum
sqldi_invalidate_plans(PG_FUNCTION_ARGS)
{
    if (!CALLED_AS_TRIGGER(fcinfo))
        elog(ERROR, "sqldi_invalidate_plans must be called as a trigger");
    CacheInvalidateRelcache(((TriggerData *) fcinfo->context)->tg_relation);
    return PointerGetDatum(NULL);
}
