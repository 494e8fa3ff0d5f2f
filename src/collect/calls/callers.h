/*
 * The stacks of traced calls. A whole stack at every call would cost too much, so every call only
 * says from which site it came, and a thinned event brings stacks. Each call is then put on the
 * latest stack from its own thread and site: the weights add up to the calls, and are exact for
 * each site. A site without a stack gets the little that its calls show, marked as cut.
 */
#ifndef STACKTOP_COLLECT_CALLS_CALLERS_H
#define STACKTOP_COLLECT_CALLS_CALLERS_H

#include "ingest/ingest.h"

/* Starts zeroed but for the first three fields. */
struct caller_table {
    struct ingest *ingest;
    struct emitter *emitter;
    event_id event;
    bool keeps_kernel; /* the calls are in the kernel, so its frames are part of the story */

    struct map index; /* (site, tid) to a position in `sites`, from 1 */
    VEC(struct call_site) sites;
};

/* Asks in `attr` for what tells call sites apart, and with `return_address` for that too. */
void callers_ask_for_site(struct perf_event_attr *attr, bool return_address);

/* Asks for no more than callers_position() needs. */
void callers_ask_for_position(struct perf_event_attr *attr);

/* Where a sample that has those fields was taken. Unknown numbers are 0. */
struct call_position {
    uint64_t pc;
    uint64_t sp;
    /* These two hold only at a function's entry and exits. */
    uint64_t return_address;
    uint64_t frame; /* the stack pointer after the return */
};

/* Reads the position from a sample. */
struct call_position callers_position(const struct perf_sample *sample);

/* Tells call paths apart, by the stack's depth and the code addresses at its top. */
uint64_t callers_site(struct caller_table *table, const struct perf_record *record);

/* Takes a sample of the thinned event. It comes before the count of the same call. */
void callers_take_stack(struct caller_table *table, const struct perf_record *record,
                        uint64_t site);

/* Takes the stackless sample at the start of a call. */
void callers_take_entry(struct caller_table *table, const struct perf_record *record,
                        uint64_t site);

/* Counts a call from a site. Unless NULL, `leaf` is a kernel frame to add; it is borrowed. */
void callers_count(struct caller_table *table, const struct perf_record *record, uint64_t site,
                   const char *leaf);

/* Emits what was counted. Sites that lack a stack may wait a second for one. */
void callers_send(struct caller_table *table, uint64_t now);

/* Emits a thread's counts and forgets its stacks: it has exited or, with `lives`, exec'd. */
void callers_forget_thread(struct caller_table *table, uint32_t tid, bool lives);

/* Emits all that is left, and releases the memory. */
void callers_finish(struct caller_table *table);

#endif
