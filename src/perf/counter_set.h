/* Events that are counted, not sampled, on a whole target. */
#ifndef STACKTOP_PERF_COUNTER_SET_H
#define STACKTOP_PERF_COUNTER_SET_H

#include "perf/counter_places.h"
#include "perf/counter_scale.h"
#include "perf/events/spec.h"

struct counter {
    const struct event_spec *spec;
    enum counter_state state; /* whether it could be opened */
    bool misses_kernel;       /* for want of privileges, it counts only what user code causes */
    struct descriptor_list places;
};

/* Starts zeroed. */
struct counter_set {
    VEC(struct counter) counters; /* one for each event, in order */
    bool is_unscaled;
};

/* The readings of a set at one moment. A zeroed one stands for the start; VEC_FREE releases one. */
typedef VEC(struct counter_reading) counter_mark;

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
