#include "postgres.h"

#include "compatibility.h"
#include "model/memo.h"

typedef struct MemoEntry
{
    Bytes key;
    Memoized value;
    uint32 hash;
    char status;
} MemoEntry;

#define SH_PREFIX entries
#define SH_ELEMENT_TYPE MemoEntry
#define SH_KEY_TYPE Bytes
#define SH_KEY key
#define SH_HASH_KEY(table, key) hash_in_memory((key).data, (key).length)
#define SH_EQUAL(table, a, b) bytes_equal(a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) (entry)->hash
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#define INITIAL_ENTRIES 8

struct Memo
{
    Statement *statement;
    entries_hash *entries;
};

Memo *
memo_create(Statement *statement)
{
    Memo *memo = MemoryContextAlloc(statement->memory, sizeof(Memo));

    memo->statement = statement;
    memo->entries = entries_create(statement->memory, INITIAL_ENTRIES, NULL);
    return memo;
}

const Memoized *
memo_find(Memo *memo, Bytes key)
{
    MemoEntry *entry = entries_lookup(memo->entries, key);

    return entry ? &entry->value : NULL;
}

bool
memo_has_room(Memo *memo, Bytes key, Size extra)
{
    const entries_hash *entries = memo->entries;
    Size growth = entries->members >= entries->grow_threshold ? entries->size : 0;

    return statement_has_room(memo->statement, key.length + extra + growth * sizeof(MemoEntry));
}

void
memo_add(Memo *memo, Bytes key, Memoized value)
{
    bool found;

    entries_insert(memo->entries, bytes_copy(key, memo->statement->memo_memory), &found)->value =
        value;
}

int64
memo_size(const Memo *memo)
{
    return memo->entries->members;
}
