/* Between a predicted column's outcomes and the values that a caller gives and gets. */
#ifndef SQLDI_VALUES_H
#define SQLDI_VALUES_H

#include "model/memo.h"
#include "prediction/chances.h"

/*
 * Raises if the column cannot hold the value. Reading it can take a call of SQL, so it is kept in a
 * memo, which must be a statement's: what a text means depends on the session's settings.
 */
extern Reading value_read(ModelColumn *column, Oid type, Datum value, Memo *known,
                          MemoryContext memo_memory);

/* Both return text that casts to the column's type. */
extern NullableDatum label_as_text(const Predictor *predictor, Bytes token);
extern NullableDatum position_as_text(Predictor *predictor, double position);

#endif
