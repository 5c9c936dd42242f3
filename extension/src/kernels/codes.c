#include <math.h>
#include <string.h>

#include "kernels/kernels.h"

#define LARGEST_CODE 127

/* Covers the rounding of the bound itself, and of the float product that it is compared with. */
#define ROUNDING_SLACK 1e-4f

static size_t
group_count(size_t dimensions)
{
    return (dimensions + GROUP_COORDINATES - 1) / GROUP_COORDINATES;
}

static inline float
larger(float a, float b)
{
    return a > b ? a : b;
}

static void
quantize(const float *unit, size_t dimensions, float sign, int8_t *codes, float *scale,
         float *residual)
{
    float largest = 0;
    float squared_error = 0;

    for (size_t i = 0; i < dimensions; i++)
        largest = larger(fabsf(unit[i]), largest);

    float step = largest / LARGEST_CODE;
    float steps_per_unit = largest > 0 ? LARGEST_CODE / largest : 0;

    for (size_t i = 0; i < dimensions; i++)
    {
        float value = sign * unit[i];
        int code = (int) (value * steps_per_unit + copysignf(0.5f, value));
        float error = value - step * (float) code;

        codes[i] = (int8_t) code;
        squared_error += error * error;
    }
    *scale = step;
    *residual = sqrtf(squared_error);
}

size_t
code_block_size(size_t dimensions)
{
    return sizeof(CodeBlock) + group_count(dimensions) * GROUP_BYTES;
}

void
code_block_set(CodeBlock *block, size_t position, const float *unit, size_t dimensions)
{
    size_t groups = group_count(dimensions);
    int8_t codes[MAX_DIMENSIONS];

    memset(codes, 0, groups * GROUP_COORDINATES);
    quantize(unit, dimensions, 1, codes, &block->scales[position], &block->residuals[position]);
    for (size_t group = 0; group < groups; group++)
        memcpy(block->codes + group * GROUP_BYTES + position * GROUP_COORDINATES,
               codes + group * GROUP_COORDINATES, GROUP_COORDINATES);
}

void
code_query_set(CodeQuery *query, const float *unit, size_t dimensions, float sign)
{
    memset(query, 0, sizeof(CodeQuery));
    query->groups = group_count(dimensions);
    quantize(unit, dimensions, sign, query->codes, &query->scale, &query->residual);
    for (size_t i = 0; i < dimensions; i++)
        query->code_sum += query->codes[i];
}

/*
 * With x = x' + r and q = q' + e, the product x.q is x'.q' + x'.e + r.q. As x and q have length 1,
 * the last two terms are at most (1 + |r|) |e| + |r|.
 */
float
code_block_bounds(const Kernel *kernel, const CodeQuery *query, const CodeBlock *block,
                  float bounds[restrict BLOCK_VECTORS])
{
    int32_t products[BLOCK_VECTORS];
    float scale = query->scale;
    float residual_weight = 1 + query->residual;
    float margin = query->residual + ROUNDING_SLACK;
    float largest[4];

    kernel->code_products(query, block->codes, products);
    for (size_t i = 0; i < BLOCK_VECTORS; i++)
        bounds[i] = (float) products[i] * block->scales[i] * scale +
                    block->residuals[i] * residual_weight + margin;

    /* Four maxima side by side, which the compiler turns into vector instructions. */
    for (size_t i = 0; i < 4; i++)
        largest[i] =
            larger(larger(bounds[i], bounds[i + 4]), larger(bounds[i + 8], bounds[i + 12]));
    return larger(larger(largest[0], largest[1]), larger(largest[2], largest[3]));
}
