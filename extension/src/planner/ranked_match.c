#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compatibility.h"
#include "functions/signatures.h"
#include "model/catalog.h"
#include "planner/origin.h"
#include "planner/ranked_match.h"

/* Whether equal values of the type are always identical, unlike the numerics 1.0 and 1.00. */
static bool
has_one_spelling(Oid type, int32 modifier)
{
    switch (type)
    {
        case TEXTOID:
        case VARCHAROID:
        case INT2OID:
        case INT4OID:
        case INT8OID:
        case UUIDOID:
        case BOOLOID:
        case DATEOID:
        case TIMESTAMPOID:
        case TIMESTAMPTZOID:
            return true;
        case BPCHAROID:
        case NUMERICOID:
            return modifier >= 0;
        default:
            return type_is_enum(type);
    }
}

/* Values of these types are equal in a btree exactly when their tokens are. */
static bool
tokens_follow_equality(Oid type)
{
    return type == BPCHAROID || type == NUMERICOID || has_one_spelling(type, -1);
}

static Oid
token_family(Oid type)
{
    if (type == INT2OID || type == INT4OID)
        return INT8OID;
    return type == VARCHAROID ? TEXTOID : type;
}

bool
equal_values_score_alike(const Var *column)
{
    return tokens_follow_equality(getBaseType(column->vartype)) &&
           (!OidIsValid(column->varcollid) || get_collation_isdeterministic(column->varcollid));
}

/* Without an index, every row's value is made into a token, so that must not take SQL. */
static bool
can_do_without_index(const RankedMatch *match)
{
    Oid type = getBaseType(match->column->vartype);
    Oid family = token_family(type);

    return match->ranking.has_one_spelling &&
           (family == TEXTOID || family == BPCHAROID || family == INT8OID || family == UUIDOID ||
            type_is_enum(type));
}

static bool
is_fixed_during_scan(Node *expression)
{
    return !contain_var_clause(expression) && !contain_volatile_functions(expression) &&
           !contain_subplans(expression) && !contain_agg_clause(expression) &&
           !contain_window_function(expression) && !expression_returns_set(expression);
}

/* Finds the one operand that is not fixed, which must be a plain column of the table. */
static bool
match_operands(const RelOptInfo *table, const Signature *signature, RankedMatch *match)
{
    List *arguments = match->ranking.call->args;

    for (int i = BOUND_FIRST_OPERAND; i < list_length(arguments); i++)
    {
        Node *operand = list_nth(arguments, i);
        Var *column = (Var *) operand;

        if (is_fixed_during_scan(operand))
            continue;
        if (match->column != NULL || !IsA(column, Var) || column->varno != (int) table->relid ||
            column->varattno <= 0 || column->varlevelsup != 0 || column->varnullingrels != NULL ||
            (signature->ends_in_array && i == list_length(arguments) - 1))
            return false;
        match->column = column;
        match->ranking.varying = i - BOUND_FIRST_OPERAND;

        int32 modifier = column->vartypmod;
        Oid type = getBaseTypeAndTypmod(column->vartype, &modifier);

        match->ranking.has_one_spelling =
            has_one_spelling(type, modifier) && equal_values_score_alike(column);
    }
    return match->column != NULL;
}

static bool
match_vocabulary(RankedMatch *match)
{
    Const *object = list_nth(match->ranking.call->args, BOUND_OBJECT);
    Const *name_array = list_nth(match->ranking.call->args, BOUND_COLUMN_NAMES);
    Datum *names;
    bool *is_null;
    int count;
    Vocabulary vocabulary;

    if (!IsA(object, Const) || object->constisnull || !IsA(name_array, Const) ||
        name_array->constisnull)
        return false;
    deconstruct_array_builtin(DatumGetArrayTypeP(name_array->constvalue), TEXTOID, &names, &is_null,
                              &count);
    if (match->ranking.varying >= count || is_null[match->ranking.varying] ||
        !catalog_find_vocabulary(DatumGetObjectId(object->constvalue),
                                 TextDatumGetCString(names[match->ranking.varying]), &vocabulary))
        return false;
    match->tokens = Max(vocabulary.tokens, 1);
    return can_rank_as(getBaseType(match->column->vartype), vocabulary.type);
}

bool
can_rank_as(Oid table_type, Oid model_type)
{
    return tokens_follow_equality(table_type) &&
           token_family(table_type) == token_family(model_type);
}

static bool
match_index(const RelOptInfo *table, RankedMatch *match)
{
    const TypeCacheEntry *type =
        lookup_type_cache(getBaseType(match->column->vartype), TYPECACHE_BTREE_OPFAMILY);

    foreach_node (IndexOptInfo, index, table->indexlist)
    {
        if (index->relam != BTREE_AM_OID || index->indexkeys[0] != match->column->varattno ||
            index->hypothetical || (index->indpred != NIL && !index->predOK) ||
            (OidIsValid(index->indexcollations[0]) &&
             !get_collation_isdeterministic(index->indexcollations[0])))
            continue;

        Oid equality = get_opfamily_member(index->opfamily[0], index->opcintype[0],
                                           index->opcintype[0], BTEqualStrategyNumber);

        /* Any operator class will do that shares the type's equality, as text_pattern_ops does. */
        if (!OidIsValid(equality) || !op_in_opfamily(equality, type->btree_opf) ||
            index->opcintype[0] != type->btree_opintype ||
            (match->index != NULL && match->index->pages <= index->pages))
            continue;
        match->index = index;
        match->ranking.index = index->indexoid;
        match->ranking.equality = get_opcode(equality);
    }
    return match->index != NULL;
}

