#include "postgres.h"

#include <math.h>

#include "common/int.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "prediction/definition.h"

/* These are far above what training makes. */
#define MAX_ELEMENTS 4096
#define MAX_ROWS 1e15

typedef struct Field
{
    const RowModel *model;
    const char *name;
    JsonbValue *value; /* NULL if it is missing */
} Field;

static void
require(Field field, bool is_sound)
{
    if (!is_sound)
        column_report_damage(field.model->whole,
                             psprintf("A predictor has a malformed \"%s\".", field.name));
}

static Field
member(Field object, const char *name)
{
    require(object, object.value != NULL && object.value->type == jbvBinary &&
                        JsonContainerIsObject(object.value->val.binary.data));
    return (Field){
        object.model, name,
        getKeyJsonValueFromContainer(object.value->val.binary.data, name, strlen(name), NULL)};
}

static bool
is_null(Field field)
{
    return field.value == NULL || field.value->type == jbvNull;
}

static int
length_of(Field array)
{
    require(array, array.value != NULL && array.value->type == jbvBinary &&
                       JsonContainerIsArray(array.value->val.binary.data) &&
                       JsonContainerSize(array.value->val.binary.data) <= MAX_ELEMENTS);
    return JsonContainerSize(array.value->val.binary.data);
}

static Field
element(Field array, int place)
{
    CHECK_FOR_INTERRUPTS();
    require(array, place < length_of(array));
    array.value = getIthJsonbValueFromContainer(array.value->val.binary.data, place);
    return array;
}

static double
number(Field field)
{
    require(field, field.value != NULL && field.value->type == jbvNumeric);

    double value = DatumGetFloat8(
        DirectFunctionCall1(numeric_float8_no_overflow, NumericGetDatum(field.value->val.numeric)));

    require(field, isfinite(value));
    return value;
}

static double
number_within(Field field, double least, double most)
{
    double value = number(field);

    require(field, value >= least && value <= most);
    return value;
}

/* The result outlives the scratch memory that a definition is read in. */
static Numbers
numbers(Field array, int count)
{
    Numbers found = {.count = length_of(array)};

    require(array, found.count == count);
    found.values = MemoryContextAlloc(MemoryContextGetParent(CurrentMemoryContext),
                                      found.count * sizeof(double));
    for (int i = 0; i < found.count; i++)
        found.values[i] = number(element(array, i));
    return found;
}

static double *
by_fold(Field object, const char *name)
{
    return numbers(member(object, name), FOLDS).values;
}

static int
place_of_column(Field field, double id)
{
    int place = 0;

    while (place < field.model->column_count && field.model->columns[place]->id != id)
        place++;
    require(field, place < field.model->column_count);
    return place;
}

static int
source_column(const Definition *definition, Field object)
{
    Field id = member(object, "column_id");
    int place = place_of_column(id, number(id));

    require(id, place != definition->target_place);
    return place;
}

static Term
read_term(const Definition *definition, Field stored)
{
    Field period = member(stored, "period");
    Term term = {
        .column = source_column(definition, stored),
        .size = (int64) number_within(member(stored, "size"), 1, PG_INT32_MAX),
        .period = is_null(period) ? 0 : number_within(period, 1, INFINITY),
    };

    if (stored.model->columns[term.column]->buckets)
    {
        require(stored, term.size >= 2);
        term.cuts = numbers(member(stored, "cuts"), (int) term.size - 2);
    }
    return term;
}

static Source
read_source(const Definition *definition, Field stored)
{
    Field terms = member(stored, "terms");
    Source source = {.term_count = length_of(terms), .size = 1};

    require(terms, source.term_count >= 1 && source.term_count <= MAX_TERMS_IN_SOURCE);
    for (int i = 0; i < source.term_count; i++)
    {
        source.terms[i] = (int) number_within(element(terms, i), 1, definition->term_count) - 1;

        const Term *term = &definition->terms[source.terms[i]];

        require(terms, source.term_count == 1 || !stored.model->columns[term->column]->kind->split);
        require(terms, !pg_mul_s64_overflow(source.size, term->size, &source.size) &&
                           source.size >> CODE_BITS == 0);
    }
    for (int level = 0; level < LEVELS; level++)
        for (int fold = 0; fold < FOLDS; fold++)
            source.weights[fold][level] =
                number(element(element(member(stored, "weights"), level), fold));
    return source;
}

static void
read_label_fields(Definition *definition, Field stored)
{
    definition->new_rows = number_within(member(stored, "new_rows"), 0, MAX_ROWS);
    definition->total_share = number_within(member(stored, "total_share"), 0, MAX_ROWS);
    definition->commonest =
        (int32) number_within(member(stored, "commonest"), 1, definition->size - 1);
    definition->new_weights = by_fold(stored, "new_weights");
}

static void
read_number_fields(Definition *definition, Field stored)
{
    Field slopes = member(stored, "slopes");

    definition->cuts = numbers(member(stored, "cuts"), definition->size - 2);
    definition->bucket_rows = numbers(member(stored, "bucket_rows"), definition->size - 1);
    definition->centres = numbers(member(stored, "centres"), definition->size - 1);
    definition->estimate_weights = by_fold(stored, "estimate_weights");
    definition->intercepts = by_fold(stored, "intercepts");
    definition->spread = number_within(member(stored, "spread"), 0, INFINITY);
    definition->blend = number_within(member(stored, "blend"), 0, 1);
    definition->slope_count = length_of(slopes);
    definition->slopes = MemoryContextAlloc(GetMemoryChunkContext(definition),
                                            definition->slope_count * sizeof(Slope));
    for (int i = 0; i < definition->slope_count; i++)
    {
        Field slope = element(slopes, i);

        definition->slopes[i] = (Slope){
            .column = source_column(definition, slope),
            .low = number(member(slope, "low")),
            .high = number(member(slope, "high")),
            .centre = number(member(slope, "centre")),
            .factors = by_fold(slope, "factors"),
        };
        require(slope, stored.model->columns[definition->slopes[i].column]->buckets != NULL);
    }
}

Definition *
definition_read(const RowModel *model, int16 column_id, Jsonb *json)
{
    Definition *definition = palloc0_object(Definition);
    MemoryContext scratch =
        AllocSetContextCreate(CurrentMemoryContext, "sqldi definition", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    JsonbValue root = {.type = jbvBinary, .val.binary.data = &json->root};
    Field stored = {model, "definition", &root};
    Field terms = member(stored, "terms"), sources = member(stored, "sources");

    definition->target_place = place_of_column(stored, column_id);
    definition->target = model->columns[definition->target_place];
    definition->rows = number_within(member(stored, "rows"), 1, MAX_ROWS);
    definition->size = (int32) number_within(member(stored, "size"), 2, PG_INT32_MAX);
    definition->share_weights = by_fold(stored, "share_weights");

    definition->term_count = length_of(terms);
    definition->terms = MemoryContextAlloc(caller, definition->term_count * sizeof(Term));
    for (int i = 0; i < definition->term_count; i++)
        definition->terms[i] = read_term(definition, element(terms, i));

    definition->source_count = length_of(sources);
    definition->sources = MemoryContextAlloc(caller, definition->source_count * sizeof(Source));
    for (int i = 0; i < definition->source_count; i++)
        definition->sources[i] = read_source(definition, element(sources, i));

    require(stored, !definition->target->kind->split);
    require(stored, !definition->target->buckets || definition->size <= MOST_VOTES);
    (definition->target->buckets ? read_number_fields : read_label_fields)(definition, stored);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    return definition;
}
