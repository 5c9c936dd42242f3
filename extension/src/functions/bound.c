/*
 * The bound functions, which the executor calls for each row. Anyone can call them directly, so
 * they trust nothing about their arguments, and column_resolve checks the caller's rights.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/optimizer.h"

#include "accounting/ai.h"
#include "functions/question.h"
#include "functions/signatures.h"

typedef struct CallSite
{
    Statement *statement;
    uint64 generation;
    Question *question;

    /* The question must be looked up again if these change. */
    Oid object;
    Bytes column_names;

    /*
     * An operand without a column in it, such as $1 or a sub-select, counts as fixed until its
     * value changes. So each call must compare the fixed arguments with the last ones, unless all
     * of them are constants.
     */
    bool needs_watching;
    bool is_fixed[FUNC_MAX_ARGS];
} CallSite;

static CallSite *
create_call_site(FunctionCallInfo fcinfo, const Signature *signature)
{
    FmgrInfo *function = fcinfo->flinfo;
    FuncExpr *call = (FuncExpr *) function->fn_expr;

    if (call == NULL || !IsA(call, FuncExpr) || list_length(call->args) != PG_NARGS() ||
        !signature_accepts(signature, call))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("wrong arguments for sqldi.%s", signature->bound_name),
                errhint("Call %s instead.", signature->name));

    CallSite *site = MemoryContextAllocZero(function->fn_mcxt, sizeof(CallSite));

    site->statement = statement_in(function->fn_mcxt);
    for (int i = 0; i < PG_NARGS(); i++)
    {
        Node *argument = list_nth(call->args, i);
        bool is_fixed = i < BOUND_FIRST_OPERAND || !contain_var_clause(argument);

        if (i >= BOUND_FIRST_OPERAND)
            site->is_fixed[i - BOUND_FIRST_OPERAND] = is_fixed;
        site->needs_watching |= is_fixed && !IsA(argument, Const);
    }
    return site;
}

static pg_noinline void
find_question(CallSite *site, FunctionCallInfo fcinfo, const Signature *signature)
{
    AiTimer timer = ai_time_step();
    int count = PG_NARGS() - BOUND_FIRST_OPERAND;
    ValueReader *readers[FUNC_MAX_ARGS] = {0};

    site->question = NULL;
    signature_find_readers(signature, (FuncExpr *) fcinfo->flinfo->fn_expr, site->statement,
                           fcinfo->args, readers);
    site->object = PG_GETARG_OID(BOUND_OBJECT);

    Bytes column_names =
        bytes_copy(bytes_of_varlena(PG_GETARG_DATUM(BOUND_COLUMN_NAMES)), fcinfo->flinfo->fn_mcxt);

    if (site->column_names.data)
        pfree(unconstify(char *, site->column_names.data));
    site->column_names = column_names;
    site->generation = site->statement->generation;
    site->question = question_for(signature->function, count, readers, site->is_fixed,
                                  &fcinfo->args[BOUND_FIRST_OPERAND]);
    ai_stop(&timer);
}

/* Also notes which operands have turned out to vary. */
static bool
fixed_arguments_changed(CallSite *site, FunctionCallInfo fcinfo)
{
    bool changed =
        PG_ARGISNULL(BOUND_OBJECT) || PG_ARGISNULL(BOUND_COLUMN_NAMES) ||
        PG_GETARG_OID(BOUND_OBJECT) != site->object ||
        !bytes_equal(bytes_of_varlena(PG_GETARG_DATUM(BOUND_COLUMN_NAMES)), site->column_names);

    for (int i = 0; i < PG_NARGS() - BOUND_FIRST_OPERAND; i++)
    {
        if (site->is_fixed[i] &&
            !question_has_fixed_value(site->question, i, &fcinfo->args[BOUND_FIRST_OPERAND + i]))
        {
            site->is_fixed[i] = false;
            changed = true;
        }
    }
    return changed;
}

static pg_noinline Datum
score_call(FunctionCallInfo fcinfo, const Signature *signature)
{
    CallSite *site = fcinfo->flinfo->fn_extra;

    if (unlikely(site == NULL))
        site = fcinfo->flinfo->fn_extra = create_call_site(fcinfo, signature);

    statement_begin_call(site->statement);
    if (unlikely(site->question == NULL || site->generation != site->statement->generation ||
                 (site->needs_watching && fixed_arguments_changed(site, fcinfo))))
        find_question(site, fcinfo, signature);

    float score = question_answer(site->question, &fcinfo->args[BOUND_FIRST_OPERAND]);

    statement_end_call(site->statement);
    if (isnan(score))
        PG_RETURN_NULL();
    PG_RETURN_FLOAT8(score);
}

static pg_noinline Datum
score_sampled_call(FunctionCallInfo fcinfo, const Signature *signature)
{
    AiTimer timer = ai_time_sample();
    Datum score = score_call(fcinfo, signature);

    ai_stop(&timer);
    return score;
}

/* A scan's snapshot never changes, so only a new role, in a cursor, can outdate its answers. */
static pg_attribute_always_inline Datum
count_and_score(FunctionCallInfo fcinfo, const Signature *signature, AiFunction counted_as)
{
    const CallSite *site = fcinfo->flinfo->fn_extra;
    float score;

    if (ai_count_call(counted_as))
        return score_sampled_call(fcinfo, signature);
    if (site == NULL || site->question == NULL || site->needs_watching ||
        site->generation != site->statement->generation ||
        !question_recall(site->question, &fcinfo->args[BOUND_FIRST_OPERAND], &score) ||
        site->statement->viewpoint.role != GetUserId())
        return score_call(fcinfo, signature);
    fcinfo->isnull = isnan(score);
    return Float8GetDatum(score);
}

#define BOUND_FUNCTION(symbol, signature, counted_as)                                              \
    PG_FUNCTION_INFO_V1(symbol);                                                                   \
    Datum symbol(PG_FUNCTION_ARGS)                                                                 \
    {                                                                                              \
        return count_and_score(fcinfo, &signature, counted_as);                                    \
    }

BOUND_FUNCTION(sqldi_similarity, similarity_signature, AI_SIMILARITY)
BOUND_FUNCTION(sqldi_semantic_cluster, cluster_signature, AI_SEMANTIC_CLUSTER)
BOUND_FUNCTION(sqldi_semantic_cluster_of_array, cluster_of_array_signature, AI_SEMANTIC_CLUSTER)
BOUND_FUNCTION(sqldi_analogy, analogy_signature, AI_ANALOGY)
BOUND_FUNCTION(sqldi_commonality, commonality_signature, AI_COMMONALITY)
