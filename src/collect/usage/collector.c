/* Reports a live target's use of time, and credits it to those who used it. */
#include "collect/collector.h"

#include "base/clock.h"
#include "collect/usage/usage.h"

/* A target that uses or wants less than this part of one CPU is mostly waiting, or asleep. */
enum {
    QUIET_FRACTION = 5,
    ASLEEP_FRACTION = 50
};

#define QUIET_ENOUGH (300 * MILLISECOND)
#define AT_ONCE (250 * MILLISECOND) /* only the first tick comes this early */

struct live_usage {
    struct collection *collection;
    struct usage_meter *meter;
    uint64_t quiet_for; /* how long the target has mostly waited */
    bool has_stopped;
    struct usage_record last; /* read at the stop, when sampling ended too */
};

static void *usage_plan(struct collection *collection, __attribute__((unused)) struct error *error)
{
    struct live_usage *live = xmalloc(sizeof *live);
    *live = (struct live_usage){.collection = collection};
    return live;
}

static bool open_meter(void *state, __attribute__((unused)) struct error *error)
{
    struct live_usage *live = state;
    if (!live->meter)
        live->meter = usage_open(live->collection->attachment.target);
    return true;
}

static bool usage_prepare(void *state, struct error *error)
{
    const struct live_usage *live = state;
    return !live->collection->attachment.awaits_exec || open_meter(state, error);
}

static void usage_start(void *state)
{
    struct live_usage *live = state;
    struct collection *collection = live->collection;
    struct attachment *attachment = &collection->attachment;
    uint64_t now = usage_read_fully(live->meter).time;
    if (collection->clock)
        collection->unsampled = unsampled_new(attachment->ingest, attachment->emitter,
                                              collection->clock, attachment->has_fair_clock, now);
}

static void usage_see(void *state, const struct perf_record *record)
{
    const struct live_usage *live = state;
    if (live->collection->unsampled)
        unsampled_see(live->collection->unsampled, record);
}

static void usage_stop(void *state)
{
    struct live_usage *live = state;
    live->last = usage_read_fully(live->meter);
    live->has_stopped = true;
}

static void credit_users(struct collection *collection, const struct usage_survey *survey,
                         uint64_t time)
{
    /* The samples must be known up to the survey, or the latest would seem to be lacking. */
    attachment_drain(&collection->attachment);
    int64_t rest = (int64_t)survey->total;
    VEC_EACH (use, &survey->uses) {
        unsampled_credit(collection->unsampled, (uint32_t)use->task.pid, (uint32_t)use->task.tid,
                         use->time);
        rest -= use->time;
    }
    unsampled_inherit(collection->unsampled, rest);
    unsampled_settle(collection->unsampled, time);
}

static void usage_tick(void *state)
{
    struct live_usage *live = state;
    struct collection *collection = live->collection;
    struct usage_record usage = live->has_stopped ? live->last : usage_read(live->meter);
    const struct usage_survey *survey = usage_last_survey(live->meter);
    if (collection->unsampled && survey && survey->since >= collection->switches_until &&
        !collection->attachment.target->has_cpu_filter)
        credit_users(collection, survey, usage.time);
    emit_record(collection->attachment.emitter, &(struct record){RECORD_USAGE, .usage = usage});
    collection->time = usage.time;
    uint64_t wanted = usage.user + usage.kernel + usage.runnable;
    live->quiet_for = wanted < usage.span / QUIET_FRACTION ? live->quiet_for + usage.span : 0;
    bool was_asleep_at_once = usage.time - collection->attachment.started < AT_ONCE &&
                              wanted < usage.span / ASLEEP_FRACTION;
    collection->is_quiet = live->quiet_for >= QUIET_ENOUGH || was_asleep_at_once;
}

static void close_meter(void *state)
{
    struct live_usage *live = state;
    unsampled_free(live->collection->unsampled);
    live->collection->unsampled = NULL;
    usage_close(live->meter);
    free(live);
}

const struct collector usage_collector = {.plan = usage_plan,
                                          .prepare = usage_prepare,
                                          .open = open_meter,
                                          .start = usage_start,
                                          .see = usage_see,
                                          .tick = usage_tick,
                                          .stop = usage_stop,
                                          .close = close_meter};
