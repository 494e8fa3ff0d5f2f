#include "perf/attachment_internal.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/sums.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    RESCANS = 3
};

/* A fork copies its parent's events early, and shows in /proc only when it is done. */
#define LONGEST_FORK (20 * MILLISECOND)

/* As read() gives it; an old kernel leaves out `lost`. */
struct event_reading {
    uint64_t value;
    uint64_t lost;
};

static bool starts_at_exec(const struct event_set *set)
{
    const struct attachment *attachment = set->attachment;
    return attachment->awaits_exec && (set->is_tracker || attachment->starts_at_exec);
}

static void ask_for_stack(const struct attachment *attachment, struct perf_event_attr *attr)
{
    ingest_ask_for_stack(attr, attachment->dump_bytes);
    if (attachment->call_graph == CALL_GRAPH_LBR && attr->type != PERF_TYPE_SOFTWARE &&
        attr->type != PERF_TYPE_TRACEPOINT && attr->type != PERF_TYPE_BREAKPOINT) {
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
                                   PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_NO_FLAGS;
    }
}

static void plan_jitter(const struct attachment *attachment, struct open_member *member)
{
    struct perf_event_attr *attr = &member->wish.attr;
    if (!perf_is_clock(attr) || !attr->freq)
        return;
    attr->sample_type |= PERF_SAMPLE_STREAM_ID;
    member->jitter = (struct jitter){
        .mean = SECOND / MAX(attr->sample_freq, 1),
        .shortest =
            MAX(SHORTEST_CLOCK_PERIOD, SECOND / MAX(attachment->machine.max_sample_rate, 1)),
        .seed = hash_pair(clock_now(), 0),
        .never_pauses = member->placement == ON_CPUS && attachment->target->kind != TARGET_CGROUP,
    };
}

/* The filter's follower captures script frames. Tracepoints and probes take other programs. */
static bool takes_filter(const struct perf_event_attr *attr)
{
    return perf_is_clock(attr) ||
           ((attr->sample_type & PERF_SAMPLE_CALLCHAIN) && attr->type < PERF_TYPE_MAX &&
            attr->type != PERF_TYPE_TRACEPOINT);
}

/* On whole CPUs it would neither copy the stacks of other processes nor put probes into them. */
static bool is_harmless_on_cpus(const struct attachment *attachment, const struct set_member *wish)
{
    struct perf_event_attr attr = wish->attr;
    attr.sample_type |= wish->wants_stack ? PERF_SAMPLE_CALLCHAIN : 0;
    if (attr.type == PERF_TYPE_SOFTWARE && attr.config == PERF_COUNT_SW_DUMMY)
        return true;
    return attachment->filter && attr.type != PERF_TYPE_BREAKPOINT && takes_filter(&attr);
}

/* A thread's own clock starts at a full period on each CPU, so brief and light threads are missed.
 */
static enum placement choose_placement(const struct attachment *attachment,
                                       const struct set_member *members, size_t index, size_t count)
{
    const struct set_member *wish = &members[index];
    if (wish->is_mark)
        return ON_THREADS;
    if (!target_is_per_thread(attachment->target) || attachment->lacks_descriptors)
        return ON_CPUS;
    bool is_alone = !wish->joins_group && !(index + 1 < count && members[index + 1].joins_group);
    bool gains = attachment->filters_cpus || perf_is_clock(&wish->attr);
    return gains && is_alone && machine_allows_all_cpus(&attachment->machine) &&
                   is_harmless_on_cpus(attachment, wish)
               ? ON_CPUS
               : ON_THREADS_AND_CPUS;
}

