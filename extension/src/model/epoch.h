/*
 * Tells whether what one statement read from the catalogs still holds for a later one.
 *
 * PostgreSQL announces each change of its own catalogs, and triggers announce those of ours. But a
 * statement reads under its snapshot, which may be older than the last change that was announced.
 * Such a snapshot has an epoch of its own.
 */
#ifndef SQLDI_EPOCH_H
#define SQLDI_EPOCH_H

#include "utils/uuid.h"

#include "model/statement.h"

typedef struct Epoch
{
    uint64 changes;
    Viewpoint viewpoint; /* only the role, if the snapshot sees every change */

    /* A commit is visible just before it is announced, and a statement must see one version. */
    pg_uuid_t deployed;
} Epoch;

/* Two statements with equal epochs get the same answers about the object from sqldi._resolve. */
extern Epoch epoch_of(const Statement *statement, Oid object);
extern bool epochs_equal(const Epoch *a, const Epoch *b);

/* Whether no later statement can have this epoch. */
extern bool epoch_is_over(const Epoch *epoch);

#endif
