/* The value of a text column, which stands for its words. */
#ifndef SQLDI_PHRASE_H
#define SQLDI_PHRASE_H

#include "model/column.h"

typedef struct Words
{
    int count;
    Bytes *words; /* distinct, in byte order */
} Words;

/* By sqldi.words. None if the phrase is one of the column's null values. */
extern Words phrase_words(const ModelColumn *column, Bytes phrase);

extern bool words_contain(Words words, Bytes word);

/* The inverse document frequency of a word that is in so many rows. */
extern float word_weight(const ModelColumn *column, int64 rows);

#endif
