#include "postgres.h"

#include <math.h>

#include "planner/ranking.h"

List *
ranking_expressions(const Ranking *ranking)
{
    return list_make3(ranking->call, ranking->lower_bounds, ranking->upper_bounds);
}

List *
ranking_settings(const Ranking *ranking)
{
    return list_make2(list_make2_oid(ranking->index, ranking->equality),
                      list_make4_int(ranking->varying, ranking->descending, ranking->unscored,
                                     ranking->one_row_per_value));
}

Ranking
ranking_from_lists(List *expressions, List *settings)
{
    List *oids = linitial(settings);
    List *numbers = lsecond(settings);

    return (Ranking){
        .call = linitial_node(FuncExpr, expressions),
        .lower_bounds = lsecond(expressions),
        .upper_bounds = lthird(expressions),
        .index = linitial_oid(oids),
        .equality = lsecond_oid(oids),
        .varying = linitial_int(numbers),
        .descending = lsecond_int(numbers),
        .unscored = lthird_int(numbers),
        .one_row_per_value = lfourth_int(numbers),
    };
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
