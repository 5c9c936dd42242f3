/*
 * Counts and times the AI functions in this process. The totals go to shared memory when the
 * statement ends.
 *
 * Reading a clock costs more than scoring a row. So only a random sample of calls is timed, and
 * each stands for the calls that were skipped. Rare, slow steps such as loading a column are always
 * timed, because a sample would either miss them or multiply them.
 */
#ifndef SQLDI_AI_H
#define SQLDI_AI_H

#include "accounting/clocks.h"

typedef enum AiFunction
{
    AI_SIMILARITY,
    AI_SEMANTIC_CLUSTER,
    AI_ANALOGY,
    AI_COMMONALITY,
    AI_PREDICT,
    AI_PROBABILITY,
    AI_SURPRISE,
    AI_MOST_SIMILAR, /* the rankings start here */
    AI_RECOMMEND,
    AI_RANKED_SCAN,
    AI_RANKED_VALUE, /* its time is added to AI_RANKED_SCAN */
    AI_FUNCTIONS,
} AiFunction;

typedef struct AiTally
{
    int64 calls;
    int64 next_sampled_call;
    int64 sample_weight;
    int64 misses;
    int64 last_missed_call;
    Times times;
} AiTally;

typedef struct AiTimer
{
    AiTally *tally; /* NULL if nothing is being timed */
    int64 weight;
    bool reads_cpu;
    Times started;
    Times timed_before;
} AiTimer;

extern AiTally ai_tallies[AI_FUNCTIONS] __attribute__((visibility("hidden")));
extern AiTally *ai_current __attribute__((visibility("hidden")));

/* Counts a call. If this returns true, put the call between ai_time_sample and ai_stop. */
static inline bool
ai_count_call(AiFunction function)
{
    ai_current = &ai_tallies[function];
    return unlikely(++ai_current->calls >= ai_current->next_sampled_call);
}

extern AiTimer ai_time_sample(void);

/* Counts a call that is slow enough to be timed always. */
extern AiTimer ai_time_call(AiFunction function);

/* Times a slow step of the current call. */
extern AiTimer ai_time_step(void);

/* Timers may nest. If an error skips this call, nothing needs cleaning up. */
extern void ai_stop(const AiTimer *timer);

/* Counts a cache miss: the current call had to read a whole column from its vector table. */
extern void ai_note_miss(void);

/*
 * Counts a cache miss for one vector that was read from its table. Rankings are exempt, because
 * they read the given value's vector that way even when the column is cached.
 */
extern void ai_note_lookup(void);

/* Moves the totals to shared memory. It is safe to call while a transaction aborts. */
extern void ai_flush(void);

extern const char *ai_function_name(AiFunction function);

#endif
