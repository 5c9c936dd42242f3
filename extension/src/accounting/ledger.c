#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "utils/timestamp.h"

#include "accounting/ledger.h"
#include "compatibility.h"

static void
clear(Account *account)
{
    account->key = (AccountKey){0};
    pg_atomic_init_u64(&account->last_used_at, 0);
    for (int i = 0; i < COUNTERS_PER_ACCOUNT; i++)
        pg_atomic_init_u64(&account->counters[i], 0);
}

void
ledger_initialize(Ledger ledger)
{
    TimestampTz now = GetCurrentTimestamp();

    for (LedgerPage *page = ledger.pages; page < ledger.pages + ledger.page_count; page++)
    {
        SpinLockInit(&page->lock);
        page->complete_since = now;
        for (int i = 0; i < ACCOUNTS_PER_PAGE; i++)
            clear(&page->accounts[i]);
    }
}

static LedgerPage *
page_of(Ledger ledger, AccountKey key)
{
    uint64 hash = murmurhash64(murmurhash64((uint64) key.database << 32 | key.role) ^ key.subject);

    return &ledger.pages[hash & (ledger.page_count - 1)];
}

static Account *
find(LedgerPage *page, AccountKey key)
{
    for (Account *account = page->accounts; account < page->accounts + ACCOUNTS_PER_PAGE; account++)
        if (account->key.subject == key.subject && account->key.database == key.database &&
            account->key.role == key.role)
            return account;
    return NULL;
}

static Account *
least_recently_used(LedgerPage *page)
{
    Account *oldest = page->accounts;

    for (Account *account = oldest; account < page->accounts + ACCOUNTS_PER_PAGE; account++)
        if (pg_atomic_read_u64(&account->last_used_at) < pg_atomic_read_u64(&oldest->last_used_at))
            oldest = account;
    return oldest;
}

static pg_noinline Account *
open_account(LedgerPage *page, AccountKey key)
{
    TimestampTz now = GetCurrentTimestamp();

    SpinLockAcquire(&page->lock);

    Account *account = find(page, key);

    if (account == NULL)
    {
        account = least_recently_used(page);
        if (OidIsValid(account->key.database))
            page->complete_since = now;
        clear(account);
        pg_atomic_write_u64(&account->last_used_at, now);
        account->opened_at = GetCurrentStatementStartTimestamp();
        account->complete_since = page->complete_since;
        pg_write_barrier();
        account->key = key;
    }
    SpinLockRelease(&page->lock);
    return account;
}

/*
 * Finding an existing account takes no lock, so busy sessions do not queue here. In return, if an
 * account is evicted just as it is used, that one amount is added to the account that replaces it.
 */
Account *
ledger_account(Ledger ledger, AccountKey key)
{
    LedgerPage *page = page_of(ledger, key);
    Account *account = find(page, key);
    uint64 now = GetCurrentStatementStartTimestamp();

    if (unlikely(account == NULL))
        return open_account(page, key);
    pg_read_barrier();
    if (pg_atomic_read_u64(&account->last_used_at) < now)
        pg_atomic_write_u64(&account->last_used_at, now);
    return account;
}

Account
ledger_look_up(Ledger ledger, AccountKey key)
{
    LedgerPage *page = page_of(ledger, key);

    SpinLockAcquire(&page->lock);

    Account *found = find(page, key);
    Account copy = found ? *found : (Account){.key = key, .complete_since = page->complete_since};

    SpinLockRelease(&page->lock);
    return copy;
}

Account *
ledger_copy(Ledger ledger, int *count)
{
    Account *copies = palloc_array(Account, ledger.page_count * ACCOUNTS_PER_PAGE);

    *count = 0;
    for (LedgerPage *page = ledger.pages; page < ledger.pages + ledger.page_count; page++)
    {
        SpinLockAcquire(&page->lock);
        for (int i = 0; i < ACCOUNTS_PER_PAGE && OidIsValid(page->accounts[i].key.database); i++)
            copies[(*count)++] = page->accounts[i];
        SpinLockRelease(&page->lock);
    }
    return copies;
}
