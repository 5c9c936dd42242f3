/* A reader turns the values of one SQL type into the unit vectors of one model column. */
#ifndef SQLDI_READER_H
#define SQLDI_READER_H

#include "model/column.h"
#include "model/memo.h"
#include "model/phrase.h"
#include "model/tokenizer.h"

typedef struct ValueReader
{
    ModelColumn *column;
    Oid type;
    int16 type_length;
    bool type_by_value;

    /*
     * A reader of single values has a tokenizer. A reader of arrays has a reader for their
     * elements, and returns the mean of the elements' vectors. Its type may also be text.
     */
    Tokenizer *tokenizer;
    struct ValueReader *elements;
    struct RowCells *cells; /* a reader of whole rows has these instead */

    bool has_cheap_tokens;

    Memo *vectors_by_value;
    Memo *vectors_by_token;  /* for buckets, which many values share */
    Memo *weighted_by_token; /* the same times their weights, for values of several tokens */
} ValueReader;

/* A statement has one reader for each column and type. */
extern ValueReader *reader_for(ModelColumn *column, Oid type);
extern ValueReader *reader_for_mean(ModelColumn *column, Oid array_type);

/* NULL if the model does not know the value. The vector may be written to scratch. */
extern const float *reader_vector(ValueReader *reader, Datum value, float *scratch);

/* The same, but it remembers the result, for values that are likely to repeat. */
extern const float *reader_memoized_vector(ValueReader *reader, Datum value, float *scratch);

/* The tokens that a value stands for: its words in a text column, and else its own, if any. */
extern Words reader_tokens(ValueReader *reader, Datum value);

/* Whether finding a value in the shared cache is so quick that a memo would not help. */
static inline bool
reader_finds_slots(const ValueReader *reader)
{
    return reader->has_cheap_tokens && reader->column->resident != NULL;
}

/*
 * Returns the bytes that represent the value, for use as a memo's key. Equal bytes mean equal
 * values. The result may point into *value itself.
 */
static inline Bytes
reader_image(const ValueReader *reader, const Datum *value)
{
    if (reader->type_length == -1)
        return bytes_of_varlena(*value);
    if (reader->type_by_value)
        return (Bytes) {(const char *) value, sizeof(Datum)};
    if (reader->type_length == -2)
        return bytes_of_string(DatumGetCString(*value));
    return (Bytes) {DatumGetPointer(*value), reader->type_length};
}

#endif
