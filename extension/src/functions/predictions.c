/*
 * ai_predict, ai_probability and ai_surprise. The row's type and the column's name say all that
 * they need, so unlike the other functions they are not bound by the planner.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "accounting/ai.h"
#include "model/lineage.h"
#include "prediction/surprise.h"
#include "prediction/values.h"

enum
{
    ROW,
    COLUMN_NAME,
    VALUE,
};

typedef struct CallSite
{
    Statement *statement;
    Oid row_type;
    Oid relation; /* of that type */

    /* The rest lasts until the statement starts afresh. */
    uint64 generation;
    ModelColumn *rows;
    RowCells *cells;
    Predictor *predictor; /* the last one that was asked */
    Memo *values;         /* those that ai_probability has read */
} CallSite;

typedef NullableDatum (*Answer)(CallSite *site, FunctionCallInfo fcinfo);

#define NO_ANSWER ((NullableDatum){0, true})

static CallSite *
create_call_site(FmgrInfo *function, AiFunction counted_as)
{
    Oid type = get_fn_expr_argtype(function, ROW);
    Oid relation = relation_of_row_type(type);
    const char *name = ai_function_name(counted_as);

    if (!OidIsValid(relation))
        ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
                errmsg("the first argument of %s is not a row of a table or view", name),
                errhint("Give the table's alias, as in ai_predict(t, 'column') FROM my_table t. "
                        "Cast any other row to the table's type."));

    CallSite *site = MemoryContextAllocZero(function->fn_mcxt, sizeof(CallSite));

    site->statement = statement_in(function->fn_mcxt);
    site->row_type = getBaseType(type);
    site->relation = relation;
    return site;
}

static pg_noinline void
find_model(CallSite *site)
{
    List *visited = NIL;
    Oid object = nearest_with_model(site->relation, GetActiveSnapshot(), &visited);

    site->predictor = NULL;
    site->values = NULL;
    site->rows = row_column_resolve(site->statement, OidIsValid(object) ? object : site->relation);
    site->cells = row_cells_for(site->rows->row_model, site->row_type);
    site->generation = site->statement->generation;
}

static CallSite *
begin_call(FunctionCallInfo fcinfo, AiFunction counted_as)
{
    CallSite *site = fcinfo->flinfo->fn_extra;

    if (unlikely(site == NULL))
        site = fcinfo->flinfo->fn_extra = create_call_site(fcinfo->flinfo, counted_as);
    statement_begin_call(site->statement);
    if (unlikely(site->generation != site->statement->generation))
        find_model(site);

    Bytes name =
        PG_ARGISNULL(COLUMN_NAME) ? NO_BYTES : bytes_of_varlena(PG_GETARG_DATUM(COLUMN_NAME));

    if (site->predictor == NULL || name.data == NULL ||
        !bytes_equal(name, bytes_of_string(site->predictor->target->name)))
        site->predictor = predictor_for(site->rows->row_model,
                                        name.data ? pnstrdup(name.data, name.length) : NULL);
    return site;
}

static bool
has_chances(const CallSite *site, FunctionCallInfo fcinfo)
{
    return !PG_ARGISNULL(ROW) && site->predictor->definition != NULL;
}

static Chances
begin_chances(const CallSite *site, FunctionCallInfo fcinfo)
{
    return chances_begin(site->predictor, site->rows, site->cells, PG_GETARG_DATUM(ROW));
}

static NullableDatum
predict(CallSite *site, FunctionCallInfo fcinfo)
{
    if (!has_chances(site, fcinfo))
        return NO_ANSWER;

    Chances chances = begin_chances(site, fcinfo);

    if (!site->predictor->target->buckets)
        return label_as_text(site->predictor, chances_likeliest(&chances)->token);
    chances_finish(&chances);
    return position_as_text(site->predictor, chances_expected(&chances));
}

static NullableDatum
probability(CallSite *site, FunctionCallInfo fcinfo)
{
    Predictor *predictor = site->predictor;

    if (PG_ARGISNULL(VALUE))
        return NO_ANSWER;
    if (site->values == NULL)
        site->values = memo_create(site->statement);

    Reading value = value_read(predictor->target, get_fn_expr_argtype(fcinfo->flinfo, VALUE),
                               PG_GETARG_DATUM(VALUE), site->values, site->statement->memo_memory);

    if (!has_chances(site, fcinfo) || !reading_has_value(predictor->target, value))
        return NO_ANSWER;

    Chances chances = begin_chances(site, fcinfo);
    int32 code = outcome_of(predictor, value);

    chances_finish(&chances);

    double chance = code != NO_OUTCOME ? chance_of(&chances, predictor_outcome(predictor, code))
                                       : predictor_outcome(predictor, NEW_LABEL)->chance /
                                             (predictor->definition->new_rows + 1);

    return (NullableDatum){Float8GetDatum(chance), false};
}

static NullableDatum
surprise(CallSite *site, FunctionCallInfo fcinfo)
{
    if (!has_chances(site, fcinfo))
        return NO_ANSWER;

    Chances chances = begin_chances(site, fcinfo);

    if (!reading_has_value(site->predictor->target, chances.cell))
        return NO_ANSWER;
    chances_finish(&chances);
    return (NullableDatum){Float8GetDatum(surprise_of(&chances)), false};
}

static Datum
answer_call(FunctionCallInfo fcinfo, Answer answer, AiFunction counted_as)
{
    AiTimer timer = ai_count_call(counted_as) ? ai_time_sample() : (AiTimer){0};
    CallSite *site = begin_call(fcinfo, counted_as);
    NullableDatum result = answer(site, fcinfo);

    statement_end_call(site->statement);
    ai_stop(&timer);
    fcinfo->isnull = result.isnull;
    return result.value;
}

#define PREDICTION_FUNCTION(symbol, answer, counted_as)                                            \
    PG_FUNCTION_INFO_V1(symbol);                                                                   \
    Datum symbol(PG_FUNCTION_ARGS)                                                                 \
    {                                                                                              \
        return answer_call(fcinfo, answer, counted_as);                                            \
    }

PREDICTION_FUNCTION(sqldi_ai_predict, predict, AI_PREDICT)
PREDICTION_FUNCTION(sqldi_ai_probability, probability, AI_PROBABILITY)
PREDICTION_FUNCTION(sqldi_ai_surprise, surprise, AI_SURPRISE)
