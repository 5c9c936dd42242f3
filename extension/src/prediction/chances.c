/* training/sqldi/model/prediction/scoring.py is the definition. */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/memutils.h"

#include "model/buckets.h"
#include "model/vector_table.h"
#include "prediction/chances.h"
#include "prediction/evidence.h"

#define LARGEST_ERROR 1e9
#define LEAST_BUCKET_CHANCE 1e-9
#define LEAST_OTHER_SHARE 1e-12

#define CACHE_LINE 64
#define PREFETCHED_BYTES (4 * CACHE_LINE)

int32
outcome_of(Predictor *predictor, Reading reading)
{
    const Definition *definition = predictor->definition;

    if (!reading_has_value(predictor->target, reading))
        return NO_OUTCOME;
    if (predictor->target->buckets)
        return bounds_passed(definition->cuts.values, definition->cuts.count, reading.position) + 1;

    int32 code = predictor_code(predictor, definition->target_place, reading.token);

    if (code >= definition->size)
        column_report_damage(predictor->target, "It has a code that is out of range.");
    return code == NO_CODE ? NO_OUTCOME : code;
}

static inline void
add_logit(Chances *chances, Outcome *outcome, double with_own, double without_own)
{
    if (outcome->row_number != chances->row_number)
    {
        if (unlikely(chances->count == chances->capacity))
        {
            chances->capacity *= 2;
            chances->outcomes = repalloc_array(chances->outcomes, Outcome *, chances->capacity);
        }
        chances->outcomes[chances->count++] = outcome;
        outcome->row_number = chances->row_number;
        outcome->logits[false] = outcome->logits[true] = 0;
    }
    outcome->logits[false] += with_own;
    outcome->logits[true] += without_own;
}

static void
add_shares(Chances *chances, int fold)
{
    Predictor *predictor = chances->predictor;
    const Definition *definition = predictor->definition;

    if (definition->size > MOST_VOTES)
        add_logit(chances, predictor_outcome(predictor, definition->commonest), 0, 0);
    for (int32 code = predictor->target->buckets ? 1 : NEW_LABEL;
         definition->size <= MOST_VOTES && code < definition->size; code++)
    {
        Outcome *outcome = predictor_outcome(predictor, code);
        double logit = definition->share_weights[fold] * outcome->log_share;

        add_logit(chances, outcome, logit, logit);
    }
    if (!predictor->target->buckets)
        add_logit(chances, predictor_outcome(predictor, NEW_LABEL), definition->new_weights[fold],
                  definition->new_weights[fold]);
}

static inline double
weighed(const double *weights, const double *terms)
{
    return weights[0] * terms[0] + weights[1] * terms[1] + weights[2] * terms[2];
}

static void
add_label_votes(Chances *chances, const Lifts *lifts, const double *weights, bool is_single,
                bool has_floor)
{
    bool lists_own = false;

    for (int i = 0; i < lifts->count; i++)
    {
        const Lift *lift = &lifts->items[i];
        int32 code = lift->outcome->code;
        bool is_own = code == chances->own;
        double logit = weighed(weights, lift->terms);

        lists_own |= is_own;
        add_logit(chances, lift->outcome, logit,
                  is_own || (is_single && code == NEW_LABEL) ? weighed(weights, lift->with_one_less)
                                                             : logit);
    }
    chances->seems_known &= lists_own || has_floor;
}

static void
add_bucket_votes(Chances *chances, const Lifts *lifts, const double *weights)
{
    bool lists_own = false;

    for (int i = 0; i < lifts->count && !lists_own; i++)
        lists_own = lifts->items[i].outcome->code == chances->own && lifts->items[i].terms[0] > 0;
    for (int i = 0; i < lifts->count; i++)
    {
        const Lift *lift = &lifts->items[i];
        int distance = lists_own ? abs(lift->outcome->code - chances->own) : MOST_VOTES;
        double others[LEVELS];

        for (int level = 0; level < LEVELS; level++)
            others[level] =
                (distance <= level_reaches[level] ? lift->with_one_less : lift->terms)[level];
        add_logit(chances, lift->outcome, weighed(weights, lift->terms), weighed(weights, others));
    }
    chances->seems_known &= lists_own;
}

