/* sqldi.recommend and sqldi.recommend_for, as udfs/recommend.sql defines them. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"

#include "accounting/ai.h"
#include "functions/row_probe.h"
#include "model/reader.h"
#include "recommendation/candidates.h"

#define WEIGHT_UNITS 1e6
#define MOST_ARGUMENTS 5

typedef struct Answer
{
    const Recommender *recommender;
    Candidates *candidates;
    RowProbe *probe; /* NULL if every item is taken to have a row */
    ReturnSetInfo *result;
    int64 wanted;

    /* These serve the candidate that is being returned. */
    MemoryContext memory;
    text *label;
} Answer;

static text *
label_in(const Answer *answer, const Datum *item)
{
    Bytes label =
        column_label_of(answer->recommender->offered, bytes_of_varlena(item[ITEMS_TOKEN]));

    return cstring_to_text_with_len(label.data, label.length);
}

/* The probe begins its scans when it first needs them, so it must not run in a row's memory. */
static void
return_item(Answer *answer, text *item, double score, text *because)
{
    MemoryContext caller = MemoryContextSwitchTo(answer->memory);

    if (answer->probe == NULL ||
        row_probe_finds(answer->probe, bytes_of_varlena(PointerGetDatum(item))))
    {
        Datum values[] = {PointerGetDatum(item), Float8GetDatum(score), PointerGetDatum(because)};
        bool nulls[lengthof(values)] = {0};

        tuplestore_putvalues(answer->result->setResult, answer->result->setDesc, values, nulls);
        answer->wanted--;
    }
    MemoryContextSwitchTo(caller);
}

static bool
keep_label(const Datum *row, void *argument)
{
    Answer *answer = argument;
    MemoryContext caller = MemoryContextSwitchTo(answer->memory);

    answer->label = label_in(answer, row);
    MemoryContextSwitchTo(caller);
    return false;
}

static text *
label_of(Answer *answer, PartScan *items, int32 code)
{
    const Recommender *recommender = answer->recommender;
    int64 key[] = {recommender->offered->id, code, recommender->partner};

    if (part_scan_visit(items, key, keep_label, answer))
        column_report_damage(recommender->offered, "Its recommender has lost an item.");
    return answer->label;
}

static void
return_scored(Answer *answer)
{
    const Recommender *recommender = answer->recommender;
    PartScan *items = part_scan_begin(recommender->offered, recommender->items, ITEMS_BY_CODE, 3);
    const Candidate *best;

    while (answer->wanted > 0 && (best = candidates_next(answer->candidates)) != NULL)
    {
        text *item = label_of(answer, items, best->code);
        text *because = label_of(answer, items, best->reason);

        return_item(answer, item, best->total / WEIGHT_UNITS, because);
        pfree(item);
        pfree(because);
    }
    part_scan_end(items);
}

static bool
return_if_lacking(const Datum *row, void *argument)
{
    Answer *answer = argument;
    const Recommender *recommender = answer->recommender;

    if (DatumGetInt16(row[ITEMS_PARTNER]) == recommender->partner &&
        candidates_lack(answer->candidates, DatumGetInt32(row[ITEMS_CODE])))
        return_item(answer, label_in(answer, row),
                    (double) DatumGetInt32(row[ITEMS_HOLDERS]) / Max(recommender->most_holders, 1) -
                        1,
                    cstring_to_text("(popular)"));
    return answer->wanted > 0;
}

/* k is the last argument. */
static void
return_best(FunctionCallInfo fcinfo, const Recommender *recommender, Integers held)
{
    const ModelColumn *offered = recommender->offered;
    Answer answer = {
        .recommender = recommender,
        .candidates = candidates_score(recommender, held),
        .probe = row_probe_begin(offered),
        .result = (ReturnSetInfo *) fcinfo->resultinfo,
        .wanted = PG_ARGISNULL(PG_NARGS() - 1) ? PG_INT64_MAX : PG_GETARG_INT32(PG_NARGS() - 1),
        .memory = CurrentMemoryContext,
    };

    return_scored(&answer);
    if (answer.wanted > 0)
        part_scan(offered, recommender->items, ITEMS_BY_CODE, 1, (int64[]){offered->id},
                  return_if_lacking, &answer);
    if (answer.probe != NULL)
        row_probe_end(answer.probe);
}

