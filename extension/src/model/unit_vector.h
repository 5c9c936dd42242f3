/* Scaling to length 1. No kernel takes part, so every route to a vector gives the same bits. */
#ifndef SQLDI_UNIT_VECTOR_H
#define SQLDI_UNIT_VECTOR_H

/* False if the length is zero or not finite. The two arrays may be the same. */
extern bool unit_vector(const float *vector, int dimensions, float *unit);

/* The direction of the mean of at least one unit vector. False if they cancel out. */
extern bool unit_mean(const float *const *units, int count, int dimensions, float *mean);

#endif
