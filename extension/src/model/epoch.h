/*
 * Tells whether what one statement read from the catalogs still holds for a later one.
 *
 * PostgreSQL announces each change of its own catalogs, and triggers announce those of ours. But a
 * statement reads under its snapshot, which may be older than the last change that was announced.
 * Such a snapshot has an epoch of its own.
 */
#ifndef SQLDI_EPOCH_H
#define SQLDI_EPOCH_H

#include "model/statement.h"

typedef struct Epoch
{
    uint64 changes;
    Viewpoint viewpoint; /* only the role, if the snapshot sees every change */
} Epoch;

/* Two statements with equal epochs get the same answers from sqldi._resolve. */
extern Epoch epoch_of(const Statement *statement);
extern bool epochs_equal(const Epoch *a, const Epoch *b);

/* Whether no later statement can have this epoch. */
extern bool epoch_is_over(const Epoch *epoch);

#endif
