/* The inside of an event set, for the attachment that drives it. The two form one module. */
#ifndef STACKTOP_PERF_ATTACHMENT_INTERNAL_H
#define STACKTOP_PERF_ATTACHMENT_INTERNAL_H

#include "perf/event_set.h"
#include "perf/jitter.h"
#include "perf/throttle.h"

enum placement {
    ON_THREADS_AND_CPUS, /* a ring takes only the events of its CPU, so there is one for each pair
                          */
    ON_CPUS,
    ON_THREADS, /* writes nothing */
};

struct open_member {
    struct set_member wish;        /* with the attributes completed, and strings of its own */
    struct ingest_event *ingested; /* NULL until the first one is open; then `attr` is final */
    enum placement placement;
    struct jitter jitter; /* its mean is 0 unless this is a clock with a frequency */
    uint64_t lost;
    struct throttle throttle;
    bool was_evicted;
};

struct open_event {
    int descriptor;
    uint32_t member;
    uint32_t ring_plus_one; /* its position; 0 for none */
    uint64_t lost;
};

struct event_set {
    struct attachment *attachment;
    VEC(struct open_member) members;
    VEC(struct open_event) events;
    struct map member_of_id; /* to position + 1 */
    uint64_t taken;          /* samples */
    bool is_tracker;         /* runs from the first moment, whatever the delay */
    bool is_wanted;
    bool is_running;
    bool throttles_groups; /* since Linux 6.16 a group pauses as one, and only its leader says so */

    struct map covered;    /* the tids on which we opened events */
    uint64_t unsure_until; /* threads born up to then may not have inherited; 0 once settled */
    struct pid_list unsure;
    bool may_double;   /* some thread may have both an event of its own and an inherited one */
    struct map source; /* (thread and CPU, member) to the one event that is believed there */
};

/* Opens and enables the set that reports threads and mappings. */
struct event_set *event_set_open_tracker(struct attachment *attachment, struct error *error);

/* Starts an enabled set, if the time for that has come. */
void event_set_resume(struct event_set *set);

/* After a drain: opens the events on threads that were born while the set was being opened. */
void event_set_settle(struct event_set *set);

/* Sees a record before all others, and weighs it. False if it is the twin of another event's. */
bool event_set_admit(struct event_set *set, struct perf_record *record);

/* Opens the set on a CPU that has come online. A ring that `is_new` has no events yet. */
bool event_set_cover_cpu(struct event_set *set, const struct cpu_ring *ring, bool is_new,
                         struct error *error);

/* Asks the kernel what the overflowed rings lost, and reports it. True if anything new was. */
bool event_set_count_losses(struct event_set *set);

/* Reports the samples missed through throttling. */
void event_set_report_throttling(struct event_set *set);

/* Warns of each pinned event that has lost its place on the hardware, of which no record tells. */
void event_set_report_evictions(struct event_set *set);

#endif
