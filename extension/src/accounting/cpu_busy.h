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
 * Reads the figures of the control group whose quota limits this process, or else the machine's.
 * `root` is the directory that holds proc/ and sys/. Returns false if they cannot be read.
 */
extern bool cpu_busy_read(const char *root, CpuBusy *busy);

#endif
