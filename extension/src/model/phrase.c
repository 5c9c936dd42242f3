#include "postgres.h"

#include <math.h>

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "lib/qunique.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "model/phrase.h"

static int
compare_words(const void *a, const void *b)
{
    return bytes_compare(*(const Bytes *) a, *(const Bytes *) b);
}

static int
compare_words_in_sort(const void *a, const void *b, void *unused)
{
    return compare_words(a, b);
}

Words
phrase_words(const ModelColumn *column, Bytes phrase)
{
    Words found = {0};
    Datum *elements;

    for (int i = 0; i < column->phrases->null_count; i++)
        if (bytes_equal(phrase, column->phrases->nulls[i]))
            return found;

    Datum array =
        FunctionCall1Coll(&column->phrases->split, DEFAULT_COLLATION_OID,
                          PointerGetDatum(cstring_to_text_with_len(phrase.data, phrase.length)));

    deconstruct_array_builtin(DatumGetArrayTypeP(array), TEXTOID, &elements, NULL, &found.count);
    found.words = palloc_array(Bytes, found.count);
    for (int i = 0; i < found.count; i++)
        found.words[i] = bytes_of_varlena(elements[i]);
    qsort_interruptible(found.words, found.count, sizeof(Bytes), compare_words_in_sort, NULL);
    found.count = qunique(found.words, found.count, sizeof(Bytes), compare_words);
    return found;
}

bool
words_contain(Words words, Bytes word)
{
    return words.count > 0 &&
           bsearch(&word, words.words, words.count, sizeof(Bytes), compare_words) != NULL;
}

float
word_weight(const ModelColumn *column, int64 rows)
{
    return (float) log1p((double) Max(column->phrases->source_rows, 1) / Max(rows, 1));
}
