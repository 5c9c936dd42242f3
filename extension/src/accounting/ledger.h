/*
 * A fixed number of accounts in shared memory. A key hashes to a page of 16 accounts, and on a full
 * page a new key takes the place of the one that was used longest ago.
 *
 * Nothing here allocates or raises an error, so it may be used while a transaction aborts.
 */
#ifndef SQLDI_LEDGER_H
#define SQLDI_LEDGER_H

#include "datatype/timestamp.h"
#include "port/atomics.h"
#include "storage/spin.h"

#define ACCOUNTS_PER_PAGE 16
#define COUNTERS_PER_ACCOUNT 5

typedef struct AccountKey
{
    Oid database; /* invalid in a free account */
    Oid role;
    int64 subject;
} AccountKey;

typedef struct Account
{
    AccountKey key;
    pg_atomic_uint64 last_used_at;
    pg_atomic_uint64 counters[COUNTERS_PER_ACCOUNT];
    TimestampTz opened_at;
    TimestampTz complete_since; /* no account with this key was evicted after this time */
} Account;

typedef struct LedgerPage
{
    slock_t lock; /* held to give an account a key, and to copy accounts */
    TimestampTz complete_since;
    Account accounts[ACCOUNTS_PER_PAGE];
} LedgerPage;

typedef struct Ledger
{
    LedgerPage *pages;
    uint32 page_count; /* a power of two */
} Ledger;

extern void ledger_initialize(Ledger ledger);

/* Finds or opens the account. Use it at once: it may be evicted later. */
extern Account *ledger_account(Ledger ledger, AccountKey key);

/* A copy of the account, or one of zeros if there is none. */
extern Account ledger_look_up(Ledger ledger, AccountKey key);

/* Copies all accounts into the current memory context. Only this function allocates. */
extern Account *ledger_copy(Ledger ledger, int *count);

static inline void
account_add(Account *account, int counter, int64 amount)
{
    if (amount > 0)
        pg_atomic_fetch_add_u64(&account->counters[counter], amount);
}

static inline int64
account_get(Account *account, int counter)
{
    return (int64) pg_atomic_read_u64(&account->counters[counter]);
}

static inline void
account_set(Account *account, int counter, int64 value)
{
    pg_atomic_write_u64(&account->counters[counter], value);
}

#endif
