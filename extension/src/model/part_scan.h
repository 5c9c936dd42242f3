/*
 * Reads the parts of predictors and recommenders through their indexes, without SQL. The caller has
 * checked the right to the model. sql/catalog/parts.sql describes the tables.
 */
#ifndef SQLDI_PART_SCAN_H
#define SQLDI_PART_SCAN_H

#include "executor/tuptable.h"

#include "model/column.h"

/* The columns of the tables, from 0. */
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

enum
{
    ITEMS_TOKEN_HASH,
    ITEMS_CODE,
    ITEMS_HOLDERS,
    ITEMS_COLUMN_ID,
    ITEMS_PARTNER,
    ITEMS_TOKEN,
};

enum
{
    HOLDINGS_TOKEN_HASH,
    HOLDINGS_COLUMN_ID,
    HOLDINGS_PARTNER,
    HOLDINGS_TOKEN,
    HOLDINGS_CODES,
};

enum
{
    NEIGHBORS_CODE,
    NEIGHBORS_COLUMN_ID,
    NEIGHBORS_PARTNER,
    NEIGHBORS_CODES,
    NEIGHBORS_WEIGHTS,
};

typedef enum PartIndex
{
    VOTES_BY_CODE,     /* column_id, source, code */
    CODES_BY_TOKEN,    /* column_id, token_hash */
    CODES_BY_CODE,     /* column_id, code */
    ITEMS_BY_TOKEN,    /* column_id, token_hash */
    ITEMS_BY_CODE,     /* column_id, code, partner */
    HOLDINGS_BY_TOKEN, /* column_id, token_hash */
    NEIGHBORS_BY_CODE, /* column_id, code, partner */
} PartIndex;

/*
 * Only a row's effects can be NULL, and are then 0. The memory context is reset after each call.
 * Returns whether to go on.
 */
typedef bool (*PartVisitor)(const Datum *row, void *argument);

/* Visits the rows that have these values in the index's first columns. False if it was stopped. */
extern bool part_scan(const ModelColumn *column, Oid table, PartIndex index, int count,
                      const int64 *values, PartVisitor visitor, void *argument);

/* The same in steps, for many lookups by the same `count` of columns. */
typedef struct PartScan PartScan;

extern PartScan *part_scan_begin(const ModelColumn *column, Oid table, PartIndex index, int count);
extern bool part_scan_visit(PartScan *scan, const int64 *values, PartVisitor visitor,
                            void *argument);
extern void part_scan_end(PartScan *scan);

#endif
