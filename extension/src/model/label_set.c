#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "model/catalog.h"
#include "model/label_set.h"
#include "model/spelling.h"

typedef struct LabelSet
{
    Oid element_type;
    FmgrInfo parse;   /* array_in */
    FmgrInfo convert; /* sqldi._token_of */
} LabelSet;

LabelSet *
label_set_create(const ModelColumn *column)
{
    LabelSet *set = palloc(sizeof(LabelSet));
    Oid element_type = get_element_type(column->type);

    if (!OidIsValid(element_type))
        column_report_damage(column, "Its catalog entry has a set that is no array.");
    set->element_type = getBaseType(element_type);
    fmgr_info(F_ARRAY_IN, &set->parse);
    fmgr_info(catalog_function("_token_of"), &set->convert);
    return set;
}

/* An array whose subscripts do not start at 1 is printed with its bounds first. */
static bool
looks_like_array(const char *value, uint32 length)
{
    return length >= 2 && value[length - 1] == '}' &&
           (value[0] == '{' || (value[0] == '[' && strstr(value, "]={") != NULL));
}

static Bytes
label_token(ModelColumn *column, Datum label)
{
    LabelSet *set = column->label_set;
    NullableDatum token = {label, false};

    if (set->element_type != TEXTOID && set->element_type != VARCHAROID)
        token =
            catalog_call(&set->convert, 2,
                         (NullableDatum[]){token, {ObjectIdGetDatum(set->element_type), false}});
    if (token.isnull || phrase_is_null(column, bytes_of_varlena(token.value)))
        return NO_BYTES;
    return stored_spelling(column, bytes_of_varlena(token.value));
}

Words
label_set_labels(ModelColumn *column, Bytes value)
{
    char *string = pnstrdup(value.data, value.length);
    Datum lone;
    Datum *labels = &lone;
    bool *is_null = NULL;
    int count = 1;

    if (looks_like_array(string, value.length))
        deconstruct_array_builtin(
            DatumGetArrayTypeP(InputFunctionCall(&column->label_set->parse, string, TEXTOID, -1)),
            TEXTOID, &labels, &is_null, &count);
    else
        lone = CStringGetTextDatum(string);

    Words found = {0, palloc_array(Bytes, count)};

    for (int i = 0; i < count; i++)
    {
        CHECK_FOR_INTERRUPTS();

        Bytes token = is_null != NULL && is_null[i] ? NO_BYTES : label_token(column, labels[i]);

        if (token.data != NULL)
            found.words[found.count++] = token;
    }
    return words_distinct(found);
}
