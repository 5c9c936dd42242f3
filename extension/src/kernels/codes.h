/*
 * A code is a unit vector rounded to one byte per coordinate. Scanning codes reads a quarter of the
 * memory, and gives an upper bound on each vector's true dot product with a query.
 */
#ifndef SQLDI_CODES_H
#define SQLDI_CODES_H

#include <stddef.h>
#include <stdint.h>

/* A block interleaves this many vectors, so that one register serves them all. */
#define BLOCK_VECTORS 16

/* Vectors are interleaved in groups of this many coordinates, as the SIMD instructions sum them. */
#define GROUP_COORDINATES 4
#define GROUP_BYTES (BLOCK_VECTORS * GROUP_COORDINATES)

#define MAX_DIMENSIONS 2000

typedef struct CodeBlock
{
    /* A vector is scale * codes, plus an error whose length is its residual. */
    float scales[BLOCK_VECTORS];
    float residuals[BLOCK_VECTORS];
    int8_t codes[]; /* [group][vector][coordinate], from -127 to 127 */
} CodeBlock;

typedef struct CodeQuery
{
    size_t groups;
    float scale;
    float residual;
    int32_t code_sum;
    int8_t codes[MAX_DIMENSIONS];
} CodeQuery;

struct Kernel;

size_t code_block_size(size_t dimensions);

/* The block must have been zeroed. */
void code_block_set(CodeBlock *block, size_t position, const float *unit, size_t dimensions);

/* With a sign of -1 the query is negated, which gives the bounds for an ascending order. */
void code_query_set(CodeQuery *query, const float *unit, size_t dimensions, float sign);

/* Writes an upper bound of sign * dot for each vector of the block, and returns the largest. */
float code_block_bounds(const struct Kernel *kernel, const CodeQuery *query, const CodeBlock *block,
                        float bounds[BLOCK_VECTORS]);

#endif
