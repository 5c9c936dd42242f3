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

const Kernel scalar_kernel = {
    .name = "scalar",
    .is_supported = scalar_is_supported,
    .dot = scalar_dot,
    .dot_many = scalar_dot_many,
};
