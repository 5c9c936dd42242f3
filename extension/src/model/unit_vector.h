/*
 * Scales vectors to length 1. It uses no SIMD kernel, so a vector has the same bits on every CPU,
 * whether it comes from the cache or from its table.
 */
#ifndef SQLDI_UNIT_VECTOR_H
#define SQLDI_UNIT_VECTOR_H

/* False if the length is zero or not finite. The two arrays may be the same. */
extern bool unit_vector(const float *vector, int dimensions, float *unit);

/* The direction of the mean of at least one unit vector. False if they cancel out. */
extern bool unit_mean(const float *const *units, int count, int dimensions, float *mean);

#endif
