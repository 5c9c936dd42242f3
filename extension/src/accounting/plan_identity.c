/* Walks the plan and not the executor's state, which run-time pruning changes from call to call. */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "parser/parsetree.h"

#include "accounting/plan_identity.h"
#include "compatibility.h"

typedef struct Identity
{
    List *range_table;
    uint64 hash;
    Outline *outline;
    int depth;
} Identity;

static void add_plan(Identity *identity, const Plan *plan);

static void
add(Identity *identity, uint64 fact)
{
    identity->hash = murmurhash64(identity->hash + fact + 1);
}

static void
add_plans(Identity *identity, const List *plans)
{
    for (int i = 0; i < list_length(plans); i++)
        add_plan(identity, list_nth(plans, i));
}

static void
add_relation(Identity *identity, PlanStep *step, Oid relation)
{
    add(identity, relation);
    step->relation = relation;
}

static void
add_table(Identity *identity, PlanStep *step, const Plan *plan)
{
    Index table = ((const Scan *) plan)->scanrelid;

    if (table > 0)
        add_relation(identity, step, rt_fetch(table, identity->range_table)->relid);
}

static void
add_particulars(Identity *identity, PlanStep *step, const Plan *plan)
{
    switch (nodeTag(plan))
    {
        case T_SeqScan:
        case T_SampleScan:
        case T_BitmapHeapScan:
        case T_TidScan:
        case T_TidRangeScan:
        case T_ForeignScan:
            add_table(identity, step, plan);
            break;
        case T_IndexScan:
            add_relation(identity, step, ((const IndexScan *) plan)->indexid);
            break;
        case T_IndexOnlyScan:
            add_relation(identity, step, ((const IndexOnlyScan *) plan)->indexid);
            break;
        case T_BitmapIndexScan:
            add_relation(identity, step, ((const BitmapIndexScan *) plan)->indexid);
            break;
        case T_CustomScan:
            add_table(identity, step, plan);
            add_plans(identity, ((const CustomScan *) plan)->custom_plans);
            break;
        case T_Agg:
            add(identity, ((const Agg *) plan)->aggstrategy);
            step->strategy = ((const Agg *) plan)->aggstrategy;
            break;
        case T_Append:
            add_plans(identity, ((const Append *) plan)->appendplans);
            break;
        case T_MergeAppend:
            add_plans(identity, ((const MergeAppend *) plan)->mergeplans);
            break;
        case T_BitmapAnd:
            add_plans(identity, ((const BitmapAnd *) plan)->bitmapplans);
            break;
        case T_BitmapOr:
            add_plans(identity, ((const BitmapOr *) plan)->bitmapplans);
            break;
        case T_SubqueryScan:
            add_plan(identity, ((const SubqueryScan *) plan)->subplan);
            break;
        default:
            break;
    }
}

static void
add_plan(Identity *identity, const Plan *plan)
{
    add(identity, plan ? nodeTag(plan) : T_Invalid);
    if (plan == NULL)
        return;
    check_stack_depth();

    PlanStep left_out;
    int place = identity->outline->step_count++;
    PlanStep *step = place < STEPS_PER_OUTLINE ? &identity->outline->steps[place] : &left_out;

    *step = (PlanStep){.tag = nodeTag(plan), .depth = Min(identity->depth, PG_UINT8_MAX)};
    identity->depth++;
    add_particulars(identity, step, plan);
    add_plan(identity, plan->lefttree);
    add_plan(identity, plan->righttree);
    identity->depth--;
}

int64
plan_identity(const PlannedStmt *statement, Outline *outline)
{
    Identity identity = {.range_table = statement->rtable, .outline = outline};

    outline->step_count = 0;
    add_plan(&identity, statement->planTree);
    add_plans(&identity, statement->subplans);
    return identity.hash ? (int64) identity.hash : 1;
}
