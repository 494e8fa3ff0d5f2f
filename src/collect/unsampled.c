#include "collect/unsampled.h"

#include "base/clock.h"

#include <math.h>

#define MEMORY (10 * SECOND)         /* old evidence, and old noise, fade over this time */
#define LEAST_LACK (5 * MILLISECOND) /* an exec and an exit take about this */
#define PIECE (10 * MILLISECOND)     /* the spacing of what is emitted, for timelines and ranges */

enum {
    PERIODS_PENDING = 2, /* a running timer has always begun a period that it has yet to report */
    DEVIATIONS = 3,
    LEAST_FRACTION = 50, /* of the sampled time; interrupts and the clocks' drift stay below it */
    ROUNDS_TO_REAP = 2   /* a child's last time shows only once its parent has waited for it */
};

struct account {
    struct process *process;
    struct thread *thread; /* NULL in that of the process */
    size_t index;
    double balance; /* negative if the samples are ahead */
    bool was_credited;
};

/* Sums that fade, from which a real lack is told from chance. */
struct evidence {
    double used;
    double sampled;
    double variance; /* of `sampled`, if every sample were a matter of chance */
};

struct unsampled {
    struct ingest *ingest;
    struct emitter *emitter;
    event_id clock;
    bool is_random;
    struct task_slot slot; /* of struct account, on threads and processes */
    VEC(struct account *) accounts;
    struct evidence evidence;
    uint64_t period; /* of the latest sample */
    uint64_t settled;

    double estate; /* the balance of processes that have gone */
    uint32_t heir; /* the process that gets it: the parent of the latest of them */
    uint32_t rounds_to_reap;
};

static struct task_states *states_of(struct process *process, struct thread *thread)
{
    return thread ? &thread->states : &process->states;
}

static struct account *account_of(struct unsampled *unsampled, struct process *process,
                                  struct thread *thread)
{
    struct account *account = task_state(states_of(process, thread), &unsampled->slot);
    if (account)
        return account;
    account = xmalloc(sizeof *account);
    *account = (struct account){process, thread, unsampled->accounts.count};
    VEC_PUSH(&unsampled->accounts, account);
    task_set_state(states_of(process, thread), &unsampled->slot, account);
    return account;
}

static struct account *find_account(struct unsampled *unsampled, uint32_t pid, uint32_t tid)
{
    struct thread *thread = tasks_find(ingest_tasks(unsampled->ingest), pid, tid ? tid : pid);
    return account_of(unsampled, thread->process, tid ? thread : NULL);
}

static void close_account(struct task_slot *slot, void *state)
{
    struct unsampled *unsampled = CONTAINER_OF(slot, struct unsampled, slot);
    struct account *account = state;
    struct account *last = unsampled->accounts.items[--unsampled->accounts.count];
    unsampled->accounts.items[last->index = account->index] = last;
    struct account *above = task_state(&account->process->states, slot);
    if (account->thread && above)
        above->balance += account->balance;
    else
        unsampled->estate += account->balance;
    free(account);
}

struct unsampled *unsampled_new(struct ingest *ingest, struct emitter *emitter, event_id clock,
                                bool is_random, uint64_t since)
{
    struct unsampled *unsampled = xmalloc(sizeof *unsampled);
    *unsampled = (struct unsampled){
        ingest, emitter, clock, is_random, .slot = {close_account}, .settled = since};
    return unsampled;
}

void unsampled_forget(struct unsampled *unsampled)
{
    tasks_release_slot(ingest_tasks(unsampled->ingest), &unsampled->slot);
    unsampled->estate = 0;
    unsampled->evidence = (struct evidence){0};
}

void unsampled_free(struct unsampled *unsampled)
{
    if (!unsampled)
        return;
    unsampled_forget(unsampled);
    VEC_FREE(&unsampled->accounts);
    free(unsampled);
}

static void see_exit(struct unsampled *unsampled, const struct perf_record *record)
{
    if (record->pid != record->tid)
        return;
    bool knows_parent = tasks_known_thread(ingest_tasks(unsampled->ingest), record->other.pid);
    unsampled->heir = knows_parent ? record->other.pid : record->pid;
    unsampled->rounds_to_reap = ROUNDS_TO_REAP;
}

void unsampled_see(struct unsampled *unsampled, const struct perf_record *record)
{
    if (record->type == PERF_RECORD_EXIT)
        see_exit(unsampled, record);
    if (record->type != PERF_RECORD_SAMPLE ||
        ingest_event_of(unsampled->ingest, record) != unsampled->clock)
        return;
    double weight = (double)record->sample.period;
    /* A thread that has been reaped, but still runs, has no number. */
    if (record->tid == 0 || record->tid == UINT32_MAX)
        unsampled->estate -= weight;
    else
        find_account(unsampled, record->pid, record->tid)->balance -= weight;
    unsampled->evidence.sampled += weight;
    unsampled->evidence.variance += weight * weight;
    unsampled->period = record->sample.period;
}