/* Notes `score <op> bound` or `bound <op> score`, if the condition is one. */
static bool
add_threshold(Ranking *ranking, const OpExpr *comparison)
{
    bool score_is_left = equal(linitial(comparison->args), ranking->call);
    Node *bound = score_is_left ? lsecond(comparison->args) : linitial(comparison->args);
    Oid function = get_opcode(comparison->opno);
    bool left_is_greater = function == F_FLOAT8GT || function == F_FLOAT8GE;

    if (!(left_is_greater || function == F_FLOAT8LT || function == F_FLOAT8LE) ||
        !is_fixed_during_scan(bound))
        return false;
    if (left_is_greater == score_is_left)
        ranking->lower_bounds = lappend(ranking->lower_bounds, bound);
    else
        ranking->upper_bounds = lappend(ranking->upper_bounds, bound);
    return true;
}

/* Such a condition leaves a few values, and the scan would try all others to find them. */
static bool
lists_values(const RestrictInfo *condition, const Var *column)
{
    const ScalarArrayOpExpr *any = (ScalarArrayOpExpr *) condition->clause;

    if (IsA(any, ScalarArrayOpExpr))
        return any->useOr && get_mergejoin_opfamilies(any->opno) != NIL &&
               equal(strip_transparent(linitial(any->args)), column);
    return condition->mergeopfamilies != NIL &&
           is_function_of((Node *) condition->clause, column) &&
           (equal(strip_transparent(get_leftop(condition->clause)), column) ||
            equal(strip_transparent(get_rightop(condition->clause)), column));
}

static bool
match_conditions(const RelOptInfo *table, RankedMatch *match)
{
    Ranking *ranking = &match->ranking;

    foreach_node (RestrictInfo, condition, table->baserestrictinfo)
    {
        const NullTest *test = (NullTest *) condition->clause;
        const OpExpr *comparison = (OpExpr *) condition->clause;

        if (lists_values(condition, match->column))
            return false;
        if (IsA(test, NullTest) && test->nulltesttype == IS_NOT_NULL &&
            equal(test->arg, ranking->call))
        {
            ranking->unscored = UNSCORED_NOWHERE;
            continue;
        }
        if (IsA(comparison, OpExpr) && list_length(comparison->args) == 2 &&
            list_member(comparison->args, ranking->call) && op_strict(comparison->opno))
        {
            ranking->unscored = UNSCORED_NOWHERE;
            if (add_threshold(ranking, comparison))
            {
                match->thresholds = lappend(match->thresholds, condition);
                continue;
            }
        }
        match->filters = lappend(match->filters, condition);
    }
    return true;
}

static bool
match_call(const RelOptInfo *table, Node *expression, Unscored unscored, RankedMatch *match)
{
    const Signature *signature = signature_of_bound_call(expression);

    *match = (RankedMatch){.ranking = {.call = (FuncExpr *) expression, .unscored = unscored}};
    return signature != NULL && signature_accepts(signature, match->ranking.call) &&
           match_operands(table, signature, match) &&
           (match_index(table, match) || can_do_without_index(match)) &&
           match_conditions(table, match) && match_vocabulary(match);
}

bool
match_ordering(PlannerInfo *root, RelOptInfo *table, List *pathkeys, RankedMatch *match)
{
    if (pathkeys == NIL)
        return false;

    PathKey *key = linitial(pathkeys);
    RelOptInfo *top = table->top_parent ? table->top_parent : table;

    foreach_node (EquivalenceMember, member, key->pk_eclass->ec_members)
    {
        Node *expression = (Node *) member->em_expr;

        if (member->em_is_child || !bms_equal(member->em_relids, top->relids) ||
            signature_of_bound_call(expression) == NULL ||
            key->pk_opfamily != lookup_type_cache(FLOAT8OID, TYPECACHE_BTREE_OPFAMILY)->btree_opf)
            continue;
        if (top != table)
            expression = adjust_appendrel_attrs_multilevel(root, expression, table, top);
        if (match_call(table, expression, key->pk_nulls_first ? UNSCORED_FIRST : UNSCORED_LAST,
                       match))
        {
            match->ranking.descending = pathkey_is_descending(key);
            match->pathkeys = list_make1(key);
            return true;
        }
    }
    return false;
}

bool
match_threshold(PlannerInfo *root, RelOptInfo *table, RankedMatch *match)
{
    foreach_node (RestrictInfo, condition, table->baserestrictinfo)
    {
        if (!IsA(condition->clause, OpExpr))
            continue;
        foreach_ptr (Node, side, ((OpExpr *) condition->clause)->args)
        {
            if (IsA(side, FuncExpr) && match_call(table, side, UNSCORED_NOWHERE, match) &&
                match->thresholds != NIL && match->index != NULL)
            {
                match->ranking.descending = match->ranking.lower_bounds != NIL;
                return true;
            }
        }
    }
    return false;
}

bool
ignores_repeated_values(PlannerInfo *root, RelOptInfo *table, const Ranking *ranking)
{
    Query *query = root->parse;
    const Var *column = ranking_column(ranking);

    if ((query->distinctClause == NIL && query->groupClause == NIL) || query->hasAggs ||
        query->hasWindowFuncs || root->hasLateralRTEs || !ranking->has_one_spelling)
        return false;

    /* The rest of the query must use nothing from this table but the column. */
    foreach_ptr (Var, output, table->reltarget->exprs)
    {
        if (!IsA(output, Var) || output->varattno != column->varattno)
            return false;
    }

    /*
     * A volatile function would see fewer rows. Correlated sub-selects are already planned and
     * cannot be searched for one, so they are ruled out too.
     */
    return !contain_volatile_functions((Node *) query) &&
           !contain_subplans((Node *) query->targetList) &&
           !contain_subplans((Node *) query->jointree);
}
