/* Counts the errors that reach the server's log as lock or statement timeouts. */
#ifndef SQLDI_TIMEOUTS_H
#define SQLDI_TIMEOUTS_H

extern void timeouts_watch(void);

/* Moves this session's counts to shared memory. Safe while a transaction aborts. */
extern void timeouts_flush(void);

#endif
