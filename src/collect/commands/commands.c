/*
 * A command line can be read only while its process lives, and the kernel does not wake us for an
 * exec. So the rings are drained often while the target starts processes, and less and less often
 * once it has stopped. The reading itself is in src/process/.
 */
#include "base/clock.h"
#include "collect/collector.h"

#define SHORTEST_PAUSE (4 * MILLISECOND)
#define LONGEST_CALM (2 * SECOND) /* by then, the sampler's own pause is as short as ours */

enum {
    PAUSES_PER_CALM = 16
};

struct exec_watch {
    uint64_t last_news; /* when a process was last born or called exec, or 0 */
};

static void *plan(struct collection *collection, struct error *error)
{
    (void)collection;
    (void)error;
    return xcalloc(1, sizeof(struct exec_watch));
}

static void see(void *state, const struct perf_record *record)
{
    struct exec_watch *watch = state;
    if (perf_record_is_exec(record) ||
        (record->type == PERF_RECORD_FORK && record->pid == record->tid))
        watch->last_news = record->time;
}

static uint64_t next_drain(void *state)
{
    const struct exec_watch *watch = state;
    uint64_t now = clock_now();
    uint64_t calm = now - MIN(watch->last_news, now);
    if (watch->last_news == 0 || calm > LONGEST_CALM)
        return NEVER;
    return now + MAX(SHORTEST_PAUSE, calm / PAUSES_PER_CALM);
}

const struct collector commands_collector = {
    .plan = plan,
    .see = see,
    .poll = next_drain,
    .close = free,
};
