#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "accounting/ai.h"
#include "compatibility.h"
#include "functions/question.h"
#include "model/resident.h"

/* This marks an empty place in scores_by_slot. No real score is infinite. */
#define NOT_YET_SCORED INFINITY

/* An array for the whole column replaces the memo once one token in this many has been scored. */
#define SLOTS_PER_MEMO_ENTRY 256

/*
 * Scoring one slot at random costs as much as scoring this many in sequence, because it waits for
 * memory. So once one slot in this many has been asked for, all the rest are scored at once.
 */
#define SLOTS_PER_SCORE_ON_DEMAND 16

#define MAX_RUN 4096

static void
switch_to_slots(Question *question, const Resident *resident)
{
    Statement *statement = question->scorer->statement;
    Size size = resident->count * sizeof(float);

    question->has_tried_slots = true;
    if (!AllocSizeIsValid(size) || !statement_has_room(statement, size))
        return;

    AiTimer timer = ai_time_step();
    float *scores = MemoryContextAlloc(statement->memory, size);

    for (Slot slot = 0; slot < resident->count; slot++)
        scores[slot] = NOT_YET_SCORED;
    question->scores_by_slot = scores;
    ai_stop(&timer);
}

static void
score_remaining_slots(Question *question, const Resident *resident)
{
    AiTimer timer = ai_time_step();
    float *scores = question->scores_by_slot;

    for (Slot start = 0, end; start < resident->count; start = Max(end, start + 1))
    {
        CHECK_FOR_INTERRUPTS();
        for (end = start; end < Min(resident->count, start + MAX_RUN); end++)
            if (scores[end] != NOT_YET_SCORED)
                break;
        scorer_score_vectors(question->scorer, resident_vector(resident, start), end - start,
                             &scores[start]);
    }
    ai_stop(&timer);
}

static pg_noinline void
score_slot(Question *question, const Resident *resident, Slot slot)
{
    question->scores_by_slot[slot] =
        scorer_score_vector(question->scorer, resident_vector(resident, slot));
    if (++question->slots_asked > resident->count / SLOTS_PER_SCORE_ON_DEMAND)
        score_remaining_slots(question, resident);
}

/* Each step is taken for all of the coming values, so that they wait for memory together. */
static pg_noinline void
prepare_coming_values(Question *question, const ValueReader *reader, Datum value)
{
    const Resident *resident = reader->column->resident;
    float *scores = question->scores_by_slot;
    const LookAhead *ahead = &question->ahead;
    Slot slots[MaxHeapTuplesPerPage];
    int unscored = 0;

    look_ahead(&question->ahead, reader, value);
    for (int i = 0; i < ahead->lines; i++)
        __builtin_prefetch(&scores[Max(ahead->slots[i], 0)]);
    for (int i = 0; i < ahead->lines; i++)
    {
        slots[unscored] = ahead->slots[i];
        unscored += ahead->slots[i] >= 0 && scores[ahead->slots[i]] == NOT_YET_SCORED;
    }
    for (int i = 0; i < unscored; i++)
        resident_fetch_vector(resident, slots[i]);
    for (int i = 0; i < unscored; i++)
        scores[slots[i]] =
            scorer_score_vector(question->scorer, resident_vector(resident, slots[i]));
}

static float
answer_by_slot(Question *question, ValueReader *reader, Datum value)
{
    const Resident *resident = reader->column->resident;

    if (question->scores_by_slot != NULL && unlikely(look_ahead_is_due(&question->ahead)))
        prepare_coming_values(question, reader, value);

    Slot slot = resident_find(resident, tokenizer_token(reader->tokenizer, value));

    if (slot == NO_SLOT)
        return NO_SCORE;
    if (question->scores_by_slot == NULL)
        return scorer_score_vector(question->scorer, resident_vector(resident, slot));
    if (unlikely(question->scores_by_slot[slot] == NOT_YET_SCORED))
        score_slot(question, resident, slot);
    return question->scores_by_slot[slot];
}

static pg_noinline float
answer_by_value(Question *question, const Operand *operand, Datum value)
{
    ValueReader *reader = operand->reader;
    Memo *memo = question->scores_by_value;
    Bytes image = reader_image(reader, &value);
    const Memoized *known = memo_find(memo, image);

    if (known)
        return known->score;

    float score =
        scorer_score_vector(question->scorer, reader_vector(reader, value, operand->scratch));
    bool has_room = memo_has_room(memo, image, 0);

    if (has_room)
        memo_add(memo, image, (Memoized){.score = score});
    if (reader_finds_slots(reader) &&
        (!has_room || memo_size(memo) > reader->column->resident->count / SLOTS_PER_MEMO_ENTRY))
        switch_to_slots(question, reader->column->resident);
    return score;
}

float
question_answer(Question *question, const NullableDatum *values)
{
    int varying = question->scorer->sole_varying;

    /* Rows seldom repeat. */
    if (varying < 0 || question->scorer->operands[varying].reader->cells != NULL)
        return scorer_score_values(question->scorer, values);
    if (values[varying].isnull)
        return NO_SCORE;

    const Operand *operand = &question->scorer->operands[varying];

    if (question->has_tried_slots)
        return answer_by_slot(question, operand->reader, values[varying].value);
    return answer_by_value(question, operand, values[varying].value);
}

bool
question_has_fixed_value(const Question *question, int operand, const NullableDatum *value)
{
    Bytes image = question->fixed_images[operand];

    if (value->isnull || image.data == NULL)
        return value->isnull && image.data == NULL;
    return bytes_equal(image,
                       reader_image(question->scorer->operands[operand].reader, &value->value));
}

static bool
has_operands(const Question *question, ValueReader *const *readers, const bool *is_fixed,
             const NullableDatum *values)
{
    for (int i = 0; i < question->scorer->operand_count; i++)
    {
        const Operand *operand = &question->scorer->operands[i];

        if (operand->reader != readers[i] || operand->is_fixed != is_fixed[i] ||
            (is_fixed[i] && !question_has_fixed_value(question, i, &values[i])))
            return false;
    }
    return true;
}

Question *
question_for(ScoreFunction function, int count, ValueReader *const *readers, const bool *is_fixed,
             const NullableDatum *values)
{
    Statement *statement = readers[0]->column->statement;

    foreach_ptr (Question, known, statement->questions)
    {
        if (known->scorer->function == function && known->scorer->operand_count == count &&
            has_operands(known, readers, is_fixed, values))
            return known;
    }

    MemoryContext caller = MemoryContextSwitchTo(statement->memory);
    Question *question = palloc0(sizeof(Question));

    question->scorer = scorer_create(function, count, readers, is_fixed, values);
    question->fixed_images = palloc0_array(Bytes, count);
    for (int i = 0; i < count; i++)
        if (is_fixed[i] && !values[i].isnull)
            question->fixed_images[i] =
                bytes_copy(reader_image(readers[i], &values[i].value), statement->memory);
    question->scores_by_value = memo_create(statement);
    statement->questions = lappend(statement->questions, question);
    MemoryContextSwitchTo(caller);
    return question;
}
