#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/timestamp.h"

#include "model/buckets.h"

/* sqldi._numeric_position clamps what lies outside these. */
#define SMALLEST_UNCLAMPED 1e-299
#define LARGEST_UNCLAMPED 1e299

#define DAYS_FROM_1970_TO_2000 (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE)

static bool
number_position(Oid type, Datum value, double *position)
{
    switch (type)
    {
        case INT2OID:
            *position = DatumGetInt16(value);
            return true;
        case INT4OID:
            *position = DatumGetInt32(value);
            return true;
        case INT8OID:
            *position = (double) DatumGetInt64(value);
            return true;
        case NUMERICOID:
            *position = DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
            return fabs(*position) > SMALLEST_UNCLAMPED && fabs(*position) < LARGEST_UNCLAMPED;
        default:
            return false;
    }
}

/* This repeats the arithmetic of date_part('epoch', ...), so that the results are identical. */
static bool
timestamp_position(Timestamp time, double *position)
{
    const Timestamp epoch = -DAYS_FROM_1970_TO_2000 * USECS_PER_DAY;

    if (TIMESTAMP_NOT_FINITE(time) || time >= PG_INT64_MAX + epoch)
        return false;
    *position = (time - epoch) / 1000000.0;
    return true;
}

static bool
own_type_position(Oid type, Datum value, double *position)
{
    switch (type)
    {
        case FLOAT4OID:
            *position = DatumGetFloat4(value);
            return true;
        case FLOAT8OID:
            *position = DatumGetFloat8(value);
            return true;
        case DATEOID:
            *position = ((double) DatumGetDateADT(value) + DAYS_FROM_1970_TO_2000) * SECS_PER_DAY;
            return !DATE_NOT_FINITE(DatumGetDateADT(value));
        case TIMESTAMPOID:
        case TIMESTAMPTZOID:
            return timestamp_position(DatumGetTimestamp(value), position);
        default:
            return number_position(type, value, position);
    }
}

bool
position_shortcut(const ModelColumn *column, Oid type, Datum value, double *position)
{
    if (!column->buckets->origin.isnull)
        return false;
    if (type == column->type)
        return own_type_position(type, value, position);
    if (column->type == INT2OID || column->type == INT4OID || column->type == INT8OID ||
        column->type == NUMERICOID || column->type == FLOAT8OID)
        return number_position(type, value, position);
    return false;
}

Bytes
bucket_at(const Buckets *buckets, double position)
{
    int low = 0;
    int high = buckets->count - 1;

    if (buckets->count == 0 || !isfinite(position))
        return NO_BYTES;
    for (int i = 0; i < buckets->null_position_count; i++)
        if (position == buckets->null_positions[i])
            return NO_BYTES;

    while (low < high)
    {
        int middle = low + (high - low) / 2;

        if (position < buckets->cuts[middle])
            high = middle;
        else
            low = middle + 1;
    }
    return buckets->tokens[low];
}
