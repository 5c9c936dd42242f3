#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_collation.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "model/catalog.h"
#include "model/entry.h"
#include "model/epoch.h"
#include "version.h"

#define KEPT_ENTRIES 16
#define LARGEST_KEPT_ENTRY (64 * 1024)

typedef struct KeptEntry
{
    Epoch epoch;
    Oid object;
    NameData name;
    HeapTupleHeader entry; /* NULL in a free place */
} KeptEntry;

static KeptEntry kept[KEPT_ENTRIES];

HeapTupleHeader
entry_read(Oid object, const char *name)
{
    /* The function is STABLE, so it reads the catalog under this statement's snapshot. */
    Datum row = OidFunctionCall2Coll(catalog_function("_resolve"), DEFAULT_COLLATION_OID,
                                     ObjectIdGetDatum(object), CStringGetTextDatum(name));

    /* It may have waited for an upgrade to commit. */
    version_require_match();
    return DatumGetHeapTupleHeader(row);
}

static HeapTupleHeader
copy_in(MemoryContext memory, HeapTupleHeader entry)
{
    Size size = HeapTupleHeaderGetDatumLength(entry);

    return memcpy(MemoryContextAlloc(memory, size), entry, size);
}

/* The places are taken in turn, so the oldest entry goes. */
static void
keep(Epoch epoch, Oid object, const char *name, HeapTupleHeader entry)
{
    static unsigned turn;
    KeptEntry *place = &kept[turn++ % KEPT_ENTRIES];
    HeapTupleHeader copy = copy_in(TopMemoryContext, entry);

    if (place->entry != NULL)
        pfree(place->entry);
    *place = (KeptEntry){.epoch = epoch, .object = object, .entry = copy};
    namestrcpy(&place->name, name);
}

HeapTupleHeader
entry_for(const Statement *statement, Oid object, const char *name)
{
    Epoch epoch = epoch_of(statement, object);

    for (KeptEntry *known = kept; known < kept + KEPT_ENTRIES; known++)
        if (known->entry != NULL && known->object == object &&
            strcmp(NameStr(known->name), name) == 0 && epochs_equal(&known->epoch, &epoch))
            return copy_in(CurrentMemoryContext, known->entry);

    HeapTupleHeader entry = entry_read(object, name);

    if (strlen(name) < NAMEDATALEN && HeapTupleHeaderGetDatumLength(entry) <= LARGEST_KEPT_ENTRY)
        keep(epoch, object, name, entry);
    return entry;
}
