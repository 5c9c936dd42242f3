/*
 * Ranks tokens exactly while computing few exact scores.
 *
 * A token is pending, with the level of an upper bound on its key, or else it is in a heap with its
 * exact key. Each round scores the most promising tokens, which shows what key the next few must
 * reach: the threshold. It then scores every token whose bounds reach that. No pending token can
 * then beat a scored one that is at or above the threshold.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "functions/lazy_ranking.h"

#define SMALLEST_ROUND 11
#define ROUND_GROWTH 4

/* Bounds are rough, so a round scores this many promising tokens for each that it wants. */
#define SEEDS_PER_TOKEN 4

/* It then tries this many times as many, again and again, and raises its threshold each time. */
#define TRIAL_GROWTH 24

#define BLOCKS_BETWEEN_INTERRUPTS 4096
#define LEVELS_FETCHED_AHEAD 512
#define BATCH_SLOTS 4096
#define BATCH_ROOM (BATCH_SLOTS + BLOCK_VECTORS * BLOCK_VECTORS)
#define VECTORS_FETCHED_AHEAD 3

#define NOT_PENDING 0
#define LOWEST_LEVEL 1

#define foreach_bit(bits, mask) for (uint64 bits = (mask); bits != 0; bits &= bits - 1)

typedef struct Scored
{
    float key; /* the highest comes first, so it is negated for an ascending order */
    Slot slot;
} Scored;

struct LazyRanking
{
    Scorer *scorer;
    const Resident *resident;
    float sign;

    /* Codes bound only a single cosine. For any other score, no token is ever pending. */
    CodeQuery *query;
    int32 blocks;
    Level *levels;
    Level *highest; /* for each block, a level that no pending key exceeds */
    float threshold;
    int64 round_size;

    /* The heap is our own, because PostgreSQL's lib/binaryheap.h has a fixed capacity. */
    Scored *heap;
    int64 size;
    int64 capacity;
};

static inline bool
precedes(const LazyRanking *ranking, Scored a, Scored b)
{
    if (likely(a.key != b.key))
        return a.key > b.key;
    return bytes_compare(resident_token(ranking->resident, a.slot),
                         resident_token(ranking->resident, b.slot)) < 0;
}

static void
push(LazyRanking *ranking, Scored scored)
{
    if (ranking->size == ranking->capacity)
    {
        ranking->heap = repalloc_huge(ranking->heap, 2 * ranking->capacity * sizeof(Scored));
        ranking->capacity *= 2;
    }

    int64 place = ranking->size++;

    for (; place > 0 && precedes(ranking, scored, ranking->heap[(place - 1) / 2]);
         place = (place - 1) / 2)
        ranking->heap[place] = ranking->heap[(place - 1) / 2];
    ranking->heap[place] = scored;
}

static Scored
pop(LazyRanking *ranking)
{
    Scored *heap = ranking->heap;
    Scored top = heap[0];
    Scored last = heap[--ranking->size];
    int64 place = 0;

    for (int64 child; (child = 2 * place + 1) < ranking->size; place = child)
    {
        if (child + 1 < ranking->size)
            child += precedes(ranking, heap[child + 1], heap[child]);
        if (!precedes(ranking, heap[child], last))
            break;
        heap[place] = heap[child];
    }
    heap[place] = last;
    return top;
}

static void
score(LazyRanking *ranking, Slot slot)
{
    float exact = scorer_score_vector(ranking->scorer, resident_vector(ranking->resident, slot));

    if (!isnan(exact))
        push(ranking, (Scored){ranking->sign * exact, slot});
}

/* Scores those of the tokens whose fine bounds reach the threshold. The others stay pending. */
static void
settle(LazyRanking *ranking, Slot *slots, int count)
{
    const Resident *resident = ranking->resident;
    Level *levels = ranking->levels;
    Level lowest = ranking->threshold > -INFINITY ? level_of(ranking->threshold) : LOWEST_LEVEL;
    Level refined[BATCH_ROOM + BLOCK_VECTORS];
    int kept = 0;

    CHECK_FOR_INTERRUPTS();
    ranking->scorer->statement->kernel->fine_levels(ranking->query, resident_fine_code(resident, 0),
                                                    slots, count, refined);
    memset(refined + count, NOT_PENDING, BLOCK_VECTORS);
    for (int i = 0; i < count; i++)
        levels[slots[i]] = refined[i];
    for (int first = 0; first < count; first += BLOCK_VECTORS)
        foreach_bit (reached, levels_reaching(refined + first, lowest))
            slots[kept++] = slots[first + pg_rightmost_one_pos64(reached)];
    for (int i = 0; i < kept; i++)
    {
        if (i + VECTORS_FETCHED_AHEAD < kept)
            resident_fetch_vector(resident, slots[i + VECTORS_FETCHED_AHEAD]);
        levels[slots[i]] = NOT_PENDING;
        score(ranking, slots[i]);
    }
}

/* Four blocks are searched at once, because each search ends in an unpredictable branch. */
static inline uint64
reaching_in_four(const Level *levels, Level lowest)
{
    uint64 bits = 0;

#pragma GCC unroll 4
    for (int i = 0; i < 4 * BLOCK_VECTORS; i += BLOCK_VECTORS)
        bits |= (uint64) levels_reaching(levels + i, lowest) << i;
    return bits;
}

