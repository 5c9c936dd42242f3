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

/*
 * Not every Arm CPU has the dot product instruction, so this multiplies into 16 bits and then adds
 * neighboring pairs twice.
 */
static inline int32x4_t
add_code_products(int32x4_t sums, int8x16_t query, const int8_t *codes)
{
    int8x16_t four_vectors = vld1q_s8(codes);
    int16x8_t low = vmull_s8(vget_low_s8(four_vectors), vget_low_s8(query));
    int16x8_t high = vmull_high_s8(four_vectors, query);

    return vpadalq_s16(sums, vpaddq_s16(low, high));
}

static void
neon_code_products(const CodeQuery *query, const int8_t *codes, int32_t products[BLOCK_VECTORS])
{
    int32x4_t sums[BLOCK_VECTORS / LANES] = {0};

    for (size_t group = 0; group < query->groups; group++, codes += GROUP_BYTES)
    {
        int8x16_t coordinates = vreinterpretq_s8_s32(vdupq_n_s32(query_group(query, group)));

        for (size_t i = 0; i < BLOCK_VECTORS / LANES; i++)
            sums[i] =
                add_code_products(sums[i], coordinates, codes + i * LANES * GROUP_COORDINATES);
    }
    for (size_t i = 0; i < BLOCK_VECTORS / LANES; i++)
        vst1q_s32(products + i * LANES, sums[i]);
}

const Kernel neon_kernel = {
    .name = "neon",
    .is_supported = neon_is_supported,
    .dot = neon_dot,
    .dot_many = neon_dot_many,
    .code_products = neon_code_products,
};

#endif
