/* The kernels built for this architecture. Only dispatch.c chooses among them. */
#ifndef SQLDI_KERNEL_IMPLEMENTATIONS_H
#define SQLDI_KERNEL_IMPLEMENTATIONS_H

#include "kernels/kernels.h"

/* The hardware fetches ahead only within a page of memory. */
#define PREFETCH_DISTANCE 8192
#define CODES_FETCHED_AHEAD 24

/* Writes the levels of a block's vectors, and returns the highest. */
typedef Level (*BlockLevels)(const CodeQuery *query, const CoarseBlock *block, Level *levels);

/* A kernel's coarse_levels. */
static inline __attribute__((always_inline)) void
levels_by(BlockLevels block_levels, const CodeQuery *restrict query, const CoarseBlock *block,
          size_t count, Level *restrict levels, Level *restrict highest)
{
    size_t size = coarse_block_size(query->groups * GROUP_COORDINATES);

    for (size_t number = 0; number < count; number++, levels += BLOCK_VECTORS)
    {
        for (size_t line = 0; line < size; line += CACHE_LINE)
            __builtin_prefetch((const void *) ((uintptr_t) block + PREFETCH_DISTANCE + line));
        highest[number] = block_levels(query, block, levels);
        block = (const CoarseBlock *) ((const char *) block + size);
    }
}

/* The exact product of a query's codes with a vector's. */
typedef int32_t (*FineProduct)(const CodeQuery *query, const FineCode *code);

/* A kernel's fine_bounds. */
static inline __attribute__((always_inline)) void
bounds_by(FineProduct product, const CodeQuery *restrict query, const FineCode *codes,
          const int32_t *numbers, size_t count, float *restrict bounds)
{
    size_t size = fine_code_size(query->runs * RUN_COORDINATES);

    for (size_t i = 0; i < count + CODES_FETCHED_AHEAD; i++)
    {
        if (i < count)
        {
            __builtin_prefetch((const char *) codes + numbers[i] * size);
            __builtin_prefetch((const char *) codes + (numbers[i] + 1) * size - 1);
        }
        if (i >= CODES_FETCHED_AHEAD)
        {
            size_t due = i - CODES_FETCHED_AHEAD;
            const FineCode *code = (const FineCode *) ((const char *) codes + numbers[due] * size);

            bounds[due] = CODE_BOUND(query->fine, code->scales, product(query, code), (float) );
        }
    }
}

extern const Kernel scalar_kernel;

#ifdef __x86_64__
#include <immintrin.h>

extern const Kernel avx2_kernel;
extern const Kernel avx512_kernel;

/* The instruction finds the least of eight numbers of 16 bits, so the levels are inverted. */
__attribute__((target("sse4.1"))) static inline Level
store_levels(__m128i saturated, Level *levels)
{
    __m128i bytes = _mm_max_epu8(saturated, _mm_set1_epi8(1));
    __m128i inverted = _mm_xor_si128(bytes, _mm_set1_epi8(-1));

    _mm_storeu_si128((__m128i *) levels, bytes);
    inverted = _mm_min_epu8(inverted, _mm_srli_epi16(inverted, 8));
    return (Level) ~_mm_cvtsi128_si32(_mm_minpos_epu16(inverted));
}

/* Reading scattered codes waits for memory, so AVX-512 would gain nothing. */
extern void avx2_fine_bounds(const CodeQuery *query, const FineCode *codes, const int32_t *numbers,
                             size_t count, float *bounds);
#endif

#ifdef __aarch64__
extern const Kernel neon_kernel;
#endif

#endif