/* Settles the pending tokens from this level up, until about `most` have been tried. */
static void
settle_from(LazyRanking *ranking, Level lowest, int64 most)
{
    Slot slots[BATCH_ROOM];
    int count = 0;

    for (int32 first = 0; first < ranking->blocks && count < most; first += BLOCK_VECTORS)
    {
        uint32 blocks = levels_reaching(ranking->highest + first, lowest);

        foreach_bit (fours, (blocks | blocks >> 1 | blocks >> 2 | blocks >> 3) & 0x1111)
        {
            Slot start = (first + pg_rightmost_one_pos64(fours)) * BLOCK_VECTORS;

            __builtin_prefetch(ranking->levels + start + LEVELS_FETCHED_AHEAD);
            foreach_bit (tokens, reaching_in_four(ranking->levels + start, lowest))
                slots[count++] = start + pg_rightmost_one_pos64(tokens);
        }
        if (count >= BATCH_SLOTS)
        {
            settle(ranking, slots, count);
            most -= count;
            count = 0;
        }
    }
    settle(ranking, slots, count);
}

static void
update_highest(LazyRanking *ranking, int32 first, int32 end)
{
    for (int32 block = first; block < end; block++)
    {
        const Level *levels = ranking->levels + (Size) block * BLOCK_VECTORS;
        Level top = NOT_PENDING;

        for (int i = 0; i < BLOCK_VECTORS; i++)
            top = Max(top, levels[i]);
        ranking->highest[block] = top;
    }
}

/* The highest level that this many blocks reach, or else the lowest there is. */
static Level
level_reached_by(const int32 *blocks_at, int64 wanted)
{
    int level = HIGHEST_LEVEL;

    for (; level > LOWEST_LEVEL && blocks_at[level] < wanted; level--)
        wanted -= blocks_at[level];
    return level;
}

/* The key of the heap's token with this rank, from 1. The heap must have that many. */
static float
key_at_rank(LazyRanking *ranking, int64 rank)
{
    Scored *best = palloc_extended(rank * sizeof(Scored), MCXT_ALLOC_HUGE);

    for (int64 i = 0; i < rank; i++)
    {
        CHECK_FOR_INTERRUPTS();
        best[i] = pop(ranking);
    }

    float key = best[rank - 1].key;

    while (rank > 0)
        push(ranking, best[--rank]);
    pfree(best);
    return key;
}

static void
run_round(LazyRanking *ranking)
{
    int32 blocks_at[HIGHEST_LEVEL + 1] = {0};
    int64 tried = SEEDS_PER_TOKEN * ranking->round_size;

    for (int32 block = 0; block < ranking->blocks; block++)
        blocks_at[ranking->highest[block]]++;

    Level level = level_reached_by(blocks_at, tried);

    ranking->threshold = -INFINITY;
    settle_from(ranking, level, level > LOWEST_LEVEL ? 4 * tried : PG_INT64_MAX);
    if (level == LOWEST_LEVEL)
        return;
    do
    {
        tried *= TRIAL_GROWTH;
        ranking->threshold = key_at_rank(ranking, ranking->round_size);
        level = Max(level_reached_by(blocks_at, tried), level_of(ranking->threshold));
        settle_from(ranking, level, PG_INT64_MAX);
    } while (level > level_of(ranking->threshold));
    ranking->round_size *= ROUND_GROWTH;
}

static void
bound_all(LazyRanking *ranking, const float *query)
{
    const Resident *resident = ranking->resident;
    int32 blocks = (resident->count + BLOCK_VECTORS - 1) / BLOCK_VECTORS;
    Size padded = TYPEALIGN(4 * BLOCK_VECTORS, resident->count);

    ranking->query = palloc(sizeof(CodeQuery));
    code_query_set(ranking->query, query, resident->axis, resident->dimensions, ranking->sign);
    ranking->blocks = blocks;
    ranking->levels = palloc(padded);
    ranking->highest = palloc0(TYPEALIGN(BLOCK_VECTORS, blocks));
    for (int32 block = 0; block < blocks; block += BLOCKS_BETWEEN_INTERRUPTS)
    {
        CHECK_FOR_INTERRUPTS();
        ranking->scorer->statement->kernel->coarse_levels(
            ranking->query, resident_block(resident, block),
            Min(BLOCKS_BETWEEN_INTERRUPTS, blocks - block),
            ranking->levels + (Size) block * BLOCK_VECTORS, ranking->highest + block);
    }
    memset(ranking->levels + resident->count, NOT_PENDING, padded - resident->count);
    update_highest(ranking, Max(blocks - 1, 0), blocks);
}

LazyRanking *
lazy_ranking_begin(Scorer *scorer, const Resident *resident, bool descending, int64 wanted)
{
    LazyRanking *ranking = palloc(sizeof(LazyRanking));
    const float *query = scorer_query_vector(scorer);

    *ranking = (LazyRanking){
        .scorer = scorer,
        .resident = resident,
        .sign = descending ? 1 : -1,
        .threshold = -INFINITY,
        .round_size = Max(Min(wanted, resident->count), SMALLEST_ROUND),
        .heap = palloc_array(Scored, BATCH_SLOTS),
        .capacity = BATCH_SLOTS,
    };
    if (query != NULL)
    {
        bound_all(ranking, query);
        run_round(ranking);
        return ranking;
    }
    for (Slot slot = 0; slot < resident->count; slot++)
    {
        CHECK_FOR_INTERRUPTS();
        score(ranking, slot);
    }
    return ranking;
}

bool
lazy_ranking_next(LazyRanking *ranking, Ranked *next)
{
    CHECK_FOR_INTERRUPTS();
    if (ranking->threshold > -INFINITY &&
        (ranking->size == 0 || ranking->heap[0].key < ranking->threshold))
    {
        update_highest(ranking, 0, ranking->blocks);
        run_round(ranking);
    }
    if (ranking->size == 0)
        return false;

    Scored top = pop(ranking);

    *next = (Ranked){resident_token(ranking->resident, top.slot), ranking->sign * top.key,
                     ranking->resident->rows[top.slot]};
    return true;
}
