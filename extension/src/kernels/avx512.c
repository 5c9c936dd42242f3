/* AVX-512 Foundation: sixteen floats at a time. */
#include "kernels/implementations.h"

#ifdef __x86_64__

#include <immintrin.h>

#define TARGET_AVX512 __attribute__((target("avx512f")))
#define TARGET_VNNI __attribute__((target("avx512f,avx512vnni")))
#define LANES 16

/* This also checks that the operating system saves the wide registers. */
static bool
avx512_is_supported(void)
{
    return __builtin_cpu_supports("avx512f");
}

TARGET_AVX512 static inline __m512
add_products(__m512 sums, const float *a, const float *b)
{
    return _mm512_fmadd_ps(_mm512_loadu_ps(a), _mm512_loadu_ps(b), sums);
}

/* A masked load does not touch the memory of the lanes that it leaves out. */
TARGET_AVX512 static inline __m512
add_first_products(__m512 sums, const float *a, const float *b, size_t count)
{
    __mmask16 mask = (__mmask16) ((1U << count) - 1);

    return _mm512_fmadd_ps(_mm512_maskz_loadu_ps(mask, a), _mm512_maskz_loadu_ps(mask, b), sums);
}

TARGET_AVX512 static inline float
avx512_dot(const float *a, const float *b, size_t dimensions)
{
    /* Two running sums, so that each multiply-add need not wait for the one before. */
    __m512 even = _mm512_setzero_ps();
    __m512 odd = _mm512_setzero_ps();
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
    if (i < dimensions)
        odd = add_first_products(odd, a + i, b + i, dimensions - i);
    return _mm512_reduce_add_ps(_mm512_add_ps(even, odd));
}

TARGET_AVX512 static void
avx512_dot_many(const float *query, const float *vectors, size_t count, size_t dimensions,
                float *products)
{
    for (size_t i = 0; i < count; i++)
        products[i] = avx512_dot(query, vectors + i * dimensions, dimensions);
}

/* The instruction wants one side unsigned, so this adds 128 to each code. */
TARGET_VNNI static inline __m512i
add_shifted_products(__m512i sums, const CodeQuery *query, const int8_t *codes, size_t group)
{
    __m512i shifted = _mm512_xor_si512(_mm512_loadu_si512(codes + group * GROUP_BYTES),
                                       _mm512_set1_epi32((int) 0x80808080));

    return _mm512_dpbusd_epi32(sums, shifted, _mm512_set1_epi32(query_group(query, group)));
}

TARGET_VNNI static void
vnni_code_products(const CodeQuery *query, const int8_t *codes, int32_t products[BLOCK_VECTORS])
{
    __m512i even = _mm512_set1_epi32(-128 * query->code_sum);
    __m512i odd = _mm512_setzero_si512();
    size_t group = 0;

    for (; group + 2 <= query->groups; group += 2)
    {
        even = add_shifted_products(even, query, codes, group);
        odd = add_shifted_products(odd, query, codes, group + 1);
    }
    if (group < query->groups)
        even = add_shifted_products(even, query, codes, group);
    _mm512_storeu_si512(products, _mm512_add_epi32(even, odd));
}

/* The first CPUs with AVX-512 lack VNNI. All of them have AVX2. */
static void
avx512_code_products(const CodeQuery *query, const int8_t *codes, int32_t products[BLOCK_VECTORS])
{
    if (__builtin_cpu_supports("avx512vnni"))
        vnni_code_products(query, codes, products);
    else
        avx2_kernel.code_products(query, codes, products);
}

const Kernel avx512_kernel = {
    .name = "avx512",
    .is_supported = avx512_is_supported,
    .dot = avx512_dot,
    .dot_many = avx512_dot_many,
    .code_products = avx512_code_products,
};

#endif
