/*
 * Reads the parts `votes` and `codes` through their indexes, without SQL. The caller has checked
 * the right to the model. sql/catalog/parts.sql describes the tables.
 */
#ifndef SQLDI_PART_SCAN_H
#define SQLDI_PART_SCAN_H

#include "executor/tuptable.h"

#include "model/column.h"

/* The columns of the two tables, from 0. */
enum
{
    VOTES_CODE,
    VOTES_ROWS,
    VOTES_COLUMN_ID,
    VOTES_SOURCE,
    VOTES_OUTCOMES,
    VOTES_OUTCOME_ROWS,
    VOTES_EFFECTS,
};

enum
{
    CODES_TOKEN_HASH,
    CODES_ROWS,
    CODES_CODE,
    CODES_COLUMN_ID,
    CODES_TOKEN,
};

typedef enum PartIndex
{
    VOTES_BY_CODE,  /* column_id, source, code */
    CODES_BY_TOKEN, /* column_id, token_hash */
    CODES_BY_CODE,  /* column_id, code */
} PartIndex;

/*
 * Only a row's effects can be NULL, and are then 0. The memory context is reset after each call.
 * Returns whether to go on.
 */
typedef bool (*PartVisitor)(const Datum *row, void *argument);

/* Visits the rows that have these values in the index's first columns. False if it was stopped. */
extern bool part_scan(const ModelColumn *column, Oid table, PartIndex index, int count,
                      const int64 *values, PartVisitor visitor, void *argument);

#endif
