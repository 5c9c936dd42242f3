#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "accounting/ai.h"
#include "compatibility.h"
#include "model/catalog.h"
#include "model/entry.h"
#include "model/row_model.h"

/* Each can take work_mem. */
#define MAX_IDLE_MODELS 8

/* The most recently used comes first. */
static dlist_head kept_models = DLIST_STATIC_INIT(kept_models);

static Datum
ask_about(Oid object, const char *function)
{
    return OidFunctionCall1(catalog_function(function), ObjectIdGetDatum(object));
}

static void
read_columns(RowModel *model, Oid object)
{
    Statement *keeper = &model->keeper;
    HeapTupleHeader entry = DatumGetHeapTupleHeader(ask_about(object, "_row_model"));
    Datum *names;

    model->whole = column_from_entry(keeper, object, WHOLE_ROW, entry);
    column_read_row_fields(model->whole, entry);
    model->whole->centroid = model->whole->in_rows->centroid;

    deconstruct_array_builtin(DatumGetArrayTypeP(ask_about(object, "_row_columns")), TEXTOID,
                              &names, NULL, &model->column_count);
    model->columns = MemoryContextAlloc(keeper->memory, model->column_count * sizeof(void *));
    for (int i = 0; i < model->column_count; i++)
    {
        char *name = TextDatumGetCString(names[i]);

        entry = entry_read(object, name);
        model->columns[i] = column_from_entry(keeper, object, name, entry);
        column_read_row_fields(model->columns[i], entry);
        if (model->columns[i]->dimensions != model->whole->dimensions)
            column_report_damage(model->whole, "Its columns differ in their dimensions.");
    }
}

/* Until the model is complete its memory is the statement's, so an error leaves nothing behind. */
static RowModel *
read_model(Statement *statement, Oid object, Epoch epoch)
{
    AiTimer timer = ai_time_step();
    MemoryContext memory =
        AllocSetContextCreate(statement->memory, "sqldi row model", ALLOCSET_SMALL_SIZES);
    RowModel *model = MemoryContextAllocZero(memory, sizeof(RowModel));

    model->memory = memory;
    statement_init_keeper(&model->keeper,
                          AllocSetContextCreate(memory, "sqldi row columns", ALLOCSET_SMALL_SIZES));
    model->epoch = epoch;
    read_columns(model, object);
    MemoryContextSetParent(memory, TopMemoryContext);
    dlist_push_head(&kept_models, &model->link);
    ai_stop(&timer);
    return model;
}

/* Also drops the models that are of no more use. */
static RowModel *
find_kept(Oid object, const Epoch *epoch)
{
    dlist_mutable_iter iter;
    RowModel *found = NULL;
    int idle = 0;

    dlist_foreach_modify (iter, &kept_models)
    {
        RowModel *model = dlist_container(RowModel, link, iter.cur);

        if (found == NULL && model->whole->object == object && epochs_equal(&model->epoch, epoch))
            found = model;
        else if (model->users == 0 && (epoch_is_over(&model->epoch) || ++idle >= MAX_IDLE_MODELS))
        {
            dlist_delete(&model->link);
            MemoryContextDelete(model->memory);
        }
    }
    if (found != NULL)
        dlist_move_head(&kept_models, &found->link);
    return found;
}

/* An idle session must not keep the shared cache from evicting a column. */
static void
stop_using(void *argument)
{
    RowModel *model = argument;

    if (--model->users == 0)
        MemoryContextReset(model->keeper.hold_memory);
}

static RowModel *
use_model(Statement *statement, Oid object)
{
    MemoryContextCallback *on_end = MemoryContextAlloc(statement->memory, sizeof(*on_end));
    Epoch epoch = epoch_of(statement, object);
    RowModel *model = find_kept(object, &epoch);

    if (model == NULL)
        model = read_model(statement, object, epoch);
    model->users++;
    *on_end = (MemoryContextCallback){.func = stop_using, .arg = model};
    MemoryContextRegisterResetCallback(statement->memory, on_end);
    return model;
}

ModelColumn *
row_column_resolve(Statement *statement, Oid object)
{
    ModelColumn *rows = column_known(statement, object, WHOLE_ROW);

    if (rows != NULL)
        return rows;

    RowModel *model = use_model(statement, object);
    MemoryContext caller = MemoryContextSwitchTo(statement->memory);

    rows = palloc_object(ModelColumn);
    *rows = *model->whole;
    rows->statement = statement;
    rows->row_model = model;
    statement->columns = lappend(statement->columns, rows);
    MemoryContextSwitchTo(caller);
    return rows;
}

/* The column is the statement's, because how a key is read depends on the session's settings. */
ModelColumn *
row_column_key(const ModelColumn *rows)
{
    RowModel *model = rows->row_model;

    if (model->key_entry == NULL)
    {
        char *name = TextDatumGetCString(ask_about(rows->object, "_key_name"));
        Datum entry = PointerGetDatum(entry_read(rows->object, name));
        MemoryContext caller = MemoryContextSwitchTo(model->keeper.memory);

        model->key_name = pstrdup(name);
        model->key_entry = DatumGetHeapTupleHeader(datumCopy(entry, false, -1));
        MemoryContextSwitchTo(caller);
    }

    ModelColumn *key = column_known(rows->statement, rows->object, model->key_name);

    if (key == NULL)
        key = column_from_entry(rows->statement, rows->object, model->key_name, model->key_entry);
    if (key->in_rows == NULL)
        column_read_row_fields(key, model->key_entry);
    return key;
}

Oid
relation_of_row_type(Oid type)
{
    Oid relation = OidIsValid(type) ? get_typ_typrelid(getBaseType(type)) : InvalidOid;

    if (!OidIsValid(relation) || get_rel_relkind(relation) == RELKIND_COMPOSITE_TYPE)
        return InvalidOid;
    return relation;
}
