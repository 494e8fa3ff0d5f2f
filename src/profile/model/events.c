#include "profile/model/model_internal.h"

#include "base/text.h"
#include "profile/model/weight.h"
#include "stream/heap.h"

enum {
    MOST_DECIMALS = 19,
    /* Promises about every sample, which hold for a merged event only if each part makes them. */
    PROMISES = EVENT_HAS_COUNTS | EVENT_MARKS_CUTS,
};

uint32_t profile_event_count(const struct profile *profile)
{
    return (uint32_t)profile->events.count - 1;
}

const struct event_record *profile_event(const struct profile *profile, event_id event)
{
    return &profile->events.items[event].record;
}

event_id profile_default_event(const struct profile *profile)
{
    VEC_EACH (event, &profile->events) {
        if (event->record.flags & EVENT_IS_DEFAULT)
            return event->record.id;
    }
    return MIN(profile_event_count(profile), 1);
}

static event_id heap_event_of(const struct profile *profile, enum heap_event wanted)
{
    VEC_EACH (event, &profile->events)
        if (text_equal(event->record.name, heap_event_kind(wanted)->name))
            return event->record.id;
    return 0;
}

void model_event_parts(const struct profile *profile, event_id event, event_id parts[2])
{
    const struct event_record *record = profile_event(profile, event);
    if (record->flags & EVENT_IS_BALANCE) {
        enum heap_event which = heap_event_named(record->name);
        bool is_known =
            which < HEAP_EVENT_COUNT && (heap_event_kind(which)->flags & EVENT_IS_BALANCE);
        parts[0] = is_known ? heap_event_of(profile, heap_event_kind(which)->plus) : 0;
        parts[1] = is_known ? heap_event_of(profile, heap_event_kind(which)->minus) : 0;
        return;
    }
    bool is_wall = event != 0 && event == profile->wall;
    parts[0] = is_wall ? profile->first_cpu : event;
    parts[1] = is_wall ? profile->first_wait : 0;
}

uint64_t model_lost(const struct profile *profile, event_id event, struct bounds bounds)
{
    event_id parts[2];
    model_event_parts(profile, event, parts);
    event_id usual = profile_default_event(profile);
    bool takes_unknown = event == usual || parts[0] == usual || parts[1] == usual;
    uint64_t lost = 0;
    for (event_id id = 0; id < profile->events.count; id++) {
        if (id == 0 ? !takes_unknown : id != parts[0] && id != parts[1])
            continue;
        struct reading sum = series_sum(&profile->events.items[id].lost, bounds);
        for (size_t cause = 0; cause < SERIES_VALUES; cause++) {
            if (__builtin_add_overflow(lost, sum.values[cause], &lost))
                return UINT64_MAX;
        }
    }
    return lost;
}

void model_infer_stacks(struct profile *profile, event_id event)
{
    struct event *stored = &profile->events.items[event];
    if (stored->record.flags & EVENT_IS_GRAPH)
        graph_prepare(&stored->graph, event, &profile->detail, &profile->catalogue);
}

static bool shift_decimals(uint64_t *weight, uint32_t places)
{
    for (; places > 0; places--) {
        if (__builtin_mul_overflow(*weight, 10, weight))
            return false;
    }
    return true;
}

bool event_convert(const struct event *event, uint32_t decimals, uint64_t *weight)
{
    return shift_decimals(weight, event->record.decimals - decimals);
}

bool event_account(struct event *event, struct amount amount)
{
    /* Wall time adds a CPU event and a wait event, so each may fill only half of the range. */
    uint64_t most = event->record.kind == EVENT_OTHER ? UINT64_MAX : INT64_MAX;
    if (amount.weight > most - event->sum.weight || amount.count > most - event->sum.count)
        return false;
    amount_add(&event->sum, amount);
    return true;
}

struct rescaling {
    const struct cell *cells;
    event_id event;
    uint64_t factor;
};

static void rescale_sample(void *context, struct logged_sample *sample)
{
    const struct rescaling *rescaling = context;
    if (rescaling->cells[sample->cell].event == rescaling->event) {
        sample->amount.weight *= rescaling->factor;
        sample->is_interval = false;
    }
}

static void rescale_samples(struct detail *detail, event_id event, uint64_t factor)
{
    sample_log_edit(&detail->log, rescale_sample,
                    &(struct rescaling){detail->cells.cells.items, event, factor});
    VEC_EACH (cell, &detail->cells.cells) {
        if (cell->event == event)
            cell->sum.weight *= factor;
    }
}

static bool raise_decimals(struct profile *profile, struct event *event, uint32_t decimals)
{
    if (decimals <= event->record.decimals)
        return true;
    uint64_t factor = 1;
    uint64_t sum;
    if (!shift_decimals(&factor, decimals - event->record.decimals) ||
        __builtin_mul_overflow(event->sum.weight, factor, &sum) ||
        !graph_rescale(&event->graph, factor))
        return false;
    model_settle(profile);
    if (sum > 0)
        rescale_samples(&profile->detail, event->record.id, factor);
    event->sum.weight = sum;
    event->record.decimals = decimals;
    event->record.kind = EVENT_OTHER;
    profile->generation++;
    return true;
}

static bool name_is_taken(const struct profile *profile, const char *name)
{
    VEC_EACH (event, &profile->events) {
        if (event->record.name == name)
            return true;
    }
    return false;
}

