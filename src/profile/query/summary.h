/* A profile on one page. Platform and collection details are the profile's metas and notices. */
#ifndef STACKTOP_PROFILE_QUERY_SUMMARY_H
#define STACKTOP_PROFILE_QUERY_SUMMARY_H

#include "profile/query/verdict.h"

enum {
    SUMMARY_MOST_ENTRIES = 8,
    SUMMARY_BUSY_LEVELS = 17,
};

struct summary_entry {
    function_id function;
    const char *name;
    const char *detail; /* the module; for a wait, its kind, such as "lock" */
    uint64_t weight;
    function_id owner; /* of a hotspot in a library: the own function that it mostly works for */
};

/* The heaviest few, first to last. */
struct summary_list {
    struct summary_entry entries[SUMMARY_MOST_ENTRIES];
    size_t count;
    uint64_t weight; /* of all that belongs in the list, shown or not */
};

/* Starts zeroed, and can be filled again and again. It does not change when the profile does. */
struct summary {
    struct time_range range;
    struct usage usage;
    enum verdict verdict;
    struct buffer verdict_line; /* empty if the usage is unknown */
    struct buffer blind_spot;   /* what a misleading hotspot stands for; mostly empty */

    struct totals running;        /* of the query's event, or of CPU time if that one has waits */
    struct summary_list hotspots; /* by self weight, in the unit of `running.event` */
    struct summary_list spinning; /* in lock and runtime functions known to spin; the same unit */
    struct summary_list waits;    /* in nanoseconds, by the function that waited and the kind */
    uint64_t idle;                /* the waits left out of that list, unless all are idle */
    struct locks locks;

    /* How long 0, 1, 2, ... times `busy_step` CPUs were busy at once; no levels if unknown. */
    uint64_t busy[SUMMARY_BUSY_LEVELS];
    uint32_t busy_levels;
    uint32_t busy_step;

    VEC(struct counter_sum) counters;

    VEC(uint8_t) spins; /* by function */
};

/* Summarises what the query selects. Use one summary with one profile only. */
void summary_update(struct summary *summary, struct profile *profile, const struct query *query);

/* Releases the summary and leaves it empty. */
void summary_free(struct summary *summary);

#endif
