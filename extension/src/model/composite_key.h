/* The tokens of a key of several columns, as sql/catalog/composite_keys.sql defines them. */
#ifndef SQLDI_COMPOSITE_KEY_H
#define SQLDI_COMPOSITE_KEY_H

#include "lib/stringinfo.h"
#include "utils/array.h"

#include "model/column.h"

typedef struct CompositeKey
{
    int count;
    ModelColumn *parts; /* each has only a name and a type of its own */

    /* The rest is for composite_key.c. */
    ArrayType *names;
    ArrayType *types;
    struct Tokenizer **tokenizers;
    Oid *tokenized_types;
    FmgrInfo read_text; /* sqldi._key_token */
} CompositeKey;

/* From the column's catalog entry. NULL unless it is such a key. */
extern CompositeKey *composite_key_read(const ModelColumn *column, HeapTupleHeader entry);

/* Adds the next part to a token. False if the part has no token, and so neither has the key. */
extern bool composite_key_append(CompositeKey *key, StringInfo token, int place, Oid type,
                                 NullableDatum value);

/* Both return NO_BYTES if a part has no token, and raise if the number of parts is wrong. */
extern Bytes composite_key_of_row(CompositeKey *key, Datum row);
extern Bytes composite_key_of_text(CompositeKey *key, Bytes spelling);

/* Finds a token's parts. False if it does not have as many as the key. */
extern bool composite_key_split(const CompositeKey *key, Bytes token, char **parts);

#endif
