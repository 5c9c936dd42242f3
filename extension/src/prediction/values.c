#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/miscnodes.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/lsyscache.h"

#include "model/buckets.h"
#include "model/catalog.h"
#include "model/reader.h"
#include "prediction/values.h"

/* Above this, a double's shortest spelling may have digits that the double lacks. */
#define LARGEST_WHOLE 1e15

/* SQL is asked only about a value that looks wrong, so that the error has one wording. */
static void
require_fit(const ModelColumn *column, Oid type, Datum value)
{
    ErrorSaveContext problem = {.type = T_ErrorSaveContext};
    Oid declared, collation, output, input, parameter;
    int32 modifier;
    bool is_varlena;
    FmgrInfo function;
    Datum converted;

    get_atttypetypmodcoll(column->object, get_attnum(column->object, column->name), &declared,
                          &modifier, &collation);
    if (type == declared && modifier < 0)
        return;
    getTypeOutputInfo(type, &output, &is_varlena);
    getTypeInputInfo(declared, &input, &parameter);
    fmgr_info(input, &function);

    char *spelling = OidOutputFunctionCall(output, value);

    if (!InputFunctionCallSafe(&function, spelling, parameter, modifier, (Node *) &problem,
                               &converted))
        OidFunctionCall3Coll(catalog_function("_require_value"), DEFAULT_COLLATION_OID,
                             ObjectIdGetDatum(column->object), CStringGetTextDatum(column->name),
                             CStringGetTextDatum(spelling));
}

static Reading
read_afresh(ValueReader *reader, Datum value)
{
    const ModelColumn *column = reader->column;
    Tokenizer *tokenizer = reader->tokenizer;

    if (column->buckets)
    {
        double position = tokenizer_position(tokenizer, value);

        return (Reading){.position = position_is_null(column->buckets, position) ? get_float8_nan()
                                                                                 : position};
    }

    Bytes token = tokenizer_token(tokenizer, value);

    return (Reading){.token = token.data == NULL || column_is_null_label(column, token) ? NO_BYTES
                                                                                        : token};
}

Reading
value_read(ModelColumn *column, Oid type, Datum value, Memo *known, MemoryContext memo_memory)
{
    ValueReader *reader = reader_for(column, type);
    Bytes image = reader_image(reader, &value);
    char *both = palloc(sizeof(column->id) + image.length);
    Bytes key = {both, sizeof(column->id) + image.length};

    memcpy(both, &column->id, sizeof(column->id));
    memcpy(both + sizeof(column->id), image.data, image.length);

    const Memoized *found = memo_find(known, key);

    if (found)
        return *found->reading;
    require_fit(column, type, value);

    Reading reading = read_afresh(reader, value);
    bool is_kept = memo_has_room(known, key, sizeof(Reading) + reading.token.length);

    /* The token may lie in the tokenizer, which the row's own cell needs next. */
    if (reading.token.data != NULL)
        reading.token = bytes_copy(reading.token, is_kept ? memo_memory : CurrentMemoryContext);
    if (is_kept)
        memo_add(known, key,
                 (Memoized){.reading = memcpy(MemoryContextAlloc(memo_memory, sizeof(Reading)),
                                              &reading, sizeof(Reading))});
    return reading;
}

static NullableDatum
as_text(Bytes string)
{
    return (NullableDatum){PointerGetDatum(cstring_to_text_with_len(string.data, string.length)),
                           false};
}

NullableDatum
label_as_text(const Predictor *predictor, Bytes token)
{
    return as_text(column_label_of(predictor->target, token));
}

/* sqldi._position_text is the definition. NULL unless the type has a shortcut. */
static char *
spelled_position(const Predictor *predictor, double position)
{
    Oid type = predictor->target->type;

    if (!predictor->target->buckets->origin.isnull || fabs(position) >= LARGEST_WHOLE)
        return NULL;
    if (type == INT2OID || type == INT4OID || type == INT8OID)
        return psprintf(INT64_FORMAT, (int64) round(position));
    if (type != NUMERICOID || predictor->modifier < VARHDRSZ)
        return NULL;

    /* The modifier holds the scale in 11 bits, with a sign. */
    int32 scale = (((predictor->modifier - VARHDRSZ) & 0x7ff) ^ 1024) - 1024;
    Datum exact = DirectFunctionCall1(float8_numeric, Float8GetDatum(position));

    return DatumGetCString(DirectFunctionCall1(
        numeric_out, DirectFunctionCall2(numeric_round, exact, Int32GetDatum(scale))));
}

NullableDatum
position_as_text(Predictor *predictor, double position)
{
    const ModelColumn *column = predictor->target;
    char *spelling = spelled_position(predictor, position);
    NullableDatum arguments[] = {
        {Float8GetDatum(position), false},
        {ObjectIdGetDatum(column->type), false},
        {Int32GetDatum(predictor->modifier), false},
        column->buckets->origin,
        {BoolGetDatum(false), false},
    };

    if (spelling != NULL)
        return as_text(bytes_of_string(spelling));
    if (!OidIsValid(predictor->position_text.fn_oid))
        fmgr_info_cxt(catalog_function("_position_text"), &predictor->position_text,
                      predictor->model->memory);
    return catalog_call(&predictor->position_text, lengthof(arguments), arguments);
}
