/*
 * One scoring function with some of its operands fixed. Call sites that ask the same question
 * share a scorer, and with it the scores that it remembers.
 */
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
    Bytes image;         /* of a fixed value; NO_BYTES for NULL */
    const float *vector; /* of a fixed value, or else of the latest */
    float *scratch;
} Operand;

typedef struct Scorer
{
    Statement *statement;
    ScoreFunction function;
    int dimensions;
    int operand_count;
    Operand *operands;

    /* The only operand that varies, or -1. Its scores are remembered. */
    int sole_varying;
    Memo *scores_by_value;

    /* A cluster's mean; computed once if only its member varies. */
    float *mean;
    bool mean_is_fixed;
} Scorer;

/* Only the values of the fixed operands are read. */
extern Scorer *scorer_for(ScoreFunction function, int count, ValueReader *const *readers,
                          const bool *is_fixed, const NullableDatum *values);

/* Whether this is the value that the fixed operand was given. */
extern bool scorer_has_fixed_value(const Scorer *scorer, int operand, const NullableDatum *value);

/* Only the values of the varying operands are read. */
extern float scorer_score(Scorer *scorer, const NullableDatum *values);

#endif
