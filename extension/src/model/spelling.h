/* Finds the stored spelling of a token. sql/catalog/spellings.sql defines it. */
#ifndef SQLDI_SPELLING_H
#define SQLDI_SPELLING_H

#include "model/column.h"

/* Takes the result of sqldi._resolve, for a column that holds different tokens equal. */
extern struct Spellings *spellings_create(const ModelColumn *column, HeapTupleHeader model);

/* Returns NO_BYTES for a null value. The result lasts as long as the token, or the current row. */
extern Bytes stored_spelling(ModelColumn *column, Bytes token);

#endif
