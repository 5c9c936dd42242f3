/*
 * Property tests for the kernels.
 *
 *   kernel_test NAME    tests one kernel; exits with 77 if it cannot run here
 *   kernel_test --best  prints the name of the kernel that dispatch picks
 */
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernels/kernels.h"

#define EXIT_UNAVAILABLE 77
#define MAX_BATCH 9
#define TRIALS 12

/* Every length up to this one is tried, which covers each remainder of each kernel's loops. */
#define DENSE_DIMENSIONS 130
static const size_t large_dimensions[] = {255, 256, 257, 320, 767, 1023, MAX_DIMENSIONS};

/* Readable memory between two pages that fault when touched. */
typedef struct GuardedBuffer
{
    float *start;
    float *end;
} GuardedBuffer;

typedef struct Trial
{
    const Kernel *kernel;
    size_t dimensions;
    size_t count;
    float *query;
    float *vectors;
    float *products;
} Trial;

static uint64_t random_state = 20240613;

/* Knuth's MMIX generator: the same numbers on every platform, unlike rand(). */
static uint32_t
random_bits(void)
{
    random_state = random_state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (uint32_t) (random_state >> 32);
}

static float
random_unit(void)
{
    return (float) (random_bits() / 2147483648.0 - 1.0);
}

static float
random_any_magnitude(void)
{
    float fraction = random_unit();

    return ldexpf(fraction, (int) (random_bits() % 41) - 20);
}

static float
random_small_integer(void)
{
    return (float) (random_bits() % 17) - 8.0f;
}

static GuardedBuffer
guarded_buffer(size_t floats)
{
    size_t page = (size_t) sysconf(_SC_PAGESIZE);
    size_t size = (floats * sizeof(float) / page + 1) * page;
    char *memory = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED || mprotect(memory + page, size, PROT_READ | PROT_WRITE) != 0)
    {
        perror("cannot map a guarded buffer");
        exit(EXIT_FAILURE);
    }
    return (GuardedBuffer){(float *) (memory + page), (float *) (memory + page + size)};
}

/*
 * Puts the array at the buffer's start or end, next to a guard page. At the end, different lengths
 * also give every alignment.
 */
static float *
place(GuardedBuffer buffer, size_t floats, bool against_end)
{
    return against_end ? buffer.end - floats : buffer.start;
}

static void
fill(const Trial *trial, float (*draw)(void))
{
    for (size_t i = 0; i < trial->dimensions; i++)
        trial->query[i] = draw();
    for (size_t i = 0; i < trial->count * trial->dimensions; i++)
        trial->vectors[i] = draw();
}

static void
require(const Trial *trial, bool holds, const char *property, double got, double expected)
{
    if (holds)
        return;
    fprintf(stderr, "%s at %zu dimensions: %s: got %.9g, expected %.9g\n", trial->kernel->name,
            trial->dimensions, property, got, expected);
    exit(EXIT_FAILURE);
}

static void
require_same_bits(const Trial *trial, const char *property, float got, float expected)
{
    require(trial, memcmp(&got, &expected, sizeof(float)) == 0, property, got, expected);
}

/*
 * `tolerance` is relative to the sum of the products' magnitudes, which is what bounds the
 * rounding error of a sum whose terms may cancel.
 */
static void
check_pair(const Trial *trial, const float *vector, double tolerance)
{
    const float *query = trial->query;
    double sum = 0.0;
    double magnitude = 0.0;

    for (size_t i = 0; i < trial->dimensions; i++)
    {
        sum += (double) query[i] * vector[i];
        magnitude += fabs((double) query[i] * vector[i]);
    }

    float reference = kernel_named("scalar")->dot(query, vector, trial->dimensions);
    float product = trial->kernel->dot(query, vector, trial->dimensions);

    require(trial, fabs(reference - sum) <= FLT_EPSILON * magnitude,
            "the reference matches a double-precision sum", reference, sum);
    require(trial, fabs((double) product - reference) <= tolerance * magnitude,
            "dot matches the reference", product, reference);
    require_same_bits(trial, "dot is symmetric",
                      trial->kernel->dot(vector, query, trial->dimensions), product);
}