static pg_attribute_always_inline void
prefetch_lifts(const Evidence *evidence)
{
    for (int i = 0; i < evidence->count; i++)
    {
        const char *lifts = (const char *) evidence->witnesses[i].tally->lifts;

        for (int offset = 0; lifts != NULL && offset < PREFETCHED_BYTES; offset += CACHE_LINE)
            __builtin_prefetch(lifts + offset);
    }
}

static void
add_votes(Chances *chances, const Evidence *evidence)
{
    static Lifts *scratch;
    Predictor *predictor = chances->predictor;
    bool is_single =
        chances->own != NO_OUTCOME && predictor_outcome(predictor, chances->own)->rows == 1;

    if (unlikely(scratch == NULL))
        scratch = MemoryContextAlloc(TopMemoryContext, LIFTS_SIZE(MAX_LIFTS));
    for (int i = 0; i < evidence->count; i++)
    {
        const Witness *witness = &evidence->witnesses[i];
        Tally *tally = witness->tally;
        double weights[LEVELS];

        CHECK_FOR_INTERRUPTS();
        for (int level = 0; level < LEVELS; level++)
            weights[level] = witness->weight * witness->source->weights[evidence->fold][level];

        const Lifts *lifts =
            tally->lifts ? tally->lifts : lifts_make(predictor, tally, chances->own, scratch);

        if (predictor->target->buckets)
            add_bucket_votes(chances, lifts, weights);
        else
            add_label_votes(chances, lifts, weights, is_single, tally->has_floor);
    }
}

static double
estimate_of(const Definition *definition, const Evidence *evidence)
{
    int fold = evidence->fold;
    double estimate = definition->intercepts[fold];

    for (int i = 0; i < definition->slope_count; i++)
    {
        const Slope *slope = &definition->slopes[i];
        double position = evidence->cells[slope->column].position;

        if (!isnan(position))
            estimate += slope->factors[fold] *
                        (Min(Max(position, slope->low), slope->high) - slope->centre);
    }
    for (int i = 0; i < evidence->count; i++)
        if (evidence->witnesses[i].tally->effects)
            estimate += evidence->witnesses[i].weight * evidence->witnesses[i].tally->effects[fold];
    return estimate;
}

/* Student's distribution with two degrees of freedom, less a half. */
static double
student(double error)
{
    error = Min(Max(error, -LARGEST_ERROR), LARGEST_ERROR);
    return error / (2 * sqrt(2 + error * error));
}

static void
add_estimate(Chances *chances, int fold)
{
    const Definition *definition = chances->predictor->definition;
    double below = -0.5;

    for (int i = 0; i < chances->count; i++)
    {
        Outcome *bucket = chances->outcomes[i];
        double top =
            i < definition->cuts.count
                ? student((definition->cuts.values[i] - chances->estimate) / definition->spread)
                : 0.5;
        double logit = definition->estimate_weights[fold] *
                       (log(Max(top - below, LEAST_BUCKET_CHANCE)) - bucket->log_share);

        add_logit(chances, bucket, logit, logit);
        below = top;
    }
}

Chances
chances_begin(Predictor *predictor, ModelColumn *rows, RowCells *cells, Datum row)
{
    static uint64 rows_begun;
    const Definition *definition = predictor->definition;
    Evidence evidence = evidence_read(predictor, cells, row);
    const CellReading *target = &evidence.cells[definition->target_place];
    Chances chances = {
        .predictor = predictor,
        .cells = cells,
        .rows = rows,
        .row_number = ++rows_begun,
        .cell = {target->tokens.count > 0 ? target->tokens.words[0] : NO_BYTES, target->position},
        .seems_known = evidence.is_whole,
        .capacity = Min(definition->size, MOST_VOTES),
    };

    prefetch_lifts(&evidence);
    chances.own = outcome_of(predictor, chances.cell);
    chances.outcomes = palloc_array(Outcome *, chances.capacity);
    add_shares(&chances, evidence.fold);
    add_votes(&chances, &evidence);
    if (predictor->target->buckets)
    {
        chances.estimate = estimate_of(definition, &evidence);
        add_estimate(&chances, evidence.fold);
    }
    return chances;
}

