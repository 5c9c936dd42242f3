/* One model column laid out flat, without pointers, so that it can live in shared memory. */
#ifndef SQLDI_RESIDENT_H
#define SQLDI_RESIDENT_H

#include "common/hashfn_unstable.h"

#include "model/column.h"

/* A token's position in every array below. */
typedef int32 Slot;

#define NO_SLOT (-1)

typedef struct ResidentSizes
{
    int64 count;
    int64 token_bytes;
    int dimensions;
} ResidentSizes;

/* It repeats the token's place, which saves a look-up one cache miss. */
typedef struct HashEntry
{
    uint32 tag; /* 0 in an empty entry */
    Slot slot;
    uint32 token_start;
    uint32 token_length;
} HashEntry;

/* This process's pointers into the memory. */
typedef struct Resident
{
    int32 count;
    int dimensions;
    Size block_size;
    uint32 hash_mask;
    char *blocks;
    float *vectors; /* of length 1 */
    HashEntry *hash;
    int64 *rows;
    uint32 *token_starts; /* count + 1 of them */
    char *tokens;
} Resident;

/* The bytes that it takes, or SIZE_MAX for more tokens than the layout can address. */
extern Size resident_size(ResidentSizes sizes);

/* Reads the column once, to learn how long its tokens are. */
extern ResidentSizes resident_measure(const ModelColumn *column);

extern Resident resident_at(char *memory, ResidentSizes sizes);

/* Reads the column into memory of the measured sizes. */
extern void resident_fill(Resident *resident, const ModelColumn *column, ResidentSizes sizes);

static inline const float *
resident_vector(const Resident *resident, Slot slot)
{
    return resident->vectors + (Size) slot * resident->dimensions;
}

static inline CodeBlock *
resident_block(const Resident *resident, int32 number)
{
    return (CodeBlock *) (resident->blocks + number * resident->block_size);
}

static inline Bytes
resident_token(const Resident *resident, Slot slot)
{
    const uint32 *start = &resident->token_starts[slot];

    return (Bytes) {resident->tokens + start[0], start[1] - start[0]};
}

/* The token's entry, or the empty one where it would go. */
static inline HashEntry *
resident_probe(const Resident *resident, Bytes token, uint32 *tag)
{
    uint64 hash = fasthash64(token.data, token.length, 0);

    *tag = (uint32) (hash >> 32) | 1;
    for (uint32 i = (uint32) hash;; i++)
    {
        HashEntry *entry = &resident->hash[i & resident->hash_mask];

        if (entry->tag == 0 || (entry->tag == *tag &&
                                bytes_equal(token, (Bytes) {resident->tokens + entry->token_start,
                                                            entry->token_length})))
            return entry;
    }
}

static inline Slot
resident_find(const Resident *resident, Bytes token)
{
    uint32 tag;
    const HashEntry *entry = resident_probe(resident, token, &tag);

    return entry->tag == 0 ? NO_SLOT : entry->slot;
}

#endif
