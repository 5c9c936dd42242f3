/* NEON on 64-bit Arm: four floats at a time. */
#include "kernels/implementations.h"

#ifdef __aarch64__

#include <arm_neon.h>

#define LANES 4

/* NEON is part of the AArch64 baseline. */
static bool
neon_is_supported(void)
{
    return true;
}

static inline float32x4_t
add_products(float32x4_t sums, const float *a, const float *b)
{
    return vfmaq_f32(sums, vld1q_f32(a), vld1q_f32(b));
}

static inline float
neon_dot(const float *a, const float *b, size_t dimensions)
{
    /* Four running sums, so that each multiply-add need not wait for the one before. */
    float32x4_t first = vdupq_n_f32(0.0f);
    float32x4_t second = first;
    float32x4_t third = first;
    float32x4_t fourth = first;
    size_t i = 0;

    for (; i + 4 * LANES <= dimensions; i += 4 * LANES)
    {
        first = add_products(first, a + i, b + i);
        second = add_products(second, a + i + LANES, b + i + LANES);
        third = add_products(third, a + i + 2 * LANES, b + i + 2 * LANES);
        fourth = add_products(fourth, a + i + 3 * LANES, b + i + 3 * LANES);
    }
    for (; i + LANES <= dimensions; i += LANES)
        first = add_products(first, a + i, b + i);

    /* An explicit fmaf makes dot and dot_many round alike. The compiler might fuse only one. */
    float sum = vaddvq_f32(vaddq_f32(vaddq_f32(first, second), vaddq_f32(third, fourth)));
    for (; i < dimensions; i++)
        sum = __builtin_fmaf(a[i], b[i], sum);
    return sum;
}

static void
neon_dot_many(const float *query, const float *vectors, size_t count, size_t dimensions,
              float *products)
{
    for (size_t i = 0; i < count; i++)
        products[i] = neon_dot(query, vectors + i * dimensions, dimensions);
}

/* Eight vectors' levels, from their products with two halves of their lines. */
static inline uint8x8_t
eight_levels(const CodeQuery *query, const CodeScales *scales, const uint16x8_t sums[2])
{
    int32x4_t first =
        vreinterpretq_s32_u32(vaddl_u16(vget_low_u16(sums[0]), vget_low_u16(sums[1])));
    int32x4_t second = vreinterpretq_s32_u32(vaddl_high_u16(sums[0], sums[1]));
    float32x4_t low = CODE_LEVEL(query->coarse, vld1q_s32(scales), first, vcvtq_f32_s32);
    float32x4_t high = CODE_LEVEL(query->coarse, vld1q_s32(scales + LANES), second, vcvtq_f32_s32);

    return vqmovn_u16(
        vcombine_u16(vqmovun_s32(vcvtq_s32_f32(low)), vqmovun_s32(vcvtq_s32_f32(high))));
}

static ALWAYS_INLINE Level
block_levels(const CodeQuery *query, size_t groups, const CoarseBlock *block, Level *levels)
{
    uint16x8_t even[2] = {0};
    uint16x8_t odd[2] = {0};

    for (size_t pair = 0; pair < 2 * groups; pair++)
    {
#pragma GCC unroll 2
        for (size_t half = 0; half < 2; half++)
        {
            size_t line = 2 * pair + half;
            uint8x16_t bytes = vld1q_u8(block->codes + line * BLOCK_VECTORS);
            uint16x8_t means = vreinterpretq_u16_u8(vrhaddq_u8(
                vqtbl1q_u8(vld1q_u8(query->low_products[line]), vandq_u8(bytes, vdupq_n_u8(15))),
                vqtbl1q_u8(vld1q_u8(query->high_products[line]), vshrq_n_u8(bytes, 4))));

            even[half] = vaddw_u8(even[half], vmovn_u16(means));
            odd[half] = vsraq_n_u16(odd[half], means, 8);
        }
    }

    uint8x16_t bytes = vmaxq_u8(vcombine_u8(eight_levels(query, block->scales, even),
                                            eight_levels(query, block->scales + 2 * LANES, odd)),
                                vdupq_n_u8(1));

    vst1q_u8(levels, bytes);
    return vmaxvq_u8(bytes);
}

static void
neon_coarse_levels(const CodeQuery *query, const CoarseBlock *blocks, size_t count, Level *levels,
                   Level *highest)
{
    coarse_levels_by(block_levels, query, blocks, count, levels, highest);
}

/* Not every Arm CPU has the dot product instruction, so products are summed in 16 bits first. */
static inline int16x8_t
add_code_products(int16x8_t sums, uint8x16_t codes, const int8_t *factors)
{
    int8x16_t small = vreinterpretq_s8_u8(codes);
    int8x16_t large = vld1q_s8(factors);

    return vmlal_high_s8(vmlal_s8(sums, vget_low_s8(small), vget_low_s8(large)), small, large);
}

static inline int32_t
fine_product(const CodeQuery *query, size_t runs, const FineCode *code)
{
    int32x4_t sums = vdupq_n_s32(0);

    for (size_t run = 0; run < runs; run++)
    {
        int16x8_t wide = vdupq_n_s16(0);

        for (size_t i = 0; i < RUN_BYTES; i += sizeof(uint8x16_t))
        {
            const int8_t *factors = query->codes + run * RUN_COORDINATES + i;
            uint8x16_t bytes = vld1q_u8(code->codes + run * RUN_BYTES + i);

            wide = add_code_products(wide, vandq_u8(bytes, vdupq_n_u8(15)), factors);
            wide = add_code_products(wide, vshrq_n_u8(bytes, 4), factors + RUN_BYTES);
        }
        sums = vpadalq_s16(sums, wide);
    }
    return vaddvq_s32(sums);
}

static inline void
four_levels(const CodeQuery *query, size_t runs, const FineCode *const *codes, Level *levels)
{
    for (size_t i = 0; i < 4; i++)
        levels[i] = fine_level(query, codes[i], fine_product(query, runs, codes[i]));
}

static void
neon_fine_levels(const CodeQuery *query, const FineCode *codes, const int32_t *numbers,
                 size_t count, Level *levels)
{
    fine_levels_by(four_levels, query, codes, numbers, count, levels);
}

const Kernel neon_kernel = {
    .name = "neon",
    .is_supported = neon_is_supported,
    .dot = neon_dot,
    .dot_many = neon_dot_many,
    .coarse_levels = neon_coarse_levels,
    .fine_levels = neon_fine_levels,
};

#endif
