/*
 * Dot products, with one implementation per instruction set.
 *
 * Every kernel accepts unaligned vectors of any length, reads nothing beyond them, and gives
 * dot(a, b) the same bits as dot(b, a). Kernels add in different orders, so two of them agree
 * only to rounding.
 */
#ifndef SQLDI_KERNELS_H
#define SQLDI_KERNELS_H

#include <stdbool.h>
#include <stddef.h>

#include "kernels/codes.h"

#define CACHE_LINE 64

/* For __builtin_prefetch. More fetches can be under way to this cache than to the first. */
#define TO_SECOND_CACHE 2

typedef struct Kernel
{
    const char *name; /* "scalar", "avx2", "avx512" or "neon" */
    bool (*is_supported)(void);
    float (*dot)(const float *a, const float *b, size_t dimensions);

    /* products[i] is bit-identical to dot(query, vectors + i * dimensions) */
    void (*dot_many)(const float *query, const float *vectors, size_t count, size_t dimensions,
                     float *products);

    /* Writes the level of the bound of each vector in some blocks, and each block's highest. */
    void (*coarse_levels)(const CodeQuery *query, const CoarseBlock *blocks, size_t count,
                          Level *levels, Level *highest);

    /*
     * Writes the levels of the vectors with these ascending numbers, from an array of fine codes.
     * It may write up to the next multiple of four.
     */
    void (*fine_levels)(const CodeQuery *query, const FineCode *codes, const int32_t *numbers,
                        size_t count, Level *levels);
} Kernel;

/* The fastest kernel that this CPU can run. */
const Kernel *kernel_best(void);

/* NULL if the kernel is not built in or this CPU lacks its instructions. */
const Kernel *kernel_named(const char *name);

#endif
