/*
 * Measures the CPU time of consecutive stretches of a session's work, parallel workers included.
 *
 * Reading the CPU clock twice would slow a query by primary key by 2%. So when brief stretches
 * follow each other quickly, only some are measured. The others are assumed to spend the same share
 * of their elapsed time on a CPU. A stretch that turns out to be long is always measured.
 */
#ifndef SQLDI_STOPWATCH_H
#define SQLDI_STOPWATCH_H

extern void stopwatch_start(void);

/* Returns the CPU time since stopwatch_start, in nanoseconds. */
extern int64 stopwatch_stop(void);

#endif
