/*
 * A pointer to bytes that are owned elsewhere. They are a token, or a value's image: the bytes that
 * represent the value in memory.
 */
#ifndef SQLDI_BYTES_H
#define SQLDI_BYTES_H

#include "fmgr.h"
#include "varatt.h"

typedef struct Bytes
{
    const char *data; /* NULL stands for no token at all */
    uint32 length;
} Bytes;

#define NO_BYTES ((Bytes) {NULL, 0})

static inline Bytes
bytes_of_string(const char *string)
{
    return (Bytes) {string, strlen(string)};
}

static inline Bytes
bytes_of_varlena(Datum value)
{
    struct varlena *flat = (struct varlena *) DatumGetPointer(value);

    if (unlikely(VARATT_IS_COMPRESSED(flat) || VARATT_IS_EXTERNAL(flat)))
        flat = pg_detoast_datum_packed(flat);
    return (Bytes) {VARDATA_ANY(flat), VARSIZE_ANY_EXHDR(flat)};
}

static inline bool
bytes_equal(Bytes a, Bytes b)
{
    return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

static inline int
bytes_compare(Bytes a, Bytes b)
{
    int order = memcmp(a.data, b.data, Min(a.length, b.length));

    return order != 0 ? order : (a.length > b.length) - (a.length < b.length);
}

static inline Bytes
bytes_copy(Bytes bytes, MemoryContext memory)
{
    return (Bytes) {memcpy(MemoryContextAlloc(memory, bytes.length), bytes.data, bytes.length),
                    bytes.length};
}

#endif
