#include "postgres.h"

#include <math.h>

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "lib/qunique.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "model/phrase.h"
#include "model/spelling.h"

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
words_distinct(Words words)
{
    qsort_interruptible(words.words, words.count, sizeof(Bytes), compare_words_in_sort, NULL);
    words.count = qunique(words.words, words.count, sizeof(Bytes), compare_words);
    return words;
}

bool
phrase_is_null(const ModelColumn *column, Bytes phrase)
{
    for (int i = 0; i < column->phrases->null_count; i++)
        if (column_is_null_value(column, phrase, column->phrases->nulls[i]))
            return true;
    return false;
}

Words
phrase_words(ModelColumn *column, Bytes phrase)
{
    Words found = {0};
    Datum *elements;

    if (phrase_is_null(column, phrase) ||
        (column->phrases->null_count > 0 && stored_spelling(column, phrase).data == NULL))
        return found;

    Datum array =
        FunctionCall2Coll(&column->phrases->split, DEFAULT_COLLATION_OID,
                          PointerGetDatum(cstring_to_text_with_len(phrase.data, phrase.length)),
                          Int32GetDatum(column->token_version));

    deconstruct_array_builtin(DatumGetArrayTypeP(array), TEXTOID, &elements, NULL, &found.count);
    found.words = palloc_array(Bytes, found.count);
    for (int i = 0; i < found.count; i++)
        found.words[i] = bytes_of_varlena(elements[i]);
    return words_distinct(found);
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
    return (float) log1p((double) Max(column->source_rows, 1) / Max(rows, 1));
}
