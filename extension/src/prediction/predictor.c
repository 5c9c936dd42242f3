#include "postgres.h"

#include "executor/executor.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "accounting/ai.h"
#include "compatibility.h"
#include "model/catalog.h"
#include "prediction/predictor.h"

static NullableDatum
field(HeapTupleHeader entry, const char *name)
{
    NullableDatum found;

    found.value = GetAttributeByName(entry, name, &found.isnull);
    return found;
}

static HeapTupleHeader
predictor_entry(Oid object, const char *name)
{
    FmgrInfo function;
    NullableDatum arguments[] = {{ObjectIdGetDatum(object), false},
                                 {name ? CStringGetTextDatum(name) : 0, name == NULL}};

    fmgr_info(catalog_function("_native_predictor"), &function);
    return DatumGetHeapTupleHeader(catalog_call(&function, lengthof(arguments), arguments).value);
}

/* Until the predictor is complete its memory is the caller's, so an error leaves nothing behind. */
static Predictor *
read_predictor(RowModel *model, HeapTupleHeader entry, int16 column_id)
{
    NullableDatum stored = field(entry, "definition");
    Jsonb *definition = stored.isnull ? NULL : DatumGetJsonbP(stored.value);
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "sqldi predictor", ALLOCSET_SMALL_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    Predictor *predictor = palloc0_object(Predictor);

    predictor->model = model;
    for (int i = 0; i < model->column_count; i++)
        if (model->columns[i]->id == column_id)
            predictor->target = model->columns[i];
    if (predictor->target == NULL)
        column_report_damage(model->whole, "It predicts a column that it lacks.");
    predictor->has_key = DatumGetBool(field(entry, "has_key").value);
    predictor->modifier = DatumGetInt32(field(entry, "modifier").value);
    predictor->votes_table = DatumGetObjectId(field(entry, "votes").value);
    predictor->codes_table = DatumGetObjectId(field(entry, "codes").value);
    if (definition != NULL)
        predictor->definition = definition_read(model, column_id, definition);

    MemoryContextSwitchTo(model->memory);
    model->predictors = lappend(model->predictors, predictor);
    MemoryContextSetParent(memory, model->memory);
    MemoryContextSwitchTo(caller);
    return predictor;
}

static Predictor *
resolve_predictor(RowModel *model, const char *name)
{
    HeapTupleHeader entry = predictor_entry(model->whole->object, name);
    int16 column_id = DatumGetInt16(field(entry, "column_id").value);

    /* A name that is too long has many spellings. */
    foreach_ptr (Predictor, known, model->predictors)
    {
        if (known->target->id == column_id)
            return known;
    }
    return read_predictor(model, entry, column_id);
}

Predictor *
predictor_for(RowModel *model, const char *name)
{
    foreach_ptr (Predictor, known, model->predictors)
    {
        if (name != NULL && strcmp(known->target->name, name) == 0)
            return known;
    }

    AiTimer timer = ai_time_step();
    Predictor *predictor = resolve_predictor(model, name);

    ai_stop(&timer);
    return predictor;
}
