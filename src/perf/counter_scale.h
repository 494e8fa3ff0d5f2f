/* From the kernel's readings of a counter, which may have shared the hardware, to its value. */
#ifndef STACKTOP_PERF_COUNTER_SCALE_H
#define STACKTOP_PERF_COUNTER_SCALE_H

#include <stdint.h>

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

#endif
