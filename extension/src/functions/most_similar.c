/* sqldi.most_similar(object, column_name, value, k, among), as udfs/neighbors.sql defines it. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"

#include "accounting/ai.h"
#include "functions/ranker.h"
#include "functions/row_probe.h"

/* How many neighbors can have been deleted before an uncached column is sorted a second time. */
#define SPARE_NEIGHBORS 1000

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

static void
return_neighbors(FunctionCallInfo fcinfo)
{
    if (PG_ARGISNULL(OBJECT) || PG_ARGISNULL(COLUMN_NAME))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the object and the column name must not be NULL"),
                errhint("sqldi.columns lists the trained columns."));

    Statement *statement = statement_in(fcinfo->flinfo->fn_mcxt);
    ValueReader *own = text_reader(statement, fcinfo, COLUMN_NAME);
    ValueReader *among = PG_ARGISNULL(AMONG) ? own : text_reader(statement, fcinfo, AMONG);
    Scorer *scorer = scorer_create(SCORE_SIMILARITY, 2, (ValueReader *[]){own, among},
                                   (bool[]){true, false}, &fcinfo->args[VALUE]);
    int64 wanted = PG_ARGISNULL(K) ? PG_INT64_MAX : PG_GETARG_INT32(K);

    if (wanted < 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("k must not be negative"),
                errhint("Give the number of neighbors to return, or NULL for all."));
    if (wanted == 0 || scorer_is_always_null(scorer))
        return;

    Words itself = among == own ? reader_tokens(own, PG_GETARG_DATUM(VALUE)) : (Words){0};
    RowProbe *probe = row_probe_begin(among->column);
    int spare = itself.count + (probe ? SPARE_NEIGHBORS : 0);
    Ranker *ranker = ranker_begin(scorer, true, PG_ARGISNULL(K) ? 0 : wanted + spare);
    Ranked neighbor;
    int skipped = 0;

    while (wanted > 0 && ranker_next(ranker, &neighbor))
    {
        if (words_contain(itself, neighbor.token))
        {
            if (++skipped > itself.count)
                column_report_damage(own->column, "Its vector table holds a token twice.");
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

    InitMaterializedSRF(fcinfo, 0);
    return_neighbors(fcinfo);
    ai_stop(&timer);
    PG_RETURN_VOID();
}
