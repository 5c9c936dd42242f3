/* Stand-ins for what PostgreSQL 16 lacks. */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/resowner.h"
#include "utils/syscache.h"

#include "compatibility.h"

#if PG_VERSION_NUM < 170000

/*
 * PostgreSQL 16 forbids subtransactions in a parallel query. Allocating shared memory acquires only
 * lightweight locks and a segment's descriptor, so a resource owner is enough to undo it.
 */
void
begin_attempt(void)
{
    CurrentResourceOwner = ResourceOwnerCreate(CurrentResourceOwner, "sqldi attempt");
}

void
roll_back_attempt(void)
{
    ResourceOwner attempt = CurrentResourceOwner;

    LWLockReleaseAll();
    ResourceOwnerRelease(attempt, RESOURCE_RELEASE_BEFORE_LOCKS, false, false);
    CurrentResourceOwner = ResourceOwnerGetParent(attempt);
    ResourceOwnerDelete(attempt);
}

/*
 * This takes the memory from the 100 kB that the server sets aside for small, late requests, as
 * pg_prewarm does. So it needs no preloading, but the size must stay well below that.
 */
void *
GetNamedDSMSegment(const char *name, Size size, void (*initialize)(void *), bool *found)
{
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);

    void *memory = ShmemInitStruct(name, size, found);

    if (!*found)
        initialize(memory);
    LWLockRelease(AddinShmemInitLock);
    return memory;
}

Oid
get_rel_relam(Oid relation)
{
    return GetSysCacheOid1(RELOID, Anum_pg_class_relam, ObjectIdGetDatum(relation));
}

#endif
