#include "postgres.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/fd.h"

#include "model/arena.h"
#include "model/shared_memory.h"

#define MEGABYTE ((int64) 1024 * 1024)

/* A mapping takes only addresses, so the first is large enough for the default sqldi.cache_size. */
#define SMALLEST_MAPPING (1024 * MEGABYTE)

static int file = -1;
static char *mapping;
static int64 mapping_size;

/*
 * PostgreSQL cannot resize a segment, and fills a new one with pages, so we work on its file. Being
 * a segment has the file removed at a shutdown or after a crash.
 */
dsm_segment *
arena_create(void)
{
    /* A segment that fits into min_dynamic_shared_memory would be put there, and have no file. */
    int64 size = min_dynamic_shared_memory * MEGABYTE + 1;

    if (dynamic_shared_memory_type == DSM_IMPL_SYSV || size > shared_memory_available())
        return NULL;
    return shared_memory_create(size);
}

/* The paths are those of PostgreSQL's dsm_impl.c, on Linux. */
bool
arena_open(dsm_handle handle)
{
    char path[MAXPGPATH];

    if (!AcquireExternalFD())
        return false;
    snprintf(path, sizeof(path), "%s%u",
             dynamic_shared_memory_type == DSM_IMPL_POSIX ? "/dev/shm/PostgreSQL."
                                                          : PG_DYNSHMEM_DIR
                 "/" PG_DYNSHMEM_MMAP_FILE_PREFIX,
             handle);
    file = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (file < 0)
        ReleaseExternalFD();
    return file >= 0;
}

int64
arena_extent(int64 bytes)
{
    return (int64) TYPEALIGN64(sysconf(_SC_PAGESIZE), bytes);
}

/*
 * Small steps can be cancelled. They also let loads that run at the same time see each other, so
 * that together they leave the reserve alone.
 */
bool
arena_allocate(int64 offset, int64 bytes)
{
    int64 end = offset + arena_extent(bytes);

    while (offset < end)
    {
        int64 step = Min(end - offset, MEGABYTE);

        CHECK_FOR_INTERRUPTS();
        if (end - offset > shared_memory_available())
            return false;
        if (fallocate(file, 0, offset, step) == 0)
            offset += step;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

/* If this fails, the pages stay until another column takes the range. */
void
arena_free(int64 offset, int64 bytes)
{
    int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;

    while (fallocate(file, mode, offset, arena_extent(bytes)) != 0 && errno == EINTR)
        continue;
}

/* An outgrown mapping stays, since statements may point into it. Each is twice the last or more. */
char *
arena_address(int64 offset, int64 bytes)
{
    if (offset + bytes > mapping_size)
    {
        int64 size = Max(SMALLEST_MAPPING, (int64) pg_nextpower2_64(offset + bytes));
        char *larger = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

        if (larger == MAP_FAILED)
            return NULL;
        mapping = larger;
        mapping_size = size;
    }
    return mapping + offset;
}
