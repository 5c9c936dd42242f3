/* The kernels built for this architecture. Only dispatch.c chooses among them. */
#ifndef SQLDI_KERNEL_IMPLEMENTATIONS_H
#define SQLDI_KERNEL_IMPLEMENTATIONS_H

#include "kernels/kernels.h"

/* The hardware fetches ahead only within a page of memory. */
#define PREFETCH_DISTANCE 8192
#define CODES_FETCHED_AHEAD 64

/* If one code in this many is wanted, reading them all is quicker than picking them out. */
#define SPARSEST_STREAM 6

/* Loops of the default size are compiled apart, so that they are unrolled. */
#define DEFAULT_GROUPS (DEFAULT_DIMENSIONS / GROUP_COORDINATES)
#define DEFAULT_RUNS (DEFAULT_DIMENSIONS / RUN_COORDINATES)

#define ALWAYS_INLINE inline __attribute__((always_inline))

/* Writes the levels of a block's vectors, and returns the highest. */
typedef Level (*BlockLevels)(const CodeQuery *query, size_t groups, const CoarseBlock *block,
                             Level *levels);

static ALWAYS_INLINE void
scan_blocks(BlockLevels block_levels, const CodeQuery *restrict query, size_t groups,
            const CoarseBlock *block, size_t count, Level *restrict levels, Level *restrict highest)
{
    size_t size = coarse_block_size(groups * GROUP_COORDINATES);

    for (size_t number = 0; number < count; number++, levels += BLOCK_VECTORS)
    {
#pragma GCC unroll 9
        for (size_t line = 0; line < size; line += CACHE_LINE)
            __builtin_prefetch((const void *) ((uintptr_t) block + PREFETCH_DISTANCE + line));
        highest[number] = block_levels(query, groups, block, levels);
        block = (const CoarseBlock *) ((const char *) block + size);
    }
}

/* A kernel's coarse_levels. */
static ALWAYS_INLINE void
coarse_levels_by(BlockLevels block_levels, const CodeQuery *query, const CoarseBlock *blocks,
                 size_t count, Level *levels, Level *highest)
{
    if (query->groups == DEFAULT_GROUPS)
        scan_blocks(block_levels, query, DEFAULT_GROUPS, blocks, count, levels, highest);
    else
        scan_blocks(block_levels, query, query->groups, blocks, count, levels, highest);
}

static inline Level
fine_level(const CodeQuery *query, const FineCode *code, int32_t product)
{
    return clamped_level(CODE_LEVEL(query->fine, code->scales, product, (float) ));
}

/* Writes the levels of four fine codes. */
typedef void (*FourLevels)(const CodeQuery *query, size_t runs, const FineCode *const *codes,
                           Level *levels);

static ALWAYS_INLINE void
fetch_code(const FineCode *codes, size_t number, size_t size)
{
    __builtin_prefetch((const char *) codes + number * size, 0, TO_SECOND_CACHE);
    __builtin_prefetch((const char *) codes + (number + 1) * size - 1, 0, TO_SECOND_CACHE);
}

/* Fetches all of the codes from `fetched` to a little past this one, and returns how far it got. */
static ALWAYS_INLINE size_t
fetch_stream(const FineCode *codes, size_t fetched, size_t number, size_t size)
{
    for (; fetched < number * size + PREFETCH_DISTANCE; fetched += 4 * CACHE_LINE)
        for (size_t line = 0; line < 4; line++)
            __builtin_prefetch((const void *) ((uintptr_t) codes + fetched + line * CACHE_LINE));
    return fetched;
}

static ALWAYS_INLINE void
visit_codes(FourLevels four_levels, const CodeQuery *restrict query, size_t runs,
            const FineCode *codes, const int32_t *numbers, size_t count, Level *restrict levels)
{
    size_t size = fine_code_size(runs * RUN_COORDINATES);
    bool is_dense =
        count > 0 && (size_t) (numbers[count - 1] - numbers[0]) < SPARSEST_STREAM * count;
    size_t fetched = is_dense ? numbers[0] * size : 0;

    for (size_t i = 0; i < count && i < CODES_FETCHED_AHEAD; i++)
        fetch_code(codes, numbers[i], size);
    for (size_t first = 0; first < count; first += 4)
    {
        const FineCode *four[4];

        if (is_dense)
            fetched = fetch_stream(codes, fetched, numbers[first], size);

#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++)
        {
            size_t own = first + i < count ? first + i : first;
            size_t later = own + CODES_FETCHED_AHEAD < count ? own + CODES_FETCHED_AHEAD : own;

            four[i] = (const FineCode *) ((const char *) codes + numbers[own] * size);
            if (!is_dense)
                fetch_code(codes, numbers[later], size);
        }
        four_levels(query, runs, four, levels + first);
    }
}

/* A kernel's fine_levels. */
static ALWAYS_INLINE void
fine_levels_by(FourLevels four_levels, const CodeQuery *query, const FineCode *codes,
               const int32_t *numbers, size_t count, Level *levels)
{
    if (query->runs == DEFAULT_RUNS)
        visit_codes(four_levels, query, DEFAULT_RUNS, codes, numbers, count, levels);
    else
        visit_codes(four_levels, query, query->runs, codes, numbers, count, levels);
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
extern void avx2_fine_levels(const CodeQuery *query, const FineCode *codes, const int32_t *numbers,
                             size_t count, Level *levels);
#endif

#ifdef __aarch64__
extern const Kernel neon_kernel;
#endif

#endif
