#include "postgres.h"

#include <limits.h>

#include "utils/guc.h"

#include "settings.h"

#define KERNEL_AUTO 0

/* Each value is its own index. */
static const struct config_enum_entry kernel_choices[] = {
    {"auto", KERNEL_AUTO, false}, {"scalar", 1, false}, {"avx2", 2, false},
    {"avx512", 3, false},         {"neon", 4, false},   {NULL, 0, false},
};

#define DEFAULT_CACHE_KILOBYTES (1024 * 1024)

static int kernel_choice = KERNEL_AUTO;
static int cache_kilobytes = DEFAULT_CACHE_KILOBYTES;
static bool enable_ranked_scan = true;
bool settings_track_accounting = true;

int64
settings_cache_bytes(void)
{
    return (int64) cache_kilobytes * 1024;
}

bool
settings_allow_ranked_scan(void)
{
    return enable_ranked_scan;
}

static const Kernel *
kernel_for(int choice)
{
    return choice == KERNEL_AUTO ? kernel_best() : kernel_named(kernel_choices[choice].name);
}

const Kernel *
settings_kernel(void)
{
    return kernel_for(kernel_choice);
}

static bool
check_kernel(int *choice, void **extra, GucSource source)
{
    if (kernel_for(*choice) != NULL)
        return true;
    GUC_check_errdetail("This CPU cannot run the %s kernel.", kernel_choices[*choice].name);
    GUC_check_errhint("Use auto, which picks %s here.", kernel_best()->name);
    return false;
}

static const char *
show_kernel(void)
{
    return settings_kernel()->name;
}

void
settings_define(void)
{
    DefineCustomEnumVariable("sqldi.kernel", "The instruction set that computes scores.",
                             "auto picks the fastest that the CPU has; SHOW gives the one in use.",
                             &kernel_choice, KERNEL_AUTO, kernel_choices, PGC_USERSET, 0,
                             check_kernel, NULL, show_kernel);
    DefineCustomIntVariable("sqldi.cache_size", "The most shared memory that models may take.",
                            "It is allocated as models are used. 0 switches the cache off.",
                            &cache_kilobytes, DEFAULT_CACHE_KILOBYTES, 0, MAX_KILOBYTES, PGC_SUSET,
                            GUC_UNIT_KB, NULL, NULL, NULL);
    DefineCustomBoolVariable("sqldi.enable_ranked_scan",
                             "Enables the planner's use of ranked scans.", NULL,
                             &enable_ranked_scan, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
    DefineCustomBoolVariable("sqldi.track_accounting",
                             "Counts CPU time, timeouts, plans and AI calls for sqldi_perf.",
                             "It needs the library to be preloaded.", &settings_track_accounting,
                             true, PGC_SUSET, 0, NULL, NULL, NULL);
    MarkGUCPrefixReserved("sqldi");
}
