#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/lsyscache.h"

#include "model/buckets.h"
#include "model/catalog.h"
#include "model/composite_key.h"
#include "model/spelling.h"
#include "model/tokenizer.h"

typedef Bytes (*TokenMethod)(Tokenizer *tokenizer, Datum value);

struct Tokenizer
{
    ModelColumn *column;
    Oid type;
    TokenMethod method;
    TokenMethod label_method; /* where the method is relabeled_token or respelled_token */

    /* The first two are looked up when first needed. */
    FmgrInfo canonical; /* sqldi.token */
    FmgrInfo convert;   /* sqldi._token_of or sqldi._position_of */
    FmgrInfo output;
    bool prints_exactly;
    char digits[MAXINT8LEN + 1];
};

static bool
is_integer(Oid type)
{
    return type == INT2OID || type == INT4OID || type == INT8OID;
}

static bool
is_string(Oid type)
{
    return type == TEXTOID || type == VARCHAROID || type == BPCHAROID;
}

static Bytes
bytes_or_none(NullableDatum string)
{
    return string.isnull ? NO_BYTES : bytes_of_varlena(string.value);
}

static Bytes
string_token(Tokenizer *tokenizer, Datum value)
{
    return bytes_of_varlena(value);
}

static Bytes
unpadded_token(Tokenizer *tokenizer, Datum value)
{
    Bytes token = bytes_of_varlena(value);

    while (token.length > 0 && token.data[token.length - 1] == ' ')
        token.length--;
    return token;
}

static Bytes
integer_token(Tokenizer *tokenizer, Datum value)
{
    int64 number = tokenizer->type == INT2OID   ? DatumGetInt16(value)
                   : tokenizer->type == INT4OID ? DatumGetInt32(value)
                                                : DatumGetInt64(value);

    return (Bytes){tokenizer->digits, pg_lltoa(number, tokenizer->digits)};
}

static Bytes
printed_token(Tokenizer *tokenizer, Datum value)
{
    return bytes_of_string(OutputFunctionCall(&tokenizer->output, value));
}

static Bytes
canonical_token(Tokenizer *tokenizer, Datum value)
{
    if (!OidIsValid(tokenizer->canonical.fn_oid))
    {
        MemoryContext caller = MemoryContextSwitchTo(tokenizer->column->statement->memory);
        Oid function = catalog_function("token");

        /* A polymorphic function learns its argument's type from the expression. */
        FuncExpr *call = makeFuncExpr(function, TEXTOID,
                                      list_make1(makeNullConst(tokenizer->type, -1, InvalidOid)),
                                      InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);

        fmgr_info(function, &tokenizer->canonical);
        fmgr_info_set_expr((Node *) call, &tokenizer->canonical);
        MemoryContextSwitchTo(caller);
    }
    return bytes_or_none(catalog_call(&tokenizer->canonical, 1, &(NullableDatum){value, false}));
}

/* The value as text that can be read back without loss. */
static Bytes
spelled_token(Tokenizer *tokenizer, Datum value)
{
    return tokenizer->type == BPCHAROID ? unpadded_token(tokenizer, value)
           : tokenizer->prints_exactly  ? printed_token(tokenizer, value)
                                        : canonical_token(tokenizer, value);
}

/* Calls sqldi._token_of or sqldi._position_of, which read text as the column's type. */
static NullableDatum
convert_as_text(Tokenizer *tokenizer, Datum value)
{
    const ModelColumn *column = tokenizer->column;
    Bytes spelling = spelled_token(tokenizer, value);

    if (spelling.data == NULL)
        return (NullableDatum){0, true};
    if (!OidIsValid(tokenizer->convert.fn_oid))
        fmgr_info_cxt(catalog_function(column->buckets ? "_position_of" : "_token_of"),
                      &tokenizer->convert, column->statement->memory);

    NullableDatum arguments[] = {
        {PointerGetDatum(cstring_to_text_with_len(spelling.data, spelling.length)), false},
        {ObjectIdGetDatum(column->type), false},
        column->buckets ? column->buckets->origin : (NullableDatum){0, true},
    };

    return catalog_call(&tokenizer->convert, tokenizer->convert.fn_nargs, arguments);
}

