/* The reference kernel, in portable C. */
#include "kernels/implementations.h"

static bool
scalar_is_supported(void)
{
    return true;
}

/* A product of two floats is exact in a double, so fusing it with the sum changes nothing. */
static float
scalar_dot(const float *a, const float *b, size_t dimensions)
{
    double sum = 0.0;

    for (size_t i = 0; i < dimensions; i++)
        sum += (double) a[i] * (double) b[i];
    return (float) sum;
}

static void
scalar_dot_many(const float *query, const float *vectors, size_t count, size_t dimensions,
                float *products)
{
    for (size_t i = 0; i < count; i++)
        products[i] = scalar_dot(query, vectors + i * dimensions, dimensions);
}

static ALWAYS_INLINE Level
block_levels(const CodeQuery *query, size_t groups, const CoarseBlock *block, Level *levels)
{
    Level highest = 0;

    for (size_t vector = 0; vector < BLOCK_VECTORS; vector++)
    {
        int32_t sum = 0;

        for (size_t line = 0; line < 4 * groups; line++)
        {
            uint8_t byte = block->codes[line * BLOCK_VECTORS + place_in_line(vector)];

            sum +=
                (query->low_products[line][byte & 15] + query->high_products[line][byte >> 4] + 1) /
                2;
        }
        levels[vector] =
            clamped_level(CODE_LEVEL(query->coarse, block->scales[vector], sum, (float) ));
        highest = levels[vector] > highest ? levels[vector] : highest;
    }
    return highest;
}

static void
scalar_coarse_levels(const CodeQuery *query, const CoarseBlock *blocks, size_t count, Level *levels,
                     Level *highest)
{
    coarse_levels_by(block_levels, query, blocks, count, levels, highest);
}

static inline int32_t
fine_product(const CodeQuery *query, size_t runs, const FineCode *code)
{
    int32_t sum = 0;

    for (size_t run = 0; run < runs; run++)
    {
        const int8_t *factors = query->codes + run * RUN_COORDINATES;
        const uint8_t *bytes = code->codes + run * RUN_BYTES;

        for (size_t i = 0; i < RUN_BYTES; i++)
            sum += factors[i] * (bytes[i] & 15) + factors[i + RUN_BYTES] * (bytes[i] >> 4);
    }
    return sum;
}

static inline void
four_levels(const CodeQuery *query, size_t runs, const FineCode *const *codes, Level *levels)
{
    for (size_t i = 0; i < 4; i++)
        levels[i] = fine_level(query, codes[i], fine_product(query, runs, codes[i]));
}

static void
scalar_fine_levels(const CodeQuery *query, const FineCode *codes, const int32_t *numbers,
                   size_t count, Level *levels)
{
    fine_levels_by(four_levels, query, codes, numbers, count, levels);
}

const Kernel scalar_kernel = {
    .name = "scalar",
    .is_supported = scalar_is_supported,
    .dot = scalar_dot,
    .dot_many = scalar_dot_many,
    .coarse_levels = scalar_coarse_levels,
    .fine_levels = scalar_fine_levels,
};
