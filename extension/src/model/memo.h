/* Remembers a score, vector or token per value, while the statement has room in work_mem. */
#ifndef SQLDI_MEMO_H
#define SQLDI_MEMO_H

#include "model/bytes.h"
#include "model/statement.h"

typedef union Memoized
{
    float score;
    double position;
    int32 code;
    const float *vector;
    const Bytes *token;
    const struct Words *tokens;
    const struct Reading *reading;
} Memoized;

typedef struct Memo Memo;

extern Memo *memo_create(Statement *statement);

/* Returns NULL if the key is not there. The pointer is valid until the next memo_add. */
extern const Memoized *memo_find(Memo *memo, Bytes key);

/* Whether there is room for the key, and for what the caller will allocate beside it. */
extern bool memo_has_room(Memo *memo, Bytes key, Size extra);

extern void memo_add(Memo *memo, Bytes key, Memoized value);

extern int64 memo_size(const Memo *memo);

#endif
