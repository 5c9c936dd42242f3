#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "model/unit_vector.h"

/* Independent sums, so that the additions need not wait for each other. */
#define LANES 8

bool
unit_vector(const float *vector, int dimensions, float *unit)
{
    double squares[LANES] = {0};
    double total = 0;
    int i = 0;

    for (; i + LANES <= dimensions; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            squares[lane] += (double) vector[i + lane] * vector[i + lane];
    for (; i < dimensions; i++)
        total += (double) vector[i] * vector[i];
    for (int lane = 0; lane < LANES; lane++)
        total += squares[lane];
    if (!(total > 0 && isfinite(total)))
        return false;

    double scale = 1 / sqrt(total);

    for (i = 0; i < dimensions; i++)
        unit[i] = (float) (vector[i] * scale);
    return true;
}

bool
unit_mean(const float *const *units, int count, int dimensions, float *mean)
{
    if (count == 1)
    {
        memcpy(mean, units[0], dimensions * sizeof(float));
        return true;
    }
    for (int i = 0; i < dimensions; i++)
    {
        double sum = 0;

        CHECK_FOR_INTERRUPTS();
        for (int member = 0; member < count; member++)
            sum += units[member][i];
        mean[i] = (float) sum;
    }
    return unit_vector(mean, dimensions, mean);
}
