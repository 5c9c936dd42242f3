/* A token in a fixed-size form, so that a look-up compares it without leaving its hash entry. */
#ifndef SQLDI_TOKEN_KEY_H
#define SQLDI_TOKEN_KEY_H

#include "compatibility.h"
#include "model/bytes.h"

/*
 * The token's first, middle and last 8 bytes. Together with the length, they identify any token of
 * up to 24 bytes. Longer tokens must also be compared in full.
 */
typedef struct TokenKey
{
    uint64 words[3];
} TokenKey;

static inline bool
token_key_is_whole(Bytes token)
{
    return token.length <= sizeof(TokenKey);
}

static inline uint64
load_bytes(const char *source, Size count)
{
    uint64 word = 0;

    memcpy(&word, source, count);
    return word;
}

/* For a short token the three parts overlap, so that nothing beyond the token is read. */
static inline TokenKey
token_key(Bytes token)
{
    const char *data = token.data;
    uint32 length = token.length;

    if (length >= 8)
        return (TokenKey) {{load_bytes(data, 8), load_bytes(data + length / 2 - 4, 8),
                            load_bytes(data + length - 8, 8)}};
    if (length >= 4)
        return (TokenKey) {{load_bytes(data, 4), 0, load_bytes(data + length - 4, 4)}};
    if (length >= 1)
        return (TokenKey) {{(uint8) data[0], (uint8) data[length / 2], (uint8) data[length - 1]}};
    return (TokenKey) {{0}};
}

static inline bool
token_keys_equal(const TokenKey *a, const TokenKey *b)
{
    return ((a->words[0] ^ b->words[0]) | (a->words[1] ^ b->words[1]) |
            (a->words[2] ^ b->words[2])) == 0;
}

static inline uint64
mix(uint64 word, uint64 odd)
{
    return (word ^ word >> 32) * odd;
}

static inline uint32
token_key_hash(const TokenKey *key, Bytes token)
{
    if (unlikely(!token_key_is_whole(token)))
        return hash_in_memory(token.data, token.length);

    /* The three products are independent, so that they are computed at the same time. */
    uint64 mixed = mix(key->words[0], UINT64CONST(0x9e3779b97f4a7c15)) +
                   mix(key->words[1], UINT64CONST(0xff51afd7ed558ccd)) +
                   mix(key->words[2] + token.length, UINT64CONST(0xc4ceb9fe1a85ec53));

    return (uint32) (mix(mixed, UINT64CONST(0xd6e8feb86659fd93)) >> 32);
}

#endif
