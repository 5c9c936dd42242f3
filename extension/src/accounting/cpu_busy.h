/* How much CPU time the server's machine or container has used. It needs nothing of PostgreSQL. */
#ifndef SQLDI_CPU_BUSY_H
#define SQLDI_CPU_BUSY_H

#include <stdbool.h>

typedef struct CpuBusy
{
    double seconds;
    double cpus;
} CpuBusy;

/*
 * Of the control group whose quota binds this process, or else of the machine. `root` is the
 * directory that holds proc/ and sys/. False where the kernel does not tell.
 */
extern bool cpu_busy_read(const char *root, CpuBusy *busy);

#endif
