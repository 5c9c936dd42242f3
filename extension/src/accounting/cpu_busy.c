#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "accounting/cpu_busy.h"

#define LONGEST_LINE 1024

static FILE *
open_file(const char *root, const char *mount, const char *group, const char *name)
{
    char path[2 * LONGEST_LINE];
    int length = snprintf(path, sizeof(path), "%s/%s%s/%s", root, mount, group, name);

    return length < (int) sizeof(path) ? fopen(path, "re") : NULL;
}

/* Reads the numbers that follow a label at the start of a file, and closes it. */
static bool
read_numbers(FILE *file, const char *label, int count, double *numbers)
{
    if (file == NULL)
        return false;

    bool is_read = true;

    for (; is_read && *label != '\0'; label++)
        is_read = fgetc(file) == *label;
    for (int i = 0; is_read && i < count; i++)
        is_read = fscanf(file, "%lf", &numbers[i]) == 1;
    fclose(file);
    return is_read;
}

static bool
read_machine(const char *root, CpuBusy *busy)
{
    FILE *file = open_file(root, "proc", "", "stat");
    char line[LONGEST_LINE];
    double user, nice, system, irq, softirq;

    *busy = (CpuBusy){NAN, 0};
    if (file == NULL)
        return false;
    while (fgets(line, sizeof(line), file) != NULL && strncmp(line, "cpu", 3) == 0)
    {
        if (isdigit((unsigned char) line[3]))
            busy->cpus++;
        else if (sscanf(line, "cpu %lf %lf %lf %*f %*f %lf %lf", &user, &nice, &system, &irq,
                        &softirq) == 5)
            busy->seconds = (user + nice + system + irq + softirq) / sysconf(_SC_CLK_TCK);
    }
    fclose(file);
    return busy->cpus > 0 && !isnan(busy->seconds);
}

/* These two read a control group of version 2 or 1, and return false if it has no CPU quota. */
static bool
read_group_v2(const char *root, const char *group, CpuBusy *busy)
{
    const char *mount = "sys/fs/cgroup";
    double limit[2], used;

    if (!read_numbers(open_file(root, mount, group, "cpu.max"), "", 2, limit) ||
        !read_numbers(open_file(root, mount, group, "cpu.stat"), "usage_usec", 1, &used))
        return false;
    *busy = (CpuBusy){used / 1e6, limit[0] / limit[1]};
    return busy->cpus > 0;
}

static bool
read_group_v1(const char *root, const char *group, CpuBusy *busy)
{
    const char *limits = "sys/fs/cgroup/cpu", *usage = "sys/fs/cgroup/cpuacct";
    double quota, period, used;

    if (!read_numbers(open_file(root, limits, group, "cpu.cfs_quota_us"), "", 1, &quota) ||
        !read_numbers(open_file(root, limits, group, "cpu.cfs_period_us"), "", 1, &period) ||
        !read_numbers(open_file(root, usage, group, "cpuacct.usage"), "", 1, &used))
        return false;
    *busy = (CpuBusy){used / 1e9, quota / period};
    return busy->cpus > 0;
}

/*
 * Looks for the tightest quota from the group up to the root. An ancestor may hold it, and a
 * container sees its own group as the root.
 */
static void
narrow_to_quota(const char *root, char *group, bool is_v2, CpuBusy *busy)
{
    for (char *end = group + strlen(group); end != NULL; end = strrchr(group, '/'))
    {
        CpuBusy limited;

        *end = '\0';
        if ((is_v2 ? read_group_v2 : read_group_v1)(root, group, &limited) &&
            limited.cpus <= busy->cpus)
            *busy = limited;
    }
}

bool
cpu_busy_read(const char *root, CpuBusy *busy)
{
    if (!read_machine(root, busy))
        return false;

    FILE *groups = open_file(root, "proc", "/self", "cgroup");
    char line[LONGEST_LINE];

    /* A line is ID:CONTROLLERS:GROUP, and version 2 names no controllers. */
    while (groups != NULL && fgets(line, sizeof(line), groups) != NULL)
    {
        char *group = strstr(line, ":/");

        if (group == NULL)
            continue;
        *group++ = '\0';
        group[strcspn(group, "\n")] = '\0';
        if (strcmp(line, "0:") == 0)
            narrow_to_quota(root, group, true, busy);
        else if (strstr(line, "cpuacct") != NULL)
            narrow_to_quota(root, group, false, busy);
    }
    if (groups != NULL)
        fclose(groups);
    return true;
}
