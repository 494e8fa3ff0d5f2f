/* What a set makes of the records in the rings: twins, losses, throttling and evictions. */
#include "perf/event_set_parts.h"

#include <unistd.h>

/* As read() gives it; an old kernel leaves out `lost`. */
struct event_reading {
    uint64_t value;
    uint64_t lost;
};

static uint64_t place_key(uint32_t tid, uint32_t cpu_plus_one)
{
    return (uint64_t)cpu_plus_one << 32 | tid;
}

/* Of two copies of an event on one thread and CPU, we believe the first that we hear from. */
static bool is_first_source(struct event_set *set, const struct perf_record *record)
{
    uint32_t member = map_get(&set->member_of_id, record->id, 0);
    /* A thread that has been reaped, but still runs, has no number. */
    if (!member || record->tid == UINT32_MAX)
        return true;
    uint64_t key = place_key(record->tid, record->cpu_plus_one);
    uint32_t short_id = (uint32_t)(record->id % UINT32_MAX) + 1;
    uint32_t believed = map_get(&set->source, key, member);
    if (!believed)
        map_put(&set->source, key, member, short_id);
    return !believed || believed == short_id;
}

static void forget_thread(struct event_set *set, uint32_t tid)
{
    VEC_EACH (ring, &set->attachment->rings.each) {
        for (uint32_t member = 1; member <= set->members.count; member++)
            map_remove(&set->source, place_key(tid, (uint32_t)ring->cpu + 1), member);
    }
}

static void note_birth(struct event_set *set, const struct perf_record *record)
{
    if (record->time <= set->unsure_until)
        VEC_PUSH(&set->unsure.ids, (pid_t)record->tid);
}

static void warn_of_traded_probes(const struct event_set *set)
{
    VEC_EACH (member, &set->members) {
        const struct set_member *wish = &member->wish;
        if (wish->is_uprobe && wish->attr.inherit && !(wish->attr.sample_type & PERF_SAMPLE_READ))
            emit_notice(set->attachment->emitter, NOTICE_WARNING, "forked-probes",
                        "the target forked, and before Linux 6.12 a new process can lose its "
                        "probes, so counts may be too low; attach with -p once it has started");
    }
}

static bool counts_own_losses(const struct open_member *member)
{
    return member->wish.attr.read_format & PERF_READ_LOST;
}

/* An old kernel does not say whose records it lost, so they may be anybody's. */
static void note_shared_loss(struct event_set *set, uint64_t count)
{
    VEC_EACH (member, &set->members) {
        if (!counts_own_losses(member))
            member->lost += count;
    }
}

static void note_throttle(struct event_set *set, const struct perf_record *record)
{
    uint32_t member = map_get(&set->member_of_id, record->id, 0);
    if (!member)
        return;
    throttle_see(&set->members.items[member - 1].throttle, record);
    if (!set->throttles_groups)
        return;
    for (size_t i = member; i < set->members.count && set->members.items[i].wish.joins_group; i++)
        throttle_see(&set->members.items[i].throttle, record);
}

bool event_set_admit(struct event_set *set, const struct perf_record *record)
{
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
    case PERF_RECORD_SWITCH:
        return !set->may_double || is_first_source(set, record);
    case PERF_RECORD_FORK:
        note_birth(set, record);
        if (record->pid != record->other.pid)
            warn_of_traded_probes(set);
        break;
    case PERF_RECORD_EXIT:
        if (set->source.count > 0)
            forget_thread(set, record->tid);
        break;
    case PERF_RECORD_COMM:
        /* A thread that execs takes over the number of the main one. */
        if (set->source.count > 0 && perf_record_is_exec(record))
            forget_thread(set, record->tid);
        break;
    case PERF_RECORD_LOST:
        note_shared_loss(set, record->lost);
        break;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        note_throttle(set, record);
        break;
    default:
        break;
    }
    return true;
}

static void report_loss(const struct event_set *set, const struct open_member *member,
                        enum loss_cause cause, uint64_t count)
{
    struct lost_record lost = {member->wish.event, cause, set->attachment->horizon, count};
    if (member->wish.event)
        emit_record(set->attachment->emitter, &(struct record){RECORD_LOST, .lost = lost});
}

bool event_set_count_losses(struct event_set *set)
{
    uint64_t *totals = xcalloc(set->members.count, sizeof *totals);
    VEC_EACH (event, &set->events) {
        struct event_reading reading;
        if (counts_own_losses(&set->members.items[event->member]) &&
            read(event->descriptor, &reading, sizeof reading) == sizeof reading)
            totals[event->member] += reading.lost;
    }
    bool any = false;
    for (size_t i = 0; i < set->members.count; i++) {
        struct open_member *member = &set->members.items[i];
        if (totals[i] > member->lost) {
            report_loss(set, member, LOST_IN_KERNEL, totals[i] - member->lost);
            member->lost = totals[i];
            any = true;
        }
    }
    free(totals);
    return any;
}

void event_set_report_throttling(struct event_set *set)
{
    VEC_EACH (member, &set->members) {
        uint64_t missed = throttle_take_missed(&member->throttle, &member->wish.attr,
                                               set->attachment->machine.max_sample_rate);
        if (missed == 0 || !member->wish.event)
            continue;
        report_loss(set, member, LOST_TO_THROTTLE, missed);
        emit_notice(set->attachment->emitter, NOTICE_WARNING, "throttle",
                    "the kernel paused %s for firing too fast, so samples are missing; lower the "
                    "frequency, or raise kernel.perf_event_max_sample_rate",
                    member->wish.name);
    }
}

void event_set_report_evictions(struct event_set *set)
{
    VEC_EACH (event, &set->events) {
        struct open_member *member = &set->members.items[event->member];
        struct event_reading reading;
        if (!member->wish.attr.pinned || member->was_evicted ||
            read(event->descriptor, &reading, sizeof reading) != 0)
            continue;
        member->was_evicted = true;
        char *topic = xasprintf("eviction of %s", member->wish.name);
        emit_notice(set->attachment->emitter, NOTICE_WARNING, topic,
                    "the hardware had no room for %s, so the kernel stopped it and any group that "
                    "it leads, and samples are missing; leave out :D, or pin fewer events",
                    member->wish.name);
        free(topic);
    }
}