static void
check_batch(const Trial *trial, double tolerance)
{
    const Kernel *kernel = trial->kernel;

    kernel->dot_many(trial->query, trial->vectors, trial->count, trial->dimensions,
                     trial->products);
    for (size_t i = 0; i < trial->count; i++)
    {
        const float *vector = trial->vectors + i * trial->dimensions;

        check_pair(trial, vector, tolerance);
        require_same_bits(trial, "dot_many matches dot", trial->products[i],
                          kernel->dot(trial->query, vector, trial->dimensions));
    }
}

static void
check_dimensions(const Kernel *kernel, size_t dimensions, const GuardedBuffer buffers[4])
{
    for (size_t number = 0; number < TRIALS; number++)
    {
        size_t count = number % (MAX_BATCH + 1);
        bool against_end = number % 3 != 0;
        Trial trial = {
            .kernel = kernel,
            .dimensions = dimensions,
            .count = count,
            .query = place(buffers[0], dimensions, against_end),
            .vectors = place(buffers[1], count * dimensions, against_end),
            .products = place(buffers[2], count, against_end),
        };

        fill(&trial, random_unit);
        check_batch(&trial, 1e-6);
        fill(&trial, random_any_magnitude);
        check_batch(&trial, 1e-6);

        /* These sums are exact in any order, so one lost or repeated term shows. */
        fill(&trial, random_small_integer);
        check_batch(&trial, 0.0);
    }
}

static float
random_sign(void)
{
    return random_bits() % 2 ? 1.0f : -1.0f;
}

static void
draw_unit_vector(float *vector, size_t dimensions, float (*draw)(void))
{
    double squares = 0;

    for (size_t i = 0; i < dimensions; i++)
    {
        vector[i] = draw();
        squares += (double) vector[i] * vector[i];
    }
    for (size_t i = 0; i < dimensions; i++)
        vector[i] = (float) (vector[i] / sqrt(squares));
}

static float
random_mostly_zero(void)
{
    return random_bits() % 16 ? 1e-6f : random_sign();
}

typedef enum Axis
{
    NO_AXIS,
    ANY_AXIS,
    QUERY_AS_AXIS,
    AXES,
} Axis;

/* Bounds on vectors with even coordinates must be this close, or they would rule nothing out. */
#define COARSE_MARGIN 0.75f
#define FINE_MARGIN 0.2f
#define FEW_DIMENSIONS 32

static void
check_level(const Trial *trial, Level level, Level reference, float product, float margin)
{
    require(trial, abs(level - reference) <= 1, "the level matches, but for rounding", level,
            reference);
    require(trial, level >= level_of(product), "the level holds", level, level_of(product));
    require(trial, level <= level_of(product + margin), "the level is close", level,
            level_of(product));
}

