/*
 * Times the float kernels that this CPU can run.
 *
 * Usage: kernel_speed VECTORS ROUNDS SEED
 * Prints a line per run: kernel, function, place, nanoseconds per product, and the largest
 * difference from the scalar kernel's products.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "kernels/kernels.h"

#define DIMENSIONS 128
#define CACHED_VECTORS 32 /* 16 kB, which fits any L1 cache */

typedef struct Workload
{
    const char *place;
    const float *query;
    const float *vectors;
    size_t count;
    size_t passes;
    float *products;
} Workload;

static double
now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double) now.tv_sec * 1e9 + (double) now.tv_nsec;
}

static float *
random_vectors(size_t count)
{
    float *vectors = aligned_alloc(64, count * DIMENSIONS * sizeof(float));

    for (size_t i = 0; vectors != NULL && i < count * DIMENSIONS; i++)
        vectors[i] = (float) ((drand48() - 0.5) * sqrt(12.0 / DIMENSIONS)); /* length about 1 */
    return vectors;
}

static void
run_dot(const Kernel *kernel, const Workload *work)
{
    for (size_t i = 0; i < work->count; i++)
        work->products[i] = kernel->dot(work->query, work->vectors + i * DIMENSIONS, DIMENSIONS);
}

static void
run_dot_many(const Kernel *kernel, const Workload *work)
{
    kernel->dot_many(work->query, work->vectors, work->count, DIMENSIONS, work->products);
}

static void
measure(const Kernel *kernel, const char *function, void (*run)(const Kernel *, const Workload *),
        const Workload *work, const float *expected)
{
    double began, elapsed, largest_error = 0;

    for (size_t i = 0; i < work->count; i++)
        work->products[i] = INFINITY;

    began = now_ns();
    for (size_t pass = 0; pass < work->passes; pass++)
        run(kernel, work);
    elapsed = now_ns() - began;

    for (size_t i = 0; i < work->count; i++)
    {
        double error = fabs((double) work->products[i] - expected[i]);

        largest_error = fmax(largest_error, isnan(error) ? INFINITY : error);
    }
    printf("%s %s %s %g %g\n", kernel->name, function, work->place,
           elapsed / (double) (work->count * work->passes), largest_error);
}

static void
measure_each_kernel(const Workload *work, const float *expected)
{
    static const char *const names[] = {"scalar", "avx2", "avx512", "neon"};

    for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++)
    {
        const Kernel *kernel = kernel_named(names[i]);

        if (kernel == NULL)
            continue;
        measure(kernel, "dot", run_dot, work, expected);
        measure(kernel, "dot_many", run_dot_many, work, expected);
    }
}

int
main(int argc, char **argv)
{
    if (argc != 4 || atol(argv[1]) < CACHED_VECTORS)
    {
        fprintf(stderr, "usage: %s VECTORS ROUNDS SEED\n", argv[0]);
        return EXIT_FAILURE;
    }
    srand48(atol(argv[3]));

    size_t count = (size_t) atol(argv[1]);
    float *query = random_vectors(1);
    float *vectors = random_vectors(count);
    float *products = calloc(count, sizeof(float));
    float *expected = calloc(count, sizeof(float));

    if (query == NULL || vectors == NULL || products == NULL || expected == NULL)
    {
        perror("kernel_speed");
        return EXIT_FAILURE;
    }
    kernel_named("scalar")->dot_many(query, vectors, count, DIMENSIONS, expected);

    Workload in_cache = {"cache", query, vectors, CACHED_VECTORS, count / CACHED_VECTORS, products};
    Workload in_memory = {"memory", query, vectors, count, 1, products};

    for (int rounds = atoi(argv[2]); rounds > 0; rounds--)
    {
        measure_each_kernel(&in_cache, expected);
        measure_each_kernel(&in_memory, expected);
    }
    return EXIT_SUCCESS;
}
