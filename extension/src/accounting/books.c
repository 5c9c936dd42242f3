#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "accounting/books.h"
#include "compatibility.h"

Books *books;

static shmem_request_hook_type next_request;
static shmem_startup_hook_type next_startup;

static Size
books_size(void)
{
    return offsetof(Books, worker_cpu) + MaxBackends * sizeof(pg_atomic_uint64);
}

static void
request(void)
{
    if (next_request)
        next_request();
    RequestAddinShmemSpace(books_size());
}

static void
start_up(void)
{
    bool found;

    if (next_startup)
        next_startup();
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    books = ShmemInitStruct("sqldi accounting", books_size(), &found);
    if (!found)
    {
        ledger_initialize(STATEMENT_LEDGER);
        ledger_initialize(DATABASE_LEDGER);
        ledger_initialize(AI_LEDGER);
        outlines_initialize(books->outline_shelves);
        SpinLockInit(&books->runs_lock);
        books->runs_ever = 0;
        for (int i = 0; i < MaxBackends; i++)
            pg_atomic_init_u64(&books->worker_cpu[i], 0);
    }
    LWLockRelease(AddinShmemInitLock);
}

void
books_reserve(void)
{
    next_request = shmem_request_hook;
    shmem_request_hook = request;
    next_startup = shmem_startup_hook;
    shmem_startup_hook = start_up;
}

Account *
books_database_account(void)
{
    return ledger_account(DATABASE_LEDGER, (AccountKey){.database = MyDatabaseId});
}

static bool
is_backend(ProcNumber process)
{
    return process >= 0 && process < MaxBackends;
}

int64
books_worker_cpu_clock(void)
{
    return is_backend(MyProcNumber) ? pg_atomic_read_u64(&books->worker_cpu[MyProcNumber]) : 0;
}

void
books_hand_cpu_to_leader(void)
{
    if (is_backend(ParallelLeaderProcNumber))
        pg_atomic_fetch_add_u64(&books->worker_cpu[ParallelLeaderProcNumber], own_cpu_clock());
}
