/*
 * Turns the values of one SQL type into the tokens of one model column.
 *
 * sql/catalog/tokens.sql and positions.sql define the result. The common types have shortcuts
 * here, which tests hold to that definition; all others call it.
 */
#ifndef SQLDI_TOKENIZER_H
#define SQLDI_TOKENIZER_H

#include "model/column.h"

typedef struct Tokenizer Tokenizer;

/* The type must not be a domain. */
extern Tokenizer *tokenizer_create(ModelColumn *column, Oid type);

/* Whether every value has a token, and making it costs less than remembering it would. */
extern bool tokenizer_is_cheap(const Tokenizer *tokenizer);

/* Returns NO_BYTES if the value has no token. The result is valid until the next call or row. */
extern Bytes tokenizer_token(Tokenizer *tokenizer, Datum value);

/* For a numeric column. Returns NaN if the value has no position. */
extern double tokenizer_position(Tokenizer *tokenizer, Datum value);

#endif
