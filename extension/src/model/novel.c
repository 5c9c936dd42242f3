#include "postgres.h"

#include <math.h>

#include "common/cryptohash.h"
#include "common/sha2.h"
#include "mb/pg_wchar.h"

#include "model/novel.h"

static void
hash_token(int16 column_id, Bytes token, uint8 *digest)
{
    char prefix[sizeof("-32768:")];
    int prefix_length = snprintf(prefix, sizeof(prefix), "%d:", column_id);
    const char *utf8 = pg_server_to_any(token.data, (int) token.length, PG_UTF8);
    Size length = utf8 == token.data ? token.length : strlen(utf8);
    pg_cryptohash_ctx *hash = pg_cryptohash_create(PG_SHA256);

    if (pg_cryptohash_init(hash) < 0 ||
        pg_cryptohash_update(hash, (const uint8 *) prefix, prefix_length) < 0 ||
        pg_cryptohash_update(hash, (const uint8 *) utf8, length) < 0 ||
        pg_cryptohash_final(hash, digest, PG_SHA256_DIGEST_LENGTH) < 0)
        elog(ERROR, "could not compute a SHA-256 hash: %s", pg_cryptohash_error(hash));
    pg_cryptohash_free(hash);
}

void
novel_vector(const ModelColumn *column, Bytes token, int64 rows, float *vector)
{
    int count = column->dimensions - 1;
    double rarity = log1p((double) column->source_rows / Max(rows, 1));
    float size = (float) (column->in_rows->novelty * sqrt(rarity / count));
    const float by_bit[] = {-size, size};
    uint8 digest[PG_SHA256_DIGEST_LENGTH];

    hash_token(column->id, token_unmarked(token), digest);
    for (int i = 0; i < count; i++)
        vector[i] = by_bit[digest[i / 8 % PG_SHA256_DIGEST_LENGTH] >> (i % 8) & 1];
    vector[count] = 0;
}
