#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "commands/trigger.h"
#include "parser/parse_func.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "model/catalog.h"

#define CATALOG_SCHEMA "sqldi"

/* Columns of sqldi._objects. */
#define OBJECTS_OBJECT 1
#define OBJECTS_DEPLOYED_MODEL 2

Oid
catalog_function(const char *name)
{
    List *qualified = list_make2(makeString(CATALOG_SCHEMA), makeString(pstrdup(name)));

    return LookupFuncName(qualified, -1, NULL, false);
}

Oid
catalog_objects_table(void)
{
    Oid table = get_relname_relid("_objects", get_namespace_oid(CATALOG_SCHEMA, false));

    if (!OidIsValid(table))
        elog(ERROR, "the table sqldi._objects is missing");
    return table;
}

bool
catalog_has_model(Oid relation)
{
    Relation objects = table_open(catalog_objects_table(), AccessShareLock);
#if PG_VERSION_NUM >= 180000
    Oid index = RelationGetPrimaryKeyIndex(objects, false);
#else
    Oid index = RelationGetPrimaryKeyIndex(objects);
#endif
    ScanKeyData key;

    ScanKeyInit(&key, OBJECTS_OBJECT, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relation));

    SysScanDesc scan = systable_beginscan(objects, index, OidIsValid(index), NULL, 1, &key);
    HeapTuple row = systable_getnext(scan);
    bool has_model = HeapTupleIsValid(row) &&
                     !heap_attisnull(row, OBJECTS_DEPLOYED_MODEL, RelationGetDescr(objects));

    systable_endscan(scan);
    table_close(objects, AccessShareLock);
    return has_model;
}

char *
catalog_train_hint(Oid relation)
{
    return TextDatumGetCString(
        OidFunctionCall1(catalog_function("_train_hint"), ObjectIdGetDatum(relation)));
}

PG_FUNCTION_INFO_V1(sqldi_invalidate_plans);

/* A cached plan would keep its base table's model after the view that it reads got its own. */
Datum
sqldi_invalidate_plans(PG_FUNCTION_ARGS)
{
    if (!CALLED_AS_TRIGGER(fcinfo))
        elog(ERROR, "sqldi_invalidate_plans must be called as a trigger");
    CacheInvalidateRelcache(((TriggerData *) fcinfo->context)->tg_relation);
    return PointerGetDatum(NULL);
}
