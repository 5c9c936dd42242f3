#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "utils/fmgroids.h"

#include "model/catalog.h"
#include "model/lineage.h"

static List *
append_parents(List *relations, Oid child)
{
    Relation inherits = table_open(InheritsRelationId, AccessShareLock);
    ScanKeyData key;
    HeapTuple row;

    ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(child));

    SysScanDesc scan = systable_beginscan(inherits, InheritsRelidSeqnoIndexId, true, NULL, 1, &key);

    while (HeapTupleIsValid(row = systable_getnext(scan)))
        relations =
            list_append_unique_oid(relations, ((Form_pg_inherits) GETSTRUCT(row))->inhparent);
    systable_endscan(scan);
    table_close(inherits, AccessShareLock);
    return relations;
}

Oid
nearest_with_model(Oid own, Snapshot snapshot, List **relations)
{
    List *lineage = list_make1_oid(own);
    pg_uuid_t model_id;

    for (int i = 0; i < list_length(lineage); i++)
    {
        Oid relation = list_nth_oid(lineage, i);

        *relations = lappend_oid(*relations, relation);
        if (catalog_find_deployed_model(relation, snapshot, &model_id))
            return relation;
        lineage = append_parents(lineage, relation);
    }
    return InvalidOid;
}