void unsampled_credit(struct unsampled *unsampled, uint32_t pid, uint32_t tid, int64_t time)
{
    struct account *account = find_account(unsampled, pid, tid);
    account->balance += (double)time;
    account->was_credited = true;
    unsampled->evidence.used += (double)time;
}

static bool has_gone(struct unsampled *unsampled, const struct account *account)
{
    const struct thread *thread =
        account->thread
            ? account->thread
            : tasks_known_thread(ingest_tasks(unsampled->ingest), account->process->pid);
    return !account->was_credited && (!thread || thread->has_exited);
}

void unsampled_inherit(struct unsampled *unsampled, int64_t rest)
{
    /* Where no process has ended, the rest is what a hypervisor took, and nobody's CPU time. */
    if (unsampled->rounds_to_reap > 0) {
        unsampled->rounds_to_reap--;
        unsampled->estate += (double)rest;
        unsampled->evidence.used += (double)rest;
    }
    /* The list grows meanwhile, by the accounts of processes. */
    for (size_t i = 0; i < unsampled->accounts.count; i++) {
        struct account *account = unsampled->accounts.items[i];
        if (account->thread && has_gone(unsampled, account)) {
            account_of(unsampled, account->process, NULL)->balance += account->balance;
            account->balance = 0;
        }
    }
    VEC_EACH (each, &unsampled->accounts) {
        if (!(*each)->thread && has_gone(unsampled, *each)) {
            unsampled->estate += (*each)->balance;
            (*each)->balance = 0;
        }
        (*each)->was_credited = false;
    }
}

static bool is_beyond_chance(const struct unsampled *unsampled)
{
    const struct evidence *evidence = &unsampled->evidence;
    double chance = unsampled->is_random ? DEVIATIONS * sqrt(evidence->variance) : 0;
    double least = (double)(LEAST_LACK + PERIODS_PENDING * unsampled->period);
    return evidence->used - evidence->sampled >
           least + MAX(chance, evidence->sampled / LEAST_FRACTION);
}

static thread_id owner_of(struct unsampled *unsampled, const struct account *account)
{
    const struct process *process = account->process;
    if (account->thread)
        return ingest_thread(unsampled->ingest, process->pid, account->thread->tid);
    return emit_thread(unsampled->emitter, process_describe(process));
}

/* When within the span the time was used is unknown, so it goes out in even pieces. */
static void emit_spread(struct unsampled *unsampled, thread_id thread, uint64_t weight,
                        uint64_t span)
{
    struct emitter *emitter = unsampled->emitter;
    struct sample_record sample = {
        .event = unsampled->clock,
        .thread = thread,
        .stack = emit_stack(emitter, 0, emit_marker(emitter, MARKER_NOT_SAMPLED))};
    uint64_t pieces = MAX(MIN(span / PIECE, weight / MILLISECOND), 1);
    uint64_t step = span / pieces;
    sample.time = unsampled->settled + hash_pair(thread, unsampled->settled) % MAX(step, 1);
    for (; pieces > 0; pieces--, sample.time += step) {
        sample.weight = weight / pieces;
        weight -= sample.weight;
        emit_sample(emitter, sample);
    }
}

/* One thread's surplus offsets another's lack, or chance among many would add up to a bias. */
static void pay(struct unsampled *unsampled, uint64_t span)
{
    double net = unsampled->estate;
    double lacking = 0;
    VEC_EACH (each, &unsampled->accounts) {
        net += (*each)->balance;
        lacking += MAX((*each)->balance, 0);
    }
    if (net <= 0 || lacking <= 0)
        return;
    /* Naming a thread may read its process, and so change the list. */
    for (size_t i = 0; i < unsampled->accounts.count; i++) {
        struct account *account = unsampled->accounts.items[i];
        double share = account->balance * MIN(net / lacking, 1);
        if (share < MICROSECOND)
            continue;
        account->balance -= share;
        emit_spread(unsampled, owner_of(unsampled, account), (uint64_t)share, span);
    }
}

static void fade(struct unsampled *unsampled, uint64_t span)
{
    double kept = exp(-(double)span / MEMORY);
    unsampled->evidence.used *= kept;
    unsampled->evidence.sampled *= kept;
    unsampled->evidence.variance *= kept;
    unsampled->estate *= kept;
    VEC_EACH (each, &unsampled->accounts)
        (*each)->balance *= kept;
}

void unsampled_settle(struct unsampled *unsampled, uint64_t time)
{
    struct thread *heir = tasks_known_thread(ingest_tasks(unsampled->ingest), unsampled->heir);
    if (heir && unsampled->heir != 0) {
        account_of(unsampled, heir->process, NULL)->balance += unsampled->estate;
        unsampled->estate = 0;
    }
    uint64_t span = time - MIN(time, unsampled->settled);
    if (is_beyond_chance(unsampled))
        pay(unsampled, span);
    fade(unsampled, span);
    unsampled->settled += span;
}
