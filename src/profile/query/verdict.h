/* The first question: is the target computing, in the kernel, waiting, or starved of CPU? */
#ifndef STACKTOP_PROFILE_QUERY_VERDICT_H
#define STACKTOP_PROFILE_QUERY_VERDICT_H

#include "base/containers/buffer.h"
#include "profile/query/analysis.h"
#include "profile/query/locks.h"
#include "profile/query/usage.h"

enum verdict {
    VERDICT_MIXED,
    VERDICT_CPU,
    VERDICT_KERNEL,
    VERDICT_WAITING,
    VERDICT_STARVED,
    VERDICT_EMPTY, /* the target has no thread, as an unused cgroup */
};

/* Judges a sum of usage. One without a span is mixed. */
enum verdict verdict_of(const struct usage *usage);

/* The word for programs: "cpu", "kernel", "waiting", "starved", "empty" or "mixed". */
const char *verdict_name(enum verdict verdict);

/*
 * Appends one line, such as "Kernel-bound: write, 48%". The cause is taken from `analysis` and
 * `locks`, and left out if they do not show it. Appends nothing for an empty usage. The
 * line may hold a function's short name, which is not yet made harmless.
 */
void verdict_describe(struct buffer *out, const struct usage *usage, struct analysis *analysis,
                      const struct locks *locks);

/* Goes on with that line, if resident memory keeps growing in the range. */
void verdict_add_growth(struct buffer *out, const struct profile *profile, struct time_range range);

/*
 * Appends a sentence if a clock has charged much time to a kernel function that only turns
 * interrupts back on, such as finish_task_switch, and says what that row stands for.
 */
void verdict_explain_blind_spot(struct buffer *out, struct analysis *analysis);

#endif
