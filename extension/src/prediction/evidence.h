/* From a row's cells to the tallies that vote on it. model/prediction/sources.py is the definition.
 */
#ifndef SQLDI_EVIDENCE_H
#define SQLDI_EVIDENCE_H

#include "model/row_cells.h"
#include "prediction/predictor.h"

typedef struct CellReading
{
    bool is_read;
    Words tokens;
    double position;
} CellReading;

typedef struct Witness
{
    const Source *source;
    Tally *tally;
    double weight;
} Witness;

typedef struct Evidence
{
    CellReading *cells; /* by the row model's columns; only those that the predictor uses */
    int fold;
    bool is_whole; /* every code of the row has a tally */
    int count;
    Witness *witnesses;
} Evidence;

/* Begins the predictor's row. The result is in the current memory context. */
extern Evidence evidence_read(Predictor *predictor, RowCells *cells, Datum row);

#endif
