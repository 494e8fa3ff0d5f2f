#include "collect/calls/calls.h"

enum {
    LISTED_AT_ONCE = 10000,
    LISTED_PER_SECOND = 1000,
};

static void list_unfinished(struct open_calls *open, const struct open_call *call)
{
    call_log_list(CONTAINER_OF(open, struct call_log, open), call, 0);
}

struct call_log call_log_make(struct ingest *ingest, struct emitter *emitter)
{
    return (struct call_log){.ingest = ingest,
                             .emitter = emitter,
                             .open.abandon = list_unfinished,
                             .listing = {.per_second = LISTED_PER_SECOND, .burst = LISTED_AT_ONCE}};
}

event_id call_log_event(struct call_log *log, const char *name)
{
    uint32_t id = intern_add(&log->event_names, name, strlen(name));
    if (id > log->events.count) {
        struct event_record event = {.name = name, .unit = UNIT_COUNT, .flags = EVENT_MARKS_CUTS};
        VEC_PUSH(&log->events, emit_event(log->emitter, event));
    }
    return log->events.items[id - 1];
}

bool call_log_admits(struct call_log *log, uint64_t time)
{
    if (!log->lists_calls)
        return false;
    bool admitted = rate_limit_take(&log->listing, time);
    if (!admitted && !log->cut_listing)
        emit_notice(log->emitter, NOTICE_INFO, "call listing",
                    "the listing of single calls has gaps after its first %d; the counts are whole",
                    LISTED_AT_ONCE);
    log->cut_listing |= !admitted;
    return admitted;
}

void call_log_list(struct call_log *log, const struct open_call *call, uint64_t duration)
{
    if (!call->is_listed)
        return;
    struct call_record listed = {.name = call->name,
                                 .thread =
                                     ingest_thread(log->ingest, call->place.pid, call->place.tid),
                                 .depth = call->depth,
                                 .time = call->time,
                                 .duration = duration};
    emit_record(log->emitter, &(struct record){.kind = RECORD_CALL, .call = listed});
}

void call_log_free(struct call_log *log)
{
    open_calls_free(&log->open);
    intern_free(&log->event_names);
    VEC_FREE(&log->events);
}
