/* What the files behind ingest.h share. */
#ifndef STACKTOP_INGEST_INGEST_INTERNAL_H
#define STACKTOP_INGEST_INGEST_INTERNAL_H

#include "ingest/cuts.h"
#include "ingest/ingest.h"
#include "process/kernel_code.h"

struct ingest_event {
    struct perf_layout layout;
    uint64_t period; /* for samples that do not carry theirs */
    event_id stream_event;
    struct ingest_handler *handler;
};

struct ingest {
    struct emitter *emitter;
    struct ingest_hooks *hooks;
    bool is_live;
    uint64_t clock_offset;   /* records ignore our time namespace, so this is added; it may wrap */
    const struct arch *arch; /* of the kernel; NULL if we cannot unwind it */

    VEC(struct ingest_event *) events;
    struct registry event_of_id;
    struct perf_layout common_layout; /* the first event's; all agree on where the id is */

    struct tasks tasks;
    struct kernel_code kernel;
    uint64_t latest;   /* the time of the newest record */
    uint64_t swept_at; /* on the records' clock */
    uint64_t checked_at;

    struct unwinder unwinder;
    struct runtimes runtimes;
    struct call_chain chain;
    struct cut_tally cuts;
    bool met_unjudged_stack;

    /* Successive stacks share most of their callers, so the last one is kept, root first. */
    VEC(struct code_place) last_places;
    VEC(stack_id) last_stacks;
    bool last_was_truncated;
    uint32_t last_epoch;
};

#endif
