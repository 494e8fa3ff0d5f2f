/* The traced functions and system calls of a profile, for the screen and for printing. */
#ifndef STACKTOP_FORMAT_REPORT_TRACED_H
#define STACKTOP_FORMAT_REPORT_TRACED_H

#include "base/containers/buffer.h"
#include "base/histogram.h"
#include "base/units.h"
#include "profile/query/analysis.h"

struct traced_row {
    size_t index;              /* for profile_traced() */
    struct calls_record calls; /* its tallies are valid only until the profile's next record */
    uint64_t span;             /* how long it was traced */
    uint64_t failures;
    struct histogram latencies;
    char *errors;            /* "ENOENT 12, EAGAIN 3", or "" */
    bool narrows_count_only; /* the other figures are of all the time traced */
};

/* Functions, then system calls; each by falling total time. */
typedef VEC(struct traced_row) traced_rows;

/* A stack that made calls: the path from `node` of a tree up to its root. */
struct calling_stack {
    node_id node; /* of the direct caller; 0 if that is unknown */
    function_id caller;
    function_id callee;
    uint64_t count;
};

typedef VEC(struct calling_stack) calling_stacks;

#define TRACED_COUNT_ONLY "only the count follows the range and filters"

/*
 * Replaces the rows with those of the profile as it is now, within the query's range and filters.
 * For latencies, that takes every single call of the name to have been kept.
 */
void traced_rows_read(traced_rows *rows, struct profile *profile, const struct query *query);

/* The query for the stacks that made a row's calls, within another's range and filters. */
struct query traced_callers_query(const struct profile *profile, const struct traced_row *row,
                                  const struct query *query);

/* Releases the rows and leaves none. */
void traced_rows_free(traced_rows *rows);

/* Whether a row is of a system call rather than a function. */
bool traced_is_system_call(const struct traced_row *row);

/* The count, after ">=" if calls were missed. */
struct short_text traced_count_text(const struct traced_row *row);

/* Calls per second of the time traced. */
double traced_rate(const struct traced_row *row);

/* The same for people: "0.4", "26.1k". */
struct short_text traced_rate_text(const struct traced_row *row);

/* The calls without a latency. */
uint64_t traced_untimed(const struct traced_row *row);

/* Why those have none. */
const char *traced_why_untimed(const struct traced_row *row);

/* The latency that `percent` of the timed calls do not exceed. */
uint64_t traced_percentile(const struct traced_row *row, double percent);

/* Replaces `stacks` with a row's, heaviest first. `analysis` is of the row's event of callers. */
void calling_stacks_find(calling_stacks *stacks, struct analysis *analysis,
                         const struct traced_row *row);

/* Merges the stacks that have the same direct caller, and sorts them again. */
void calling_stacks_merge(calling_stacks *stacks);

#endif
