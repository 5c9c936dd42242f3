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
        case TIMEOID:
            *position = DatumGetTimeADT(value) / 1000000.0;
            return true;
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

int
bounds_passed(const double *bounds, int count, double position)
{
    int low = 0;
    int high = count;

    while (low < high)
    {
        int middle = low + (high - low) / 2;

        if (position < bounds[middle])
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Computes sqldi._on_clock. */
static double
on_clock(const Buckets *buckets, double position)
{
    if (buckets->day_start.isnull)
        return position;

    double in_day = position - floor(position / SECS_PER_DAY) * SECS_PER_DAY;

    return rint(in_day * 1e6) / 1e6 +
           (in_day < DatumGetFloat8(buckets->day_start.value) ? SECS_PER_DAY : 0);
}

bool
position_is_null(const Buckets *buckets, double position)
{
    for (int i = 0; i < buckets->null_position_count; i++)
        if (position == buckets->null_positions[i])
            return true;
    return !isfinite(position);
}

Bytes
bucket_at(const Buckets *buckets, double position)
{
    if (buckets->count == 0 || position_is_null(buckets, position))
        return NO_BYTES;

    int place = bounds_passed(buckets->cuts, buckets->count - 1, on_clock(buckets, position));

    return buckets->tokens[place];
}

static void
insert_in_order(Words *tokens, Bytes token)
{
    int place = tokens->count++;

    for (; place > 0 && bytes_compare(tokens->words[place - 1], token) > 0; place--)
        tokens->words[place] = tokens->words[place - 1];
    tokens->words[place] = token;
}

Words
tokens_at(const Buckets *buckets, double position)
{
    Bytes bucket = bucket_at(buckets, position);

    if (bucket.data == NULL)
        return (Words){0};

    Words tokens = {0, palloc_array(Bytes, 2 + buckets->week_token_count / WEEK_HOURS)};

    insert_in_order(&tokens, bucket);
    if (buckets->week_token_count > 0)
    {
        int hour = (int) fmod(floor(position / SECS_PER_HOUR), WEEK_HOURS);

        for (int i = (hour + WEEK_HOURS) % WEEK_HOURS; i < buckets->week_token_count;
             i += WEEK_HOURS)
            insert_in_order(&tokens, buckets->week_tokens[i]);
    }

    int passed =
        bounds_passed(buckets->near_bounds, buckets->near_bound_count, on_clock(buckets, position));

    if (buckets->near_bound_count > 0 && passed % 2 == 0)
        insert_in_order(&tokens, bytes_of_string(psprintf("outlying range %d", passed / 2 + 1)));
    return tokens;
}
