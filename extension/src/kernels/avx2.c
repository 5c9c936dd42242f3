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

    /* An explicit fmaf makes dot and dot_many round alike. The compiler might fuse only one. */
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

/*
 * The instruction multiplies unsigned by signed bytes, so the query's signs move to the codes. Two
 * products of at most 127 * 127 fit its 16-bit sums.
 */
TARGET_AVX2 static inline __m256i
add_code_products(__m256i sums, __m256i query, const int8_t *codes)
{
    __m256i signed_codes = _mm256_sign_epi8(_mm256_loadu_si256((const __m256i *) codes), query);
    __m256i pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(query), signed_codes);

    return _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
}

TARGET_AVX2 static void
avx2_code_products(const CodeQuery *query, const int8_t *codes, int32_t products[BLOCK_VECTORS])
{
    __m256i first = _mm256_setzero_si256();
    __m256i second = _mm256_setzero_si256();

    for (size_t group = 0; group < query->groups; group++, codes += GROUP_BYTES)
    {
        __m256i coordinates = _mm256_set1_epi32(query_group(query, group));

        first = add_code_products(first, coordinates, codes);
        second = add_code_products(second, coordinates, codes + GROUP_BYTES / 2);
    }
    _mm256_storeu_si256((__m256i *) products, first);
    _mm256_storeu_si256((__m256i *) (products + BLOCK_VECTORS / 2), second);
}

const Kernel avx2_kernel = {
    .name = "avx2",
    .is_supported = avx2_is_supported,
    .dot = avx2_dot,
    .dot_many = avx2_dot_many,
    .code_products = avx2_code_products,
};

#endif
