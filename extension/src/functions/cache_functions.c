/* The SQL side of the shared cache. */
#include "postgres.h"

#include "commands/trigger.h"
#include "funcapi.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "model/catalog.h"
#include "model/directory.h"

/* The position of model_id among the columns of sqldi._models. */
#define MODELS_MODEL_ID 1

static const char *
how_to_get_memory(void)
{
    if (dynamic_shared_memory_type == DSM_IMPL_SYSV)
        return "Set dynamic_shared_memory_type to posix or mmap, and restart the server.";
    if (PG_VERSION_NUM >= 170000)
        return "Make room in /dev/shm.";
    return "Make room in /dev/shm. If it has room, locks have used up the server's spare shared "
           "memory: raise max_locks_per_transaction and restart the server.";
}

PG_FUNCTION_INFO_V1(sqldi_cached_columns);

Datum
sqldi_cached_columns(PG_FUNCTION_ARGS)
{
    ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
    CacheEntry *entries = palloc_array(CacheEntry, CACHE_ENTRIES);

    InitMaterializedSRF(fcinfo, 0);
    if (!DatumGetBool(OidFunctionCall1(catalog_function("_is_readable"), PG_GETARG_DATUM(0))))
        PG_RETURN_VOID();

    Directory *directory = directory_lock();

    if (directory == NULL)
    {
        ereport(NOTICE, errmsg("the sqldi cache is off: the server has no shared memory for it"),
                errdetail("Scores are the same, but vectors are read from their tables."),
                errhint("%s", how_to_get_memory()));
        PG_RETURN_VOID();
    }
    directory_trim(directory);
    memcpy(entries, directory->entries, sizeof(directory->entries));
    directory_unlock(directory);

    for (CacheEntry *entry = entries; entry < entries + CACHE_ENTRIES; entry++)
    {
        Datum values[] = {
            Int16GetDatum(entry->column_id),
            Int64GetDatum(entry->bytes),
            TimestampTzGetDatum(entry->loaded_at),
            TimestampTzGetDatum(entry->last_used_at),
            Int64GetDatum(entry->uses),
            BoolGetDatum(pg_atomic_read_u32(&entry->users) > 0),
        };
        bool nulls[lengthof(values)] = {0};

        if (entry_holds_model(entry, PG_GETARG_UUID_P(0)))
            tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
    }
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(sqldi_evict_model);

/* If the deletion is rolled back, the model is simply loaded again. */
Datum
sqldi_evict_model(PG_FUNCTION_ARGS)
{
    TriggerData *trigger = (TriggerData *) fcinfo->context;
    bool is_null;

    if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event))
        elog(ERROR, "sqldi_evict_model must be called as a row trigger");

    Datum model_id = slot_getattr(trigger->tg_trigslot, MODELS_MODEL_ID, &is_null);
    Directory *directory = directory_lock();

    if (directory != NULL)
    {
        directory_evict_model(directory, DatumGetUUIDP(model_id));
        directory_unlock(directory);
    }
    return PointerGetDatum(NULL);
}