static void
check_codes(const Trial *trial, float (*draw)(void), Axis kind, const GuardedBuffer buffers[4])
{
    static float vectors[BLOCK_VECTORS][MAX_DIMENSIONS];
    static float axis[MAX_DIMENSIONS];
    const Kernel *kernel = trial->kernel;
    const Kernel *reference = kernel_named("scalar");
    size_t dimensions = trial->dimensions;
    CoarseBlock *block =
        (CoarseBlock *) place(buffers[1], coarse_block_size(dimensions) / sizeof(float), true);
    size_t fine_size = fine_code_size(dimensions);
    char *fine = (char *) place(buffers[3], BLOCK_VECTORS * fine_size / sizeof(float), true);
    bool is_close = draw == random_unit && dimensions > FEW_DIMENSIONS;
    float sign = random_sign();
    float products[BLOCK_VECTORS];
    CodeQuery query;

    for (size_t i = 0; i < BLOCK_VECTORS; i++)
        draw_unit_vector(vectors[i], dimensions, draw);
    draw_unit_vector(axis, dimensions, random_unit);
    for (size_t i = 0; i < dimensions && kind != ANY_AXIS; i++)
        axis[i] = kind == NO_AXIS ? 0 : vectors[0][i];
    code_query_set(&query, vectors[0], axis, dimensions, sign);
    for (size_t i = 0; i < BLOCK_VECTORS; i++)
    {
        codes_set(block, i, (FineCode *) (fine + i * fine_size), vectors[i], axis, dimensions);
        products[i] = sign * kernel->dot(vectors[0], vectors[i], dimensions);
    }

    Level levels[BLOCK_VECTORS], references[BLOCK_VECTORS];
    Level highest, unused, largest = 0;

    const int32_t numbers[] = {0, 1, 3, 8, 9, 14, 15};
    size_t count = sizeof(numbers) / sizeof(numbers[0]);

    kernel->fine_levels(&query, (FineCode *) fine, numbers, count, levels);
    reference->fine_levels(&query, (FineCode *) fine, numbers, count, references);
    for (size_t i = 0; i < count; i++)
        check_level(trial, levels[i], references[i], products[numbers[i]],
                    is_close ? FINE_MARGIN : 2);

    kernel->coarse_levels(&query, block, 1, levels, &highest);
    reference->coarse_levels(&query, block, 1, references, &unused);
    for (size_t i = 0; i < BLOCK_VECTORS; i++)
    {
        check_level(trial, levels[i], references[i], products[i], is_close ? COARSE_MARGIN : 2);
        require(trial, (levels_reaching(levels, levels[3]) >> i & 1) == (levels[i] >= levels[3]),
                "the levels that reach one are found", levels[i], levels[3]);
        largest = levels[i] > largest ? levels[i] : largest;
    }
    require(trial, highest == largest, "the highest level is found", highest, largest);
}

static float
random_one(void)
{
    return 1;
}

/* If all coordinates are equal, all get a large code: the worst case for overflow. */
static void
check_code_dimensions(const Kernel *kernel, size_t dimensions, const GuardedBuffer buffers[4])
{
    float (*const draws[])(void) = {random_unit, random_any_magnitude, random_sign,
                                    random_mostly_zero, random_one};
    const Trial trial = {.kernel = kernel, .dimensions = dimensions};

    for (size_t i = 0; i < sizeof(draws) / sizeof(draws[0]); i++)
        for (Axis axis = 0; axis < AXES; axis++)
            check_codes(&trial, draws[i], axis, buffers);
}

static void
check_kernel(const Kernel *kernel)
{
    const GuardedBuffer buffers[4] = {
        guarded_buffer(MAX_DIMENSIONS),
        guarded_buffer(MAX_BATCH * MAX_DIMENSIONS),
        guarded_buffer(MAX_BATCH),
        guarded_buffer(BLOCK_VECTORS * fine_code_size(MAX_DIMENSIONS) / sizeof(float)),
    };

    for (size_t dimensions = 0; dimensions <= DENSE_DIMENSIONS; dimensions++)
        check_dimensions(kernel, dimensions, buffers);
    for (size_t i = 0; i < sizeof(large_dimensions) / sizeof(large_dimensions[0]); i++)
    {
        check_dimensions(kernel, large_dimensions[i], buffers);
        check_code_dimensions(kernel, large_dimensions[i], buffers);
    }
    for (size_t dimensions = 1; dimensions <= DENSE_DIMENSIONS; dimensions++)
        check_code_dimensions(kernel, dimensions, buffers);
}

int
main(int argc, char **argv)
{
    if (argc != 2)
    {
        fprintf(stderr, "usage: %s NAME | --best\n", argv[0]);
        return EXIT_FAILURE;
    }
    if (strcmp(argv[1], "--best") == 0)
    {
        puts(kernel_best()->name);
        return EXIT_SUCCESS;
    }

    const Kernel *kernel = kernel_named(argv[1]);

    if (kernel == NULL)
        return EXIT_UNAVAILABLE;
    check_kernel(kernel);
    printf("%s passed\n", kernel->name);
    return EXIT_SUCCESS;
}
