#include <math.h>
#include <string.h>

#include "kernels/codes.h"

#define AXIS_UNIT (1.0f / 8000)
#define ERROR_UNIT (1.0f / 512)
#define LARGEST_STEP ((1 << STEP_BITS) - 1)
#define LARGEST_QUERY_CODE 127
#define LARGEST_COARSE_CODE 3
#define LARGEST_FINE_CODE 15

/* The steps that round normally distributed numbers best, in standard deviations (Max, 1960). */
#define COARSE_STEP 0.996f
#define FINE_STEP 0.335f

/* A longer step is better where a few coordinates stand out. This is a share of the largest. */
#define FINE_STEP_FOR_OUTLIERS 0.11f

/* Covers the rounding of the part along the axis, of the bound, and of the exact product. */
#define ROUNDING_SLACK 3e-4f

/* Sums and maxima are kept in this many lanes, so that the compiler can vectorize their loops. */
#define LANES 16

/* A vector's part along the axis, and the rest of it, padded with zeros to whole runs. */
typedef struct Split
{
    float along;
    float length;
    float largest;
    size_t dimensions;
    size_t padded;
    float rest[PADDED_DIMENSIONS];
} Split;

static inline float
larger(float a, float b)
{
    return a > b ? a : b;
}

static size_t
group_count(size_t dimensions)
{
    return (dimensions + GROUP_COORDINATES - 1) / GROUP_COORDINATES;
}

