/*
 * The CPU time that no sample reached. Each thread and process has an account, which is credited
 * with the time that it ran and debited with the weights of its samples. What the whole target
 * lacks, beyond chance, goes out as MARKER_NOT_SAMPLED under those that lack it.
 */
#ifndef STACKTOP_COLLECT_UNSAMPLED_H
#define STACKTOP_COLLECT_UNSAMPLED_H

#include "ingest/ingest.h"

struct unsampled;

/*
 * Accounts for the samples of `clock`, from `since` on. With `is_random`, their sum may stray from
 * the truth as that of timers on whole CPUs does. The ingest and emitter are borrowed.
 */
struct unsampled *unsampled_new(struct ingest *ingest, struct emitter *emitter, event_id clock,
                                bool is_random, uint64_t since);

/* Releases everything, without emitting. Accepts NULL. */
void unsampled_free(struct unsampled *unsampled);

/* Takes any record; the clock's samples and exits matter. */
void unsampled_see(struct unsampled *unsampled, const struct perf_record *record);

/* Credits a thread or, if `tid` is 0, the threads of a process that have gone. */
void unsampled_credit(struct unsampled *unsampled, uint32_t pid, uint32_t tid, int64_t time);

/*
 * Ends a round of credits from /proc, which knows nothing of tasks that have gone: their accounts
 * pass to their processes and parents. `rest` is the target's time beyond those credits.
 */
void unsampled_inherit(struct unsampled *unsampled, int64_t rest);

/* Emits what is lacking, spread over the time since the previous call. */
void unsampled_settle(struct unsampled *unsampled, uint64_t time);

/* Empties the accounts, as when the credits start to come from another source. */
void unsampled_forget(struct unsampled *unsampled);

#endif
