/* From a number, a date or a time to its bucket. */
#ifndef SQLDI_BUCKETS_H
#define SQLDI_BUCKETS_H

#include "model/phrase.h"

/* Computes sqldi._position_of for common types. If it returns false, call that function instead. */
extern bool position_shortcut(const ModelColumn *column, Oid type, Datum value, double *position);

/* NO_BYTES for a position that is not finite or is a configured null value. */
extern Bytes bucket_at(const Buckets *buckets, double position);

/* Computes sqldi._position_tokens, but in byte order. */
extern Words tokens_at(const Buckets *buckets, double position);

#endif
