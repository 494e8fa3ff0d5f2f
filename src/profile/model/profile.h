/*
 * The model: everything that the records of one or more streams said. It belongs to one thread.
 * Ids here are the profile's own and count from 1. Event, module and function ids, and the strings
 * that they lead to, last as long as the profile; thread, location and stack ids last until the
 * next record is fed. Strings are never NULL.
 */
#ifndef STACKTOP_PROFILE_MODEL_PROFILE_H
#define STACKTOP_PROFILE_MODEL_PROFILE_H

#include "base/error.h"
#include "profile/model/function.h"
#include "stream/record.h"

struct profile;
struct profile_feed;

/* The topic of the notice that says what the memory cap has taken away. */
#define NOTICE_TOPIC_MEMORY_CAP "memory cap"

/* A half-open range of nanoseconds since the start of the run. */
struct time_range {
    uint64_t from;
    uint64_t to;
};

/* An empty profile that coarsens old detail to stay under `memory_cap` bytes (0: no cap). */
struct profile *profile_new(size_t memory_cap);

/* Releases a profile, after its feeds and analyses. Accepts NULL. */
void profile_free(struct profile *profile);

/* Starts a stream. Its ids are mapped to the profile's, which is how files merge. */
struct profile_feed *profile_feed_new(struct profile *profile);

/* Takes the stream's records, and closes their descriptors. Refuses inconsistent ones. */
struct sink *profile_feed_sink(struct profile_feed *feed);

/* Why the sink refused a record, or NULL if it has not. */
const struct error *profile_feed_error(const struct profile_feed *feed);

/* Ends a stream; what it said stays in the profile. Accepts NULL. */
void profile_feed_free(struct profile_feed *feed);

/* Rises whenever anything that a query can see has changed. */
uint64_t profile_revision(const struct profile *profile);

/* The memory that the profile and its feeds hold, as counted against the cap. */
size_t profile_bytes(const struct profile *profile);

/* How long the run has lasted so far; 0 if the profile has no times. */
uint64_t profile_duration(const struct profile *profile);

/* The start of the run on the source's own clock. */
uint64_t profile_origin(const struct profile *profile);

/* How collection ended, or NULL if the stream has not said. */
const struct end_record *profile_end(const struct profile *profile);

/* The value of a fact about the run, or "". */
const char *profile_meta(const struct profile *profile, const char *key);

/* The facts about the run, in order of arrival. Valid until the next record. */
const struct meta_record *profile_metas(const struct profile *profile, size_t *count);

/* The notices in force, in order of arrival. Valid until the next record. */
const struct notice_record *profile_notices(const struct profile *profile, size_t *count);

/* The highest event id. */
uint32_t profile_event_count(const struct profile *profile);

/* An event. Valid until the next record. */
const struct event_record *profile_event(const struct profile *profile, event_id event);

/* The event to show unless the user chooses one; 0 if there is none. */
event_id profile_default_event(const struct profile *profile);

/* A thread; for id 0, one with zero numbers and empty names. Valid until the next record. */
const struct thread_record *profile_thread(const struct profile *profile, thread_id thread);

/* The highest module id. */
uint32_t profile_module_count(const struct profile *profile);

/* A module; for id 0, one with an empty path. Valid until the next record. */
const struct module_record *profile_module(const struct profile *profile, module_id module);

/* The highest function id. */
uint32_t profile_function_count(const struct profile *profile);

/* A function. Valid until the next record. */
const struct function *profile_function(const struct profile *profile, function_id function);

#endif
