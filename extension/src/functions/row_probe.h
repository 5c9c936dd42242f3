/* Asks a table's indexes whether a value still has a row. udfs/row_probe.sql is the definition. */
#ifndef SQLDI_ROW_PROBE_H
#define SQLDI_ROW_PROBE_H

#include "model/column.h"

typedef struct RowProbe RowProbe;

/* NULL if the current role may not see all of the column's rows, or no index can tell. */
extern RowProbe *row_probe_begin(const ModelColumn *column);

/* Looks under the active snapshot. */
extern bool row_probe_finds(RowProbe *probe, Bytes label);

extern void row_probe_end(RowProbe *probe);

#endif
