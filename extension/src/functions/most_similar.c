/* sqldi.most_similar(object, column_name, value, k, among), as udfs/neighbors.sql defines it, and
 * the same ranking for sqldi.rows_like. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"

#include "accounting/ai.h"
#include "functions/ranker.h"
#include "functions/row_probe.h"
#include "model/unit_vector.h"

enum
{
    OBJECT,
    COLUMN_NAME,
    VALUE,
    K,
    AMONG,
};

static ValueReader *
text_reader(Statement *statement, FunctionCallInfo fcinfo, int name_argument)
{
    char *name = text_to_cstring(PG_GETARG_TEXT_PP(name_argument));

    return reader_for(column_resolve(statement, PG_GETARG_OID(OBJECT), name), TEXTOID);
}

static void
return_neighbor(ReturnSetInfo *result, const Ranked *neighbor)
{
    text *token = cstring_to_text_with_len(neighbor->token.data, neighbor->token.length);
    Datum values[] = {PointerGetDatum(token), Float8GetDatum(neighbor->score),
                      Int64GetDatum(neighbor->rows)};
    bool nulls[lengthof(values)] = {0};

    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
    pfree(token);
}

static ValueReader *
own_reader(FunctionCallInfo fcinfo)
{
    if (PG_ARGISNULL(OBJECT) || PG_ARGISNULL(COLUMN_NAME))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the object and the column name must not be NULL"),
                errhint("sqldi.columns lists the trained columns."));
    return text_reader(statement_in(fcinfo->flinfo->fn_mcxt), fcinfo, COLUMN_NAME);
}

static Scorer *
similarity_to(ValueReader *own, NullableDatum value, ValueReader *among)
{
    return scorer_create(SCORE_SIMILARITY, 2, (ValueReader *[]){own, among}, (bool[]){true, false},
                         &value);
}

/* The tokens of `itself` are left out. */
static void
return_neighbors(FunctionCallInfo fcinfo, Scorer *scorer, Words itself)
{
    ValueReader *among = scorer->operands[1].reader;
    int64 wanted = PG_ARGISNULL(K) ? PG_INT64_MAX : PG_GETARG_INT32(K);

    if (wanted < 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("k must not be negative"),
                errhint("Give the number of neighbors to return, or NULL for all."));
    if (wanted == 0 || scorer_is_always_null(scorer))
        return;

    RowProbe *probe = row_probe_begin(among->column);
    Ranker *ranker = ranker_begin(scorer, true, PG_ARGISNULL(K) ? 0 : wanted + itself.count);
    Ranked neighbor;
    int skipped = 0;

    while (wanted > 0 && ranker_next(ranker, &neighbor))
    {
        if (words_contain(itself, neighbor.token))
        {
            if (++skipped > itself.count)
                column_report_damage(among->column, "Its vector table holds a token twice.");
            continue;
        }
        neighbor.token = column_label_of(among->column, neighbor.token);
        if (probe != NULL && !row_probe_finds(probe, neighbor.token))
            continue;
        return_neighbor((ReturnSetInfo *) fcinfo->resultinfo, &neighbor);
        wanted--;
    }
    ranker_end(ranker);
    if (probe != NULL)
        row_probe_end(probe);
}

PG_FUNCTION_INFO_V1(sqldi_most_similar);

Datum
sqldi_most_similar(PG_FUNCTION_ARGS)
{
    AiTimer timer = ai_time_call(AI_MOST_SIMILAR);
    ValueReader *own = own_reader(fcinfo);
    ValueReader *among =
        PG_ARGISNULL(AMONG) ? own : text_reader(own->column->statement, fcinfo, AMONG);
    Scorer *scorer = similarity_to(own, fcinfo->args[VALUE], among);
    bool meets_itself = among == own && !scorer_is_always_null(scorer);

    InitMaterializedSRF(fcinfo, 0);
    return_neighbors(fcinfo, scorer,
                     meets_itself ? reader_tokens(own, PG_GETARG_DATUM(VALUE)) : (Words){0});
    ai_stop(&timer);
    PG_RETURN_VOID();
}

static void
fix_vector(Operand *operand, ArrayType *vector)
{
    int dimensions = operand->reader->column->dimensions;

    if (ArrayGetNItems(ARR_NDIM(vector), ARR_DIMS(vector)) != dimensions ||
        array_contains_nulls(vector))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("a vector of this model has %d numbers", dimensions),
                errhint("Call sqldi.rows_like instead."));
    if (unit_vector((float *) ARR_DATA_PTR(vector), dimensions, operand->scratch))
        operand->vector = operand->scratch;
}

PG_FUNCTION_INFO_V1(sqldi_most_similar_to);

/* Its value is a vector, as real[]. */
Datum
sqldi_most_similar_to(PG_FUNCTION_ARGS)
{
    AiTimer timer = ai_time_call(AI_MOST_SIMILAR);
    ValueReader *own = own_reader(fcinfo);
    Scorer *scorer = similarity_to(own, (NullableDatum){.isnull = true}, own);

    if (!PG_ARGISNULL(VALUE))
        fix_vector(&scorer->operands[0], PG_GETARG_ARRAYTYPE_P(VALUE));
    InitMaterializedSRF(fcinfo, 0);
    return_neighbors(fcinfo, scorer, (Words){0});
    ai_stop(&timer);
    PG_RETURN_VOID();
}
