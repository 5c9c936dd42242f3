#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "compatibility.h"
#include "model/catalog.h"
#include "model/column.h"
#include "model/composite_key.h"
#include "model/entry.h"
#include "model/label_set.h"
#include "model/phrase.h"
#include "model/spelling.h"
#include "model/unit_vector.h"

void
column_report_damage(const ModelColumn *column, const char *detail)
{
    char *hint = catalog_train_hint(column->object);

    ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
            errmsg("the model of %s is damaged", get_rel_name(column->object)),
            errdetail_internal("%s", detail), errhint("%s", hint));
}

static NullableDatum
optional_field(HeapTupleHeader row, const char *name)
{
    NullableDatum field;

    field.value = GetAttributeByName(row, name, &field.isnull);
    return field;
}

static Datum
field(HeapTupleHeader row, const char *name)
{
    NullableDatum found = optional_field(row, name);

    if (found.isnull)
        elog(ERROR, "sqldi._resolve returned no %s", name);
    return found.value;
}

/* A NULL array counts as an empty one. */
static ArrayType *
array_field(const ModelColumn *column, HeapTupleHeader row, const char *name, Oid type, int *length)
{
    NullableDatum found = optional_field(row, name);
    ArrayType *array =
        found.isnull ? construct_empty_array(type) : DatumGetArrayTypePCopy(found.value);

    if (ARR_ELEMTYPE(array) != type || ARR_NDIM(array) > 1 || array_contains_nulls(array))
        column_report_damage(column, psprintf("Its catalog entry has malformed %s.", name));
    *length = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
    return array;
}

static float *
read_centroid(const ModelColumn *column, HeapTupleHeader row, const char *name)
{
    int length;
    float *centroid = (float *) ARR_DATA_PTR(array_field(column, row, name, FLOAT4OID, &length));

    if (length == 0)
        return NULL;
    if (length != column->dimensions || !unit_vector(centroid, length, centroid))
        column_report_damage(column, "Its catalog entry has a malformed centroid.");
    return centroid;
}

static Bytes *
strings_field(const ModelColumn *column, HeapTupleHeader row, const char *name, int *count)
{
    Datum *elements;

    deconstruct_array_builtin(array_field(column, row, name, TEXTOID, count), TEXTOID, &elements,
                              NULL, count);

    Bytes *strings = palloc_array(Bytes, *count);

    for (int i = 0; i < *count; i++)
        strings[i] = bytes_of_varlena(elements[i]);
    return strings;
}

static void
read_phrases(ModelColumn *column, HeapTupleHeader row)
{
    Phrases *phrases = palloc(sizeof(Phrases));

    fmgr_info(catalog_function("_words"), &phrases->split);
    phrases->nulls = strings_field(column, row, "null_tokens", &phrases->null_count);
    column->phrases = phrases;
}

static void
read_label_set(ModelColumn *column, HeapTupleHeader row)
{
    read_phrases(column, row);
    column->label_set = label_set_create(column);
}

static void
read_buckets(ModelColumn *column, HeapTupleHeader row)
{
    Buckets *buckets = palloc(sizeof(Buckets));
    int cut_count;

    buckets->tokens = strings_field(column, row, "bucket_tokens", &buckets->count);
    buckets->cuts =
        (double *) ARR_DATA_PTR(array_field(column, row, "cuts", FLOAT8OID, &cut_count));
    if (cut_count != Max(buckets->count - 1, 0))
        column_report_damage(column, "Its buckets and their bounds do not match.");

    buckets->null_positions = (double *) ARR_DATA_PTR(
        array_field(column, row, "null_positions", FLOAT8OID, &buckets->null_position_count));
    buckets->origin = optional_field(row, "origin");
    if (!buckets->origin.isnull)
        buckets->origin.value = datumCopy(buckets->origin.value, false, -1);

    buckets->day_start = optional_field(row, "day_start");
    buckets->near_bounds = (double *) ARR_DATA_PTR(
        array_field(column, row, "near_bounds", FLOAT8OID, &buckets->near_bound_count));
    buckets->week_tokens = strings_field(column, row, "week_tokens", &buckets->week_token_count);
    if (buckets->week_token_count % WEEK_HOURS != 0 || buckets->week_token_count > 2 * WEEK_HOURS)
        column_report_damage(column, "Its catalog entry has malformed week_tokens.");
    column->buckets = buckets;
}

static void
read_relabeling(ModelColumn *column, HeapTupleHeader row)
{
    Relabeling *renamed = &column->relabeling;
    int new_count;

    renamed->old_tokens = strings_field(column, row, "old_tokens", &renamed->count);
    renamed->new_tokens = strings_field(column, row, "new_tokens", &new_count);
    if (new_count != renamed->count)
        column_report_damage(column, "Its catalog entry has malformed labels.");
}

Bytes
column_label_of(const ModelColumn *column, Bytes token)
{
    const Relabeling *renamed = &column->relabeling;

    for (int i = 0; i < renamed->count; i++)
        if (bytes_equal(renamed->old_tokens[i], token))
            return renamed->new_tokens[i];
    return token_unmarked(token);
}

bool
column_is_null_value(const ModelColumn *column, Bytes token, Bytes null_value)
{
    if (null_value.length > 0 || column->token_version < 2)
        return bytes_equal(token, null_value);
    for (uint32 i = 0; i < token.length; i++)
    {
        char byte = token.data[i];

        if (byte != ' ' && byte != '\t' && byte != '\r' && byte != '\n')
            return false;
    }
    return true;
}