static void add_member(struct event_set *set, struct set_member wish, enum placement placement)
{
    const struct attachment *attachment = set->attachment;
    struct perf_event_attr *attr = &wish.attr;
    attr->sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                         PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
    /* With this field, a software event would ignore a fixed period and sample every time. */
    if (attr->freq)
        attr->sample_type |= PERF_SAMPLE_PERIOD;
    attr->read_format = PERF_READ_LOST;
    attr->sample_id_all = 1;
    attr->use_clockid = 1;
    attr->clockid = CLOCK_MONOTONIC;
    attr->inherit = placement != ON_CPUS && target_inherits(attachment->target);
    /*
     * At a switch, related tasks may trade their events, which then die with the wrong task. A
     * process that so loses its last one has its uprobes removed. This field forbids the trade.
     */
    if (wish.is_uprobe && attr->inherit)
        attr->sample_type |= PERF_SAMPLE_READ;
    if (wish.skips_idle_loop && attachment->idle_code.loop.size == 0)
        attr->exclude_idle = 1;
    attr->disabled = !wish.joins_group;
    attr->enable_on_exec = placement != ON_CPUS && !wish.joins_group && starts_at_exec(set) &&
                           !perf_has_flag(attr, LATE_REMOVE_ON_EXEC);
    if (wish.wants_stack)
        ask_for_stack(attachment, attr);
    wish.name = xstrdup(wish.name ? wish.name : "");
    wish.filter = wish.filter ? xstrdup(wish.filter) : NULL;
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    struct open_member member = {
        .wish = wish, .placement = placement, .throttle.longest_pause = (uint64_t)tick.tv_nsec};
    plan_jitter(attachment, &member);
    VEC_PUSH(&set->members, member);
}

/* Sends an open event to its ring, and tells the ingest of it. */
static bool connect_event(struct event_set *set, struct open_event event,
                          const struct cpu_ring *ring)
{
    struct open_member *member = &set->members.items[event.member];
    const struct set_member *wish = &member->wish;
    uint64_t id;
    if (ioctl(event.descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) != 0 ||
        ioctl(event.descriptor, PERF_EVENT_IOC_ID, &id) != 0 ||
        (wish->filter && ioctl(event.descriptor, PERF_EVENT_IOC_SET_FILTER, wish->filter) != 0))
        return false;
    const struct sample_filter *filter = set->attachment->filter;
    if (filter && takes_filter(&wish->attr) && !sample_filter_attach(filter, event.descriptor))
        return false;
    struct ingest *ingest = set->attachment->ingest;
    if (!member->ingested)
        member->ingested = ingest_add_event(ingest, &wish->attr, wish->event, wish->handler);
    ingest_add_id(ingest, member->ingested, id);
    map_put(&set->member_of_id, id, 0, event.member + 1);
    if (member->jitter.mean)
        jitter_add(&member->jitter, event.descriptor, ring->cpu, id);
    return true;
}

/* Which event the kernel refused, and where. */
struct refusal {
    uint32_t member;
    struct perf_place place;
};

/* Opens the members that have this placement. ON_THREADS has no ring. */
static bool open_members(struct event_set *set, enum placement placement, struct perf_place place,
                         const struct cpu_ring *ring, struct refusal *refusal)
{
    int leader = -1;
    for (uint32_t i = 0; i < set->members.count; i++) {
        struct open_member *member = &set->members.items[i];
        if (member->placement != placement)
            continue;
        struct set_member *wish = &member->wish;
        int group = wish->joins_group ? leader : -1;
        if (wish->joins_group && leader < 0)
            continue;
        struct open_event event = {.member = i};
        if (ring)
            event.ring_plus_one = (uint32_t)(ring - set->attachment->rings.each.items) + 1;
        event.descriptor = member->ingested || wish->needs_kernel
                               ? perf_open(&wish->attr, place, group)
                               : perf_open_or_user_only(&wish->attr, place, group);
        if (event.descriptor < 0 && errno == ENOENT && wish->is_on_some_cpus &&
            !wish->joins_group) {
            *refusal = (struct refusal){i, place};
            leader = -1;
            continue;
        }
        if (event.descriptor < 0 || (ring && !connect_event(set, event, ring))) {
            file_close(&event.descriptor);
            *refusal = (struct refusal){i, place};
            return false;
        }
        VEC_PUSH(&set->events, event);
        if (!wish->joins_group)
            leader = event.descriptor;
    }
    return true;
}

static bool open_on_cpus(struct event_set *set, enum placement placement, struct perf_place place,
                         struct refusal *refusal)
{
    VEC_EACH (ring, &set->attachment->rings.each) {
        place.cpu = ring->cpu;
        if (!open_members(set, placement, place, ring, refusal))
            return false;
    }
    return true;
}

static bool wants_thread(const struct event_set *set, pid_t tid)
{
    return !map_get(&set->covered, (uint64_t)tid, 0) &&
           set->covered.count < set->attachment->thread_limit;
}

