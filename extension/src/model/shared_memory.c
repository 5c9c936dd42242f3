#include "postgres.h"

#include <sys/statvfs.h>

#include "access/xact.h"
#include "utils/resowner.h"

#include "compatibility.h"
#include "model/shared_memory.h"

/* The cache leaves this much of /dev/shm to parallel queries. It is half of Docker's default. */
#define RESERVE_FOR_OTHERS (32 * 1024 * 1024)

typedef struct Request
{
    const char *name;
    Size size;
    void (*initialize)(void *);
} Request;

int64
shared_memory_available(void)
{
    struct statvfs space;

    if (dynamic_shared_memory_type != DSM_IMPL_POSIX || statvfs("/dev/shm", &space) != 0 ||
        space.f_blocks == 0)
        return PG_INT64_MAX / 2;
    return (int64) space.f_bavail * (int64) space.f_frsize - RESERVE_FOR_OTHERS;
}

/*
 * PostgreSQL reports a shortage of memory as an error, so this catches it and cleans up. Even an
 * attempt that succeeds is rolled back, because a parallel CREATE TABLE AS refuses to commit a
 * subtransaction. The memory is pinned by then, so the rollback leaves it alone.
 */
static void *
unless_short(void *(*allocate)(const Request *), Request request)
{
    MemoryContext caller = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    void *volatile memory = NULL;

    begin_attempt();
    PG_TRY();
    {
        memory = allocate(&request);
        roll_back_attempt();
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(caller);

        ErrorData *error = CopyErrorData();

        FlushErrorState();
        roll_back_attempt();
        MemoryContextSwitchTo(caller);
        CurrentResourceOwner = owner;
        if (ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_INSUFFICIENT_RESOURCES)
            ReThrowError(error);
        ereport(DEBUG1, errmsg("sqldi is not caching a model: %s", error->message));
    }
    PG_END_TRY();
    MemoryContextSwitchTo(caller);
    CurrentResourceOwner = owner;
    return memory;
}

static void *
allocate_named(const Request *request)
{
    bool found;

    return GetNamedDSMSegment(request->name, request->size, request->initialize, &found);
}

static void *
allocate_segment(const Request *request)
{
    dsm_segment *segment = dsm_create(request->size, DSM_CREATE_NULL_IF_MAXSEGMENTS);

    if (segment != NULL)
        dsm_pin_mapping(segment);
    return segment;
}

void *
shared_memory_named(const char *name, Size size, void (*initialize)(void *))
{
    return unless_short(allocate_named, (Request){name, size, initialize});
}

dsm_segment *
shared_memory_create(Size size)
{
    return unless_short(allocate_segment, (Request){.size = size});
}
