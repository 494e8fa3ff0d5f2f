/* Events that are counted, not sampled, on a whole target. */
#ifndef STACKTOP_PERF_COUNTER_SET_H
#define STACKTOP_PERF_COUNTER_SET_H

#include "perf/events/spec.h"
#include "perf/target.h"

/* As read() gives it. Times are nanoseconds. */
struct counter_reading {
    uint64_t value;
    uint64_t enabled; /* how long it should have counted */
    uint64_t running; /* how long it did */
};

enum counter_state {
    COUNTER_COUNTED,
    COUNTER_NOT_COUNTED, /* the hardware never had room for it, or evicted a pinned one */
    COUNTER_NOT_SUPPORTED,
    COUNTER_NOT_PERMITTED,
};

/* Starts zeroed: a count of nothing. */
struct counter_value {
    enum counter_state state;
    struct counter_reading sum; /* with the value scaled to all of the time enabled */
};

/* Adds the rise of one thread's or CPU's counter between two readings. Sums saturate. */
void counter_value_add(struct counter_value *value, struct counter_reading before,
                       struct counter_reading after);

/* The share of the time in which it was really counted, from 0 to 1. */
double counter_running_share(const struct counter_value *value);

struct descriptor_list {
    VEC(int) descriptors;
};

/* Closes the descriptors that are not negative, and leaves the list empty. Keeps errno. */
void descriptor_list_close(struct descriptor_list *list);

struct counted_event {
    const struct event_spec *spec;
    enum counter_state state; /* whether it could be opened */
    bool misses_kernel;       /* for want of privileges, it counts only what user code causes */
    struct descriptor_list places;
};

/* Starts zeroed. */
struct counter_set {
    VEC(struct counted_event) counters; /* one for each event, in order */
    bool is_unscaled;
};

/* The readings of a set at one moment. A zeroed one stands for the start; VEC_FREE releases one. */
typedef VEC(struct counter_reading) counter_mark;

/* At how many places a set would be opened now: each takes a descriptor for every event. */
size_t counter_places_count(struct target *target);

/*
 * Starts counting: at once, or with `at_exec` when a held command execs. The events are borrowed.
 * One that the machine lacks or forbids is no failure, but has that state. Close the set anyway.
 */
bool counter_set_open(struct counter_set *set, const struct event_list *events,
                      struct target *target, bool at_exec, struct error *error);

/* Reads all the counters. */
void counter_set_read(const struct counter_set *set, counter_mark *mark);

/* Fills `values`, one for each event, with what was counted between two marks. */
void counter_set_between(const struct counter_set *set, const counter_mark *from,
                         const counter_mark *to, struct counter_value *values);

/* Closes the counters and leaves the set empty. */
void counter_set_close(struct counter_set *set);

/* Whether an event can be counted on a process of our own. */
enum counter_state counter_try(const struct event_spec *spec);

#endif