/* Events that must not be added together still need names by which to choose them. */
static void set_name(struct profile *profile, struct event *event, const char *name)
{
    event->given_name = name;
    event->record.name = NULL;
    for (uint32_t number = event->record.id; name_is_taken(profile, name); number++) {
        char *numbered = xasprintf("%.1000s#%u", event->given_name, number);
        name = catalogue_string(&profile->catalogue, numbered);
        free(numbered);
    }
    event->record.name = name;
}

static struct event *add_event(struct profile *profile, struct event_record record)
{
    record.id = (event_id)profile->events.count;
    VEC_PUSH(&profile->events, (struct event){.record = record});
    set_name(profile, &VEC_LAST(&profile->events), record.name);
    return &VEC_LAST(&profile->events);
}

static uint32_t merged_flags(uint32_t first, uint32_t second)
{
    return (first & second & PROMISES) | ((first | second) & ~(uint32_t)PROMISES);
}

static event_id first_of_kind(const struct profile *profile, enum event_kind kind)
{
    VEC_EACH (event, &profile->events) {
        if (event->record.kind == kind)
            return event->record.id;
    }
    return 0;
}

static struct event *wall_event(struct profile *profile)
{
    if (profile->wall == 0) {
        struct event_record wall = {
            .kind = EVENT_WALL,
            .name = catalogue_string(&profile->catalogue, EVENT_NAME_WALL),
            .unit = UNIT_NANOSECONDS,
        };
        profile->wall = add_event(profile, wall)->record.id;
    }
    return &profile->events.items[profile->wall];
}

static void derive_wall(struct profile *profile)
{
    profile->first_cpu = first_of_kind(profile, EVENT_CPU);
    profile->first_wait = first_of_kind(profile, EVENT_WAIT);
    if (profile->first_cpu == 0 || profile->first_wait == 0)
        return;
    struct event_record *wall = &wall_event(profile)->record;
    const struct event_record *cpu = profile_event(profile, profile->first_cpu);
    const struct event_record *wait = profile_event(profile, profile->first_wait);
    wall->flags = (wall->flags & EVENT_IS_DEFAULT) |
                  (merged_flags(cpu->flags, wait->flags) & ~(uint32_t)EVENT_IS_DEFAULT);
    wall->frequency = cpu->frequency;
    wall->period = cpu->period;
    wall->since =
        MAX(profile->events.items[cpu->id].resumed, profile->events.items[wait->id].resumed);
}

/* The same event of an earlier stream. Two events of one stream are never the same. */
static struct event *find_shared(struct profile *profile, const struct event_record *given,
                                 uint32_t serial)
{
    VEC_EACH (event, &profile->events) {
        if (event->given_name == given->name && text_equal(event->record.unit, given->unit) &&
            event->last_feed != serial && event->record.kind != EVENT_WALL &&
            !((event->record.flags ^ given->flags) & (EVENT_IS_GRAPH | EVENT_IS_BALANCE))) {
            event->is_shared = true;
            return event;
        }
    }
    return NULL;
}

static void update(struct profile *profile, struct event *event, const struct event_record *given)
{
    struct event_record *record = &event->record;
    bool is_empty = amount_is_zero(event->sum) && !event->is_shared;
    uint32_t storage = (is_empty ? given->flags : record->flags) & EVENT_IS_GRAPH;
    uint32_t flags = event->is_shared ? merged_flags(record->flags, given->flags) : given->flags;
    record->flags = (flags & ~(uint32_t)EVENT_IS_GRAPH) | storage;
    record->frequency = given->frequency;
    record->period = given->period;
    if (!event->is_shared) {
        record->unit = given->unit;
        if (event->given_name != given->name)
            set_name(profile, event, given->name);
    }
    if (is_empty) {
        record->kind = record->decimals == 0 ? given->kind : EVENT_OTHER;
        record->since = given->since;
    }
    record->since = MIN(record->since, given->since);
    event->resumed = event->is_shared ? record->since : MAX(event->resumed, given->since);
}

static void normalise(struct profile *profile, struct event_record *given)
{
    bool named = given->name && *given->name;
    given->name = catalogue_string(&profile->catalogue, named ? given->name : "samples");
    given->unit = catalogue_string(&profile->catalogue, given->unit);
    if (given->kind > EVENT_WALL ||
        (given->kind != EVENT_WALL && (given->decimals > 0 || !weight_is_time(given))))
        given->kind = EVENT_OTHER;
}

event_id model_define_event(struct profile *profile, struct event_record given, event_id known,
                            uint32_t serial, struct error *error)
{
    if (known == 0 && profile_event_count(profile) >= LIMIT_EVENTS)
        return FAIL(error, "more than %d events; record fewer", LIMIT_EVENTS);
    normalise(profile, &given);
    if (given.decimals > MOST_DECIMALS ||
        (known != 0 && (known == profile->wall) != (given.kind == EVENT_WALL)))
        return FAIL(error, "the event %s is malformed; the input is damaged", given.name);
    struct event *event;
    if (given.kind == EVENT_WALL) {
        event = wall_event(profile);
        event->record.flags = given.flags & ~(uint32_t)EVENT_IS_GRAPH;
    } else {
        event = known ? &profile->events.items[known] : find_shared(profile, &given, serial);
        event = event ? event : add_event(profile, given);
        if (!raise_decimals(profile, event, given.decimals))
            return FAIL(error, "the weights of %s overflow 64 bits with %u decimals; round them",
                        given.name, given.decimals);
        update(profile, event, &given);
    }
    event->last_feed = serial;
    event_id id = event->record.id;
    derive_wall(profile);
    return id;
}
