/* Choosing a kernel at run time, so that one binary serves every CPU of its architecture. */
#include <string.h>

#include "kernels/implementations.h"

/* Fastest first. */
static const Kernel *const kernels[] = {
#ifdef __x86_64__
    &avx512_kernel,
    &avx2_kernel,
#endif
#ifdef __aarch64__
    &neon_kernel,
#endif
    &scalar_kernel,
};

#define KERNEL_COUNT (sizeof(kernels) / sizeof(kernels[0]))

const Kernel *
kernel_best(void)
{
    for (size_t i = 0; i < KERNEL_COUNT; i++)
    {
        if (kernels[i]->is_supported())
            return kernels[i];
    }
    return &scalar_kernel;
}

const Kernel *
kernel_named(const char *name)
{
    for (size_t i = 0; i < KERNEL_COUNT; i++)
    {
        if (strcmp(kernels[i]->name, name) == 0)
            return kernels[i]->is_supported() ? kernels[i] : NULL;
    }
    return NULL;
}
