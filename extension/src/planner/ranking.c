#include "postgres.h"

#include <math.h>

#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"

#include "planner/ranking.h"

List *
ranking_expressions(const Ranking *ranking)
{
    return list_make3(ranking->call, ranking->lower_bounds, ranking->upper_bounds);
}

List *
ranking_settings(const Ranking *ranking)
{
    return list_make3(
        list_make2_oid(ranking->index, ranking->equality),
        list_make3_int(ranking->varying, ranking->unscored, ranking->wanted),
        list_make3_int(ranking->descending, ranking->has_one_spelling, ranking->one_row_per_value));
}

Ranking
ranking_from_lists(List *expressions, List *settings)
{
    List *oids = linitial(settings);
    List *numbers = lsecond(settings);
    List *flags = lthird(settings);

    return (Ranking){
        .call = linitial_node(FuncExpr, expressions),
        .lower_bounds = lsecond(expressions),
        .upper_bounds = lthird(expressions),
        .index = linitial_oid(oids),
        .equality = lsecond_oid(oids),
        .varying = linitial_int(numbers),
        .unscored = lsecond_int(numbers),
        .wanted = lthird_int(numbers),
        .descending = linitial_int(flags),
        .has_one_spelling = lsecond_int(flags),
        .one_row_per_value = lthird_int(flags),
    };
}

static bool
reads_more_than(Node *node, void *argument)
{
    const Var *column = argument;

    if (node == NULL)
        return false;
    if (IsA(node, Var))
        return ((Var *) node)->varno != column->varno ||
               ((Var *) node)->varattno != column->varattno || ((Var *) node)->varlevelsup != 0;
    if (IsA(node, PlaceHolderVar) || IsA(node, CurrentOfExpr))
        return true;
    return expression_tree_walker(node, reads_more_than, argument);
}

/* A sub-select is already planned, and cannot be searched for a volatile function. */
bool
is_function_of(Node *expression, const Var *column)
{
    return !reads_more_than(expression, unconstify(Var *, column)) &&
           !contain_volatile_functions(expression) && !contain_subplans(expression);
}

void
range_raise_lowest(ScoreRange *range, NullableDatum bound)
{
    if (bound.isnull || isnan(DatumGetFloat8(bound.value)))
        range->lowest = INFINITY;
    else
        range->lowest = fmax(range->lowest, DatumGetFloat8(bound.value));
}

void
range_lower_highest(ScoreRange *range, NullableDatum bound)
{
    /* fmin ignores a NaN. */
    range->highest = bound.isnull ? -INFINITY : fmin(range->highest, DatumGetFloat8(bound.value));
}
