#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/selfuncs.h"

#include "functions/signatures.h"
#include "model/resident.h"
#include "planner/ranked_cost.h"
#include "planner/threshold_share.h"
#include "settings.h"

/* In units of cpu_operator_cost, for a model of the default size. */
#define COST_OF_BOUNDING_TOKEN 0.25
#define COST_OF_SCORING_TOKEN 4
#define COST_OF_HANDING_OUT_TOKEN 15
#define COST_OF_READING_UNCACHED_TOKEN 40
#define COST_OF_LOOKING_UP_UNCACHED_TOKEN 200
#define COST_OF_DESCENDING_ONE_LEVEL 50 /* as in btcostestimate */

#define COST_OF_PASSING_OVER_ROW 1.5
#define COST_OF_SORTING_ROW 40

/* A second pass over a table costs far more than ranking spare values for the first. */
#define SPARE_FACTOR 4
#define FEWEST_CANDIDATES 256
#define MOST_CANDIDATES 65536
#define BYTES_PER_CANDIDATE 128

static double
candidates_needed(PlannerInfo *root, const RelOptInfo *table, const RankedMatch *match)
{
    return root->tuple_fraction * SPARE_FACTOR * Max(match->tokens / table->rows, 1);
}

int
values_wanted(PlannerInfo *root, const RelOptInfo *table, const RankedMatch *match)
{
    double most = Min(work_mem * 1024.0 / BYTES_PER_CANDIDATE, MOST_CANDIDATES);

    if (root->tuple_fraction < 1)
        return 0;
    if (match->index != NULL)
        return (int) Min(root->tuple_fraction + 1, FEWEST_CANDIDATES);
    return (int) Min(Max(candidates_needed(root, table, match), FEWEST_CANDIDATES), most);
}

static bool
fits_in_cache(const RankedMatch *match)
{
    return resident_size(
               (ResidentSizes){.count = match->tokens, .dimensions = DEFAULT_DIMENSIONS}) <=
           (Size) settings_cache_bytes();
}

/* Loading the cache is not charged: scoring every row would load it too. */
static Cost
cost_of_ranking(const RankedMatch *match)
{
    const Ranking *ranking = &match->ranking;
    ScoreFunction function = signature_of_bound_call((Node *) ranking->call)->function;
    bool is_one_cosine =
        function != SCORE_ANALOGY && (function != SCORE_CLUSTER || ranking->varying == 0);
    double per_token = is_one_cosine ? COST_OF_BOUNDING_TOKEN : COST_OF_SCORING_TOKEN;

    if (!fits_in_cache(match))
        per_token = COST_OF_READING_UNCACHED_TOKEN;

    /* A bound on the scores that come first makes the scan skip tokens. Assume it skips half. */
    if ((ranking->descending ? ranking->upper_bounds : ranking->lower_bounds) != NIL)
        per_token += COST_OF_HANDING_OUT_TOKEN / 2.0;
    return match->tokens * per_token * cpu_operator_cost;
}

/* To find the rows that score NULL, the scan reads the whole index and looks up each value. */
static Cost
cost_of_finding_unscored(const RankedMatch *match, double values)
{
    double per_value =
        fits_in_cache(match) ? COST_OF_SCORING_TOKEN : COST_OF_LOOKING_UP_UNCACHED_TOKEN;

    return match->index->pages * seq_page_cost + match->index->tuples * cpu_index_tuple_cost +
           values * per_value * cpu_operator_cost;
}

static Cost
cost_of_probing(PlannerInfo *root, const RankedMatch *match, double probes, double fetched)
{
    const IndexOptInfo *index = match->index;
    const RelOptInfo *table = index->rel;
    double per_probe = COST_OF_HANDING_OUT_TOKEN + log2(Max(index->tuples, 2)) +
                       (Max(index->tree_height, 0) + 1) * COST_OF_DESCENDING_ONE_LEVEL;
    double pages = index_pages_fetched(probes, index->pages, index->pages, root) +
                   index_pages_fetched(fetched, table->pages, index->pages, root);

    return probes * per_probe * cpu_operator_cost + pages * random_page_cost +
           fetched * (cpu_index_tuple_cost + cpu_tuple_cost + table->baserestrictcost.per_tuple);
}

/*
 * Estimates the share of rows that pass the thresholds. Sampling is skipped for an ordered scan
 * under a LIMIT, where the share scales rows and cost alike and so hardly affects the choice.
 */
