/* AVX2 with FMA: eight floats at a time. */
#include "kernels/implementations.h"

#ifdef __x86_64__

#include <immintrin.h>

#define TARGET_AVX2 __attribute__((target("avx2,fma")))
#define LANES 8

/* This also checks that the operating system saves the wide registers. */
static bool
avx2_is_supported(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

TARGET_AVX2 static inline __m256
add_products(__m256 sums, const float *a, const float *b)
{
    return _mm256_fmadd_ps(_mm256_loadu_ps(a), _mm256_loadu_ps(b), sums);
}

TARGET_AVX2 static inline float
add_lanes(__m256 sums)
{
    __m128 four = _mm_add_ps(_mm256_castps256_ps128(sums), _mm256_extractf128_ps(sums, 1));
    __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));

    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

TARGET_AVX2 static inline float
avx2_dot(const float *a, const float *b, size_t dimensions)
{
    /* Two running sums, so that each multiply-add need not wait for the one before. */
    __m256 even = _mm256_setzero_ps();
    __m256 odd = _mm256_setzero_ps();
    size_t i = 0;

    for (; i + 2 * LANES <= dimensions; i += 2 * LANES)
    {
        even = add_products(even, a + i, b + i);
        odd = add_products(odd, a + i + LANES, b + i + LANES);
    }
    if (i + LANES <= dimensions)
    {
        even = add_products(even, a + i, b + i);
        i += LANES;
    }

    /* Fused by name: left to the compiler, dot and dot_many could round differently. */
    float sum = add_lanes(_mm256_add_ps(even, odd));
    for (; i < dimensions; i++)
        sum = __builtin_fmaf(a[i], b[i], sum);
    return sum;
}

TARGET_AVX2 static void
avx2_dot_many(const float *query, const float *vectors, size_t count, size_t dimensions,
              float *products)
{
    for (size_t i = 0; i < count; i++)
        products[i] = avx2_dot(query, vectors + i * dimensions, dimensions);
}

const Kernel avx2_kernel = {
    .name = "avx2",
    .is_supported = avx2_is_supported,
    .dot = avx2_dot,
    .dot_many = avx2_dot_many,
};

#endif