bool
column_is_null_label(const ModelColumn *column, Bytes token)
{
    const RowFields *fields = column->in_rows;
    Bytes label = column_label_of(column, token);

    for (int i = 0; i < fields->null_label_count; i++)
        if (column_is_null_value(column, label, fields->null_labels[i]))
            return true;
    return false;
}

Bytes
column_token_of(const ModelColumn *column, Bytes label)
{
    const Relabeling *renamed = &column->relabeling;

    for (int i = 0; i < renamed->count; i++)
        if (bytes_equal(renamed->new_tokens[i], label))
            return renamed->old_tokens[i];
    if (bytes_equal(column_label_of(column, label), label))
        return label;
    return (Bytes){pnstrdup(label.data, label.length), label.length + 1};
}

static const ColumnKind kinds[] = {
    {"key", .has_labels = true, .read_fields = read_relabeling},
    {"categorical", .has_labels = true, .read_fields = read_relabeling},
    {"numeric", .read_fields = read_buckets},
    {"text", .read_fields = read_phrases, .split = phrase_words},
    {"set", .read_fields = read_label_set, .split = label_set_labels},
};

const ColumnKind *
column_kind_named(const char *name)
{
    for (size_t i = 0; i < lengthof(kinds); i++)
        if (strcmp(kinds[i].name, name) == 0)
            return &kinds[i];
    return NULL;
}

static ModelColumn *
read_column(Statement *statement, Oid object, const char *name, HeapTupleHeader row)
{
    ModelColumn *column = palloc0(sizeof(ModelColumn));
    NullableDatum token_version = optional_field(row, "token_version");
    NullableDatum source_rows = optional_field(row, "source_rows");

    column->statement = statement;
    column->object = object;
    column->name = pstrdup(name);
    column->model_id = *DatumGetUUIDP(field(row, "model_id"));
    column->vector_table = DatumGetObjectId(field(row, "vector_table"));
    column->dimensions = DatumGetInt32(field(row, "dimensions"));
    column->id = DatumGetInt16(field(row, "column_id"));
    column->token_version = token_version.isnull ? 0 : DatumGetInt32(token_version.value);
    column->type = DatumGetObjectId(field(row, "column_type"));
    column->token_count = DatumGetInt64(field(row, "tokens"));
    column->source_rows = source_rows.isnull ? 0 : DatumGetInt64(source_rows.value);
    if (column->dimensions < 1 || column->dimensions > MAX_DIMENSIONS || column->token_count < 0)
        column_report_damage(column, "Its catalog entry has impossible sizes.");

    column->centroid = read_centroid(column, row, "centroid");
    column->kind = column_kind_named(TextDatumGetCString(field(row, "kind")));
    if (column->kind == NULL)
        column_report_damage(column, "Its catalog entry has an unknown kind.");
    column->composite = composite_key_read(column, row);
    column->kind->read_fields(column, row);
    if (!optional_field(row, "equality").isnull)
        column->spellings = spellings_create(column, row);
    return column;
}

void
column_read_row_fields(ModelColumn *column, HeapTupleHeader entry)
{
    MemoryContext caller = MemoryContextSwitchTo(column->statement->memory);
    RowFields *fields = palloc0(sizeof(RowFields));
    NullableDatum novelty = optional_field(entry, "novelty");
    NullableDatum fill_share = optional_field(entry, "fill_share");

    fields->constant = DatumGetFloat4(field(entry, "row_constant"));
    fields->centroid = read_centroid(column, entry, "row_centroid");
    fields->novelty = novelty.isnull ? 0 : DatumGetFloat4(novelty.value);
    fields->fill_share = fill_share.isnull ? 0 : DatumGetFloat8(fill_share.value);
    if (column->source_rows < 0 ||
        !isfinite(fields->constant + fields->novelty + fields->fill_share))
        column_report_damage(column, "Its catalog entry has impossible figures for rows.");
    if (column->kind->has_labels)
        fields->null_labels =
            strings_field(column, entry, "null_tokens", &fields->null_label_count);
    column->in_rows = fields;
    MemoryContextSwitchTo(caller);
}

ModelColumn *
column_known(const Statement *statement, Oid object, const char *name)
{
    foreach_ptr (ModelColumn, known, statement->columns)
    {
        if (known->object == object && strcmp(known->name, name) == 0)
            return known;
    }
    return NULL;
}

ModelColumn *
column_from_entry(Statement *statement, Oid object, const char *name, HeapTupleHeader entry)
{
    /* A composite key's name has several spellings. */
    foreach_ptr (ModelColumn, known, statement->columns)
    {
        if (known->composite && known->object == object &&
            known->id == DatumGetInt16(field(entry, "column_id")))
            return known;
    }

    MemoryContext caller = MemoryContextSwitchTo(statement->memory);
    ModelColumn *column = read_column(statement, object, name, entry);

    statement->columns = lappend(statement->columns, column);
    MemoryContextSwitchTo(caller);
    return column;
}

ModelColumn *
column_resolve(Statement *statement, Oid object, const char *name)
{
    ModelColumn *known = column_known(statement, object, name);

    if (known != NULL)
        return known;
    return column_from_entry(statement, object, name, entry_for(statement, object, name));
}
