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

static void
scalar_code_products(const CodeQuery *query, const int8_t *codes, int32_t products[BLOCK_VECTORS])
{
    for (size_t vector = 0; vector < BLOCK_VECTORS; vector++)
    {
        int32_t sum = 0;

        for (size_t group = 0; group < query->groups; group++)
            for (size_t i = 0; i < GROUP_COORDINATES; i++)
                sum += query->codes[group * GROUP_COORDINATES + i] *
                       codes[group * GROUP_BYTES + vector * GROUP_COORDINATES + i];
        products[vector] = sum;
    }
}

const Kernel scalar_kernel = {
    .name = "scalar",
    .is_supported = scalar_is_supported,
    .dot = scalar_dot,
    .dot_many = scalar_dot_many,
    .code_products = scalar_code_products,
};
