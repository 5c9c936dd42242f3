/*
 * What the two ways of finding a ranked scan's rows share. Both read under the statement's snapshot
 * and apply the plan's conditions in their order, so visibility and row security are PostgreSQL's.
 */
#ifndef SQLDI_RANKED_ROWS_H
#define SQLDI_RANKED_ROWS_H

#include "nodes/execnodes.h"

#include "functions/ranker.h"
#include "planner/ranking.h"

typedef struct RankedRows
{
    ScanState *node;
    Ranking ranking;
    Relation index; /* NULL if there is none */
    List *conditions;
    int64 visits; /* of values in the index, or of rows in the table */

    /* These are made anew for each rescan. */
    Scorer *scorer;
    Operand *varying;
    Ranker *ranker;
    ScoreRange range;
} RankedRows;

/* What has been learned from the rows of one value. */
typedef enum ValueState
{
    VALUE_UNTRIED,
    VALUE_ACCEPTED, /* it passes the conditions on the value alone */
    VALUE_FINISHED, /* none of its other rows is wanted */
} ValueState;

typedef struct RowFinder
{
    /* Returns the finder's state, in the current memory context. */
    void *(*begin)(RankedRows *rows);

    /* Puts the next row that passes the conditions into the node's scan slot. */
    bool (*next)(void *finding);
    void (*end)(void *finding);
} RowFinder;

extern const RowFinder index_row_finder;
extern const RowFinder table_row_finder;

extern void ranked_rows_init(RankedRows *rows, ScanState *node, Ranking ranking);

/* Gives the next token within the range. Once it has returned false, it must not be called. */
extern bool next_ranked_token(RankedRows *rows, Ranked *next);

/* Whether a value with this vector, which may be NULL, scores NULL. */
extern bool is_unscored(RankedRows *rows, const float *vector);

/* Tests the row in the scan slot, and updates the state of its value. */
extern bool row_passes(RankedRows *rows, ValueState *value);

#endif
