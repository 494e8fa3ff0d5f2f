/*
 * A feed remembers what its stream defined, and enters a thread or stack in the profile only when
 * a sample needs it. So the memory cap may drop any of them, and they come back whole when used.
 */
#ifndef STACKTOP_PROFILE_MODEL_FEED_H
#define STACKTOP_PROFILE_MODEL_FEED_H

#include "profile/model/model_internal.h"

struct fed_event {
    event_id own;
    uint32_t decimals;
};

struct fed_thread {
    thread_id remembered; /* in the feed's table */
    thread_id own;        /* in the profile's, or 0 until it is needed */
};

struct fed_stack {
    stack_id parent;
    location_id location;
    uint32_t depth;
    stack_id own; /* 0 until it is needed */
};

enum {
    FEED_BATCH_SAMPLES = 32
};

/* Samples that are counted in their events, and not yet in the detail. */
struct sample_batch {
    size_t count;
    struct cell cells[FEED_BATCH_SAMPLES]; /* with the stream's stack ids */
    struct logged_sample samples[FEED_BATCH_SAMPLES];
};

/* The vectors are indexed by the stream's ids, so each starts with an entry for 0. */
struct profile_feed {
    struct sink sink;
    struct profile *profile;
    uint32_t serial;
    bool failed;
    struct error error;
    uint32_t unchecked_records;

    bool has_times;
    uint64_t first_time; /* on the stream's clock */
    uint64_t starts_at;  /* the same moment on the profile's */

    VEC(struct fed_event) events;
    VEC(module_id) modules;
    VEC(struct fed_thread) threads;
    struct thread_table remembered_threads;
    VEC(location_id) locations;
    VEC(struct fed_stack) stacks;
    VEC(stack_id) path;
    struct sample_batch batch;
};

/* Every function here that yields false has set the feed's error. */

/* Moves a time to the profile's clock, on which each stream follows the one before it. */
bool feed_translate_time(struct profile_feed *feed, uint64_t *time);

/* Fails because the stream uses an id that it has not defined. */
bool feed_refuse_undefined(struct profile_feed *feed, const char *what, uint32_t id);

/* Whether the stream has defined this location. */
bool feed_check_location(struct profile_feed *feed, location_id id);

/* Each takes one kind of definition, and checks its ids. */
bool feed_put_event(struct profile_feed *feed, struct event_record event);
bool feed_put_thread(struct profile_feed *feed, const struct thread_record *thread);
bool feed_put_module(struct profile_feed *feed, struct module_record module);
bool feed_put_location(struct profile_feed *feed, struct location_record location);
bool feed_put_names(struct profile_feed *feed, struct names_record names);
bool feed_put_stack(struct profile_feed *feed, const struct stack_record *stack);

/* A thread of the stream, without entering it in the profile. */
const struct thread_record *feed_thread(const struct profile_feed *feed, thread_id id);

/* The profile's id for a thread of the stream. */
thread_id feed_own_thread(struct profile_feed *feed, thread_id id);

/* The profile's id for a stack of the stream. */
stack_id feed_own_stack(struct profile_feed *feed, stack_id id);

/* Takes a sample whose ids are checked. It reaches the detail by feed_settle() at the latest. */
void feed_log_sample(struct profile_feed *feed, const struct event_record *event,
                     const struct sample_record *sample);

/* Enters the samples that wait in the batch. */
void feed_settle(struct profile_feed *feed);

/* Forgets the stream's threads, locations and stacks, and is ready for new ones. */
void feed_start_epoch(struct profile_feed *feed);

/* Releases what feed_start_epoch() prepared. */
void feed_free_epoch(struct profile_feed *feed);

#endif
