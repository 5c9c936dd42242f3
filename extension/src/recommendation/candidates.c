#include "postgres.h"

#include "common/hashfn.h"
#include "lib/binaryheap.h"
#include "miscadmin.h"

#include "recommendation/candidates.h"

/* Of a longer history, an even spread of items is scored from, as in udfs/recommend.sql. */
#define MOST_SEEDS 500
/* Most weights are for the most popular items, which are spared the hash table. */
#define POPULAR_CODES 4096
#define USUAL_RARE_CODES 1024

#define SH_PREFIX rare
#define SH_ELEMENT_TYPE Candidate
#define SH_KEY_TYPE int32
#define SH_KEY code
#define SH_HASH_KEY(table, key) murmurhash32(key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct Candidates
{
    const Recommender *recommender;
    Integers held;
    binaryheap *order;
    rare_hash *rare;
    Candidate popular[POPULAR_CODES + 1];
};

static inline Candidate *
candidate_of(Candidates *candidates, int32 code)
{
    if ((uint32) code <= POPULAR_CODES)
        return &candidates->popular[code];

    bool is_known;
    Candidate *candidate = rare_insert(candidates->rare, code, &is_known);

    if (!is_known)
        *candidate = (Candidate){.code = code, .status = candidate->status};
    return candidate;
}

/* Seeds come in ascending order, so the first of equal reasons stays. */
static bool
add_weights(const Datum *row, void *argument)
{
    Candidates *candidates = argument;
    int32 seed = DatumGetInt32(row[NEIGHBORS_CODE]);
    Integers codes = recommender_integers(candidates->recommender, row[NEIGHBORS_CODES]);
    Integers weights = recommender_integers(candidates->recommender, row[NEIGHBORS_WEIGHTS]);

    if (codes.count != weights.count)
        column_report_damage(candidates->recommender->offered,
                             "Its recommender has neighbors without weights.");
    for (int i = 0; i < codes.count; i++)
    {
        CHECK_FOR_INTERRUPTS();

        Candidate *candidate = candidate_of(candidates, codes.values[i]);
        int32 weight = weights.values[i];

        candidate->total += weight;
        candidate->reason = weight > candidate->strongest ? seed : candidate->reason;
        candidate->strongest = Max(weight, candidate->strongest);
    }
    return false;
}

static int
compare_candidates(Datum first, Datum second, void *argument)
{
    const Candidate *a = (const Candidate *) DatumGetPointer(first);
    const Candidate *b = (const Candidate *) DatumGetPointer(second);

    if (a->total != b->total)
        return a->total > b->total ? 1 : -1;
    return (a->code < b->code) - (a->code > b->code);
}

static binaryheap *
order_of(Candidates *candidates)
{
    binaryheap *order =
        binaryheap_allocate(POPULAR_CODES + candidates->rare->members, compare_candidates, NULL);
    rare_iterator iterator;
    Candidate *candidate;

    for (int32 code = 1; code <= POPULAR_CODES; code++)
    {
        candidates->popular[code].code = code;
        if (candidates->popular[code].total > 0)
            binaryheap_add_unordered(order, PointerGetDatum(&candidates->popular[code]));
    }
    rare_start_iterate(candidates->rare, &iterator);
    while ((candidate = rare_iterate(candidates->rare, &iterator)) != NULL)
        if (candidate->total > 0)
            binaryheap_add_unordered(order, PointerGetDatum(candidate));
    binaryheap_build(order);
    return order;
}

Candidates *
candidates_score(const Recommender *recommender, Integers held)
{
    const ModelColumn *offered = recommender->offered;
    Candidates *candidates = palloc0(sizeof(Candidates));
    PartScan *scan = part_scan_begin(offered, recommender->neighbors, NEIGHBORS_BY_CODE, 3);
    int seeds = Min(held.count, MOST_SEEDS);

    candidates->recommender = recommender;
    candidates->held = held;
    candidates->rare = rare_create(CurrentMemoryContext, USUAL_RARE_CODES, NULL);
    for (int64 i = 0; i < seeds; i++)
    {
        int64 key[] = {offered->id, held.values[i * held.count / seeds], recommender->partner};

        part_scan_visit(scan, key, add_weights, candidates);
    }
    part_scan_end(scan);
    candidates->order = order_of(candidates);
    return candidates;
}

static bool
is_held(Integers held, int32 code)
{
    int low = 0, high = held.count;

    while (low < high)
    {
        int middle = low + (high - low) / 2;

        if (held.values[middle] < code)
            low = middle + 1;
        else
            high = middle;
    }
    return low < held.count && held.values[low] == code;
}

const Candidate *
candidates_next(Candidates *candidates)
{
    while (!binaryheap_empty(candidates->order))
    {
        CHECK_FOR_INTERRUPTS();

        Datum best = binaryheap_remove_first(candidates->order);
        const Candidate *candidate = (const Candidate *) DatumGetPointer(best);

        if (!is_held(candidates->held, candidate->code))
            return candidate;
    }
    return NULL;
}

bool
candidates_lack(Candidates *candidates, int32 code)
{
    const Candidate *scored = (uint32) code <= POPULAR_CODES ? &candidates->popular[code]
                                                             : rare_lookup(candidates->rare, code);

    return (scored == NULL || scored->total <= 0) && !is_held(candidates->held, code);
}
