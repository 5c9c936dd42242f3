#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compatibility.h"
#include "model/catalog.h"
#include "model/composite_key.h"
#include "model/reader.h"

CompositeKey *
composite_key_read(const ModelColumn *column, HeapTupleHeader entry)
{
    bool lacks_names, lacks_types;
    Datum name_array = GetAttributeByName(entry, "part_names", &lacks_names);
    Datum type_array = GetAttributeByName(entry, "part_types", &lacks_types);

    if (lacks_names || lacks_types)
        return NULL;

    CompositeKey *key = palloc0(sizeof(CompositeKey));
    Datum *names, *types;
    int type_count;

    key->names = DatumGetArrayTypePCopy(name_array);
    key->types = DatumGetArrayTypePCopy(type_array);
    deconstruct_array_builtin(key->names, TEXTOID, &names, NULL, &key->count);
    deconstruct_array(key->types, REGTYPEOID, sizeof(Oid), true, TYPALIGN_INT, &types, NULL,
                      &type_count);
    if (key->count != type_count || key->count < 1 || key->count > INDEX_MAX_KEYS)
        column_report_damage(column, "Its catalog entry has a malformed key.");

    key->parts = palloc_array(ModelColumn, key->count);
    key->tokenizers = palloc0_array(Tokenizer *, key->count);
    key->tokenized_types = palloc0_array(Oid, key->count);
    for (int i = 0; i < key->count; i++)
    {
        key->parts[i] = *column;
        key->parts[i].name = TextDatumGetCString(names[i]);
        key->parts[i].type = DatumGetObjectId(types[i]);
    }
    fmgr_info(catalog_function("_key_token"), &key->read_text);
    return key;
}

/* As record_out does. */
static void
append_field(StringInfo row, Bytes field)
{
    bool is_quoted = field.length == 0;

    for (uint32 i = 0; i < field.length && !is_quoted; i++)
        is_quoted = strchr("\"\\(),", field.data[i]) || isspace((unsigned char) field.data[i]);
    if (is_quoted)
        appendStringInfoCharMacro(row, '"');
    for (uint32 i = 0; i < field.length; i++)
    {
        if (field.data[i] == '"' || field.data[i] == '\\')
            appendStringInfoCharMacro(row, field.data[i]);
        appendStringInfoCharMacro(row, field.data[i]);
    }
    if (is_quoted)
        appendStringInfoCharMacro(row, '"');
}

static Bytes
part_token(CompositeKey *key, int place, Oid type, Datum value)
{
    if (key->tokenized_types[place] != type)
    {
        key->tokenizers[place] = reader_for(&key->parts[place], type)->tokenizer;
        key->tokenized_types[place] = type;
    }
    return tokenizer_token(key->tokenizers[place], value);
}

bool
composite_key_append(CompositeKey *key, StringInfo token, int place, Oid type, NullableDatum value)
{
    Bytes part = value.isnull ? NO_BYTES : part_token(key, place, type, value.value);

    appendStringInfoChar(token, place == 0 ? '(' : ',');
    append_field(token, part);
    if (place == key->count - 1)
        appendStringInfoChar(token, ')');
    return part.data != NULL;
}

Bytes
composite_key_of_row(CompositeKey *key, Datum row)
{
    HeapTupleHeader header = DatumGetHeapTupleHeader(row);
    HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
    TupleDesc fields =
        lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));
    StringInfoData token;
    bool is_whole = true;
    int count = 0;

    initStringInfo(&token);
    for (int i = 0; i < fields->natts; i++)
    {
        Form_pg_attribute field = TupleDescAttr(fields, i);
        NullableDatum value;

        if (field->attisdropped || count++ >= key->count)
            continue;

        value.value = heap_getattr(&tuple, i + 1, fields, &value.isnull);
        is_whole &= composite_key_append(key, &token, count - 1, field->atttypid, value);
    }
    ReleaseTupleDesc(fields);
    if (count != key->count)
        OidFunctionCall2Coll(catalog_function("_refuse_key"), DEFAULT_COLLATION_OID,
                             CStringGetTextDatum(OidOutputFunctionCall(F_RECORD_OUT, row)),
                             PointerGetDatum(key->names));
    return is_whole ? (Bytes){token.data, token.len} : NO_BYTES;
}

Bytes
composite_key_of_text(CompositeKey *key, Bytes spelling)
{
    NullableDatum arguments[] = {
        {PointerGetDatum(cstring_to_text_with_len(spelling.data, spelling.length)), false},
        {PointerGetDatum(key->names), false},
        {PointerGetDatum(key->types), false},
    };
    NullableDatum token = catalog_call(&key->read_text, lengthof(arguments), arguments);

    return token.isnull ? NO_BYTES : bytes_of_varlena(token.value);
}

bool
composite_key_split(const CompositeKey *key, Bytes token, char **parts)
{
    char *next = palloc(token.length + 1);
    bool is_quoted = false;
    int count = 1;

    parts[0] = next;
    for (uint32 i = 1; i + 1 < token.length; i++)
    {
        char letter = token.data[i];

        if (is_quoted && (letter == '"' || letter == '\\') && token.data[i + 1] == letter)
            *next++ = token.data[++i];
        else if (letter == '"')
            is_quoted = !is_quoted;
        else if (letter != ',' || is_quoted)
            *next++ = letter;
        else if (count == key->count)
            return false;
        else
        {
            *next++ = '\0';
            parts[count++] = next;
        }
    }
    *next = '\0';
    return count == key->count;
}