static bool cover_thread(struct event_set *set, pid_t tid, struct refusal *refusal)
{
    struct perf_place place = {.task = tid, .cpu = PERF_ANY};
    if (!open_members(set, ON_THREADS, place, NULL, refusal) ||
        !open_on_cpus(set, ON_THREADS_AND_CPUS, place, refusal))
        return target_may_skip(set->attachment->target, errno);
    map_put(&set->covered, (uint64_t)tid, 0, 1);
    return true;
}

/* A thread that turns up in a later scan may have inherited the events as well. */
static bool cover_threads(struct event_set *set, struct refusal *refusal)
{
    struct thread_list list = {0};
    bool opened = true;
    size_t before = SIZE_MAX;
    for (int scan = 0; opened && scan <= RESCANS && set->covered.count != before; scan++) {
        before = set->covered.count;
        attachment_list_threads(set->attachment, &list);
        for (size_t i = 0; opened && i < list.threads.count; i++) {
            if (wants_thread(set, list.threads.items[i].tid)) {
                set->may_double |= scan > 0 && set->covered.count > 0;
                opened = cover_thread(set, list.threads.items[i].tid, refusal);
            }
        }
    }
    int number = errno;
    VEC_FREE(&list.threads);
    errno = number;
    if (!set->attachment->awaits_exec && target_inherits(set->attachment->target))
        set->unsure_until = clock_now() + LONGEST_FORK;
    return opened;
}

static bool needs_threads(const struct event_set *set)
{
    VEC_EACH (member, &set->members) {
        if (member->placement != ON_CPUS)
            return true;
    }
    return false;
}

static struct perf_place place_on_cpus(const struct event_set *set, int cpu)
{
    const struct target *target = set->attachment->target;
    bool is_cgroup = target->kind == TARGET_CGROUP;
    return (struct perf_place){is_cgroup ? target->cgroup : PERF_ANY, cpu, is_cgroup};
}

static bool explain_refusal(const struct event_set *set, struct refusal refusal, int number,
                            struct error *error)
{
    const struct set_member *wish = &set->members.items[refusal.member].wish;
    perf_explain(number, &wish->attr, refusal.place, wish->name, error);
    errno = number;
    return false;
}

static bool cover_target(struct event_set *set, struct error *error)
{
    const struct target *target = set->attachment->target;
    struct refusal refusal = {.place.cpu = PERF_ANY};
    bool opened = (!needs_threads(set) || cover_threads(set, &refusal)) &&
                  open_on_cpus(set, ON_CPUS, place_on_cpus(set, PERF_ANY), &refusal);
    if (opened && set->events.count > 0)
        return true;
    int number = errno;
    if (opened && machine_free_descriptors() == 0) /* not even /proc could be read */
        number = EMFILE;
    else if (opened && set->members.items[refusal.member].wish.is_on_some_cpus)
        number = ENOENT;
    else if (opened) /* every thread was skipped */
        number = target->skips_refusals && refusal.place.task > 0 ? EACCES : ESRCH;
    return explain_refusal(set, refusal, number, error);
}

static void release(struct event_set *set)
{
    int number = errno;
    VEC_EACH (event, &set->events)
        file_close(&event->descriptor);
    VEC_EACH (member, &set->members) {
        if (member->ingested)
            ingest_remove_event(set->attachment->ingest, member->ingested);
        free((void *)member->wish.name);
        free((void *)member->wish.filter);
        throttle_free(&member->throttle);
        jitter_free(&member->jitter);
    }
    VEC_FREE(&set->events);
    VEC_FREE(&set->members);
    VEC_FREE(&set->unsure.ids);
    map_free(&set->member_of_id);
    map_free(&set->covered);
    map_free(&set->source);
    free(set);
    errno = number;
}

static struct event_set *open_set(struct event_set blank, const struct set_member *members,
                                  size_t count, struct error *error)
{
    struct event_set *set = xmalloc(sizeof *set);
    *set = blank;
    set->throttles_groups = !machine_predates(6, 16);
    for (size_t i = 0; i < count; i++)
        add_member(set, members[i], choose_placement(set->attachment, members, i, count));
    if (count > 0 && !cover_target(set, error)) {
        release(set);
        return NULL;
    }
    VEC_PUSH(&set->attachment->sets, set);
    return set;
}

