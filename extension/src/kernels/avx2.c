/* AVX2 with FMA: eight floats at a time. */
#include "kernels/implementations.h"

#ifdef __x86_64__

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

TARGET_AVX2 static inline __m256i
load_bytes(const void *bytes)
{
    return _mm256_loadu_si256((const __m256i *) bytes);
}

TARGET_AVX2 static inline __m256i
low_halves(__m256i bytes)
{
    return _mm256_and_si256(bytes, _mm256_set1_epi8(15));
}

TARGET_AVX2 static inline __m256i
high_halves(__m256i bytes)
{
    return low_halves(_mm256_srli_epi16(bytes, 4));
}

typedef int32_t Integers __attribute__((vector_size(32)));

#define TO_FLOATS(integers) _mm256_cvtepi32_ps((__m256i) (integers))

/* Each half of `sums` has eight vectors' products with some of their lines. */
TARGET_AVX2 static inline __m256i
unclamped_levels(const CodeQuery *query, const CodeScales *scales, __m256i sums)
{
    __m256i products = _mm256_add_epi32(_mm256_cvtepu16_epi32(_mm256_castsi256_si128(sums)),
                                        _mm256_cvtepu16_epi32(_mm256_extracti128_si256(sums, 1)));

    return _mm256_cvttps_epi32(
        CODE_LEVEL(query->coarse, (Integers) load_bytes(scales), products, TO_FLOATS));
}

TARGET_AVX2 static ALWAYS_INLINE Level
block_levels(const CodeQuery *query, size_t groups, const CoarseBlock *block, Level *levels)
{
    __m256i both = _mm256_setzero_si256();
    __m256i odd = both;

#pragma GCC unroll 4
    for (size_t group = 0; group < groups; group++)
    {
#pragma GCC unroll 2
        for (size_t pair = 0; pair < 2; pair++)
        {
            size_t line = 4 * group + 2 * pair;
            __m256i bytes = load_bytes(block->codes + line * BLOCK_VECTORS);
            __m256i means = _mm256_avg_epu8(
                _mm256_shuffle_epi8(load_bytes(query->low_products[line]), low_halves(bytes)),
                _mm256_shuffle_epi8(load_bytes(query->high_products[line]), high_halves(bytes)));

            both = _mm256_add_epi16(both, means);
            odd = _mm256_add_epi16(odd, _mm256_srli_epi16(means, 8));
        }
    }

    __m256i even = _mm256_sub_epi16(both, _mm256_slli_epi16(odd, 8));

    /* Packing works within each half of a register, which leaves the words out of order. */
    __m256i shorts = _mm256_packs_epi32(unclamped_levels(query, block->scales, even),
                                        unclamped_levels(query, block->scales + LANES, odd));
    __m128i bytes =
        _mm_packus_epi16(_mm256_castsi256_si128(shorts), _mm256_extracti128_si256(shorts, 1));

    return store_levels(_mm_shuffle_epi32(bytes, _MM_SHUFFLE(3, 1, 2, 0)), levels);
}

TARGET_AVX2 static void
avx2_coarse_levels(const CodeQuery *query, const CoarseBlock *blocks, size_t count, Level *levels,
                   Level *highest)
{
    coarse_levels_by(block_levels, query, blocks, count, levels, highest);
}

TARGET_AVX2 static ALWAYS_INLINE __m256i
fine_products(const CodeQuery *query, size_t runs, const FineCode *code)
{
    __m256i sums = _mm256_setzero_si256();

#pragma GCC unroll 2
    for (size_t run = 0; run < runs; run++)
    {
        const int8_t *factors = query->codes + run * RUN_COORDINATES;
        __m256i bytes = load_bytes(code->codes + run * RUN_BYTES);
        __m256i low = _mm256_maddubs_epi16(low_halves(bytes), load_bytes(factors));
        __m256i high = _mm256_maddubs_epi16(high_halves(bytes), load_bytes(factors + RUN_BYTES));

        sums = _mm256_add_epi32(
            sums, _mm256_madd_epi16(_mm256_add_epi16(low, high), _mm256_set1_epi16(1)));
    }
    return sums;
}

typedef int32_t FourIntegers __attribute__((vector_size(16)));

#define TO_FOUR_FLOATS(integers) _mm_cvtepi32_ps((__m128i) (integers))

TARGET_AVX2 static ALWAYS_INLINE void
four_levels(const CodeQuery *query, size_t runs, const FineCode *const *codes, Level *levels)
{
    __m256i halves = _mm256_hadd_epi32(_mm256_hadd_epi32(fine_products(query, runs, codes[0]),
                                                         fine_products(query, runs, codes[1])),
                                       _mm256_hadd_epi32(fine_products(query, runs, codes[2]),
                                                         fine_products(query, runs, codes[3])));
    __m128i products =
        _mm_add_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
    FourIntegers scales = {codes[0]->scales, codes[1]->scales, codes[2]->scales, codes[3]->scales};
    __m128i unclamped = _mm_cvttps_epi32(CODE_LEVEL(query->fine, scales, products, TO_FOUR_FLOATS));
    __m128i shorts = _mm_packs_epi32(unclamped, unclamped);
    int32_t bytes =
        _mm_cvtsi128_si32(_mm_max_epu8(_mm_packus_epi16(shorts, shorts), _mm_set1_epi8(1)));

    memcpy(levels, &bytes, sizeof(bytes));
}

TARGET_AVX2 void
avx2_fine_levels(const CodeQuery *query, const FineCode *codes, const int32_t *numbers,
                 size_t count, Level *levels)
{
    fine_levels_by(four_levels, query, codes, numbers, count, levels);
}

const Kernel avx2_kernel = {
    .name = "avx2",
    .is_supported = avx2_is_supported,
    .dot = avx2_dot,
    .dot_many = avx2_dot_many,
    .coarse_levels = avx2_coarse_levels,
    .fine_levels = avx2_fine_levels,
};

#endif
