/*
 * Decides at the end of a transaction what becomes of the models of the tables that it dropped.
 *
 * A deferred trigger would not do. SET CONSTRAINTS can fire it early, and while it is pending the
 * extension cannot be dropped, as pg_restore --clean --single-transaction does.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

/* The function through which this transaction asked, if it has, and the role that called it. */
static Oid asking_function = InvalidOid;
static Oid asking_role = InvalidOid;

/* If this fails, the transaction's abort restores the user and the snapshots. */
static void
settle_drops(void)
{
    Oid user;
    int context;

    GetUserIdAndSecContext(&user, &context);
    SetUserIdAndSecContext(asking_role, context | SECURITY_LOCAL_USERID_CHANGE);
    PushActiveSnapshot(GetTransactionSnapshot());
    SPI_connect();
    SPI_execute("SELECT sqldi._settle_drops()", false, 0);
    SPI_finish();
    PopActiveSnapshot();
    SetUserIdAndSecContext(user, context);
}

static void
on_transaction(XactEvent event, void *unused)
{
    Oid function = asking_function;

    asking_function = InvalidOid;
    /* The transaction may have dropped the extension too. */
    if (OidIsValid(function) &&
        (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) &&
        SearchSysCacheExists1(PROCOID, ObjectIdGetDatum(function)))
        settle_drops();
}

PG_FUNCTION_INFO_V1(sqldi_settle_drops_at_commit);

Datum
sqldi_settle_drops_at_commit(PG_FUNCTION_ARGS)
{
    static bool is_registered = false;

    if (!is_registered)
        RegisterXactCallback(on_transaction, NULL);
    is_registered = true;
    asking_function = fcinfo->flinfo->fn_oid;
    asking_role = GetUserId();
    PG_RETURN_VOID();
}
