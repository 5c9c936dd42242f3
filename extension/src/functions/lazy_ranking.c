/*
 * Ranks tokens exactly while computing few exact scores.
 *
 * A heap holds three kinds of candidate: a block of tokens with an upper bound on their scores, one
 * token with its upper bound, and one token with its exact score. The top candidate is replaced
 * with more precise ones until the top is an exact score. No other token can beat it, so it comes
 * next.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "functions/lazy_ranking.h"

/*
 * With equal keys, bounds come before scores, so all tied scores are known before one is returned.
 */
typedef enum Precision
{
    BLOCK_BOUND,
    TOKEN_BOUND,
    TOKEN_SCORE,
} Precision;

typedef struct Candidate
{
    float key; /* the highest comes first, so it is negated for an ascending order */
    uint32 precision : 2;
    uint32 number : 30; /* of the block, or the token's slot */
} Candidate;

struct LazyRanking
{
    Scorer *scorer;
    const Resident *resident;
    float sign;
    CodeQuery *query; /* NULL unless the score is one cosine */

    /* The heap is our own, because PostgreSQL's lib/binaryheap.h has a fixed capacity. */
    Candidate *heap;
    int64 size;
    int64 capacity;
};

static inline bool
precedes(const LazyRanking *ranking, Candidate a, Candidate b)
{
    if (likely(a.key != b.key))
        return a.key > b.key;
    if (a.precision != TOKEN_SCORE || b.precision != TOKEN_SCORE)
        return a.precision < b.precision;
    return bytes_compare(resident_token(ranking->resident, a.number),
                         resident_token(ranking->resident, b.number)) < 0;
}

static void
sift_down(LazyRanking *ranking, int64 place, Candidate candidate)
{
    Candidate *heap = ranking->heap;

    for (int64 child; (child = 2 * place + 1) < ranking->size; place = child)
    {
        if (child + 1 < ranking->size)
            child += precedes(ranking, heap[child + 1], heap[child]);
        if (!precedes(ranking, heap[child], candidate))
            break;
        heap[place] = heap[child];
    }
    heap[place] = candidate;
}

static void
push(LazyRanking *ranking, Candidate candidate)
{
    if (ranking->size == ranking->capacity)
    {
        ranking->heap = repalloc_huge(ranking->heap, 2 * ranking->capacity * sizeof(Candidate));
        ranking->capacity *= 2;
    }

    int64 place = ranking->size++;

    for (; place > 0 && precedes(ranking, candidate, ranking->heap[(place - 1) / 2]);
         place = (place - 1) / 2)
        ranking->heap[place] = ranking->heap[(place - 1) / 2];
    ranking->heap[place] = candidate;
}

static Candidate
pop(LazyRanking *ranking)
{
    Candidate top = ranking->heap[0];

    ranking->size--;
    sift_down(ranking, 0, ranking->heap[ranking->size]);
    return top;
}

static float
exact_key(LazyRanking *ranking, Slot slot)
{
    return ranking->sign *
           scorer_score_vector(ranking->scorer, resident_vector(ranking->resident, slot));
}

static int
tokens_in_block(const LazyRanking *ranking, int32 block)
{
    return Min(BLOCK_VECTORS, ranking->resident->count - block * BLOCK_VECTORS);
}

/*
 * Writes an upper bound for each token of the block, and returns the largest. If the score is not a
 * single cosine, the 8-bit codes cannot bound it, and the exact scores are written.
 */
static float
bound_block(LazyRanking *ranking, int32 block, float bounds[BLOCK_VECTORS])
{
    float largest = -INFINITY;

    if (ranking->query != NULL)
        return code_block_bounds(ranking->scorer->statement->kernel, ranking->query,
                                 resident_block(ranking->resident, block), bounds);
    for (int i = 0; i < tokens_in_block(ranking, block); i++)
    {
        bounds[i] = exact_key(ranking, block * BLOCK_VECTORS + i);
        if (bounds[i] > largest)
            largest = bounds[i];
    }
    return largest;
}

static void
open_block(LazyRanking *ranking, int32 block)
{
    float bounds[BLOCK_VECTORS];

    bound_block(ranking, block, bounds);
    for (int i = 0; i < tokens_in_block(ranking, block); i++)
        if (!isnan(bounds[i]))
            push(ranking, (Candidate){bounds[i], ranking->query ? TOKEN_BOUND : TOKEN_SCORE,
                                      block * BLOCK_VECTORS + i});
}

LazyRanking *
lazy_ranking_begin(Scorer *scorer, const Resident *resident, bool descending)
{
    LazyRanking *ranking = palloc0(sizeof(LazyRanking));
    const float *query = scorer_query_vector(scorer);
    int32 blocks = (resident->count + BLOCK_VECTORS - 1) / BLOCK_VECTORS;
    float bounds[BLOCK_VECTORS];

    ranking->scorer = scorer;
    ranking->resident = resident;
    ranking->sign = descending ? 1 : -1;
    if (query != NULL)
    {
        ranking->query = palloc(sizeof(CodeQuery));
        code_query_set(ranking->query, query, resident->dimensions, ranking->sign);
    }

    ranking->size = blocks;
    ranking->capacity = blocks + blocks / 2 + BLOCK_VECTORS;
    ranking->heap = palloc_array(Candidate, ranking->capacity);
    for (int32 block = 0; block < blocks; block++)
    {
        CHECK_FOR_INTERRUPTS();
        ranking->heap[block] = (Candidate){bound_block(ranking, block, bounds), BLOCK_BOUND, block};
    }
    for (int32 place = blocks / 2 - 1; place >= 0; place--)
        sift_down(ranking, place, ranking->heap[place]);
    return ranking;
}

bool
lazy_ranking_next(LazyRanking *ranking, Ranked *next)
{
    while (ranking->size > 0)
    {
        CHECK_FOR_INTERRUPTS();

        Candidate top = pop(ranking);

        if (top.precision == BLOCK_BOUND)
            open_block(ranking, top.number);
        else if (top.precision == TOKEN_BOUND)
            push(ranking, (Candidate){exact_key(ranking, top.number), TOKEN_SCORE, top.number});
        else
        {
            *next = (Ranked){resident_token(ranking->resident, top.number), ranking->sign * top.key,
                             ranking->resident->rows[top.number]};
            return true;
        }
    }
    return false;
}
