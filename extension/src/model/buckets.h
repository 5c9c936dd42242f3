/* From a number, a date or a time to its bucket. */
#ifndef SQLDI_BUCKETS_H
#define SQLDI_BUCKETS_H

#include "model/phrase.h"

/* Computes sqldi._position_of for common types. If it returns false, call that function instead. */
extern bool position_shortcut(const ModelColumn *column, Oid type, Datum value, double *position);

/* The number of bounds at or below the position, as width_bucket gives it. */
extern int bounds_passed(const double *bounds, int count, double position);

/* Whether the position is not finite or is a configured null value. */
extern bool position_is_null(const Buckets *buckets, double position);

/* NO_BYTES for such a position. */
extern Bytes bucket_at(const Buckets *buckets, double position);

/* Computes sqldi._position_tokens, but in byte order. */
extern Words tokens_at(const Buckets *buckets, double position);

#endif
