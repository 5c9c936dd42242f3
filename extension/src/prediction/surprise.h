/* How likely it is that a row's cell is wrong. */
#ifndef SQLDI_SURPRISE_H
#define SQLDI_SURPRISE_H

#include "prediction/chances.h"

/* From 0 to 1. The chances must be finished, and the cell must have a value. */
extern double surprise_of(Chances *chances);

#endif
