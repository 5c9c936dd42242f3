/* From a number, a date or a time to its bucket. */
#ifndef SQLDI_BUCKETS_H
#define SQLDI_BUCKETS_H

#include "model/column.h"

/* What sqldi._position_of would give. False where only that function knows. */
extern bool position_shortcut(const ModelColumn *column, Oid type, Datum value, double *position);

/* NO_BYTES for a position that is not finite or is a configured null value. */
extern Bytes bucket_at(const Buckets *buckets, double position);

#endif
