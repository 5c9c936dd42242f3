#include "postgres.h"

#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "optimizer/prep.h"
#include "optimizer/tlist.h"
#include "utils/selfuncs.h"

#include "compatibility.h"
#include "planner/ranked_groups.h"
#include "planner/ranked_match.h"
#include "planner/ranked_path.h"
#include "settings.h"

static create_upper_paths_hook_type next_upper_hook;

static List *
keys_of(PlannerInfo *root, List *clauses)
{
    return get_sortgrouplist_exprs(clauses, root->processed_tlist);
}

bool
ranks_groups(PlannerInfo *root)
{
    const Query *query = root->parse;

    if (root->processed_groupClause == NIL || root->sort_pathkeys == NIL ||
        query->groupingSets != NIL || query->hasWindowFuncs || query->hasTargetSRFs)
        return false;

    const PathKey *first = linitial(root->sort_pathkeys);

    foreach_node (EquivalenceMember, member, first->pk_eclass->ec_members)
    {
        Node *score = (Node *) member->em_expr;

        if (signature_of_bound_call(score) == NULL || contain_agg_clause(score))
            continue;
        foreach_ptr (Var, key, keys_of(root, root->processed_groupClause))
        {
            if (IsA(key, Var) && is_function_of(score, key) && equal_values_score_alike(key))
                return true;
        }
    }
    return false;
}

/* Whether rows with equal keys come together. A ranked scan returns each value's rows together. */
static bool
has_rows_together(const Path *path, List *keys)
{
    Ranking ranking;

    while (IsA(path, ProjectionPath) || IsA(path, NestPath))
        path = IsA(path, NestPath) ? ((JoinPath *) path)->outerjoinpath
                                   : ((ProjectionPath *) path)->subpath;
    if (!is_ranked_path(path, &ranking))
        return false;

    const Var *column = ranking_column(&ranking);

    foreach_ptr (Node, key, keys)
    {
        bool is_same_for_value = equal(key, ranking.call) || equal(key, column) ||
                                 (ranking.has_one_spelling && is_function_of(key, column));

        if (!is_same_for_value)
            return false;
    }
    return list_member(keys, column) && equal_values_score_alike(column);
}

static void
add_grouped_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *grouped,
                  const GroupPathExtraData *extra)
{
    if (IS_OTHER_REL(input) || !(extra->flags & GROUPING_CAN_USE_SORT) || !ranks_groups(root))
        return;

    List *by_score = list_make1(linitial(root->sort_pathkeys));
    List *by_group = list_concat_unique_ptr(list_copy(by_score), root->group_pathkeys);
    List *keys = keys_of(root, root->processed_groupClause);
    double groups = estimate_num_groups(root, keys, input->rows, NULL, NULL);
    AggClauseCosts costs = {0};

    get_agg_clause_costs(root, AGGSPLIT_SIMPLE, &costs);
    foreach_ptr (Path, ranked, input->pathlist)
    {
        Path *rows = ranked;

        if (!pathkeys_contained_in(by_score, ranked->pathkeys))
            continue;
        if (!pathkeys_contained_in(by_group, ranked->pathkeys) &&
            (root->numOrderedAggs > 0 || !has_rows_together(ranked, keys)))
        {
            if (!enable_incremental_sort)
                continue;
            rows = (Path *) create_incremental_sort_path(root, grouped, ranked, by_group, 1, -1);
        }

        AggPath *path = create_agg_path(root, grouped, rows, grouped->reltarget, AGG_SORTED,
                                        AGGSPLIT_SIMPLE, root->processed_groupClause,
                                        (List *) extra->havingQual, &costs, groups);

        path->path.pathkeys = by_score;
        add_path(grouped, &path->path);
    }
}

/*
 * PostgreSQL sorts each score's rows before it drops the repeated ones, and that sort reads some
 * thirty rows ahead. Where equal rows come together already, this leaves it out.
 */
static void
unsort_distinct_paths(PlannerInfo *root, RelOptInfo *distinct)
{
    foreach_ptr (UpperUniquePath, unique, distinct->pathlist)
    {
        if (!IsA(unique, UpperUniquePath) || !IsA(unique->subpath, IncrementalSortPath))
            continue;

        Path *rows = ((SortPath *) unique->subpath)->subpath;

        if (!has_rows_together(rows, keys_of(root, root->processed_distinctClause)))
            continue;

        GroupPath *path = create_group_path(root, distinct, rows, root->processed_distinctClause,
                                            NIL, unique->path.rows);

        path->path.pathtarget = rows->pathtarget;
        distinct->pathlist = list_delete_ptr(distinct->pathlist, unique);
        add_path(distinct, &path->path);
        return; /* the list has changed */
    }
}

static void
add_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
                void *extra)
{
    if (next_upper_hook)
        next_upper_hook(root, stage, input, output, extra);
    if (!settings_allow_ranked_scan())
        return;
    if (stage == UPPERREL_GROUP_AGG)
        add_grouped_paths(root, input, output, extra);
    else if (stage == UPPERREL_DISTINCT && !root->parse->hasDistinctOn)
        unsort_distinct_paths(root, output);
}

void
ranked_group_hook_install(void)
{
    next_upper_hook = create_upper_paths_hook;
    create_upper_paths_hook = add_upper_paths;
}
