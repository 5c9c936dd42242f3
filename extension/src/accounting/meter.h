/*
 * Charges CPU time to top-level statements. The meter runs from a statement's first hook to its
 * last, unless another portal takes a turn in between.
 */
#ifndef SQLDI_METER_H
#define SQLDI_METER_H

/* From now on the session works for this statement. With the ID 0, only the database is charged. */
extern void meter_run_for(int64 query_id);

/* The statement has succeeded. plan_id is 0 if it has no plan. */
extern void meter_complete(int64 query_id, int64 plan_id);

/* Charges what has run up, without counting a call. Safe while a transaction aborts. */
extern void meter_stop(void);

#endif
