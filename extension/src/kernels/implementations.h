/* The kernels built for this architecture. Only dispatch.c chooses among them. */
#ifndef SQLDI_KERNEL_IMPLEMENTATIONS_H
#define SQLDI_KERNEL_IMPLEMENTATIONS_H

#include <string.h>

#include "kernels/kernels.h"

/* Returns four of a query's codes as one 32-bit word, which a kernel copies into every lane. */
static inline int32_t
query_group(const CodeQuery *query, size_t group)
{
    int32_t word;

    memcpy(&word, query->codes + group * GROUP_COORDINATES, sizeof(word));
    return word;
}

extern const Kernel scalar_kernel;

#ifdef __x86_64__
extern const Kernel avx2_kernel;
extern const Kernel avx512_kernel;
#endif

#ifdef __aarch64__
extern const Kernel neon_kernel;
#endif

#endif