static bool
was_counted(const Chances *chances)
{
    float unit[MAX_DIMENSIONS];
    int64 rows;

    if (chances->own == NO_OUTCOME)
        return false;

    ModelColumn *key = chances->predictor->has_key ? row_column_key(chances->rows) : NULL;
    Bytes token = key ? row_cells_key(chances->cells, key) : NO_BYTES;

    return token.data ? vector_table_find(key, token, unit, &rows) : chances->seems_known;
}

static double
score_of(const Outcome *outcome, bool is_counted)
{
    return outcome->log_share + outcome->logits[is_counted];
}

static const Outcome *
likeliest_if(const Chances *chances, bool is_counted)
{
    const Outcome *best = NULL;
    double best_score = 0;

    for (int i = 0; i < chances->count; i++)
    {
        const Outcome *outcome = chances->outcomes[i];
        double score = score_of(outcome, is_counted);

        if (!isfinite(score))
            column_report_damage(chances->predictor->target, "Its weights give no chances.");
        if (outcome->code != NEW_LABEL &&
            (best == NULL || score > best_score ||
             (score == best_score && (outcome->rows == best->rows ? outcome->code < best->code
                                                                  : outcome->rows > best->rows))))
        {
            best = outcome;
            best_score = score;
        }
    }
    return best;
}

/* Looking a key up costs more than all the rest, and seldom changes the answer. */
const Outcome *
chances_likeliest(Chances *chances)
{
    const Outcome *if_new = likeliest_if(chances, false), *if_counted = likeliest_if(chances, true);

    return if_new != if_counted && was_counted(chances) ? if_counted : if_new;
}

void
chances_finish(Chances *chances)
{
    const Definition *definition = chances->predictor->definition;
    bool is_counted = chances->is_counted = was_counted(chances);
    double other_share = definition->total_share, highest = -INFINITY, total = 0;

    for (int i = 0; i < chances->count; i++)
    {
        other_share -= chances->outcomes[i]->share;
        highest = Max(highest, chances->outcomes[i]->logits[is_counted]);
    }
    if (definition->size > MOST_VOTES)
    {
        highest = Max(highest, 0);
        total = Max(other_share, LEAST_OTHER_SHARE) * exp(-highest);
    }
    for (int i = 0; i < chances->count; i++)
    {
        Outcome *outcome = chances->outcomes[i];

        outcome->chance = outcome->share * exp(outcome->logits[is_counted] - highest);
        total += outcome->chance;
    }
    if (!isfinite(total + chances->estimate) || total <= 0)
        column_report_damage(chances->predictor->target, "Its weights give no chances.");
    for (int i = 0; i < chances->count; i++)
        chances->outcomes[i]->chance /= total;
    chances->chance_per_share = exp(-highest) / total;
}

double
chance_of(const Chances *chances, const Outcome *outcome)
{
    return outcome->row_number == chances->row_number
               ? outcome->chance
               : Min(outcome->share * chances->chance_per_share, 1);
}

double
chances_expected(const Chances *chances)
{
    const Definition *definition = chances->predictor->definition;
    const double *centres = definition->centres.values;
    double mean = 0;

    for (int i = 0; i < chances->count; i++)
        mean += chances->outcomes[i]->chance * centres[i];

    double blended = definition->blend * chances->estimate + (1 - definition->blend) * mean;

    return Min(Max(blended, centres[0]), centres[chances->count - 1]);
}
