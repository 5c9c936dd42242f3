#include "postgres.h"

#include "functions/scorer.h"
#include "model/unit_vector.h"

/* A vector's cosine with itself comes out within a few roundings of 1. */
#define COSINE_OF_EQUALS (1 - 5e-7f)

/* Keeps 3CosMul (Levy and Goldberg, 2014) finite. */
#define ANALOGY_EPSILON 0.004

static float
cosine(const Scorer *scorer, const float *a, const float *b)
{
    float product = scorer->statement->kernel->dot(a, b, scorer->dimensions);

    return product > COSINE_OF_EQUALS ? 1 : Max(product, -1);
}

static float
analogy(const Scorer *scorer)
{
    const Operand *operands = scorer->operands;
    const float *target2 = operands[3].vector;
    double to_source1 = cosine(scorer, target2, operands[0].vector);
    double to_target1 = cosine(scorer, target2, operands[1].vector);
    double to_source2 = cosine(scorer, target2, operands[2].vector);

    return (float) ((1 + to_target1) * (1 + to_source2) / (2 * (1 + to_source1) + ANALOGY_EPSILON));
}

static bool
compute_cluster_mean(Scorer *scorer)
{
    const float *others[FUNC_MAX_ARGS];

    for (int i = 1; i < scorer->operand_count; i++)
    {
        others[i - 1] = scorer->operands[i].vector;
        if (others[i - 1] == NULL)
            return false;
    }
    return unit_mean(others, scorer->operand_count - 1, scorer->dimensions, scorer->mean);
}

static float
score_vectors(Scorer *scorer)
{
    const Operand *first = &scorer->operands[0];

    for (int i = 0; i < scorer->operand_count; i++)
        if (scorer->operands[i].vector == NULL)
            return NO_SCORE;

    switch (scorer->function)
    {
        case SCORE_SIMILARITY:
            return cosine(scorer, first->vector, scorer->operands[1].vector);
        case SCORE_CLUSTER:
            if (!scorer->mean_is_fixed && !compute_cluster_mean(scorer))
                return NO_SCORE;
            return cosine(scorer, first->vector, scorer->mean);
        case SCORE_ANALOGY:
            return analogy(scorer);
        case SCORE_COMMONALITY:
            if (first->reader->column->centroid == NULL)
                return NO_SCORE;
            return cosine(scorer, first->vector, first->reader->column->centroid);
    }
    pg_unreachable();
}

static float
score_sole_varying(Scorer *scorer, Datum value)
{
    Operand *operand = &scorer->operands[scorer->sole_varying];
    Bytes image = reader_image(operand->reader, &value);
    const Memoized *known = memo_find(scorer->scores_by_value, image);

    if (known)
        return known->score;

    operand->vector = reader_vector(operand->reader, value, operand->scratch);

    float score = score_vectors(scorer);

    if (memo_has_room(scorer->scores_by_value, image, 0))
        memo_add(scorer->scores_by_value, image, (Memoized){.score = score});
    return score;
}

float
scorer_score(Scorer *scorer, const NullableDatum *values)
{
    if (likely(scorer->sole_varying >= 0))
    {
        const NullableDatum *value = &values[scorer->sole_varying];

        return value->isnull ? NO_SCORE : score_sole_varying(scorer, value->value);
    }

    /* Combinations are too many to remember, and a dot product costs no more than a look-up. */
    for (int i = 0; i < scorer->operand_count; i++)
    {
        Operand *operand = &scorer->operands[i];

        if (operand->is_fixed)
            continue;
        operand->vector =
            values[i].isnull
                ? NULL
                : reader_memoized_vector(operand->reader, values[i].value, operand->scratch);
    }
    return score_vectors(scorer);
}

bool
scorer_has_fixed_value(const Scorer *scorer, int operand, const NullableDatum *value)
{
    const Operand *fixed = &scorer->operands[operand];

    if (value->isnull || fixed->image.data == NULL)
        return value->isnull && fixed->image.data == NULL;
    return bytes_equal(fixed->image, reader_image(fixed->reader, &value->value));
}

static bool
has_operands(const Scorer *scorer, ValueReader *const *readers, const bool *is_fixed,
             const NullableDatum *values)
{
    for (int i = 0; i < scorer->operand_count; i++)
    {
        const Operand *operand = &scorer->operands[i];

        if (operand->reader != readers[i] || operand->is_fixed != is_fixed[i] ||
            (is_fixed[i] && !scorer_has_fixed_value(scorer, i, &values[i])))
            return false;
    }
    return true;
}

static void
init_operand(Operand *operand, ValueReader *reader, bool is_fixed, const NullableDatum *value)
{
    MemoryContext memory = reader->column->statement->memory;

    operand->reader = reader;
    operand->is_fixed = is_fixed;
    operand->scratch = MemoryContextAlloc(memory, reader->column->dimensions * sizeof(float));
    if (is_fixed && !value->isnull)
    {
        operand->image = bytes_copy(reader_image(reader, &value->value), memory);
        operand->vector = reader_memoized_vector(reader, value->value, operand->scratch);
    }
}

static Scorer *
create(ScoreFunction function, int count, ValueReader *const *readers, const bool *is_fixed,
       const NullableDatum *values)
{
    Statement *statement = readers[0]->column->statement;
    Scorer *scorer = MemoryContextAllocZero(statement->memory, sizeof(Scorer));
    int varying_count = 0;
    int last_varying = -1;

    scorer->statement = statement;
    scorer->function = function;
    scorer->dimensions = readers[0]->column->dimensions;
    scorer->operand_count = count;
    scorer->operands = MemoryContextAllocZero(statement->memory, count * sizeof(Operand));
    for (int i = 0; i < count; i++)
    {
        if (readers[i]->column->dimensions != scorer->dimensions)
            column_report_damage(readers[i]->column, "Its columns differ in their dimensions.");
        init_operand(&scorer->operands[i], readers[i], is_fixed[i], &values[i]);
        if (!is_fixed[i])
        {
            varying_count++;
            last_varying = i;
        }
    }
    scorer->sole_varying = varying_count == 1 ? last_varying : -1;
    scorer->scores_by_value = memo_create(statement);

    if (function == SCORE_CLUSTER)
    {
        scorer->mean = MemoryContextAlloc(statement->memory, scorer->dimensions * sizeof(float));
        scorer->mean_is_fixed = last_varying <= 0 && compute_cluster_mean(scorer);
    }
    return scorer;
}

Scorer *
scorer_for(ScoreFunction function, int count, ValueReader *const *readers, const bool *is_fixed,
           const NullableDatum *values)
{
    Statement *statement = readers[0]->column->statement;

    foreach_ptr (Scorer, known, statement->scorers)
    {
        if (known->function == function && known->operand_count == count &&
            has_operands(known, readers, is_fixed, values))
            return known;
    }

    Scorer *scorer = create(function, count, readers, is_fixed, values);
    MemoryContext caller = MemoryContextSwitchTo(statement->memory);

    statement->scorers = lappend(statement->scorers, scorer);
    MemoryContextSwitchTo(caller);
    return scorer;
}
