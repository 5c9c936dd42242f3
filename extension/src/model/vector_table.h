/*
 * Reads a model version's vector table directly, without SQL. That bypasses its row security, but
 * column_resolve has already made the same check.
 */
#ifndef SQLDI_VECTOR_TABLE_H
#define SQLDI_VECTOR_TABLE_H

#include "utils/relcache.h"

#include "model/column.h"

/* These two serve the version's other parts as well. The second returns NULL if there is none. */
extern Relation open_part_table(Oid id);
extern Relation open_integer_index(Relation table, int count, const AttrNumber *columns);

/*
 * Writes the token's unit vector and its rows. False if the column has no such token. Here and
 * below, a column that reads_working gives working vectors instead.
 */
extern bool vector_table_find(ModelColumn *column, Bytes token, float *unit, int64 *rows);

/*
 * The commonest token that equals this one under the collation, by the index that
 * sqldi._index_spellings makes. NO_BYTES if there is none, or no such index.
 */
extern Bytes vector_table_find_equal(const ModelColumn *column, Bytes token, Oid collation);

typedef struct StoredToken
{
    Bytes token;
    int64 rows;
    const float *unit;
    bool is_uncommitted;
} StoredToken;

/* The memory context is reset after each call. */
typedef void (*TokenVisitor)(const StoredToken *stored, void *argument);

/* Visits every token of the column, in no particular order. */
extern void vector_table_each(const ModelColumn *column, bool with_vectors, TokenVisitor visitor,
                              void *argument);

#endif
