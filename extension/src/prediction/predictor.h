/*
 * A predicted column of a row model, and as much of its stored counts as rows have asked for.
 *
 * Their memory (count_memory.h) is emptied only between rows, so what the functions below return
 * lasts for one row.
 */
#ifndef SQLDI_PREDICTOR_H
#define SQLDI_PREDICTOR_H

#include "prediction/definition.h"

#define NO_CODE (-1)

typedef struct Outcome
{
    int32 code;
    double rows, share, log_share;
    Bytes token; /* of a label */

    /* For chances.c, which works on one row at a time. */
    uint64 row_number;
    double logits[2]; /* with the row's own vote, and without */
    double chance;
} Outcome;

typedef struct Vote
{
    int32 outcome;
    int32 rows; /* above the floor */
} Vote;

/* What one code of one source has counted. */
typedef struct Tally
{
    double *effects; /* by fold, or NULL */

    /* For lifts.c. */
    struct Lifts *lifts;
    uint8 uses;

    bool has_floor;
    int16 count;
    Vote votes[FLEXIBLE_ARRAY_MEMBER];
} Tally;

typedef struct Predictor
{
    RowModel *model;
    ModelColumn *target;
    Definition *definition; /* NULL if the column had no values */
    bool has_key;
    Oid votes_table, codes_table;
    int32 modifier;         /* of the target's type */
    FmgrInfo position_text; /* sqldi._position_text, looked up when first needed */

    MemoryContext memory;  /* that of the counts */
    struct Counts *counts; /* NULL while it has none */
} Predictor;

/* Raises as the SQL forms do unless the column is predicted. The name may be NULL. */
extern Predictor *predictor_for(RowModel *model, const char *name);

extern void predictor_begin_row(Predictor *predictor);

/* The code of a token of the row model's column at this place, or NO_CODE. */
extern int32 predictor_code(Predictor *predictor, int column, Bytes token);

/* A row waits mostly for memory, so all of its tallies are sent for before the first is needed. */
extern void predictor_prefetch(const Predictor *predictor, int source, int64 code);

/* NULL if no counted row had the code. Sources count from 0. */
extern Tally *predictor_tally(Predictor *predictor, int source, int64 code);

extern Outcome *predictor_outcome(Predictor *predictor, int32 code);

#endif
