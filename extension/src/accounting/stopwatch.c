#include "postgres.h"

#include "accounting/books.h"
#include "accounting/stopwatch.h"

#define LONGEST_BRIEF_NS (250 * NS_PER_US)
#define OLDEST_READING_NS (50 * NS_PER_MS)

/*
 * With the measured stretch, a cycle is 31 long. That is prime, so a transaction that is repeated
 * does not always have the same statement measured.
 */
#define ESTIMATES_PER_MEASUREMENT 30

/* Each new measurement multiplies the weight of the earlier ones by this. */
#define MEMORY 0.875

static int64 started_at;
static bool is_measured;
static int estimates_left;

/* The clocks at their last reading. The estimates since then have been added to own_cpu. */
static int64 read_at;
static int64 own_cpu;
static int64 worker_cpu;

/* Weighted sums over the brief stretches that were measured. Their ratio gives the estimates. */
static double brief_elapsed;
static double brief_cpu;

void
stopwatch_start(void)
{
    started_at = elapsed_clock();
    is_measured = estimates_left == 0 || started_at - read_at > OLDEST_READING_NS;
    if (is_measured)
    {
        own_cpu = own_cpu_clock();
        worker_cpu = books_worker_cpu_clock();
    }
    else
        estimates_left--;
}

/*
 * If the CPU clock was not read when this stretch began, the result also includes the parsing and
 * commits since the last reading. That is a few tenths of a millisecond at most.
 */
static pg_noinline int64
read_clocks(int64 elapsed)
{
    int64 own_before = own_cpu;
    int64 workers_before = worker_cpu;

    read_at = started_at + elapsed;
    own_cpu = own_cpu_clock();
    worker_cpu = books_worker_cpu_clock();

    int64 own = Max(Min(own_cpu - own_before, elapsed), 0);

    estimates_left = 0;
    if (elapsed > 0 && elapsed <= LONGEST_BRIEF_NS)
    {
        brief_elapsed = MEMORY * brief_elapsed + elapsed;
        brief_cpu = MEMORY * brief_cpu + own;
        estimates_left = ESTIMATES_PER_MEASUREMENT;
    }
    return own + worker_cpu - workers_before;
}

int64
stopwatch_stop(void)
{
    int64 elapsed = elapsed_clock() - started_at;

    if (is_measured || elapsed > LONGEST_BRIEF_NS)
        return read_clocks(elapsed);

    int64 estimate = (int64) (elapsed * brief_cpu / brief_elapsed);

    own_cpu += estimate;
    return estimate;
}
