/* What the readers of other tools' formats share: their refusals, and what a name says. */
#ifndef STACKTOP_FORMAT_READING_H
#define STACKTOP_FORMAT_READING_H

#include "base/bounds.h"
#include "base/error.h"
#include "base/span.h"
#include "stream/emitter.h"

/* Fails past LIMIT_TABLE_ENTRIES. `what` is a plural noun. */
bool reading_check_entries(size_t count, const char *what, struct error *error);

/* Fails past LIMIT_NAME_BYTES. */
bool reading_check_name(size_t size, struct error *error);

/* Fails past LIMIT_STACK_DEPTH. */
bool reading_check_depth(size_t depth, struct error *error);

/* Fails past LIMIT_EVENTS. */
bool reading_check_events(size_t count, struct error *error);

/* Says that weights have overflowed, and returns false. */
bool reading_fail_overflow(struct error *error);

/* Says that a format needs a library which this build lacks, and returns false. */
bool reading_fail_without(const char *library, struct error *error);

/* FRAME_MARKER for one of the MARKER_ names, FRAME_UNNAMED for a stand-in, else 0. */
uint32_t reading_name_flags(struct span name);

/* What kind of module a path or a label such as "[kernel.kallsyms]" stands for. */
enum module_kind reading_module_kind(struct span path);

/* The flags of every frame in a module of that kind. */
uint32_t reading_module_flags(enum module_kind kind);

/* What an event that is measured in nanoseconds stands for, judging by its name. */
enum event_kind reading_time_kind(struct span name);

/* The location of an address that no module holds, named by that address. */
location_id reading_stray_address(struct emitter *emitter, uint64_t address);

/* Whether the head of a file holds text rather than binary data. */
bool reading_is_text(const void *bytes, size_t size);

/* For formats without build ids: warns if `program` has changed since `profile` was written. */
void reading_check_age(struct emitter *emitter, const char *profile, const char *program);

#endif
