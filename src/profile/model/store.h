/*
 * How a profile is stored. Queries read it directly, for speed; everything above them goes through
 * profile.h.
 */
#ifndef STACKTOP_PROFILE_MODEL_STORE_H
#define STACKTOP_PROFILE_MODEL_STORE_H

#include "profile/model/graph.h"
#include "profile/model/series.h"

struct time_range;

struct event {
    struct event_record record; /* its name is unique in the profile */
    const char *given_name;     /* as the streams call it */
    uint32_t last_feed;         /* the serial number of the last feed that defined it */
    bool is_shared;             /* by several feeds */
    uint64_t resumed; /* when collection last began; `record.since` is when it first did */
    struct amount sum;
    struct series lost; /* a value for each enum loss_cause */
    struct graph graph; /* empty unless EVENT_IS_GRAPH */
};

/* The values of a reading in the series of usage. */
enum {
    USAGE_USER,
    USAGE_KERNEL,
    USAGE_RUNNABLE,
    USAGE_WAITING,
};

/* Idle threads beside a busy one do not make the target a waiting one. */
static inline uint64_t usage_waiting(const struct usage_record *reading)
{
    uint64_t left = reading->span;
    left -= MIN(left, reading->user);
    left -= MIN(left, reading->kernel);
    return left - MIN(left, reading->runnable);
}

struct counter_series {
    const char *name;
    struct series series;
};

typedef VEC(struct tally) tally_vec;

/* The time under tracing. After a pause, `from` has moved on by the length of the pause. */
struct traced_time {
    bool has_started;
    bool has_stopped;
    uint64_t from;
    uint64_t to; /* once it has stopped */
};

struct traced_name {
    struct calls_record sum; /* without its tallies */
    struct traced_time time; /* of a function */
    tally_vec latencies;
    tally_vec errors;
};

struct traced_calls {
    VEC(struct traced_name) names;
    struct traced_time system_calls;
    struct map index_of_name; /* plus 1 */
    VEC(struct listed_call) listed;
    uint64_t unlisted;
};

/* What an analysis keeps for each stack and each path of functions. The cap leaves room for it. */
enum {
    ANALYSIS_STACK_BYTES = 8,
    ANALYSIS_PATH_BYTES = 68,
};

struct cap {
    size_t bytes;          /* 0 for none */
    size_t after_last;     /* the detail's footprint after the last reduction */
    size_t counted_stacks; /* when their paths were last counted */
    size_t counted_paths;
    uint64_t recent_from;  /* the samples from this index on came since then */
    uint64_t time_step;    /* old samples are merged within steps of this length */
    uint64_t merged_until; /* the time of the last of those */
    bool has_folded;       /* some stacks or threads have lost detail */
    bool has_lost_leaves;  /* some stacks even their last function */
    bool has_lost_names;   /* as last reported */
};

struct profile {
    uint64_t revision;
    uint64_t generation; /* rises when ids or past samples change, which voids every cache */
    uint64_t origin;     /* the earliest time; 0 if there are none */
    uint64_t latest;
    struct end_record end;
    bool has_ended;
    VEC(struct meta_record) metas;
    VEC(struct notice_record) notices;

    VEC(struct event) events; /* by id; event 0 holds the losses of unknown events */
    event_id first_cpu;
    event_id first_wait;
    event_id wall;

    struct catalogue catalogue;
    struct detail detail;
    struct series usage;
    VEC(struct counter_series) counters;
    struct traced_calls traced;

    VEC(struct profile_feed *) feeds;
    uint32_t feed_serial;
    struct cap cap;
};

/* A range of the run (`to` 0: to the end) on the profile's clock, open where it meets an end. */
struct bounds model_bounds(const struct profile *profile, struct time_range range);

/* Sets `parts` to the events whose samples make up `event`. The second is 0 but for wall time. */
void model_event_parts(const struct profile *profile, event_id event, event_id parts[2]);

/* The samples of an event that were lost within the bounds. */
uint64_t model_lost(const struct profile *profile, event_id event, struct bounds bounds);

/* Enters every sample that the feeds have taken. Do so before using the detail. */
void model_settle(struct profile *profile);

/* Brings the inferred stacks of an event up to date, if it is a call graph. */
void model_infer_stacks(struct profile *profile, event_id event);

#endif
