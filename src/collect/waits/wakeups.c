#include "collect/waits/wakeups.h"

#include "ingest/tracepoint_text.h"
#include "perf/event_set.h"
#include "perf/tracefs.h"

enum {
    FLAGS_AT = 2, /* among the fields that every tracepoint has */
    WAKER_AT = 4,
    IN_INTERRUPT = 0x08 | 0x40,
    MOST_REMEMBERED = 64 * 1024,
};

struct wakeups {
    struct ingest_handler handler;
    struct waiters *waiters;
    struct event_set *set;
    uint64_t woken_at; /* the offset of that field */
    bool is_nested;    /* fields have the tids of the first pid namespace, and we are in another */
    struct map our_tids; /* then, of the threads that have woken any */
    bool is_listening;
};

static uint32_t field_at(struct cursor fields, uint64_t offset)
{
    cursor_take(&fields, offset);
    return cursor_u32(&fields);
}

static void see_wakeup(struct ingest_handler *handler, const struct perf_record *record)
{
    struct wakeups *wakeups = CONTAINER_OF(handler, struct wakeups, handler);
    struct cursor fields = record->sample.raw;
    uint32_t woken = field_at(fields, wakeups->woken_at);
    if (wakeups->is_nested) {
        if (wakeups->our_tids.count >= MOST_REMEMBERED)
            map_clear(&wakeups->our_tids);
        if (record->tid != 0)
            map_put(&wakeups->our_tids, field_at(fields, WAKER_AT), 0, record->tid);
        woken = map_get(&wakeups->our_tids, woken, 0);
    }
    cursor_take(&fields, FLAGS_AT);
    bool is_bystander = cursor_u8(&fields) & IN_INTERRUPT;
    waiters_see_wakeup(wakeups->waiters, woken, is_bystander ? 0 : record->tid, record->time);
}

/* Returns the number of the tracepoint, or 0. */
static uint64_t find_tracepoint(uint64_t *woken_at)
{
    struct tracefs tracefs = {0};
    struct buffer format = {0};
    struct error ignored;
    uint64_t number = 0;
    if (tracefs_open(&tracefs, &ignored) &&
        tracefs_read(&tracefs, "events/sched/sched_waking/format", &format)) {
        const char *field = strstr(buffer_text(&format), " pid;");
        struct span offset = tracepoint_value(span_of(field ? field : ""), "offset:", ';');
        if (span_to_decimal(offset, woken_at))
            number = tracefs_tracepoint(&tracefs, "sched/sched_waking");
    }
    buffer_free(&format);
    tracefs_close(&tracefs);
    return number;
}

struct wakeups *wakeups_open(struct attachment *attachment, struct waiters *waiters)
{
    struct wakeups *wakeups = xmalloc(sizeof *wakeups);
    *wakeups = (struct wakeups){{see_wakeup}, waiters, .is_nested = proc_is_in_pid_namespace()};
    struct set_member member = {.attr = {.type = PERF_TYPE_TRACEPOINT,
                                         .config = find_tracepoint(&wakeups->woken_at),
                                         .sample_period = 1,
                                         .sample_type = PERF_SAMPLE_RAW},
                                .name = "wake-ups",
                                .needs_kernel = true,
                                .fires_in_others = true,
                                .handler = &wakeups->handler};
    struct error ignored;
    wakeups->set = member.attr.config ? event_set_open(attachment, &member, 1, &ignored) : NULL;
    if (wakeups->set)
        return wakeups;
    free(wakeups);
    return NULL;
}

void wakeups_listen(struct wakeups *wakeups, bool is_wanted)
{
    if (!wakeups || wakeups->is_listening == is_wanted)
        return;
    wakeups->is_listening = is_wanted;
    (is_wanted ? event_set_enable : event_set_disable)(wakeups->set);
}

void wakeups_close(struct wakeups *wakeups)
{
    if (!wakeups)
        return;
    event_set_close(wakeups->set);
    map_free(&wakeups->our_tids);
    free(wakeups);
}
