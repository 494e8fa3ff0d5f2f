/*
 * One thread's time on a CPU, by its context switches, against what its clock samples weigh. Where
 * the kernel may not be sampled, the difference is what its wall time would otherwise lack.
 */
#ifndef STACKTOP_COLLECT_WAITS_RUNNING_TIME_H
#define STACKTOP_COLLECT_WAITS_RUNNING_TIME_H

#include <stdbool.h>
#include <stdint.h>

/* Starts zeroed, which is off the CPU. */
struct run_account {
    uint64_t since;  /* on a CPU since then, or 0 */
    int64_t balance; /* time on a CPU that no sample has claimed; negative if they are ahead */
    uint64_t period; /* of its latest sample */
};

/* The thread is on a CPU at `time`, if it was not already. */
void run_account_start(struct run_account *account, uint64_t time);

/* The thread leaves its CPU at `time`. */
void run_account_stop(struct run_account *account, uint64_t time);

/* Notes a clock sample of this weight. */
void run_account_sample(struct run_account *account, uint64_t time, uint64_t weight);

/* Takes out the unclaimed time up to `time`. Unless `is_last`, it leaves what samples may claim. */
uint64_t run_account_settle(struct run_account *account, uint64_t time, bool is_last);

#endif
