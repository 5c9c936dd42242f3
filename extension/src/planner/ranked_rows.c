#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"

#include "accounting/ai.h"
#include "compatibility.h"
#include "planner/ranked_rows.h"

typedef struct Condition
{
    ExprState *test;
    bool is_on_value;
} Condition;

void
ranked_rows_init(RankedRows *rows, ScanState *node, Ranking ranking)
{
    *rows = (RankedRows){.node = node, .ranking = ranking};
    foreach_ptr (Node, clause, node->ps.plan->qual)
    {
        Condition *condition = palloc_object(Condition);

        condition->test = ExecInitQual(list_make1(clause), &node->ps);
        condition->is_on_value =
            ranking.has_one_spelling && is_function_of(clause, ranking_column(&ranking));
        rows->conditions = lappend(rows->conditions, condition);
    }
}

bool
next_ranked_token(RankedRows *rows, Ranked *next)
{
    for (;;)
    {
        CHECK_FOR_INTERRUPTS();

        AiTimer timer = ai_count_call(AI_RANKED_VALUE) ? ai_time_sample() : (AiTimer){0};
        bool found = ranker_next(rows->ranker, next);

        ai_stop(&timer);
        if (!found)
            return false;

        bool is_too_low = next->score < rows->range.lowest;
        bool is_too_high = next->score > rows->range.highest;

        if (!is_too_low && !is_too_high)
            return true;
        if (rows->ranking.descending ? is_too_low : is_too_high)
            return false;
    }
}

bool
is_unscored(RankedRows *rows, const float *vector)
{
    Scorer *scorer = rows->scorer;

    if (vector == NULL || scorer_is_always_null(scorer))
        return true;

    /* With these, a known value always has a score, so it is not computed. */
    if (scorer->function == SCORE_ANALOGY || scorer_query_vector(scorer) != NULL)
        return false;
    return isnan(scorer_score_vector(scorer, vector));
}

/*
 * A condition on the value is tested on a row that has passed the earlier conditions, and never on
 * a token of the model. So it sees no value that a policy hides, or that has been deleted.
 */
bool
row_passes(RankedRows *rows, ValueState *value)
{
    ExprContext *context = rows->node->ps.ps_ExprContext;

    context->ecxt_scantuple = rows->node->ss_ScanTupleSlot;
    foreach_ptr (Condition, condition, rows->conditions)
    {
        if ((condition->is_on_value && *value == VALUE_ACCEPTED) ||
            ExecQualAndReset(condition->test, context))
            continue;
        if (condition->is_on_value)
            *value = VALUE_FINISHED;
        InstrCountFiltered1(rows->node, 1);
        return false;
    }
    *value = rows->ranking.one_row_per_value ? VALUE_FINISHED : VALUE_ACCEPTED;
    return true;
}
