#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_statistic.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/selfuncs.h"
#include "utils/snapmgr.h"

#include "compatibility.h"
#include "functions/signatures.h"
#include "planner/threshold_share.h"

/*
 * At most this many common values are scored, and as many from the histogram. Together they are too
 * few look-ups to load the column into the cache.
 */
#define MAX_SAMPLED_VALUES 110

/* This is added to the hits, because some rows may pass even if no sampled value does. */
#define ASSUMED_HITS 0.1

typedef struct Trial
{
    Scorer *scorer;
    ScoreRange range;
    NullableDatum arguments[FUNC_MAX_ARGS];
} Trial;

static bool
estimate(PlannerInfo *root, Node *expression, NullableDatum *value)
{
    Const *constant = (Const *) estimate_expression_value(root, expression);

    if (!IsA(constant, Const))
        return false;
    *value = (NullableDatum){constant->constvalue, constant->constisnull};
    return true;
}

static bool
estimate_arguments(PlannerInfo *root, const Ranking *ranking, Trial *trial)
{
    NullableDatum value;

    foreach_ptr (Node, argument, ranking->call->args)
    {
        int i = foreach_current_index(argument);

        if (i != BOUND_FIRST_OPERAND + ranking->varying &&
            !estimate(root, argument, &trial->arguments[i]))
            return false;
    }
    foreach_ptr (Node, bound, ranking->lower_bounds)
    {
        if (!estimate(root, bound, &value))
            return false;
        range_raise_lowest(&trial->range, value);
    }
    foreach_ptr (Node, bound, ranking->upper_bounds)
    {
        if (!estimate(root, bound, &value))
            return false;
        range_lower_highest(&trial->range, value);
    }
    return true;
}

static bool
passes(Trial *trial, Datum value)
{
    NullableDatum *operands = &trial->arguments[BOUND_FIRST_OPERAND];

    operands[trial->scorer->sole_varying] = (NullableDatum){value, false};

    float score = scorer_score_values(trial->scorer, operands);

    return score >= trial->range.lowest && score <= trial->range.highest;
}

static double
share_in_statistics(Trial *trial, HeapTuple statistics)
{
    double uncounted = 1 - ((Form_pg_statistic) GETSTRUCT(statistics))->stanullfrac;
    double share = 0;
    int tried = 0;
    int hits = 0;
    AttStatsSlot slot;

    if (get_attstatsslot(&slot, statistics, STATISTIC_KIND_MCV, InvalidOid,
                         ATTSTATSSLOT_VALUES | ATTSTATSSLOT_NUMBERS))
    {
        for (int i = 0; i < Min(Min(slot.nvalues, slot.nnumbers), MAX_SAMPLED_VALUES); i++)
        {
            uncounted -= slot.numbers[i];
            if (passes(trial, slot.values[i]))
                share += slot.numbers[i];
        }
    }
    if (get_attstatsslot(&slot, statistics, STATISTIC_KIND_HISTOGRAM, InvalidOid,
                         ATTSTATSSLOT_VALUES))
    {
        for (int i = 0; i < slot.nvalues; i += slot.nvalues / MAX_SAMPLED_VALUES + 1, tried++)
            hits += passes(trial, slot.values[i]);
    }
    share += Max(uncounted, 0) * (hits + ASSUMED_HITS) / (tried + ASSUMED_HITS);
    CLAMP_PROBABILITY(share);
    return share;
}

/*
 * A condition such as WHERE $1 <> '' may stop the query before it scores an invalid argument. The
 * planner must then not score that argument either, or it would raise an error.
 */
static bool
has_one_time_filter(const PlannerInfo *root)
{
    return root != NULL && (root->hasPseudoConstantQuals || has_one_time_filter(root->parent_root));
}

bool
sample_threshold_share(PlannerInfo *root, const RankedMatch *match, double *share)
{
    const Ranking *ranking = &match->ranking;
    Trial trial = {.range = ALL_SCORES};
    VariableStatData column;

    if (!ActiveSnapshotSet() || has_one_time_filter(root) ||
        !estimate_arguments(root, ranking, &trial))
        return false;
    examine_variable(root, (Node *) match->column, 0, &column);
    if (!HeapTupleIsValid(column.statsTuple))
        return false;

    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "sqldi estimate", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);

    trial.scorer =
        signature_scorer(ranking->call, ranking->varying, statement_in(memory), trial.arguments);
    *share = share_in_statistics(&trial, column.statsTuple);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(memory);
    ReleaseVariableStats(column);
    return true;
}