static double
share_within_thresholds(PlannerInfo *root, const RankedMatch *match)
{
    double share;

    if (match->thresholds != NIL && (match->pathkeys == NIL || root->tuple_fraction < 1) &&
        sample_threshold_share(root, match, &share))
        return share;
    return clauselist_selectivity(root, match->thresholds, 0, JOIN_INNER, NULL);
}

/*
 * The planner assumes that a LIMIT costs its proportion of the whole scan. The first rows cost more
 * than that: each needs a new page, while later rows often find their page already read.
 */
static Cost
extra_cost_of_first_rows(PlannerInfo *root, const RankedMatch *match, double probes, double fetched,
                         double rows)
{
    double share = root->tuple_fraction / rows;

    if (root->tuple_fraction < 1 || share >= 1)
        return 0;
    return Max(0, cost_of_probing(root, match, probes * share, fetched * share) -
                      cost_of_probing(root, match, probes, fetched) * share);
}

/* The first pass finds the rows of the candidates, and a second sorts all of the others. */
static void
cost_without_index(PlannerInfo *root, const RankedMatch *match, double values, Path *path)
{
    const RelOptInfo *table = path->parent;
    const Ranking *ranking = &match->ranking;
    double per_row =
        ranking->unscored == UNSCORED_FIRST ? COST_OF_SCORING_TOKEN : COST_OF_PASSING_OVER_ROW;
    double candidates = Min(ranking->wanted, match->tokens);
    double share = candidates / match->tokens;
    Cost pass = table->pages * seq_page_cost + table->tuples * per_row * cpu_operator_cost;
    Cost taking_all = table->tuples * (cpu_tuple_cost + table->baserestrictcost.per_tuple) +
                      table->rows * COST_OF_SORTING_ROW * cpu_operator_cost;
    double share_taken = ranking->one_row_per_value ? Min(share, candidates / table->rows) : share;
    Cost fetching = table->pages * random_page_cost;
    Cost second = share < 1 ? pass + (1 - share) * (taking_all + fetching) : 0;

    if (ranking->unscored == UNSCORED_FIRST && !fits_in_cache(match))
        path->startup_cost += values * COST_OF_LOOKING_UP_UNCACHED_TOKEN * cpu_operator_cost;

    path->startup_cost += pass + share_taken * taking_all +
                          candidates * COST_OF_HANDING_OUT_TOKEN * cpu_operator_cost;
    path->total_cost = path->startup_cost + second + path->rows * path->pathtarget->cost.per_tuple;

    /* Nothing tells how many groups a HAVING clause rejects. */
    if (candidates + 1 < candidates_needed(root, table, match) || root->parse->havingQual != NULL)
        path->startup_cost += second;
}

void
cost_ranked_scan(PlannerInfo *root, const RankedMatch *match, Path *path)
{
    const RelOptInfo *table = path->parent;
    double share = share_within_thresholds(root, match);
    double passing = clauselist_selectivity(root, match->filters, 0, JOIN_INNER, NULL);
    VariableStatData statistics;
    bool is_default;

    examine_variable(root, (Node *) match->column, 0, &statistics);

    double values = get_variable_numdistinct(&statistics, &is_default);
    double fetched = table->tuples * share;

    ReleaseVariableStats(statistics);
    path->rows = clamp_row_est(fetched * passing);
    if (match->ranking.one_row_per_value)
    {
        path->rows = clamp_row_est(Min(path->rows, values * share));
        fetched = Min(fetched, values * share / Max(passing, 1e-9));
    }

    path->startup_cost =
        cost_of_ranking(match) + table->baserestrictcost.startup + path->pathtarget->cost.startup;
    if (match->index == NULL)
    {
        cost_without_index(root, match, values, path);
        return;
    }

    Cost unscored =
        match->ranking.unscored == UNSCORED_NOWHERE ? 0 : cost_of_finding_unscored(match, values);
    double probes = match->tokens * share;
    Cost run = cost_of_probing(root, match, probes, fetched) +
               path->rows * path->pathtarget->cost.per_tuple;

    path->total_cost = path->startup_cost + run + unscored;
    path->startup_cost += extra_cost_of_first_rows(root, match, probes, fetched, path->rows);
    if (match->ranking.unscored == UNSCORED_FIRST)
        path->startup_cost += unscored;
}
