/* The two clocks, in nanoseconds. */
#ifndef SQLDI_CLOCKS_H
#define SQLDI_CLOCKS_H

#include "portability/instr_time.h"

typedef struct Times
{
    int64 elapsed;
    int64 cpu;
} Times;

static inline int64
elapsed_clock(void)
{
    instr_time now;

    INSTR_TIME_SET_CURRENT(now);
    return INSTR_TIME_GET_NANOSEC(now);
}

/* The CPU time of this process. It takes a system call, but is cheaper and finer than getrusage. */
static inline int64
own_cpu_clock(void)
{
    struct timespec now = {0};

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

#endif
