/* Splits a phrase, which is a value of a text column, into words and weights them. */
#ifndef SQLDI_PHRASE_H
#define SQLDI_PHRASE_H

#include "model/column.h"

typedef struct Words
{
    int count;
    Bytes *words; /* distinct, in byte order */
} Words;

/* Calls sqldi._words. A phrase that is one of the column's null values has no words. */
extern Words phrase_words(ModelColumn *column, Bytes phrase);

extern bool phrase_is_null(const ModelColumn *column, Bytes phrase);

/* Sorts the words in place, and drops the repeated ones. */
extern Words words_distinct(Words words);

extern bool words_contain(Words words, Bytes word);

/* Returns the inverse document frequency of a word that occurs in `rows` rows. */
extern float word_weight(const ModelColumn *column, int64 rows);

#endif
