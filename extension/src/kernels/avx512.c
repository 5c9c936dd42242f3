/* AVX-512 with its byte instructions: sixteen floats at a time. */
#include "kernels/implementations.h"

#ifdef __x86_64__

#define TARGET_AVX512 __attribute__((target("avx512f,avx512bw")))
#define LANES 16

/* This also checks that the operating system saves the wide registers. */
static bool
avx512_is_supported(void)
{
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw");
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

typedef int32_t Integers __attribute__((vector_size(64)));

#define TO_FLOATS(integers) _mm512_cvtepi32_ps((__m512i) (integers))

/* Each quarter of `sums` has eight vectors' products with some of their lines. */
TARGET_AVX512 static inline __m256i
add_halves(__m512i sums)
{
    return _mm256_add_epi16(_mm512_castsi512_si256(sums), _mm512_extracti64x4_epi64(sums, 1));
}

TARGET_AVX512 static inline __m512i
look_up(const uint8_t *products, __m512i bytes)
{
    return _mm512_shuffle_epi8(_mm512_loadu_si512(products),
                               _mm512_and_si512(bytes, _mm512_set1_epi8(15)));
}

TARGET_AVX512 static ALWAYS_INLINE Level
block_levels(const CodeQuery *query, size_t groups, const CoarseBlock *block, Level *levels)
{
    __m512i both = _mm512_setzero_si512();
    __m512i odd = both;

#pragma GCC unroll 8
    for (size_t line = 0; line < 4 * groups; line += 4)
    {
        __m512i bytes = _mm512_loadu_si512(block->codes + line * BLOCK_VECTORS);
        __m512i means =
            _mm512_avg_epu8(look_up(query->low_products[line], bytes),
                            look_up(query->high_products[line], _mm512_srli_epi16(bytes, 4)));

        both = _mm512_add_epi16(both, means);
        odd = _mm512_add_epi16(odd, _mm512_srli_epi16(means, 8));
    }

    __m256i first = add_halves(_mm512_sub_epi16(both, _mm512_slli_epi16(odd, 8)));
    __m256i second = add_halves(odd);
    __m512i products =
        _mm512_add_epi32(_mm512_cvtepu16_epi32(_mm256_permute2x128_si256(first, second, 0x20)),
                         _mm512_cvtepu16_epi32(_mm256_permute2x128_si256(first, second, 0x31)));
    __m512i unclamped = _mm512_cvttps_epi32(CODE_LEVEL(
        query->coarse, (Integers) _mm512_loadu_si512(block->scales), products, TO_FLOATS));

    return store_levels(_mm512_cvtusepi32_epi8(_mm512_max_epi32(unclamped, _mm512_set1_epi32(0))),
                        levels);
}

TARGET_AVX512 static void
avx512_coarse_levels(const CodeQuery *query, const CoarseBlock *blocks, size_t count, Level *levels,
                     Level *highest)
{
    coarse_levels_by(block_levels, query, blocks, count, levels, highest);
}

const Kernel avx512_kernel = {
    .name = "avx512",
    .is_supported = avx512_is_supported,
    .dot = avx512_dot,
    .dot_many = avx512_dot_many,
    .coarse_levels = avx512_coarse_levels,
    .fine_levels = avx2_fine_levels,
};

#endif
