/*
 * The CPU time of one stretch of the session's work after another, parallel workers included.
 *
 * Reading the CPU clock twice would cost a look-up by key 2%. So in a quick succession of brief
 * stretches only some are measured, and the others are taken to be on a CPU for the same share of
 * their time. A stretch that turns out long is always read at its end.
 */
#ifndef SQLDI_STOPWATCH_H
#define SQLDI_STOPWATCH_H

extern void stopwatch_start(void);

/* In nanoseconds. */
extern int64 stopwatch_stop(void);

#endif