struct event_set *event_set_open(struct attachment *attachment, const struct set_member *members,
                                 size_t count, struct error *error)
{
    /* The rings may hold news of children. */
    attachment_drain(attachment);
    return open_set((struct event_set){.attachment = attachment}, members, count, error);
}

struct event_set *event_set_open_tracker(struct attachment *attachment, struct error *error)
{
    struct set_member tracker = {.attr = perf_dummy_attr(), .name = "dummy"};
    tracker.attr.mmap = tracker.attr.mmap2 = 1;
    perf_set_flag(&tracker.attr, LATE_BUILD_ID, true);
    tracker.attr.comm = tracker.attr.comm_exec = tracker.attr.task = 1;
    tracker.attr.config1 = attachment->mark;
    perf_set_flag(&tracker.attr, LATE_KSYMBOL, machine_allows_kernel(&attachment->machine));
    /* A tracker on whole CPUs marks no task, so that takes an event of its own. */
    struct set_member members[] = {tracker,
                                   {.attr = perf_dummy_attr(), .name = "dummy", .is_mark = true}};
    members[1].attr.config1 = attachment->mark;
    size_t count = attachment->filters_cpus && attachment->mark ? 2 : 1;
    struct event_set *set = open_set(
        (struct event_set){.attachment = attachment, .is_tracker = true}, members, count, error);
    if (set)
        event_set_enable(set);
    return set;
}

static void tell_leaders(const struct event_set *set, unsigned long request)
{
    VEC_EACH (event, &set->events) {
        const struct set_member *wish = &set->members.items[event->member].wish;
        bool awaits_exec = starts_at_exec(set) && wish->attr.enable_on_exec;
        if (!wish->joins_group && !(awaits_exec && request == PERF_EVENT_IOC_ENABLE))
            ioctl(event->descriptor, request, 0);
    }
}

void event_set_resume(struct event_set *set)
{
    if (!set->is_wanted || set->is_running || !(set->attachment->is_started || set->is_tracker))
        return;
    set->is_running = true;
    tell_leaders(set, PERF_EVENT_IOC_ENABLE);
    if (set->unsure_until)
        set->unsure_until = clock_now() + LONGEST_FORK;
}

void event_set_enable(struct event_set *set)
{
    set->is_wanted = true;
    event_set_resume(set);
}

void event_set_disable(struct event_set *set)
{
    if (set->is_wanted)
        tell_leaders(set, PERF_EVENT_IOC_DISABLE);
    set->is_wanted = set->is_running = false;
}

void event_set_settle(struct event_set *set)
{
    if (!set->unsure_until)
        return;
    size_t before = set->events.count;
    VEC_EACH (tid, &set->unsure.ids) {
        struct refusal ignored;
        if (wants_thread(set, *tid))
            cover_thread(set, *tid, &ignored);
    }
    set->unsure.ids.count = 0;
    bool has_grown = set->events.count > before;
    set->may_double |= has_grown;
    bool is_settled = set->attachment->horizon > set->unsure_until;
    /* A fork that was under way when the set was enabled has copied it as disabled. */
    if (set->is_running && (has_grown || is_settled))
        tell_leaders(set, PERF_EVENT_IOC_ENABLE);
    if (is_settled && set->is_running)
        set->unsure_until = 0;
}

bool event_set_cover_cpu(struct event_set *set, const struct cpu_ring *ring, bool is_new,
                         struct error *error)
{
    const struct cpu_ring *rings = set->attachment->rings.each.items;
    VEC_EACH (event, &set->events) { /* the kernel ended these when the CPU left */
        if (set->members.items[event->member].placement == ON_CPUS &&
            &rings[event->ring_plus_one - 1] == ring)
            file_close(&event->descriptor);
    }
    struct refusal refusal;
    struct thread_list list = {0};
    if (is_new && needs_threads(set))
        attachment_list_threads(set->attachment, &list);
    VEC_EACH (thread, &list.threads)
        open_members(set, ON_THREADS_AND_CPUS, (struct perf_place){thread->tid, ring->cpu}, ring,
                     &refusal);
    set->may_double |= list.threads.count > 1;
    VEC_FREE(&list.threads);
    bool opened = open_members(set, ON_CPUS, place_on_cpus(set, ring->cpu), ring, &refusal) ||
                  explain_refusal(set, refusal, errno, error);
    if (set->is_running)
        tell_leaders(set, PERF_EVENT_IOC_ENABLE);
    return opened;
}

