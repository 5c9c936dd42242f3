/* The kernels built for this architecture. Only dispatch.c chooses among them. */
#ifndef SQLDI_KERNEL_IMPLEMENTATIONS_H
#define SQLDI_KERNEL_IMPLEMENTATIONS_H

#include "kernels/kernels.h"

extern const Kernel scalar_kernel;

#ifdef __x86_64__
extern const Kernel avx2_kernel;
extern const Kernel avx512_kernel;
#endif

#ifdef __aarch64__
extern const Kernel neon_kernel;
#endif

#endif
