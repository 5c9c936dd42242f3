/*
 * Codes give upper bounds on the dot products of unit vectors with a query, from far fewer bytes.
 * A coarse code has two bits for each coordinate, and all of those are scanned. A fine code has
 * four, and is read only if the coarse bound is high enough.
 *
 * A column's vectors share a direction, its axis. Their part along it is kept as a number, and only
 * the rest is rounded.
 */
#ifndef SQLDI_CODES_H
#define SQLDI_CODES_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define DEFAULT_DIMENSIONS 128
#define MAX_DIMENSIONS 2000

/* A block interleaves this many vectors, so that one register serves them all. */
#define BLOCK_VECTORS 16

/*
 * A group has four lines of a byte for each vector. Each half of a byte has two coordinates, the
 * low half first. The block's first eight vectors have the even bytes, and the others the odd ones.
 */
#define GROUP_COORDINATES 16
#define GROUP_BYTES (BLOCK_VECTORS * 4)

static inline size_t
place_in_line(size_t position)
{
    return position % 8 * 2 + position / 8;
}

/* The low halves of a run's bytes are its first 32 coordinates, and the high halves the others. */
#define RUN_COORDINATES 64
#define RUN_BYTES 32

/* The kernels sum the products of half of the lines in 16 bits. */
_Static_assert(MAX_DIMENSIONS / 8 * UINT8_MAX <= UINT16_MAX, "too many dimensions");

#define PADDED_DIMENSIONS ((MAX_DIMENSIONS / RUN_COORDINATES + 1) * RUN_COORDINATES)

/*
 * From the highest bits down: a vector's part along the axis, the length of its rounding error, and
 * the step from one code to the next.
 */
typedef int32_t CodeScales;

#define ERROR_BITS 10
#define STEP_BITS 8

typedef struct CoarseBlock
{
    CodeScales scales[BLOCK_VECTORS];
    uint8_t codes[];
} CoarseBlock;

typedef struct FineCode
{
    CodeScales scales;
    uint8_t codes[];
} FineCode;

/* What one unit of each of a code's scales adds to its level. */
typedef struct CodeWeights
{
    float per_axis;
    float per_error;
    float per_step;
    float per_step_and_product;
    float margin;
} CodeWeights;

typedef struct CodeQuery
{
    size_t groups;
    size_t runs;

    CodeWeights coarse;

    /*
     * For each line, the query's product with each value of a byte's low half, and of its high
     * half, rounded up. A vector's coarse product is the sum of the two's means, rounded up too.
     */
    uint8_t low_products[PADDED_DIMENSIONS / 4][16];
    uint8_t high_products[PADDED_DIMENSIONS / 4][16];

    CodeWeights fine;
    int8_t codes[PADDED_DIMENSIONS];
} CodeQuery;

/* A bound in one byte, which is never 0. A higher bound never has a lower level. */
typedef uint8_t Level;

#define HIGHEST_LEVEL 255
#define LEVELS_PER_UNIT 127
#define LEVEL_OF_ZERO 128

static inline Level
clamped_level(float unclamped)
{
    int32_t level = (int32_t) unclamped;

    return (Level) (level < 1 ? 1 : level > HIGHEST_LEVEL ? HIGHEST_LEVEL : level);
}

static inline Level
level_of(float bound)
{
    return clamped_level(bound * LEVELS_PER_UNIT + LEVEL_OF_ZERO);
}

/* Returns a bit for each of sixteen levels, which says whether it is at least the lowest. */
static inline uint32_t
levels_reaching(const Level *sixteen, Level lowest)
{
    typedef Level Levels __attribute__((vector_size(16)));
    Levels levels;

    memcpy(&levels, sixteen, sizeof(levels));
    levels = (Levels) (levels >= lowest);
#ifdef __SSE2__
    return (uint32_t) _mm_movemask_epi8((__m128i) levels);
#else
    uint64_t flags[2];
    uint64_t ones = UINT64_MAX / UINT8_MAX;

    levels &= (Levels) {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    memcpy(flags, &levels, sizeof(flags));

    /* The highest byte of each product is the sum of eight bytes. */
    return (uint32_t) (flags[0] * ones >> 56 | flags[1] * ones >> 56 << 8);
#endif
}

/* A macro, so that it serves vector registers too, given a conversion of integers to floats. */
#define CODE_LEVEL(weights, scales, product, to_float)                                             \
    ((weights).margin + to_float((scales) >> (ERROR_BITS + STEP_BITS)) * (weights).per_axis +      \
     to_float((scales) >> STEP_BITS & ((1 << ERROR_BITS) - 1)) * (weights).per_error +             \
     to_float((scales) & ((1 << STEP_BITS) - 1)) *                                                 \
         (to_float(product) * (weights).per_step_and_product + (weights).per_step))

static inline size_t
group_count(size_t dimensions)
{
    return (dimensions + GROUP_COORDINATES - 1) / GROUP_COORDINATES;
}

static inline size_t
run_count(size_t dimensions)
{
    return (dimensions + RUN_COORDINATES - 1) / RUN_COORDINATES;
}

static inline size_t
coarse_block_size(size_t dimensions)
{
    return sizeof(CoarseBlock) + group_count(dimensions) * GROUP_BYTES;
}

static inline size_t
fine_code_size(size_t dimensions)
{
    return sizeof(FineCode) + run_count(dimensions) * RUN_BYTES;
}

/* The axis is a unit vector, or zero. */
void codes_set(CoarseBlock *block, size_t position, FineCode *fine, const float *unit,
               const float *axis, size_t dimensions);

/* With a sign of -1 the query is negated, which gives the bounds for an ascending order. */
void code_query_set(CodeQuery *query, const float *unit, const float *axis, size_t dimensions,
                    float sign);

#endif
