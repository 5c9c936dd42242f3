#include "postgres.h"

#include <math.h>

#include "common/pg_prng.h"
#include "miscadmin.h"

#include "accounting/ai.h"
#include "accounting/books.h"

/* One call in N is timed, where N is the number of calls so far, kept within these limits. */
#define DENSEST_SAMPLING 32
#define SPARSEST_SAMPLING 2048

/*
 * A step shorter than this cannot have waited, so all of its time counts as CPU time. Reading the
 * CPU clock would cost more than the step.
 */
#define SHORTEST_WAIT_NS 5000

/* If reading the clock seems to take longer than this, the process was interrupted meanwhile. */
#define SLOWEST_CLOCK_NS 200

AiTally ai_tallies[AI_FUNCTIONS];
AiTally *ai_current;

/* These describe the time since the last ai_flush. */
static bool has_begun;
static bool is_recording;
static Oid role;
static Times begun_at;
static Times timed; /* by all timers, unweighted */

static void
begin(void)
{
    has_begun = true;
    is_recording = books_are_kept();
    if (!is_recording)
        return;
    role = GetOuterUserId();
    begun_at.elapsed = elapsed_clock();
    begun_at.cpu = own_cpu_clock();
}

static AiTimer
start(int64 weight, bool reads_cpu)
{
    if (!has_begun)
        begin();
    if (!is_recording)
        return (AiTimer){0};

    AiTimer timer = {ai_current, weight, reads_cpu, .timed_before = timed};

    if (reads_cpu)
        timer.started.cpu = own_cpu_clock();

    int64 before = elapsed_clock();
    int64 now = elapsed_clock();

    /* Leave out the cost of reading the clock in ai_stop, which has just been measured. */
    timer.started.elapsed = now + Min(now - before, SLOWEST_CLOCK_NS);
    return timer;
}

/*
 * The gap to the next timed call is drawn from a geometric distribution. That gives each call the
 * same chance of being timed, so the estimate has no bias.
 */
AiTimer
ai_time_sample(void)
{
    AiTally *tally = ai_current;
    int64 weight = Max(tally->sample_weight, 1);

    tally->sample_weight = Min(Max(tally->calls, DENSEST_SAMPLING), SPARSEST_SAMPLING);

    double gap = log1p(-pg_prng_double(&pg_global_prng_state)) / log1p(-1.0 / tally->sample_weight);

    tally->next_sampled_call = books_are_kept() ? tally->calls + 1 + (int64) gap : PG_INT64_MAX;

    /* The CPU clock is not read: its system call would slow the sampled score by half. */
    return start(weight, false);
}

AiTimer
ai_time_call(AiFunction function)
{
    ai_count_call(function);
    return start(1, true);
}

/* The planner also scores values for its estimates. There is no current call to charge then. */
AiTimer
ai_time_step(void)
{
    return ai_current ? start(1, true) : (AiTimer){0};
}

static double
share_on_cpu(void)
{
    return (double) (own_cpu_clock() - begun_at.cpu) / Max(elapsed_clock() - begun_at.elapsed, 1);
}

void
ai_stop(const AiTimer *timer)
{
    if (timer->tally == NULL)
        return;

    /* Subtract what nested timers have already counted. */
    int64 elapsed =
        elapsed_clock() - timer->started.elapsed - (timed.elapsed - timer->timed_before.elapsed);
    int64 cpu = elapsed;

    if (elapsed >= SHORTEST_WAIT_NS && timer->reads_cpu)
        cpu = own_cpu_clock() - timer->started.cpu - (timed.cpu - timer->timed_before.cpu);
    else if (elapsed >= SHORTEST_WAIT_NS)
        cpu = (int64) (elapsed * share_on_cpu());
    cpu = Min(cpu, elapsed);
    timed.elapsed += elapsed;
    timed.cpu += cpu;
    timer->tally->times.elapsed += elapsed * timer->weight;
    timer->tally->times.cpu += cpu * timer->weight;
}

void
ai_note_miss(void)
{
    if (ai_current != NULL && ai_current->last_missed_call != ai_current->calls)
    {
        ai_current->last_missed_call = ai_current->calls;
        ai_current->misses++;
    }
}

void
ai_note_lookup(void)
{
    if (ai_current != NULL && ai_current < &ai_tallies[AI_MOST_SIMILAR])
        ai_note_miss();
}

/* Times are extrapolated from samples, so they are capped at the time that has really passed. */
static void
record(AiFunction function, Times *unclaimed)
{
    const AiTally *tally = &ai_tallies[function];
    Account *account = ledger_account(AI_LEDGER, (AccountKey){MyDatabaseId, role, function});
    Account *database = books_database_account();
    int64 elapsed = Min(tally->times.elapsed, unclaimed->elapsed);
    int64 cpu = Min(Min(tally->times.cpu, unclaimed->cpu), elapsed);

    unclaimed->elapsed -= elapsed;
    unclaimed->cpu -= cpu;
    account_add(account, AI_CALLS, tally->calls);
    account_add(account, AI_CACHE_HITS, tally->calls - tally->misses);
    account_add(account, AI_ELAPSED, elapsed);
    account_add(account, AI_CPU, cpu);
    account_add(database, DATABASE_AI_CALLS, tally->calls);
    account_add(database, DATABASE_AI_ELAPSED, elapsed);
}

void
ai_flush(void)
{
    if (likely(!has_begun))
        return;
    if (is_recording)
    {
        Times unclaimed = {elapsed_clock() - begun_at.elapsed, own_cpu_clock() - begun_at.cpu};

        ai_tallies[AI_RANKED_SCAN].times.elapsed += ai_tallies[AI_RANKED_VALUE].times.elapsed;
        ai_tallies[AI_RANKED_SCAN].times.cpu += ai_tallies[AI_RANKED_VALUE].times.cpu;

        /* A cursor's later FETCHes add time to a scan without starting one. */
        for (int function = AI_RANKED_SCAN; function >= 0; function--)
            if (ai_tallies[function].calls > 0 || ai_tallies[function].times.elapsed > 0)
                record(function, &unclaimed);
    }
    memset(ai_tallies, 0, sizeof(ai_tallies));
    ai_current = NULL;
    has_begun = false;
}

const char *
ai_function_name(AiFunction function)
{
    static const char *const names[AI_FUNCTIONS] = {
        [AI_SIMILARITY] = "ai_similarity", [AI_SEMANTIC_CLUSTER] = "ai_semantic_cluster",
        [AI_ANALOGY] = "ai_analogy",       [AI_COMMONALITY] = "ai_commonality",
        [AI_PREDICT] = "ai_predict",       [AI_PROBABILITY] = "ai_probability",
        [AI_SURPRISE] = "ai_surprise",     [AI_MOST_SIMILAR] = "most_similar",
        [AI_RECOMMEND] = "recommend",      [AI_RANKED_SCAN] = "ranked scan",
    };

    return names[function];
}
