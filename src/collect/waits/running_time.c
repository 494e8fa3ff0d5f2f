#include "collect/waits/running_time.h"

#include "base/attributes.h"
#include "base/clock.h"

/* Each CPU that the thread has run on holds a part of a period that is yet to be sampled. */
enum {
    PERIODS_PENDING = 2
};

void run_account_start(struct run_account *account, uint64_t time)
{
    if (account->since == 0)
        account->since = time;
}

static void advance(struct run_account *account, uint64_t time)
{
    if (account->since == 0 || time <= account->since)
        return;
    account->balance += (int64_t)(time - account->since);
    account->since = time;
}

void run_account_stop(struct run_account *account, uint64_t time)
{
    advance(account, time);
    account->since = 0;
}

void run_account_sample(struct run_account *account, uint64_t time, uint64_t weight)
{
    run_account_start(account, time);
    account->balance -= (int64_t)weight;
    account->period = weight;
}

uint64_t run_account_settle(struct run_account *account, uint64_t time, bool is_last)
{
    advance(account, time);
    uint64_t pending = is_last ? 0 : PERIODS_PENDING * MAX(account->period, MILLISECOND);
    if (account->balance <= (int64_t)pending)
        return 0;
    uint64_t unclaimed = (uint64_t)account->balance - pending;
    account->balance = (int64_t)pending;
    return unclaimed;
}
