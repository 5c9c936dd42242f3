/*
 * A question is a scorer that remembers its scores. Calls in one statement share a question if they
 * have the same function, columns and fixed values.
 */
#ifndef SQLDI_QUESTION_H
#define SQLDI_QUESTION_H

#include "functions/look_ahead.h"
#include "functions/scorer.h"

typedef struct Question
{
    Scorer *scorer;
    Bytes *fixed_images; /* per operand; NO_BYTES for NULL */

    /* This is used only if a single operand varies. Several would have too many combinations. */
    Memo *scores_by_value;

    /* This replaces the memo once the column is cached, if values are cheap to turn into tokens. */
    float *scores_by_slot;
    int32 slots_asked;
    bool has_tried_slots;
    LookAhead ahead;
} Question;

/* The arguments are those of scorer_create. */
extern Question *question_for(ScoreFunction function, int count, ValueReader *const *readers,
                              const bool *is_fixed, const NullableDatum *values);

/* Whether this is the value that the fixed operand was given. */
extern bool question_has_fixed_value(const Question *question, int operand,
                                     const NullableDatum *value);

/* Gives the answer if it was prepared with those of the other rows on its page. */
static inline bool
question_recall(const Question *question, const NullableDatum *values, float *score)
{
    if (question->ahead.scan == NULL)
        return false;

    const NullableDatum *value = &values[question->scorer->sole_varying];
    Slot slot = value->isnull ? NOT_SEEN : slot_seen_ahead(&question->ahead, value->value);

    if (slot == NOT_SEEN)
        return false;
    *score = slot == NO_SLOT ? NO_SCORE : question->scores_by_slot[slot];
    return true;
}

/* Only the values of the varying operands are read. */
extern float question_answer(Question *question, const NullableDatum *values);

#endif
