/* The inside of a profile, for the files of this folder only. */
#ifndef STACKTOP_PROFILE_MODEL_MODEL_INTERNAL_H
#define STACKTOP_PROFILE_MODEL_MODEL_INTERNAL_H

#include "base/containers/trie.h"
#include "profile/model/calls.h"
#include "profile/model/cells.h"
#include "profile/model/code.h"
#include "profile/model/graph.h"
#include "profile/model/series.h"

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

struct counter {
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

/* What the memory cap may thin out. */
struct detail {
    struct location_table locations;
    struct thread_table threads;
    struct trie stacks; /* labelled with locations */
    struct cell_table cells;
    struct sample_log log;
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
    VEC(struct counter) counters;
    struct traced_calls traced;

    VEC(struct profile_feed *) feeds;
    uint32_t feed_serial;
    struct cap cap;
};

/* profile.c */

/* Prepares a zeroed set of detail. */
void detail_init(struct detail *detail);

/* The memory that the detail holds. */
size_t detail_bytes(const struct detail *detail);

/* Releases the detail. */
void detail_free(struct detail *detail);

/* Sets a fact about the run. */
void model_set_meta(struct profile *profile, const struct meta_record *meta);

/* Sets or withdraws a notice. */
void model_set_notice(struct profile *profile, const struct notice_record *notice);

/* A range of the run (`to` 0: to the end) on the profile's clock, open where it meets an end. */
struct bounds model_bounds(const struct profile *profile, struct time_range range);

/* events.c */

/*
 * The profile's event for one that the feed `serial` defines. `known` is the result of that feed's
 * last definition of it, or 0. Returns 0 on failure.
 */
event_id model_define_event(struct profile *profile, struct event_record given, event_id known,
                            uint32_t serial, struct error *error);

/* Converts a weight with `decimals` to those of the event. False if it overflows. */
MUST_CHECK bool event_convert(const struct event *event, uint32_t decimals, uint64_t *weight);

/* Adds to an event's grand total. False if that would overflow. */
MUST_CHECK bool event_account(struct event *event, struct amount amount);

/* Sets `parts` to the events whose samples make up `event`. The second is 0 but for wall time. */
void model_event_parts(const struct profile *profile, event_id event, event_id parts[2]);

/* The samples of an event that were lost within the bounds. */
uint64_t model_lost(const struct profile *profile, event_id event, struct bounds bounds);

/* usage.c: times are on the profile's clock. False if a sum overflows or a limit is passed. */
MUST_CHECK bool model_add_usage(struct profile *profile, const struct usage_record *usage);
MUST_CHECK bool model_add_counter(struct profile *profile, const struct counter_record *counter);

/* calls.c: likewise. */
MUST_CHECK bool model_add_calls(struct profile *profile, const struct calls_record *calls);

/* Keeps one call of `thread` for the listing, if there is room. */
void model_add_call(struct profile *profile, const struct call_record *call,
                    const struct thread_record *thread);

/* The memory that traced calls hold. */
size_t traced_bytes(const struct traced_calls *traced);

/* Releases the traced calls. */
void traced_free(struct traced_calls *traced);

/* feed_samples.c: enters every sample that the feeds have taken. Do so before using the detail. */
void model_settle(struct profile *profile);

/* feed_ids.c */

/* The memory that a feed's tables of ids hold. */
size_t feed_bytes(const struct profile_feed *feed);

/* Copies the locations that the feed can still refer to into `fresh`, and forgets other ids. */
void feed_move(struct profile_feed *feed, struct location_table *fresh);

/* cap.c */

/* Thins out the detail if the profile has outgrown its cap. */
void cap_enforce(struct profile *profile);

/*
 * cap_stacks.c: rebuilds the stacks, threads and cells with a footprint of about `budget`. Returns
 * the number of paths of functions that are left.
 */
size_t cap_fold_stacks(struct profile *profile, size_t budget);

/* cap_times.c: merges old samples until the log takes about `budget` bytes. */
void cap_merge_old_samples(struct profile *profile, size_t budget);

#endif
