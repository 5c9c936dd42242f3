#include "postgres.h"

#include "catalog/pg_am.h"
#include "nodes/extensible.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "compatibility.h"
#include "planner/ranked_cost.h"
#include "planner/ranked_groups.h"
#include "planner/ranked_path.h"
#include "planner/ranked_scan.h"
#include "settings.h"

static set_rel_pathlist_hook_type next_table_hook;

static Plan *
plan_ranked_scan(PlannerInfo *root, RelOptInfo *table, CustomPath *path, List *outputs,
                 List *conditions, List *children)
{
    CustomScan *scan = makeNode(CustomScan);

    scan->scan.plan.targetlist = outputs;
    scan->scan.plan.qual = extract_actual_clauses(conditions, false);
    scan->scan.scanrelid = table->relid;
    scan->flags = path->flags;
    scan->custom_exprs = linitial(path->custom_private);
    scan->custom_private = lsecond(path->custom_private);
    scan->methods = &ranked_scan_methods;
    return &scan->scan.plan;
}

static const CustomPathMethods ranked_path_methods = {
    .CustomName = RANKED_SCAN_NAME,
    .PlanCustomPath = plan_ranked_scan,
};

static Path *
ranked_path(PlannerInfo *root, RelOptInfo *table, const RankedMatch *match)
{
    CustomPath *path = makeNode(CustomPath);

    path->path.pathtype = T_CustomScan;
    path->path.parent = table;
    path->path.pathtarget = table->reltarget;

    /* consider_parallel covers the table's conditions and outputs, but not a call in ORDER BY. */
    path->path.parallel_safe =
        table->consider_parallel && is_parallel_safe(root, (Node *) match->ranking.call);
    path->path.pathkeys = match->pathkeys;
    path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
    path->custom_private =
        list_make2(ranking_expressions(&match->ranking), ranking_settings(&match->ranking));
    path->methods = &ranked_path_methods;
    cost_ranked_scan(root, match, &path->path);
    return &path->path;
}

bool
is_ranked_path(const Path *path, Ranking *ranking)
{
    const CustomPath *custom = (const CustomPath *) path;

    if (!IsA(path, CustomPath) || custom->methods != &ranked_path_methods)
        return false;
    *ranking =
        ranking_from_lists(linitial(custom->custom_private), lsecond(custom->custom_private));
    return true;
}

static bool
is_plain_table(PlannerInfo *root, RelOptInfo *table)
{
    if (!settings_allow_ranked_scan() || !IS_SIMPLE_REL(table) || table->rtekind != RTE_RELATION)
        return false;

    const RangeTblEntry *entry = planner_rt_fetch(table->relid, root);

    return !entry->inh && entry->tablesample == NULL && bms_is_empty(table->lateral_relids) &&
           !IS_DUMMY_REL(table);
}

/* The scan uses a heap tuple slot, so it cannot read tables of other access methods. */
static bool
is_heap(PlannerInfo *root, const RelOptInfo *table)
{
    return get_rel_relam(planner_rt_fetch(table->relid, root)->relid) == HEAP_TABLE_AM_OID;
}

/*
 * Passes an outer query's LIMIT down to this sub-select. Without it, the planner would drop a path
 * that starts quickly but costs more in total before the outer query could choose it.
 */
static void
heed_outer_limit(PlannerInfo *root, RelOptInfo *table)
{
    if (root->tuple_fraction > 0 || root->parent_root == NULL ||
        root->parent_root->tuple_fraction <= 0)
        return;
    root->tuple_fraction = root->parent_root->tuple_fraction;
    table->consider_startup = true;
}

/* Without an index, the scan pays only for the first few values. */
static bool
add_ranked_path(PlannerInfo *root, RelOptInfo *table, RankedMatch *match)
{
    match->ranking.wanted = values_wanted(root, table, match);
    if (!is_heap(root, table) || (match->index == NULL && match->ranking.wanted == 0))
        return false;
    match->ranking.one_row_per_value = ignores_repeated_values(root, table, &match->ranking);
    add_path(table, ranked_path(root, table, match));
    return true;
}

static void
add_table_paths(PlannerInfo *root, RelOptInfo *table, Index number, RangeTblEntry *entry)
{
    RankedMatch match;

    if (next_table_hook)
        next_table_hook(root, table, number, entry);
    if (!is_plain_table(root, table))
        return;

    bool is_grouped = ranks_groups(root);
    List *order = is_grouped ? root->sort_pathkeys : root->query_pathkeys;

    if (match_ordering(root, table, order, &match))
    {
        heed_outer_limit(root, table);

        /* Joins keep only the orders that the query asks for, which were those of its groups. */
        if (add_ranked_path(root, table, &match) && is_grouped && root->tuple_fraction > 0)
            root->query_pathkeys = match.pathkeys;
    }
    if (match_threshold(root, table, &match))
        add_ranked_path(root, table, &match);
}

void
ranked_path_hooks_install(void)
{
    next_table_hook = set_rel_pathlist_hook;
    set_rel_pathlist_hook = add_table_paths;
    ranked_group_hook_install();
    RegisterCustomScanMethods(&ranked_scan_methods);
}
