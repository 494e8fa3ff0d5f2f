/*
 * The producer's side of a stream: hands out ids, and defines each distinct thread, location and
 * stack the first time it is asked for. Once the sink refuses a record, nothing more is sent.
 */
#ifndef STACKTOP_STREAM_EMITTER_H
#define STACKTOP_STREAM_EMITTER_H

#include "base/containers/buffer.h"
#include "base/containers/intern.h"
#include "base/containers/trie.h"
#include "base/histogram.h"
#include "stream/record.h"

/* Starts as `{.sink = sink}`. */
struct emitter {
    struct sink *sink;
    bool refused;   /* the consumer has gone: stop producing */
    uint32_t epoch; /* rises when ids are forgotten, so that callers can drop cached ones */

    event_id last_event;
    module_id last_module;
    location_id last_location;
    struct intern threads;
    struct intern module_paths;
    VEC(module_id) module_of_path;
    struct map addresses;
    struct intern named_keys;
    VEC(location_id) location_of_key;
    struct trie stacks; /* labelled with locations */
    struct buffer key;
};

/* Sends any record as it is. */
void emit_record(struct emitter *emitter, const struct record *record);

/* Sends a fact about the run, under one of the META_ keys or any other. */
PRINTF_LIKE(3, 4) void emit_meta(struct emitter *emitter, const char *key, const char *format, ...);

/* Sends "cause; cure" for the user, replacing any notice on the same topic. */
PRINTF_LIKE(4, 5)
void emit_notice(struct emitter *emitter, enum notice_level level, const char *topic,
                 const char *format, ...);

/* Defines a new event if `event.id` is 0, else updates that one. Returns its id. */
event_id emit_event(struct emitter *emitter, struct event_record event);

/* Defines a new module, ignoring `module.id`. Its descriptors go with it. */
module_id emit_module(struct emitter *emitter, struct module_record module);

/* The module of which only a path and kind are known, as in text formats. */
module_id emit_module_path(struct emitter *emitter, enum module_kind kind, const char *path);

/* The thread with these numbers and names, ignoring `thread.id`. */
thread_id emit_thread(struct emitter *emitter, struct thread_record thread);

/* The location of an address that will be named later. */
location_id emit_address(struct emitter *emitter, module_id module, uint64_t address);

/* The location whose frames, at least one, are already known. Module and address may be 0. */
location_id emit_named(struct emitter *emitter, module_id module, uint64_t address,
                       struct frame_list frames);

/* The location of one of the MARKER_ frames. */
location_id emit_marker(struct emitter *emitter, const char *name);

/* The stack in which `parent` (0 for a root) calls `location`. */
stack_id emit_stack(struct emitter *emitter, stack_id parent, location_id location);

/* Sends a sample. */
void emit_sample(struct emitter *emitter, struct sample_record sample);

/* Sends the sums of some calls, with these latencies. */
void emit_calls(struct emitter *emitter, struct calls_record calls,
                const struct histogram *latencies);

/* Delivers what the sink has batched. */
void emitter_flush(struct emitter *emitter);

/* The memory held by the tables that a new epoch empties. */
size_t emitter_bytes(const struct emitter *emitter);

/* Forgets every thread, location and stack id, here and in the consumer. */
void emit_epoch(struct emitter *emitter);

/* Releases the tables. */
void emitter_free(struct emitter *emitter);

#endif
