#include <math.h>
#include <string.h>

#include "kernels/codes.h"

#define AXIS_UNIT (1.0f / 8000)
#define ERROR_UNIT (1.0f / 512)
#define LARGEST_STEP ((1 << STEP_BITS) - 1)
#define LARGEST_QUERY_CODE 127
#define LARGEST_FINE_CODE 15

/*
 * A coarse code rounds two coordinates at a time to one of these points: a centre, and rings of six
 * and nine. For normally distributed numbers, that leaves a twentieth less error than a square
 * grid.
 */
#define POINTS 16
#define OUTER_RADIUS 1.91f
static const float points[POINTS][2] = {
    {0.00f, 0.00f},   {0.92f, 0.00f},   {0.46f, 0.80f},  {-0.46f, 0.80f},
    {-0.92f, 0.00f},  {-0.46f, -0.80f}, {0.46f, -0.80f}, {1.87f, 0.33f},
    {1.22f, 1.46f},   {0.00f, 1.90f},   {-1.22f, 1.45f}, {-1.87f, 0.33f},
    {-1.65f, -0.95f}, {-0.65f, -1.79f}, {0.65f, -1.79f}, {1.65f, -0.95f}};

/* The nearest point is looked up in a square of this many cells a side, and 3 steps from 0. */
#define CELLS 64
#define CELLS_PER_STEP (CELLS / 6.0f)

/* The step that rounds normally distributed numbers best, in standard deviations (Max, 1960). */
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
    split->padded = run_count(dimensions) * RUN_COORDINATES;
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

/* Returns the length of the nearest step that a code can have. */
static float
round_step(const Split *split, float wanted, CodeScales *scales)
{
    float unit = step_unit(split->dimensions);
    float units = wanted / unit + 0.5f;

    *scales = units < 1 ? 1 : units > LARGEST_STEP ? LARGEST_STEP : (int32_t) units;
    return (float) *scales * unit;
}

/* Completes the scales, which have their step. */
static void
add_scales(const Split *split, float *errors, CodeScales *scales)
{
    /* The query is zero in the padding. */
    memset(errors + split->dimensions, 0, (split->padded - split->dimensions) * sizeof(float));

    int32_t error = (int32_t) (length_of(errors, split->padded) / ERROR_UNIT) + 1;
    int32_t along = (int32_t) lrintf(split->along / AXIS_UNIT);

    *scales += (along * (1 << ERROR_BITS) + error) * (1 << STEP_BITS);
}

static inline int32_t
rounded_down(float value, int32_t largest)
{
    int32_t whole = (int32_t) value;

    whole = whole < 0 ? 0 : whole;
    return whole > largest ? largest : whole;
}

static const uint8_t *
nearest_points(void)
{
    static uint8_t nearest[CELLS * CELLS];

    /* The last cell is a corner, so the centre is not its nearest point. */
    for (int cell = 0; nearest[CELLS * CELLS - 1] == 0; cell++)
    {
        float x = (cell / CELLS + 0.5f - CELLS / 2) / CELLS_PER_STEP;
        float y = (cell % CELLS + 0.5f - CELLS / 2) / CELLS_PER_STEP;
        float least = INFINITY;

        for (uint8_t point = 0; point < POINTS; point++)
        {
            float distance = hypotf(x - points[point][0], y - points[point][1]);

            if (distance < least)
            {
                least = distance;
                nearest[cell] = point;
            }
        }
    }
    return nearest;
}

static void
set_coarse_code(CoarseBlock *block, size_t position, const Split *split, float deviation)
{
    const uint8_t *nearest = nearest_points();
    float step = round_step(split, deviation, &block->scales[position]);
    float cells_per_unit = CELLS_PER_STEP / step;
    float errors[PADDED_DIMENSIONS];

    for (size_t line = 0; line < 4 * group_count(split->dimensions); line++)
    {
        uint8_t byte = 0;

        for (size_t i = 4 * line; i < 4 * line + 4; i += 2)
        {
            int32_t x = rounded_down(split->rest[i] * cells_per_unit + CELLS / 2, CELLS - 1);
            int32_t y = rounded_down(split->rest[i + 1] * cells_per_unit + CELLS / 2, CELLS - 1);
            uint8_t point = nearest[x * CELLS + y];

            byte = (uint8_t) (byte >> 4 | point << 4);
            errors[i] = split->rest[i] - step * points[point][0];
            errors[i + 1] = split->rest[i + 1] - step * points[point][1];
        }
        block->codes[line * BLOCK_VECTORS + place_in_line(position)] = byte;
    }
    add_scales(split, errors, &block->scales[position]);
}

