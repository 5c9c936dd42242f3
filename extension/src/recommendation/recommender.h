/* Reads a stored recommender. sql/catalog/parts.sql describes its three tables. */
#ifndef SQLDI_RECOMMENDER_H
#define SQLDI_RECOMMENDER_H

#include "model/part_scan.h"

#define ANY_PARTNER 0

typedef struct Integers
{
    int count;
    int32 *values;
} Integers;

typedef struct Recommender
{
    const ModelColumn *offered;
    int16 partner;
    int32 most_holders;
    Oid items;
    Oid holdings;
    Oid neighbors;
} Recommender;

/* False if the version has none for these items and this partner column. */
extern bool recommender_find(const ModelColumn *offered, int16 partner, Recommender *found);

/* The codes that a token of the partner column holds, and those of some items. Both ascend. */
extern Integers recommender_holdings(const Recommender *recommender, Bytes holder);
extern Integers recommender_codes(const Recommender *recommender, const Bytes *tokens, int count);

/* Checks an array of one of the tables. The result may point into it. */
extern Integers recommender_integers(const Recommender *recommender, Datum array);

#endif
