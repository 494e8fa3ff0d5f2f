/* The threads or CPUs on which a counter must be opened to cover a target. */
#ifndef STACKTOP_PERF_COUNTER_PLACES_H
#define STACKTOP_PERF_COUNTER_PLACES_H

#include "perf/target.h"

struct descriptor_list {
    VEC(int) descriptors;
};

/* At how many places counter_places_open() would open events now. */
size_t counter_places_count(struct target *target);

/* Opens events at one place and appends their descriptors. False with errno set on failure. */
typedef bool counter_opener(void *context, struct perf_place place, struct descriptor_list *out);

/*
 * Calls `open` for places that cover the whole target once, also while it starts
 * threads, and skips those that have gone. It may close what `open` has put in the empty list `out`
 * and start again, so keep no other state. On failure it empties `out`, keeps errno, and names the
 * place in `*refused`.
 */
bool counter_places_open(struct target *target, counter_opener *open, void *context,
                         struct descriptor_list *out, struct perf_place *refused);

/* Closes the descriptors that are not negative, and leaves the list empty. Keeps errno. */
void descriptor_list_close(struct descriptor_list *list);

#endif
