/* The chance of each outcome in one row: a softmax over weighted votes. */
#ifndef SQLDI_CHANCES_H
#define SQLDI_CHANCES_H

#include <math.h>

#include "model/row_cells.h"
#include "prediction/lifts.h"

/* A label's token or a number's position. NO_BYTES or NaN stands for no value. */
typedef struct Reading
{
    Bytes token;
    double position;
} Reading;

/* It is valid until the next row, and lives in the current memory context. */
typedef struct Chances
{
    Predictor *predictor;
    RowCells *cells;
    ModelColumn *rows; /* the statement's column for whole rows */
    uint64 row_number;

    Reading cell;     /* of the target */
    int32 own;        /* that cell's outcome, or NO_OUTCOME */
    bool seems_known; /* the votes allow that training counted the row */
    double estimate;  /* of a number */

    /* A number has all its buckets here, in order. Many labels have only those with votes. */
    int count, capacity;
    Outcome **outcomes;

    /* These, and each outcome's chance, are set by chances_finish. */
    bool is_counted;
    double chance_per_share; /* of an outcome that is not listed above */
} Chances;

/* Adds up the row's votes. */
extern Chances chances_begin(Predictor *predictor, ModelColumn *rows, RowCells *cells, Datum row);

/* The likeliest label other than NEW_LABEL. It does not need chances_finish. */
extern const Outcome *chances_likeliest(Chances *chances);

extern void chances_finish(Chances *chances);
extern double chance_of(const Chances *chances, const Outcome *outcome);

/* A number's expected position. */
extern double chances_expected(const Chances *chances);

static inline bool
reading_has_value(const ModelColumn *column, Reading reading)
{
    return column->buckets ? !isnan(reading.position) : reading.token.data != NULL;
}

/* NO_OUTCOME for no value, and for a label that training did not see. */
extern int32 outcome_of(Predictor *predictor, Reading reading);

#endif
