#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"

#include "compatibility.h"
#include "model/catalog.h"
#include "model/row_model.h"
#include "planner/row_origin.h"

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

Origin
origin_of_row_type(Oid type, List **relations)
{
    Oid own = relation_of_row_type(type);

    if (!OidIsValid(own))
        return (Origin){.kind = ORIGIN_NONE};

    List *lineage = list_make1_oid(own);

    for (int i = 0; i < list_length(lineage); i++)
    {
        Oid relation = list_nth_oid(lineage, i);

        *relations = lappend_oid(*relations, relation);
        if (catalog_has_model(relation))
            return (Origin){.kind = ORIGIN_MODEL, .relation = relation};
        lineage = append_parents(lineage, relation);
    }
    return (Origin){.kind = ORIGIN_NO_MODEL, .relation = own};
}

static bool
is_row(const Node *argument)
{
    return OidIsValid(relation_of_row_type(exprType(argument)));
}

bool
has_row_argument(const FuncExpr *call)
{
    foreach_ptr (Node, argument, call->args)
    {
        if (is_row(argument))
            return true;
    }
    return false;
}

bool
has_rows_and_no_columns(const FuncExpr *call)
{
    foreach_ptr (Node, argument, call->args)
    {
        bool is_column = IsA(argument, Var) && ((Var *) argument)->varattno > 0;

        if (is_row(argument) ? is_column : contain_var_clause(argument))
            return false;
    }
    return has_row_argument(call);
}
