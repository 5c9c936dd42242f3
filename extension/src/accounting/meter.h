/*
 * Charges CPU time to top-level statements. The meter runs from a statement's first hook to its
 * last, and switches over if the client runs another statement in between, as it can with cursors.
 */
#ifndef SQLDI_METER_H
#define SQLDI_METER_H

/* Starts charging this statement. With the ID 0, only the database is charged. */
extern void meter_run_for(int64 query_id);

/* Stops the meter and counts a successful call. plan_id is 0 if the statement has no plan. */
extern void meter_complete(int64 query_id, int64 plan_id);

/* Stops the meter without counting a call. It is safe to call while a transaction aborts. */
extern void meter_stop(void);

#endif
