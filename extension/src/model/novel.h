/* The working vector of a token that has learned none, as sqldi._novel_vector defines it. */
#ifndef SQLDI_NOVEL_H
#define SQLDI_NOVEL_H

#include "model/column.h"

/* Writes column->dimensions coordinates, of which the last is 0. */
extern void novel_vector(const ModelColumn *column, Bytes token, int64 rows, float *vector);

#endif
