/* Reads a row as the tokens of its cells, one list for each column of a row model. */
#ifndef SQLDI_ROW_CELLS_H
#define SQLDI_ROW_CELLS_H

#include "model/phrase.h"
#include "model/row_model.h"

typedef struct RowCells RowCells;

/* For the rows of a table or view. Its columns are matched with the model's by name. */
extern RowCells *row_cells_for(RowModel *model, Oid row_type);

/*
 * Returns the distinct tokens of each cell, in the order of the model's columns. NULL and a null
 * value have none. They are valid until the next call, or until the current memory context is
 * reset.
 */
extern const Words *row_cells_read(RowCells *cells, Datum row);

/* For a reader of only some cells. The functions after this one read the row that it was given. */
extern void row_cells_begin(RowCells *cells, Datum row);
extern Words row_cells_tokens(RowCells *cells, int column);

/* For a numeric column. NaN for NULL and a null value. */
extern double row_cells_position(RowCells *cells, int column);

/* The token of the row's key, or NO_BYTES. */
extern Bytes row_cells_key(RowCells *cells, ModelColumn *key);

#endif