bool event_set_covers(const struct event_set *set, pid_t tid)
{
    const struct attachment *attachment = set->attachment;
    bool may_leave_out = attachment->thread_limit != SIZE_MAX || attachment->target->skips_refusals;
    return !needs_threads(set) || !may_leave_out || map_get(&set->covered, (uint64_t)tid, 0);
}

uint64_t event_set_jitter(struct event_set *set)
{
    uint64_t deadline = UINT64_MAX;
    VEC_EACH (member, &set->members) {
        uint64_t needed = jitter_redraw(&member->jitter, set->attachment->horizon);
        deadline = MIN(deadline, needed);
    }
    return deadline;
}

bool event_set_has_busy_copy(const struct event_set *set)
{
    VEC_EACH (member, &set->members) {
        if (member->jitter.has_busy_copy)
            return true;
    }
    return false;
}

bool event_set_is_on_cpus(const struct event_set *set, size_t member)
{
    return set->members.items[member].placement == ON_CPUS;
}

const struct perf_event_attr *event_set_attr(const struct event_set *set, size_t member)
{
    return &set->members.items[member].wish.attr;
}

uint64_t event_set_taken(const struct event_set *set)
{
    return set->taken;
}

uint64_t event_set_lost(const struct event_set *set, size_t member)
{
    return set->members.items[member].lost;
}

void event_set_close(struct event_set *set)
{
    if (!set)
        return;
    struct attachment *attachment = set->attachment;
    event_set_disable(set);
    set->unsure_until = 0;
    attachment_drain(attachment);
    event_set_report_throttling(set);
    event_set_report_evictions(set);
    VEC_REMOVE(&attachment->sets, set);
    release(set);
}

/* What a set makes of the records in the rings: twins, losses, throttling and evictions. */

static uint64_t place_key(uint32_t tid, uint32_t cpu_plus_one)
{
    return (uint64_t)cpu_plus_one << 32 | tid;
}

/* Of two copies of an event on one thread and CPU, we believe the first that we hear from. */
static bool is_first_source(struct event_set *set, const struct perf_record *record)
{
    uint32_t member = map_get(&set->member_of_id, record->id, 0);
    /* A thread that has been reaped, but still runs, has no number. */
    if (!member || record->tid == UINT32_MAX || set->members.items[member - 1].wish.fires_in_others)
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

static bool admit_sample(struct event_set *set, struct perf_record *record)
{
    if (set->may_double && !is_first_source(set, record))
        return false;
    uint32_t member = map_get(&set->member_of_id, record->id, 0);
    if (member && set->members.items[member - 1].wish.skips_idle_loop &&
        idle_code_is_asleep(&set->attachment->idle_code, record))
        return false;
    set->taken += member != 0;
    struct jitter *jitter = member ? &set->members.items[member - 1].jitter : NULL;
    if (jitter && jitter->mean)
        record->sample.period = jitter_weigh(jitter, record);
    return true;
}

bool event_set_admit(struct event_set *set, struct perf_record *record)
{
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        return admit_sample(set, record);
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

/* There may be a descriptor for each thread and CPU, and reading all takes longer than a ring
 * lasts. */
bool event_set_count_losses(struct event_set *set)
{
    uint64_t *news = xcalloc(set->members.count, sizeof *news);
    const struct cpu_ring *rings = set->attachment->rings.each.items;
    VEC_EACH (event, &set->events) {
        struct event_reading reading;
        if (event->ring_plus_one && rings[event->ring_plus_one - 1].overflowed &&
            counts_own_losses(&set->members.items[event->member]) &&
            read(event->descriptor, &reading, sizeof reading) == sizeof reading) {
            news[event->member] += saturating_rise(event->lost, reading.lost);
            event->lost = reading.lost;
        }
    }
    bool any = false;
    for (size_t i = 0; i < set->members.count; i++) {
        if (news[i] > 0)
            report_loss(set, &set->members.items[i], LOST_IN_KERNEL, news[i]);
        set->members.items[i].lost += news[i];
        any |= news[i] > 0;
    }
    free(news);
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