/* The SQL answers from the table's rows, and raises every error for a mistake in the call. */
static void
return_portable(FunctionCallInfo fcinfo, const char *query, Oid *types)
{
    ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
    Datum values[MOST_ARGUMENTS];
    char nulls[MOST_ARGUMENTS];

    for (int i = 0; i < PG_NARGS(); i++)
    {
        values[i] = PG_GETARG_DATUM(i);
        nulls[i] = PG_ARGISNULL(i) ? 'n' : ' ';
    }
    SPI_connect();
    if (SPI_execute_with_args(query, PG_NARGS(), types, values, nulls, true, 0) != SPI_OK_SELECT)
        elog(ERROR, "could not run %s", query);
    for (uint64 i = 0; i < SPI_processed; i++)
    {
        CHECK_FOR_INTERRUPTS();
        tuplestore_puttuple(result->setResult, SPI_tuptable->vals[i]);
    }
    SPI_finish();
}

/* NULL if the call has a mistake. */
static ModelColumn *
column_named(FunctionCallInfo fcinfo, Statement *statement, int name_argument)
{
    int k = PG_NARGS() - 1;

    if (PG_ARGISNULL(0) || PG_ARGISNULL(name_argument) ||
        (!PG_ARGISNULL(k) && PG_GETARG_INT32(k) < 0))
        return NULL;

    ModelColumn *column = column_resolve(statement, PG_GETARG_OID(0),
                                         text_to_cstring(PG_GETARG_TEXT_PP(name_argument)));

    return column->kind->has_labels ? column : NULL;
}

/* NO_BYTES if it has none. */
static Bytes
token_of(ModelColumn *column, Datum value, bool is_null)
{
    Words tokens = is_null ? (Words){0} : reader_tokens(reader_for(column, TEXTOID), value);

    return tokens.count == 1 ? tokens.words[0] : NO_BYTES;
}

PG_FUNCTION_INFO_V1(sqldi_recommend);

Datum
sqldi_recommend(PG_FUNCTION_ARGS)
{
    enum
    {
        COLUMN_NAME = 1,
        VALUE,
        AMONG,
    };
    AiTimer timer = ai_time_call(AI_RECOMMEND);
    Statement *statement = statement_in(fcinfo->flinfo->fn_mcxt);
    ModelColumn *holders = column_named(fcinfo, statement, COLUMN_NAME);
    ModelColumn *offered = holders ? column_named(fcinfo, statement, AMONG) : NULL;
    Recommender recommender;

    InitMaterializedSRF(fcinfo, 0);
    if (offered != NULL && recommender_find(offered, holders->id, &recommender))
    {
        Bytes holder = token_of(holders, PG_GETARG_DATUM(VALUE), PG_ARGISNULL(VALUE));

        return_best(fcinfo, &recommender, recommender_holdings(&recommender, holder));
    }
    else
        return_portable(fcinfo, "SELECT * FROM sqldi._portable_recommend($1, $2, $3, $4, $5)",
                        (Oid[]){REGCLASSOID, TEXTOID, TEXTOID, TEXTOID, INT4OID});
    ai_stop(&timer);
    PG_RETURN_VOID();
}

static Integers
codes_in(const Recommender *recommender, ModelColumn *offered, ArrayType *basket)
{
    Datum *values;
    bool *nulls;
    int count, known = 0;

    deconstruct_array_builtin(basket, TEXTOID, &values, &nulls, &count);

    Bytes *tokens = palloc_array(Bytes, count);

    for (int i = 0; i < count; i++)
    {
        CHECK_FOR_INTERRUPTS();
        tokens[known] = token_of(offered, values[i], nulls[i]);
        known += tokens[known].data != NULL;
    }
    return recommender_codes(recommender, tokens, known);
}

PG_FUNCTION_INFO_V1(sqldi_recommend_for);

Datum
sqldi_recommend_for(PG_FUNCTION_ARGS)
{
    enum
    {
        AMONG = 1,
        ITEMS,
    };
    AiTimer timer = ai_time_call(AI_RECOMMEND);
    ModelColumn *offered = column_named(fcinfo, statement_in(fcinfo->flinfo->fn_mcxt), AMONG);
    Recommender recommender;

    InitMaterializedSRF(fcinfo, 0);
    if (offered != NULL && recommender_find(offered, ANY_PARTNER, &recommender))
        return_best(fcinfo, &recommender,
                    PG_ARGISNULL(ITEMS)
                        ? (Integers){0}
                        : codes_in(&recommender, offered, PG_GETARG_ARRAYTYPE_P(ITEMS)));
    else
        return_portable(fcinfo, "SELECT * FROM sqldi._portable_recommend_for($1, $2, $3, $4)",
                        (Oid[]){REGCLASSOID, TEXTOID, TEXTARRAYOID, INT4OID});
    ai_stop(&timer);
    PG_RETURN_VOID();
}