static float
length_of(const float *vector, size_t padded)
{
    float squares[LANES] = {0};
    float sum = 0;

    for (size_t i = 0; i < padded; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            squares[lane] += vector[i + lane] * vector[i + lane];
    for (size_t lane = 0; lane < LANES; lane++)
        sum += squares[lane];
    return sqrtf(sum);
}

static void
split_along(Split *split, const float *unit, const float *axis, size_t dimensions, float sign)
{
    float along = 0;
    float largest = 0;

    for (size_t i = 0; i < dimensions; i++)
        along += unit[i] * axis[i];
    split->dimensions = dimensions;
    split->padded = (dimensions + RUN_COORDINATES - 1) / RUN_COORDINATES * RUN_COORDINATES;
    memset(split->rest + dimensions, 0, (split->padded - dimensions) * sizeof(float));
    for (size_t i = 0; i < dimensions; i++)
    {
        split->rest[i] = sign * (unit[i] - along * axis[i]);
        largest = larger(fabsf(split->rest[i]), largest);
    }
    split->along = sign * along;
    split->length = length_of(split->rest, split->padded);
    split->largest = largest;
}

static float
step_unit(size_t dimensions)
{
    return 1 / (LARGEST_STEP * sqrtf((float) dimensions));
}

/* A code c stands for (c - largest / 2) steps. */
static CodeScales
round_rest(const Split *split, float wanted_step, int32_t largest, int32_t *restrict codes)
{
    float unit = step_unit(split->dimensions);
    int32_t steps = (int32_t) fminf(wanted_step / unit + 1, LARGEST_STEP);
    float step = (float) steps * unit;
    float steps_per_unit = 1 / step;
    float middle = (float) largest / 2;
    float errors[PADDED_DIMENSIONS];

    for (size_t run = 0; run < split->padded; run += RUN_COORDINATES)
    {
        for (size_t i = run; i < run + RUN_COORDINATES; i++)
        {
            int32_t code = (int32_t) (split->rest[i] * steps_per_unit + middle + 0.5f);

            code = code < 0 ? 0 : code;
            codes[i] = code > largest ? largest : code;
            errors[i] = split->rest[i] - step * ((float) codes[i] - middle);
        }
    }

    /* The query is zero in the padding. */
    memset(errors + split->dimensions, 0, (split->padded - split->dimensions) * sizeof(float));

    int32_t error = (int32_t) (length_of(errors, split->padded) / ERROR_UNIT) + 1;
    int32_t along = (int32_t) lrintf(split->along / AXIS_UNIT);

    return (along * (1 << ERROR_BITS) + error) * (1 << STEP_BITS) + steps;
}

void
codes_set(CoarseBlock *block, size_t position, FineCode *fine, const float *unit, const float *axis,
          size_t dimensions)
{
    Split split;
    int32_t codes[PADDED_DIMENSIONS];

    split_along(&split, unit, axis, dimensions, 1);

    float deviation = split.length / sqrtf((float) dimensions);
    uint8_t *column = block->codes + place_in_line(position);

    block->scales[position] =
        round_rest(&split, COARSE_STEP * deviation, LARGEST_COARSE_CODE, codes);
    for (size_t i = 0; i < group_count(dimensions) * GROUP_COORDINATES; i += 4)
        column[i / 4 * BLOCK_VECTORS] =
            (uint8_t) (codes[i] | codes[i + 1] << 2 | codes[i + 2] << 4 | codes[i + 3] << 6);

    float fine_step = larger(FINE_STEP * deviation, FINE_STEP_FOR_OUTLIERS * split.largest);
    uint8_t *bytes = fine->codes;

    fine->scales = round_rest(&split, fine_step, LARGEST_FINE_CODE, codes);
    for (const int32_t *run = codes; run < codes + dimensions; run += RUN_COORDINATES)
    {
        for (size_t j = 0; j < RUN_BYTES; j++)
            bytes[j] = (uint8_t) (run[j] | run[j + RUN_BYTES] << 4);
        bytes += RUN_BYTES;
    }
}

/* Off the axis, let a vector be x = x' + r, where x' is rounded. Then x.q <= x'.q + |r| |q|. */
static void
set_coarse_query(CodeQuery *query, const Split *split)
{
    float widest = ROUNDING_SLACK;
    float lowest = 0;

    for (size_t i = 0; i < split->padded; i += 2)
        widest = larger(fabsf(split->rest[i]) + fabsf(split->rest[i + 1]), widest);

    /* One short of a byte's range, because the products are rounded up. */
    float unit = LARGEST_COARSE_CODE * widest / (UINT8_MAX - 1);

    for (size_t i = 0; i < split->padded; i += 2)
    {
        uint8_t *products = (i % 4 ? query->high_products : query->low_products)[i / 4];
        float first = split->rest[i], second = split->rest[i + 1];
        float least = LARGEST_COARSE_CODE * (fminf(first, 0) + fminf(second, 0));

        for (int half = 0; half < 16; half++)
            products[half] = (uint8_t) ceilf(
                larger((first * (half & 3) + second * (half >> 2) - least) / unit, 0));
        lowest += least - (first + second) * LARGEST_COARSE_CODE / 2;
    }
    query->coarse = (CodeWeights){
        .per_axis = LEVELS_PER_UNIT * split->along * AXIS_UNIT,
        .per_error = LEVELS_PER_UNIT * split->length * ERROR_UNIT,
        .per_step = LEVELS_PER_UNIT * step_unit(split->dimensions) * lowest,
        .per_step_and_product = LEVELS_PER_UNIT * step_unit(split->dimensions) * 2 * unit,
        .margin = LEVELS_PER_UNIT * ROUNDING_SLACK + LEVEL_OF_ZERO,
    };
}

/* Here the query is rounded too, q = q' + e, which adds x'.e <= (1 + |r|) |e|. */
static void
set_fine_query(CodeQuery *query, const Split *split)
{
    float unit = larger(split->largest, ROUNDING_SLACK) / LARGEST_QUERY_CODE;
    float errors[PADDED_DIMENSIONS];
    int32_t sum = 0;

    for (size_t i = 0; i < split->padded; i++)
    {
        query->codes[i] = (int8_t) lrintf(split->rest[i] / unit);
        sum += query->codes[i];
        errors[i] = split->rest[i] - unit * query->codes[i];
    }

    float error = length_of(errors, split->padded);
    float per_product = step_unit(split->dimensions) * unit;

    query->fine = (CodeWeights){
        .per_axis = split->along * AXIS_UNIT,
        .per_error = (split->length + error) * ERROR_UNIT,
        .per_step = -per_product * (float) sum * LARGEST_FINE_CODE / 2,
        .per_step_and_product = per_product,
        .margin = error + ROUNDING_SLACK,
    };
}

void
code_query_set(CodeQuery *query, const float *unit, const float *axis, size_t dimensions,
               float sign)
{
    Split split;

    split_along(&split, unit, axis, dimensions, sign);
    query->groups = group_count(dimensions);
    query->runs = split.padded / RUN_COORDINATES;
    set_coarse_query(query, &split);
    set_fine_query(query, &split);
}
