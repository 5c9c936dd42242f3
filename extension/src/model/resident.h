/* One model column laid out flat, without pointers, so that it can live in shared memory. */
#ifndef SQLDI_RESIDENT_H
#define SQLDI_RESIDENT_H

#include "model/column.h"
#include "model/token_key.h"

/* A token's position in every array below. */
typedef int32 Slot;

#define NO_SLOT (-1)

typedef struct ResidentSizes
{
    int64 count;
    int64 token_bytes;
    int dimensions;
    bool is_working;           /* working vectors are never ranked, so they have no codes */
    bool has_uncommitted_rows; /* such a column must not be shared with other sessions */
} ResidentSizes;

/* An entry takes half a CPU cache line, and most look-ups read nothing else. */
typedef struct HashEntry
{
    TokenKey key;
    uint32 token_length;
    Slot slot; /* NO_SLOT in an empty entry */
} HashEntry;

/* This process's pointers into the memory. */
typedef struct Resident
{
    int32 count;
    int dimensions;
    Size block_size;
    Size fine_size;
    uint32 hash_entries;
    float *axis; /* of the codes */
    char *blocks;
    char *fine_codes;
    float *vectors; /* unit vectors, or else working ones */
    HashEntry *hash;
    int64 *rows;
    uint32 *token_starts; /* count + 1 of them */
    char *tokens;
} Resident;

/* Returns the column's size in bytes, or SIZE_MAX if it is too large for this layout. */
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

/* Starts to bring the vector into the CPU's cache. */
static inline void
resident_fetch_vector(const Resident *resident, Slot slot)
{
    for (int i = 0; i < resident->dimensions; i += CACHE_LINE / sizeof(float))
        __builtin_prefetch(resident_vector(resident, slot) + i, 0, TO_SECOND_CACHE);
}

static inline CoarseBlock *
resident_block(const Resident *resident, int32 number)
{
    return (CoarseBlock *) (resident->blocks + number * resident->block_size);
}

static inline FineCode *
resident_fine_code(const Resident *resident, Slot slot)
{
    return (FineCode *) (resident->fine_codes + slot * resident->fine_size);
}

static inline Bytes
resident_token(const Resident *resident, Slot slot)
{
    const uint32 *start = &resident->token_starts[slot];

    return (Bytes) {resident->tokens + start[0], start[1] - start[0]};
}

static inline HashEntry *
resident_first_entry(const Resident *resident, uint32 hash)
{
    return &resident->hash[((uint64) hash * resident->hash_entries) >> 32];
}

static inline HashEntry *
resident_next_entry(const Resident *resident, HashEntry *entry)
{
    return entry + 1 < resident->hash + resident->hash_entries ? entry + 1 : resident->hash;
}

/* A look-up that has not read the hash table yet. */
typedef struct Probe
{
    TokenKey key;
    HashEntry *entry;
} Probe;

static pg_attribute_always_inline Probe
resident_probe(const Resident *resident, Bytes token)
{
    TokenKey key = token_key(token);

    return (Probe) {key, resident_first_entry(resident, token_key_hash(&key, token))};
}

static pg_attribute_always_inline Slot
resident_follow(const Resident *resident, const Probe *probe, Bytes token)
{
    HashEntry *entry = probe->entry;

    for (; entry->slot != NO_SLOT; entry = resident_next_entry(resident, entry))
        if (token_keys_equal(&entry->key, &probe->key) && entry->token_length == token.length &&
            (token_key_is_whole(token) ||
             bytes_equal(token, resident_token(resident, entry->slot))))
            break;
    return entry->slot;
}

static pg_attribute_always_inline Slot
resident_find(const Resident *resident, Bytes token)
{
    Probe probe = resident_probe(resident, token);

    return resident_follow(resident, &probe, token);
}

#endif
