/* One scoring function with some of its operands fixed. */
#ifndef SQLDI_SCORER_H
#define SQLDI_SCORER_H

#include <math.h>

#include "model/reader.h"

/* Scores are floats, so that a remembered one equals a computed one. NaN stands for NULL. */
#define NO_SCORE NAN

typedef enum ScoreFunction
{
    SCORE_SIMILARITY,
    SCORE_CLUSTER,
    SCORE_ANALOGY,
    SCORE_COMMONALITY,
} ScoreFunction;

typedef struct Operand
{
    ValueReader *reader;
    bool is_fixed;
    const float *vector; /* of the fixed value, or of the latest value that varied */
    float *scratch;
} Operand;

typedef struct Scorer
{
    Statement *statement;
    ScoreFunction function;
    int dimensions;
    int operand_count;
    Operand *operands;
    int sole_varying; /* the only operand that varies, or -1 */

    /* The mean of a cluster's examples. It is computed once if only the first operand varies. */
    float *mean;
    bool mean_is_fixed;
} Scorer;

/* Allocates in the current memory context. Only the values of the fixed operands are read. */
extern Scorer *scorer_create(ScoreFunction function, int count, ValueReader *const *readers,
                             const bool *is_fixed, const NullableDatum *values);

/* Only the values of the varying operands are read. */
extern float scorer_score_values(Scorer *scorer, const NullableDatum *values);

/* The score if the sole varying operand has this vector, which may be NULL. */
extern float scorer_score_vector(Scorer *scorer, const float *vector);

/* The same for several vectors that are stored one after another. */
extern void scorer_score_vectors(Scorer *scorer, const float *vectors, int count, float *scores);

/* Whether the model does not know one of the fixed values. */
extern bool scorer_is_always_null(const Scorer *scorer);

/*
 * If the score is the cosine of the varying operand with one fixed vector, returns that vector.
 * Otherwise returns NULL.
 */
extern const float *scorer_query_vector(const Scorer *scorer);

#endif