/* A fine code c stands for c - 7.5 steps. */
static void
set_fine_code(FineCode *fine, const Split *split, float deviation)
{
    float wanted = larger(FINE_STEP * deviation, FINE_STEP_FOR_OUTLIERS * split->largest);
    float step = round_step(split, wanted, &fine->scales);
    float steps_per_unit = 1 / step;
    float middle = LARGEST_FINE_CODE / 2.0f;
    float errors[PADDED_DIMENSIONS];

    for (size_t run = 0; run < split->padded / RUN_COORDINATES; run++)
    {
        const float *rest = split->rest + run * RUN_COORDINATES;
        int32_t codes[RUN_COORDINATES];

        for (size_t i = 0; i < RUN_COORDINATES; i++)
        {
            codes[i] = rounded_down(rest[i] * steps_per_unit + middle + 0.5f, LARGEST_FINE_CODE);
            errors[run * RUN_COORDINATES + i] = rest[i] - step * ((float) codes[i] - middle);
        }
        for (size_t i = 0; i < RUN_BYTES; i++)
            fine->codes[run * RUN_BYTES + i] = (uint8_t) (codes[i] | codes[i + RUN_BYTES] << 4);
    }
    add_scales(split, errors, &fine->scales);
}

void
codes_set(CoarseBlock *block, size_t position, FineCode *fine, const float *unit, const float *axis,
          size_t dimensions)
{
    Split split;

    split_along(&split, unit, axis, dimensions, 1);

    float deviation = split.length / sqrtf((float) dimensions);

    set_coarse_code(block, position, &split, deviation);
    set_fine_code(fine, &split, deviation);
}

/* Turns weights that give a bound into those that give its level. */
static CodeWeights
in_levels(CodeWeights bound)
{
    return (CodeWeights){
        .per_axis = LEVELS_PER_UNIT * bound.per_axis,
        .per_error = LEVELS_PER_UNIT * bound.per_error,
        .per_step = LEVELS_PER_UNIT * bound.per_step,
        .per_step_and_product = LEVELS_PER_UNIT * bound.per_step_and_product,
        .margin = LEVELS_PER_UNIT * (bound.margin + ROUNDING_SLACK) + LEVEL_OF_ZERO,
    };
}

/* Off the axis, let a vector be x = x' + r, where x' is rounded. Then x.q <= x'.q + |r| |q|. */
static void
set_coarse_query(CodeQuery *query, const Split *split)
{
    float lengths[PADDED_DIMENSIONS / 2];
    float longest = ROUNDING_SLACK;
    float lowest = 0;

    for (size_t i = 0; i < split->padded; i += 2)
    {
        lengths[i / 2] =
            sqrtf(split->rest[i] * split->rest[i] + split->rest[i + 1] * split->rest[i + 1]);
        longest = larger(lengths[i / 2], longest);
    }

    /* One short of a byte's range, because the products are rounded up. */
    float unit = 2 * OUTER_RADIUS * longest / (UINT8_MAX - 1);

    for (size_t i = 0; i < split->padded; i += 2)
    {
        uint8_t *products = (i % 4 ? query->high_products : query->low_products)[i / 4];
        float least = -OUTER_RADIUS * lengths[i / 2];

        for (int point = 0; point < POINTS; point++)
        {
            float product =
                split->rest[i] * points[point][0] + split->rest[i + 1] * points[point][1];

            products[point] = (uint8_t) rounded_down((product - least) / unit + 1, UINT8_MAX);
        }
        lowest += least;
    }
    query->coarse = in_levels((CodeWeights){
        .per_axis = split->along * AXIS_UNIT,
        .per_error = split->length * ERROR_UNIT,
        .per_step = step_unit(split->dimensions) * lowest,
        .per_step_and_product = step_unit(split->dimensions) * 2 * unit,
    });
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

    query->fine = in_levels((CodeWeights){
        .per_axis = split->along * AXIS_UNIT,
        .per_error = (split->length + error) * ERROR_UNIT,
        .per_step = -per_product * (float) sum * LARGEST_FINE_CODE / 2,
        .per_step_and_product = per_product,
        .margin = error,
    });
}

void
code_query_set(CodeQuery *query, const float *unit, const float *axis, size_t dimensions,
               float sign)
{
    Split split;

    split_along(&split, unit, axis, dimensions, sign);
    query->groups = group_count(dimensions);
    query->runs = run_count(dimensions);
    set_coarse_query(query, &split);
    set_fine_query(query, &split);
}
