/*
 * A scorer that remembers its scores. The call sites of a statement that ask the same question
 * share one.
 */
#ifndef SQLDI_QUESTION_H
#define SQLDI_QUESTION_H

#include "functions/scorer.h"

typedef struct Question
{
    Scorer *scorer;
    Bytes *fixed_images; /* per operand; NO_BYTES for NULL */

    /* Only with one varying operand: combinations of several are too many to remember. */
    Memo *scores_by_value;

    /* Takes over once the column is cached, where a value's token is cheap to come by. */
    float *scores_by_slot;
    int32 slots_asked;
    bool has_tried_slots;
} Question;

/* The arguments are those of scorer_create. */
extern Question *question_for(ScoreFunction function, int count, ValueReader *const *readers,
                              const bool *is_fixed, const NullableDatum *values);

/* Whether this is the value that the fixed operand was given. */
extern bool question_has_fixed_value(const Question *question, int operand,
                                     const NullableDatum *value);

/* Only the values of the varying operands are read. */
extern float question_answer(Question *question, const NullableDatum *values);

#endif
