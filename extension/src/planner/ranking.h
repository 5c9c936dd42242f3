/*
 * The ranked scan returns a table's rows in the order of a score, or those within thresholds on it,
 * without scoring each row: it ranks the model's tokens, and finds each one's rows in a btree,
 * or else gathers those of the best tokens in one pass over the table.
 */
#ifndef SQLDI_RANKING_H
#define SQLDI_RANKING_H

#include "nodes/plannodes.h"

#include "functions/signatures.h"

/* Where rows whose score is NULL go. */
typedef enum Unscored
{
    UNSCORED_NOWHERE, /* the WHERE clause rejects them */
    UNSCORED_FIRST,
    UNSCORED_LAST,
} Unscored;

/* What the planner tells the executor. */
typedef struct Ranking
{
    FuncExpr *call; /* bound, with one operand that is a column of the table */
    int varying;    /* that operand */
    Oid index;      /* InvalidOid if the table is read instead */
    Oid equality;   /* the function that the index is probed with */
    bool descending;
    Unscored unscored;

    /* How many values will probably be needed, or 0 if that is not known. */
    int wanted;

    /* Equal values are identical, so a condition on the value alone holds for all of its rows. */
    bool has_one_spelling;

    /* Under DISTINCT, more rows with the same value would only be thrown away. */
    bool one_row_per_value;

    /* Expressions that the score is compared with. The scan's filter compares again, exactly. */
    List *lower_bounds;
    List *upper_bounds;
} Ranking;

/*
 * These convert a Ranking to and from node lists, which is how a plan stores it. Expressions have a
 * list of their own, because the planner rewrites them.
 */
extern List *ranking_expressions(const Ranking *ranking);
extern List *ranking_settings(const Ranking *ranking);
extern Ranking ranking_from_lists(List *expressions, List *settings);

/* Whether the expression reads no column but this one, and gives equal results for equal inputs. */
extern bool is_function_of(Node *expression, const Var *column);

static inline Var *
ranking_column(const Ranking *ranking)
{
    return list_nth_node(Var, ranking->call->args, BOUND_FIRST_OPERAND + ranking->varying);
}

/* The scores that can pass the bounds, ends included. */
typedef struct ScoreRange
{
    double lowest;
    double highest;
} ScoreRange;

#define ALL_SCORES ((ScoreRange) {-INFINITY, INFINITY})

/* As in SQL, nothing passes a NULL bound, and NaN is higher than every number. */
extern void range_raise_lowest(ScoreRange *range, NullableDatum bound);
extern void range_lower_highest(ScoreRange *range, NullableDatum bound);

#endif
