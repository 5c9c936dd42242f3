#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "model/catalog.h"
#include "model/epoch.h"

/* A moment at which all of `changes` had been made. */
typedef struct Moment
{
    uint64 changes;
    TransactionId xmax;
    uint32 running;
    LocalTransactionId transaction;
    CommandId command;
} Moment;

/* What rights, names and tokens depend on, besides relations. */
static const int watched_caches[] = {
    ATTNUM,  AUTHMEMROLEMEM, AUTHOID, CASTSOURCETARGET, COLLOID, DATABASEOID,
    ENUMOID, NAMESPACEOID,   PROCOID, RULERELNAME,      TYPEOID,
};

static uint64 changes; /* 0 until they are watched */
static Moment latest;

static void
count_relation_change(Datum unused, Oid relation)
{
    changes++;
}

static void
count_row_change(Datum unused, int cache, uint32 hash)
{
    changes++;
}

static void
watch_changes(void)
{
    CacheRegisterRelcacheCallback(count_relation_change, (Datum) 0);
    for (size_t i = 0; i < lengthof(watched_caches); i++)
        CacheRegisterSyscacheCallback(watched_caches[i], count_row_change, (Datum) 0);
    changes++;
}

static uint32
running_in(Snapshot snapshot)
{
    return snapshot->takenDuringRecovery ? (uint32) snapshot->subxcnt : snapshot->xcnt;
}

static Moment
present_moment(LocalTransactionId transaction)
{
    InvalidateCatalogSnapshot();

    Snapshot now = GetCatalogSnapshot(RelationRelationId);

    return (Moment){changes, now->xmax, running_in(now), transaction, GetCurrentCommandId(false)};
}

/* While xmax stays the same, running transactions can only end. */
static bool
sees_commits_before(Snapshot snapshot, const Moment *moment)
{
    return snapshot->xmax == moment->xmax ? running_in(snapshot) <= moment->running
                                          : TransactionIdFollows(snapshot->xmax, moment->xmax);
}

Epoch
epoch_of(const Statement *statement, Oid object)
{
    Viewpoint viewpoint = statement->viewpoint;
    pg_uuid_t deployed = {0};

    catalog_find_deployed_model(object, GetActiveSnapshot(), &deployed);
    if (changes == 0)
        watch_changes();
    AcceptInvalidationMessages();
    if (latest.changes != changes)
        latest = present_moment(viewpoint.transaction);

    if (viewpoint.transaction == latest.transaction && viewpoint.command < latest.command)
        return (Epoch){changes, viewpoint, deployed};
    if (sees_commits_before(GetActiveSnapshot(), &latest))
        return (Epoch){changes, {.role = viewpoint.role}, deployed};

    /* The statements of a repeatable read share one epoch. */
    viewpoint.command = InvalidCommandId;
    return (Epoch){changes, viewpoint, deployed};
}

bool
epochs_equal(const Epoch *a, const Epoch *b)
{
    return a->changes == b->changes && viewpoints_equal(&a->viewpoint, &b->viewpoint) &&
           memcmp(&a->deployed, &b->deployed, UUID_LEN) == 0;
}

bool
epoch_is_over(const Epoch *epoch)
{
    return epoch->changes != changes;
}
