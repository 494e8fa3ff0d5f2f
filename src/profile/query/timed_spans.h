/*
 * What threads did, as stretches of time with a stack: samples, whole waits and probed calls. The
 * longest waits, the chart and its export all read these, so that they agree.
 */
#ifndef STACKTOP_PROFILE_QUERY_TIMED_SPANS_H
#define STACKTOP_PROFILE_QUERY_TIMED_SPANS_H

#include "base/containers/vec.h"
#include "profile/query/query.h"

enum timed_kind {
    TIMED_SAMPLE = 1 << 0, /* running, for as long as a sample stands for */
    TIMED_WAIT = 1 << 1,   /* one wait, with its parts joined */
    TIMED_MERGED = 1 << 2, /* waits that the memory cap has added up */
    TIMED_CALL = 1 << 3,   /* its stack is of the probed calls around it */
    TIMED_STACKS = TIMED_SAMPLE | TIMED_WAIT | TIMED_MERGED,
};

/* A stack of a `struct timed_spans`, until that is aimed again. 0 is the empty one. */
typedef uint32_t timed_stack;

struct timed_span {
    struct time_range time; /* whole, even if the query's range cuts it; empty if untimed */
    timed_stack stack;
    uint32_t thread; /* for timed_spans_thread() */
    enum timed_kind kind;
    bool is_idle; /* a wait for work, in which nothing was held up */
};

typedef VEC(struct timed_span) timed_span_list;
typedef VEC(function_id) function_path;
typedef void timed_span_visitor(void *context, const struct timed_span *span);

struct timed_spans;

/* Applies a query, whatever its mode. `*aimed` starts as NULL, and can be aimed again and again. */
void timed_spans_aim(struct timed_spans **aimed, struct profile *profile,
                     const struct query *query);

/* Releases them. Accepts NULL. */
void timed_spans_free(struct timed_spans *spans);

/*
 * Visits the spans of these kinds that touch the range and pass the filters. Calls come thread by
 * thread, each before those inside it. The profile must not have changed since the aim.
 */
void timed_spans_each(struct timed_spans *spans, unsigned kinds, timed_span_visitor *visit,
                      void *context);

/* The part of the run that the query covers. */
struct time_range timed_spans_range(const struct timed_spans *spans);

/* A thread that was visited, under its last name. They count from 0. */
const struct thread_record *timed_spans_thread(const struct timed_spans *spans, uint32_t thread);

/* The last frame of a stack. */
function_id timed_spans_leaf(const struct timed_spans *spans, timed_stack stack);

/* A stack without its last frame. */
timed_stack timed_spans_parent(const struct timed_spans *spans, timed_stack stack);

/* Replaces `path` with the frames of a stack, root first. */
void timed_spans_path(const struct timed_spans *spans, timed_stack stack, function_path *path);

/* The function that a stack is put down to: the innermost of the user's own, if it has one. */
function_id timed_spans_culprit(struct timed_spans *spans, timed_stack stack);

/* Orders samples and waits by thread and time, and trims them so that none overlaps another. */
void timed_span_list_line_up(timed_span_list *list);

#endif