static Bytes
converted_token(Tokenizer *tokenizer, Datum value)
{
    return bytes_or_none(convert_as_text(tokenizer, value));
}

double
tokenizer_position(Tokenizer *tokenizer, Datum value)
{
    double position;

    if (position_shortcut(tokenizer->column, tokenizer->type, value, &position))
        return position;

    NullableDatum converted = convert_as_text(tokenizer, value);

    return converted.isnull ? get_float8_nan() : DatumGetFloat8(converted.value);
}

static Bytes
bucket_token(Tokenizer *tokenizer, Datum value)
{
    return bucket_at(tokenizer->column->buckets, tokenizer_position(tokenizer, value));
}

static Bytes
respelled_token(Tokenizer *tokenizer, Datum value)
{
    return stored_spelling(tokenizer->column, tokenizer->label_method(tokenizer, value));
}

static Bytes
relabeled_token(Tokenizer *tokenizer, Datum value)
{
    Bytes label = respelled_token(tokenizer, value);

    return label.data == NULL ? NO_BYTES : column_token_of(tokenizer->column, label);
}

static Bytes
key_row_token(Tokenizer *tokenizer, Datum value)
{
    return composite_key_of_row(tokenizer->column->composite, value);
}

static Bytes
key_text_token(Tokenizer *tokenizer, Datum value)
{
    return composite_key_of_text(tokenizer->column->composite, printed_token(tokenizer, value));
}

static TokenMethod
choose_method(const ModelColumn *column, Oid type)
{
    if (column->buckets)
        return bucket_token;
    if (column->label_set)
        return spelled_token;
    if (column->composite)
        return type_is_rowtype(type) ? key_row_token : key_text_token;
    if (is_string(type) && is_string(column->type))
        return type == BPCHAROID || column->type == BPCHAROID ? unpadded_token : string_token;
    if (is_integer(type) && (is_integer(column->type) || column->type == NUMERICOID))
        return integer_token;
    if (type != column->type)
        return converted_token;
    return type == UUIDOID || type_is_enum(type) ? printed_token : canonical_token;
}

/*
 * Whether the type's output function gives text that this session can read back without loss. If
 * not, sqldi.token makes the text. A timestamptz is printed only for a date or timestamp column,
 * because it must then be converted in the session's time zone.
 */
static bool
prints_exactly(Oid type, Oid column_type)
{
    char category;
    bool is_preferred;

    if (type == TIMESTAMPTZOID)
        return column_type == DATEOID || column_type == TIMESTAMPOID;
    if (is_string(get_element_type(type)) || is_integer(get_element_type(type)))
        return true;
    get_type_category_preferred(type, &category, &is_preferred);
    return category == TYPCATEGORY_STRING || type == UNKNOWNOID || type == CSTRINGOID ||
           type == NUMERICOID || type == MONEYOID;
}

Tokenizer *
tokenizer_create(ModelColumn *column, Oid type)
{
    Tokenizer *tokenizer = MemoryContextAllocZero(column->statement->memory, sizeof(Tokenizer));
    Oid output;
    bool is_varlena;

    tokenizer->column = column;
    tokenizer->type = type;
    tokenizer->method = tokenizer->label_method = choose_method(column, type);
    if (column->relabeling.count > 0)
        tokenizer->method = relabeled_token;
    else if (column->spellings != NULL && column->kind->has_labels)
        tokenizer->method = respelled_token;
    tokenizer->prints_exactly = prints_exactly(type, column->type);
    getTypeOutputInfo(type, &output, &is_varlena);
    fmgr_info_cxt(output, &tokenizer->output, column->statement->memory);
    return tokenizer;
}

bool
tokenizer_is_cheap(const Tokenizer *tokenizer)
{
    return tokenizer->method == string_token || tokenizer->method == unpadded_token ||
           tokenizer->method == integer_token || tokenizer->method == printed_token ||
           tokenizer->method == key_row_token;
}

Bytes
tokenizer_token(Tokenizer *tokenizer, Datum value)
{
    return tokenizer->method(tokenizer, value);
}
