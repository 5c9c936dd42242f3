#include "postgres.h"

#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "parser/parsetree.h"

#include "compatibility.h"
#include "functions/signatures.h"
#include "planner/subselect_order.h"
#include "settings.h"

static Query *
subselect_of(const Query *query, const Var *column)
{
    const RangeTblEntry *entry = rt_fetch(column->varno, query->rtable);

    if (entry->rtekind == RTE_SUBQUERY)
        return entry->subquery;
    if (entry->rtekind != RTE_CTE || entry->ctelevelsup != 0)
        return NULL;
    foreach_node (CommonTableExpr, cte, query->cteList)
    {
        if (strcmp(cte->ctename, entry->ctename) == 0)
            return castNode(Query, cte->ctequery);
    }
    return NULL;
}

void
pass_order_to_subselect(Query *query)
{
    if (query->sortClause == NIL || query->limitCount == NULL || !settings_allow_ranked_scan())
        return;

    SortGroupClause *order = linitial(query->sortClause);
    Var *column = (Var *) get_sortgroupclause_expr(order, query->targetList);
    Query *inner =
        IsA(column, Var) && column->varlevelsup == 0 ? subselect_of(query, column) : NULL;

    if (inner == NULL || inner->hasDistinctOn || inner->sortClause != NIL ||
        inner->limitCount != NULL || inner->limitOffset != NULL || inner->setOperations != NULL)
        return;

    TargetEntry *output = get_tle_by_resno(inner->targetList, column->varattno);

    if (output == NULL || signature_of_bound_call((Node *) output->expr) == NULL)
        return;

    SortGroupClause *new = copyObject(order);

    if (inner->distinctClause != NIL)
    {
        SortGroupClause *old =
            get_sortgroupref_clause_noerr(output->ressortgroupref, inner->distinctClause);

        if (old == NULL || old->eqop != order->eqop)
            return;
        new->tleSortGroupRef = old->tleSortGroupRef;
        inner->distinctClause = lcons(new, list_delete_ptr(inner->distinctClause, old));
    }
    else if (inner->groupClause != NIL && inner->groupingSets == NIL)
    {
        new->tleSortGroupRef = assignSortGroupRef(output, inner->targetList);
        inner->sortClause = list_make1(new);
    }
}
