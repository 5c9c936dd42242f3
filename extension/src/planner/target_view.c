#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"

#include "compatibility.h"
#include "model/catalog.h"
#include "planner/target_view.h"

/* The number of the view's column that shows this column of the table, or InvalidAttrNumber. */
static AttrNumber
column_in_view(Oid view, Oid table, AttrNumber number)
{
    check_stack_depth();

    Relation relation = relation_open(view, AccessShareLock);
    Query *definition = copyObject(get_view_query(relation));

    relation_close(relation, NoLock);
    foreach_node (TargetEntry, output, definition->targetList)
    {
        Var *column = (Var *) output->expr;

        if (output->resjunk || !IsA(column, Var) || column->varattno <= 0)
            continue;

        RangeTblEntry *source = rt_fetch(column->varno, definition->rtable);

        if (source->rtekind != RTE_RELATION)
            continue;
        if (source->relkind == RELKIND_VIEW
                ? column->varattno == column_in_view(source->relid, table, number)
                : source->relid == table && column->varattno == number)
            return output->resno;
    }
    return InvalidAttrNumber;
}

static bool
is_target_column(const Query *query, const Var *column)
{
    return column->varno == query->resultRelation ||
           (query->onConflict && column->varno == query->onConflict->exclRelIndex);
}

Origin
origin_in_target_view(const Query *query, const Var *column, int call_location)
{
    Origin origin = {ORIGIN_NONE, InvalidOid, NULL};

    if (!is_target_column(query, column))
        return origin;

    /* The rewriter leaves the views that it went through unexpanded, the outermost first. */
    foreach_node (RangeTblEntry, entry, query->rtable)
    {
        if (entry->rtekind != RTE_RELATION || entry->relkind != RELKIND_VIEW ||
            !catalog_has_model(entry->relid))
            continue;

        AttrNumber number = column_in_view(
            entry->relid, rt_fetch(column->varno, query->rtable)->relid, column->varattno);

        if (number == InvalidAttrNumber)
            continue;

        /* A stored call could be in the view's own WHERE clause, and mean the table's model. */
        if (call_location < 0)
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("cannot tell whether a stored call means the model of %s or its table's",
                           get_rel_name(entry->relid)),
                    errhint("Change the table itself, or use the sqldi.* scoring functions, which "
                            "take the object by name."));
        return (Origin){ORIGIN_MODEL, entry->relid, get_attname(entry->relid, number, false)};
    }
    return origin;
}
