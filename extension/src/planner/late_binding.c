#include "postgres.h"

#include "catalog/pg_class.h"
#include "nodes/nodeFuncs.h"
#include "nodes/plannodes.h"
#include "utils/syscache.h"

#include "compatibility.h"
#include "model/catalog.h"
#include "planner/bind.h"
#include "planner/late_binding.h"

static const Scope *
scope_of(const PlannerInfo *root)
{
    if (root == NULL)
        return NULL;

    Scope *scope = palloc(sizeof(Scope));

    scope->query = root->parse;
    scope->outer = scope_of(root->parent_root);
    return scope;
}

/* The columns of a view that has been merged into the query look like its base table's. */
static bool
has_merged_view_with_model(const Scope *scope)
{
    for (; scope != NULL; scope = scope->outer)
    {
        foreach_node (RangeTblEntry, entry, scope->query->rtable)
        {
            if (entry->relkind == RELKIND_VIEW && entry->subquery == NULL &&
                catalog_has_model(entry->relid))
                return true;
        }
    }
    return false;
}

/*
 * Inlining makes a function's parameters look like columns. It shows in the plan's dependencies:
 * this early in planning, only inlining adds one on a function.
 */
static bool
has_inlined_function(const PlannerInfo *root)
{
    foreach_node (PlanInvalItem, item, root->glob->invalItems)
    {
        if (item->cacheId == PROCOID)
            return true;
    }
    return false;
}

/* The merged column of a FULL JOIN has become a COALESCE that is not in the statement's text. */
static bool
has_merged_join_column(Node *node, void *unused)
{
    if (node == NULL)
        return false;
    if (IsA(node, CoalesceExpr) && ((CoalesceExpr *) node)->location < 0)
        return true;
    return expression_tree_walker(node, has_merged_join_column, NULL);
}

static FuncExpr *
bind_copy(PlannerInfo *root, const FuncExpr *call, const Signature *signature, const Scope *scope)
{
    FuncExpr *bound = copyObjectImpl(call);
    List *relations = bind_call(bound, signature, scope);

    if (root != NULL && root->glob != NULL)
        root->glob->relationOids = list_concat(root->glob->relationOids, relations);
    return bound;
}

FuncExpr *
bind_late(PlannerInfo *root, const FuncExpr *call, const Signature *signature)
{
    const Scope *scope = scope_of(root);

    if (has_merged_view_with_model(scope) || has_inlined_function(root) ||
        has_merged_join_column((Node *) call->args, NULL))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("sqldi was loaded too late to find the model for %s", signature->name),
                errhint("Run the statement again. To avoid this, preload the library: add sqldi to "
                        "shared_preload_libraries or session_preload_libraries."));

    return bind_copy(root, call, signature, scope);
}

FuncExpr *
bind_by_types(PlannerInfo *root, const FuncExpr *call, const Signature *signature)
{
    return bind_copy(root, call, signature, NULL);
}
