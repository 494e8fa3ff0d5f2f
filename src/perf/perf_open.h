/* The one door to perf_event_open: fallbacks for older kernels, and its refusals in words. */
#ifndef STACKTOP_PERF_PERF_OPEN_H
#define STACKTOP_PERF_PERF_OPEN_H

#include "base/error.h"

#include <linux/perf_event.h>
#include <stdint.h>

/* The kernel's timers never fire faster, but the samples would claim the shorter period. */
#define SHORTEST_CLOCK_PERIOD UINT64_C(10000)

enum {
    PERF_ANY = -1,
    PERF_READ_LOST = 1 << 4 /* PERF_FORMAT_LOST, which older headers lack */
};

/* Bits of an event's flags that older headers lack. */
enum late_flag {
    LATE_KSYMBOL = 29,        /* Linux 5.1 */
    LATE_BUILD_ID = 34,       /* 5.12 */
    LATE_REMOVE_ON_EXEC = 36, /* 5.13 */
};

/* Whether it is set. */
bool perf_has_flag(const struct perf_event_attr *attr, enum late_flag flag);

/* Sets or clears it. */
void perf_set_flag(struct perf_event_attr *attr, enum late_flag flag, bool is_set);

/* What an event watches. */
struct perf_place {
    int task; /* a tid, 0 for the caller, PERF_ANY, or a cgroup's directory descriptor */
    int cpu;  /* or PERF_ANY */
    bool is_cgroup;
};

/*
 * Opens an event, in the group of the descriptor `leader` unless that is -1. What an older kernel
 * does not know and we can do without (reads in inherited samples, PERF_FORMAT_LOST, build ids in
 * MMAP2, and symbol records) is cleared from `attr` bit by bit. Returns a descriptor, or
 * -1 with errno set.
 */
int perf_open(struct perf_event_attr *attr, struct perf_place place, int leader);

/* As perf_open(), but leaves the kernel out of `attr` if only that much is permitted. */
int perf_open_or_user_only(struct perf_event_attr *attr, struct perf_place place, int leader);

/* One step of perf_open()'s fallback: clears the newest optional bit. False if none is left. */
bool perf_drop_newest_option(struct perf_event_attr *attr);

/* A disabled event that counts nothing, on the monotonic clock, which any user may open. */
struct perf_event_attr perf_dummy_attr(void);

/* The errno with which even that event is refused at a place, or 0. */
int perf_try_place(struct perf_place place);

/* Whether the event counts CPU time: cpu-clock or task-clock. */
bool perf_is_clock(const struct perf_event_attr *attr);

/* Whether an errno of perf_open() means that we lack the permission. */
bool perf_is_forbidden(int number);

/* Whether an errno of perf_open() means that this machine has no such event. */
bool perf_is_unsupported(int number);

/* Words the errno of a failed perf_open() of the event `name` as cause and cure. Yields false. */
bool perf_explain(int number, const struct perf_event_attr *attr, struct perf_place place,
                  const char *name, struct error *error);

#endif
