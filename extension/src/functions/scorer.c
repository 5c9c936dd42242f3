#include "postgres.h"

#include "functions/scorer.h"
#include "model/unit_vector.h"

/* Rounding can leave a vector's cosine with itself just below 1. Anything above this becomes 1. */
#define COSINE_OF_EQUALS (1 - 5e-7f)

/* This keeps the analogy formula, 3CosMul (Levy and Goldberg, 2014), from dividing by zero. */
#define ANALOGY_EPSILON 0.004

static float
clamped(float product)
{
    return product > COSINE_OF_EQUALS ? 1 : Max(product, -1);
}

static float
cosine(const Scorer *scorer, const float *a, const float *b)
{
    return clamped(scorer->statement->kernel->dot(a, b, scorer->dimensions));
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

float
scorer_score_values(Scorer *scorer, const NullableDatum *values)
{
    for (int i = 0; i < scorer->operand_count; i++)
    {
        Operand *operand = &scorer->operands[i];

        if (operand->is_fixed)
            continue;
        operand->vector = NULL;
        if (!values[i].isnull)
            operand->vector =
                reader_memoized_vector(operand->reader, values[i].value, operand->scratch);
    }
    return score_vectors(scorer);
}

float
scorer_score_vector(Scorer *scorer, const float *vector)
{
    scorer->operands[scorer->sole_varying].vector = vector;
    return score_vectors(scorer);
}

void
scorer_score_vectors(Scorer *scorer, const float *vectors, int count, float *scores)
{
    const float *query = scorer_query_vector(scorer);

    if (query != NULL)
        scorer->statement->kernel->dot_many(query, vectors, count, scorer->dimensions, scores);
    for (int i = 0; i < count; i++)
        scores[i] = query != NULL
                        ? clamped(scores[i])
                        : scorer_score_vector(scorer, vectors + (Size) i * scorer->dimensions);
}

bool
scorer_is_always_null(const Scorer *scorer)
{
    for (int i = 0; i < scorer->operand_count; i++)
        if (scorer->operands[i].is_fixed && scorer->operands[i].vector == NULL)
            return true;
    return false;
}

const float *
scorer_query_vector(const Scorer *scorer)
{
    switch (scorer->function)
    {
        case SCORE_SIMILARITY:
            return scorer->operands[1 - scorer->sole_varying].vector;
        case SCORE_CLUSTER:
            return scorer->mean_is_fixed ? scorer->mean : NULL;
        case SCORE_COMMONALITY:
            return scorer->operands[0].reader->column->centroid;
        default:
            return NULL;
    }
}

Scorer *
scorer_create(ScoreFunction function, int count, ValueReader *const *readers, const bool *is_fixed,
              const NullableDatum *values)
{
    Scorer *scorer = palloc0(sizeof(Scorer));
    int varying_count = 0;
    int last_varying = -1;

    scorer->statement = readers[0]->column->statement;
    scorer->function = function;
    scorer->dimensions = readers[0]->column->dimensions;
    scorer->operand_count = count;
    scorer->operands = palloc0_array(Operand, count);
    for (int i = 0; i < count; i++)
    {
        Operand *operand = &scorer->operands[i];

        if (readers[i]->column->dimensions != scorer->dimensions)
            column_report_damage(readers[i]->column, "Its columns differ in their dimensions.");
        operand->reader = readers[i];
        operand->is_fixed = is_fixed[i];
        operand->scratch = palloc_array(float, scorer->dimensions);
        if (!is_fixed[i])
        {
            varying_count++;
            last_varying = i;
        }
        else if (!values[i].isnull)
            operand->vector = reader_memoized_vector(readers[i], values[i].value, operand->scratch);
    }
    scorer->sole_varying = varying_count == 1 ? last_varying : -1;

    if (function == SCORE_CLUSTER)
    {
        scorer->mean = palloc_array(float, scorer->dimensions);
        scorer->mean_is_fixed = last_varying <= 0 && compute_cluster_mean(scorer);
    }
    return scorer;
}
