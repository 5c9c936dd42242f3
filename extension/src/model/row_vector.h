/* Sums the working vectors of a row's tokens, as sqldi.embedding defines it. */
#ifndef SQLDI_ROW_VECTOR_H
#define SQLDI_ROW_VECTOR_H

#include "model/row_cells.h"

/* Takes the result of row_cells_read, and writes a unit vector. False if the row has none. */
extern bool row_vector(RowModel *model, const Words *cells, const Kernel *kernel, float *unit);

#endif
