/* The library's entry point. */
#include "postgres.h"

#include "fmgr.h"

#include "accounting/hooks.h"
#include "functions/look_ahead.h"
#include "planner/hooks.h"
#include "settings.h"
#include "version.h"

PG_MODULE_MAGIC;

void
_PG_init(void)
{
    version_define();
    settings_define();
    planner_hooks_install();
    look_ahead_hook_install();
    accounting_hooks_install();
}
