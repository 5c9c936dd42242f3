#include "postgres.h"

#include "fmgr.h"
#include "parser/parse_func.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "version.h"

static int library_version = SCHEMA_VERSION;

/* An upgrade replaces functions, so a match is trusted only until some function has changed. */
static uint64 function_changes = 1;
static uint64 changes_at_last_match;

static void
count_function_change(Datum unused, int cache, uint32 hash)
{
    function_changes++;
}

void
version_define(void)
{
    DefineCustomIntVariable("sqldi.library_version",
                            "The value of sqldi.schema_version() that the loaded library needs.",
                            NULL, &library_version, SCHEMA_VERSION, SCHEMA_VERSION, SCHEMA_VERSION,
                            PGC_INTERNAL, GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE, NULL, NULL,
                            NULL);
    CacheRegisterSyscacheCallback(PROCOID, count_function_change, (Datum) 0);
}

void
version_require_match(void)
{
    uint64 changes = function_changes;

    if (changes == changes_at_last_match)
        return;

    List *name = list_make2(makeString("sqldi"), makeString("schema_version"));
    int found = DatumGetInt32(OidFunctionCall0(LookupFuncName(name, 0, NULL, false)));

    if (found != SCHEMA_VERSION)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("this database has version %d of sqldi's catalog, and the loaded library "
                       "reads version %d",
                       found, SCHEMA_VERSION),
                found < SCHEMA_VERSION
                    ? errhint("As a superuser, run \"sqldi upgrade\" on this database.")
                    : errhint("Connect again. If that does not help, run the newer release's "
                              "\"sqldi install\" on this server, and restart it."));
    changes_at_last_match = changes;
}
