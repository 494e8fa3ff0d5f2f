#include "format/perf_data/events.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/text.h"
#include "base/units.h"
#include "format/reading.h"
#include "ingest/tracepoint_text.h"
#include "perf/events/catalog.h"
#include "perf/perf_open.h"
#include "perf/throttle.h"
#include "stream/record.h"

#include <inttypes.h>
#include <linux/perf_event.h>

/* Event attributes as a perf.data file stores them, and what they say about the event. */

/* Positions among the one-bit fields. */
enum attr_bit {
    BIT_INHERIT = 1,
    BIT_EXCLUDE_USER = 4,
    BIT_EXCLUDE_KERNEL = 5,
    BIT_FREQUENCY = 10,
    BIT_PRECISE = 15,
    BIT_SAMPLE_ID_ALL = 18,
    BIT_EXCLUDE_USER_CALLCHAIN = 22,
};

/* Big-endian compilers fill each byte of a bit field from the top. */
static bool bit_at(const uint8_t *bits, bool big_endian, unsigned position)
{
    return bits[position / 8] >> (big_endian ? 7 - position % 8 : position % 8) & 1;
}

static void decode_bits(struct cursor *bytes, struct perf_event_attr *attr)
{
    bool big = bytes->swapped != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    uint8_t bits[8];
    cursor_copy(bytes, bits, sizeof bits);
    attr->inherit = bit_at(bits, big, BIT_INHERIT);
    attr->exclude_user = bit_at(bits, big, BIT_EXCLUDE_USER);
    attr->exclude_kernel = bit_at(bits, big, BIT_EXCLUDE_KERNEL);
    attr->freq = bit_at(bits, big, BIT_FREQUENCY);
    attr->sample_id_all = bit_at(bits, big, BIT_SAMPLE_ID_ALL);
    attr->exclude_callchain_user = bit_at(bits, big, BIT_EXCLUDE_USER_CALLCHAIN);
    unsigned high = bit_at(bits, big, BIT_PRECISE + !big);
    attr->precise_ip = (2 * high + bit_at(bits, big, BIT_PRECISE + big)) & 3;
}

/* The fields that we use, from attributes of any size and byte order. Missing ones are 0. */
static struct perf_event_attr perf_attr_decode(struct cursor bytes)
{
    struct perf_event_attr attr = {.type = cursor_u32(&bytes)};
    attr.size = cursor_u32(&bytes);
    attr.config = cursor_u64(&bytes);
    attr.sample_period = cursor_u64(&bytes);
    attr.sample_type = cursor_u64(&bytes);
    attr.read_format = cursor_u64(&bytes);
    decode_bits(&bytes, &attr);
    cursor_u64(&bytes); /* wake-ups, breakpoint type */
    attr.config1 = cursor_u64(&bytes);
    attr.config2 = cursor_u64(&bytes);
    attr.branch_sample_type = cursor_u64(&bytes);
    attr.sample_regs_user = cursor_u64(&bytes);
    attr.sample_stack_user = cursor_u32(&bytes);
    return attr;
}

static char *base_name(const struct perf_event_attr *attr)
{
    struct event_catalog catalog = {0};
    char *name = NULL;
    event_generic_catalog(&catalog, FAMILY_HARDWARE);
    event_generic_catalog(&catalog, FAMILY_SOFTWARE);
    event_generic_catalog(&catalog, FAMILY_CACHE);
    VEC_EACH (entry, &catalog.entries) {
        struct event_spec spec = {0};
        /* The upper half of a config chooses among the PMUs of a hybrid CPU. */
        if (!name && event_find_generic(entry->name, &spec) && spec.attr.type == attr->type &&
            spec.attr.config == (uint32_t)attr->config)
            name = xstrdup(entry->name);
    }
    event_catalog_free(&catalog);
    if (name)
        return name;
    if (attr->type == PERF_TYPE_BREAKPOINT)
        return xasprintf("mem:0x%" PRIx64, (uint64_t)attr->config1);
    if (attr->type == PERF_TYPE_RAW)
        return xasprintf("r%" PRIx64, (uint64_t)attr->config);
    return xasprintf("type%u/config=0x%" PRIx64 "/", attr->type, (uint64_t)attr->config);
}

/* The name that perf would give an event for which the file has none; free() it. */
static char *perf_attr_name(const struct perf_event_attr *attr)
{
    const char *mode = attr->exclude_kernel ? "u" : attr->exclude_user ? "k" : "";
    char *base = base_name(attr);
    char *name = xasprintf("%s%s%s%.*s", base, mode[0] || attr->precise_ip ? ":" : "", mode,
                           (int)attr->precise_ip, "ppp");
    free(base);
    return name;
}

/* How its stacks were taken, for META_CALL_GRAPH; NULL if it has none. */
static const char *perf_attr_call_graph(const struct perf_event_attr *attr)
{
    if ((attr->sample_type & PERF_SAMPLE_STACK_USER) && attr->sample_stack_user > 0)
        return "dwarf";
    if ((attr->sample_type & PERF_SAMPLE_BRANCH_STACK) &&
        (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
        return "lbr";
    return attr->sample_type & PERF_SAMPLE_CALLCHAIN ? "fp" : NULL;
}

/* With `perf record --kernel-callchains`, a system call looks as whole as a kernel thread does. */
static bool shows_cuts(const struct perf_event_attr *attr)
{
    const char *call_graph = perf_attr_call_graph(attr);
    return call_graph && !(text_equal(call_graph, "fp") && attr->exclude_callchain_user);
}

/* The stream event for these attributes, without an id. It borrows the name. */
static struct event_record perf_attr_event(const struct perf_event_attr *attr, const char *name)
{
    bool is_clock = perf_is_clock(attr);
    bool is_time = is_clock || text_starts_with(name, "offcpu-time");
    return (struct event_record){
        .kind = is_clock ? EVENT_CPU : EVENT_OTHER,
        .flags = EVENT_HAS_COUNTS | (shows_cuts(attr) ? EVENT_MARKS_CUTS : 0U) |
                 (attr->exclude_kernel ? EVENT_MISSES_KERNEL : 0U),
        .name = name,
        .unit = is_time ? UNIT_NANOSECONDS : UNIT_COUNT,
        .frequency = attr->freq ? (uint32_t)MIN(attr->sample_freq, UINT32_MAX) : 0,
        .period = attr->freq ? 0 : attr->sample_period,
    };
}

enum {
    READ_HAS_LOST = 1 << 4,
    MISC_DROPPED_BY_FILTER = 1 << 15,
    MOST_IDS = 1 << 22,
    /* A file tells neither its kernel's tick nor kernel.perf_event_max_sample_rate. */
    SLOWEST_TICK = 10 * MILLISECOND,
    USUAL_TOP_FREQUENCY = 100000,
};

struct perf_event {
    struct ingest_handler handler;
    struct perf_events *events;
    struct perf_event_attr attr;
    char *name;    /* NULL until the file gives one */
    event_id id;   /* 0 until it is in the stream */
    uint64_t lost; /* as perf totals it when it stops */
    struct throttle throttle;
    struct tracepoint_handler *printer;
    struct ingest_handler output; /* takes a sample once it has its weight and its whole stack */
};

static void define(struct perf_event *event)
{
    struct perf_events *events = event->events;
    const struct tracing_format *format = event->attr.type == PERF_TYPE_TRACEPOINT
                                              ? tracing_find(&events->tracing, event->attr.config)
                                              : NULL;
    if (!event->name)
        event->name = format ? xasprintf("%s:%s", format->system, format->name)
                             : perf_attr_name(&event->attr);
    event->id = emit_event(events->emitter, perf_attr_event(&event->attr, event->name));
    if (format)
        event->printer = tracepoint_handler_new(events->ingest, event->id, format->text, 0);
    const char *call_graph = perf_attr_call_graph(&event->attr);
    if (call_graph)
        emit_meta(events->emitter, META_CALL_GRAPH, "%s", call_graph);
}

static void put_out(struct ingest_handler *handler, const struct perf_record *record)
{
    struct perf_event *event = CONTAINER_OF(handler, struct perf_event, output);
    uint64_t weight = record->sample.period;
    if (event->printer && record->sample.raw.left > 0)
        tracepoint_handler_emit(event->printer, record, weight);
    else
        ingest_emit_sample(event->events->ingest, record, event->id, weight, NULL);
}

static void emit(struct perf_event *event, const struct perf_record *record, uint64_t weight)
{
    struct perf_events *events = event->events;
    if (!events->has_started && record->time != 0)
        emit_record(events->emitter, &(struct record){.kind = RECORD_TICK, .tick = {record->time}});
    events->has_started = true;
    if (!event->id)
        define(event);
    events->samples++;
    struct perf_record weighed = *record;
    weighed.sample.period = weight;
    deferred_take_sample(&events->deferred, &weighed, &event->output);
}

/* A counter's rise since its last reading is one sample of its event. */
static void emit_reading(struct perf_events *events, const struct perf_record *record, uint64_t id,
                         uint64_t value)
{
    struct perf_event *event = registry_get(&events->by_id, id);
    if (!event)
        return;
    uint64_t key = hash_pair(id, event->attr.inherit ? record->tid : 0);
    uint64_t *last = registry_get(&events->readings, key);
    if (!last) {
        last = xcalloc(1, sizeof *last);
        registry_put(&events->readings, key, last);
    }
    if (value > *last)
        emit(event, record, value - *last);
    *last = value;
}

/* As with `perf record -e '{a,b}:S'`, where the leader samples for its whole group. */
static void emit_readings(struct perf_event *leader, const struct perf_record *record)
{
    uint64_t format = leader->attr.read_format;
    struct cursor counters = record->sample.counters;
    uint64_t first = cursor_u64(&counters); /* the size of a group, or else the one value */
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        cursor_u64(&counters);
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        cursor_u64(&counters);
    while (counters.left > 0) {
        uint64_t value = format & PERF_FORMAT_GROUP ? cursor_u64(&counters) : first;
        emit_reading(leader->events, record, cursor_u64(&counters), value);
        if (format & READ_HAS_LOST)
            cursor_u64(&counters);
    }
}

static void take_sample(struct ingest_handler *handler, const struct perf_record *record)
{
    struct perf_event *event = CONTAINER_OF(handler, struct perf_event, handler);
    if (!event->attr.freq)
        throttle_see_sample(&event->throttle, record);
    if (record->sample.counters.left > 0 && (event->attr.read_format & PERF_FORMAT_ID))
        emit_readings(event, record);
    else
        emit(event, record, record->sample.period);
}

static bool is_dummy(const struct perf_event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

static void emit_loss(struct perf_events *events, struct perf_event *event, enum loss_cause cause,
                      uint64_t time, uint64_t count)
{
    if (event && !event->id && !is_dummy(event))
        define(event);
    struct lost_record lost = {event ? event->id : 0, cause, time, count};
    emit_record(events->emitter, &(struct record){.kind = RECORD_LOST, .lost = lost});
}

/* NULL if the record does not tell. */
static struct perf_event *event_of(const struct perf_events *events,
                                   const struct perf_record *record)
{
    return events->all.count == 1 ? events->all.items[0] : registry_get(&events->by_id, record->id);
}

static void take_throttle(struct perf_events *events, const struct perf_record *record)
{
    events->throttles += record->type == PERF_RECORD_THROTTLE;
    struct perf_event *event = event_of(events, record);
    if (!event)
        return;
    throttle_see(&event->throttle, record);
    uint64_t missed = throttle_take_missed(&event->throttle, &event->attr, USUAL_TOP_FREQUENCY);
    if (missed > 0)
        emit_loss(events, event, LOST_TO_THROTTLE, record->time, missed);
}

static void take_loss(struct perf_events *events, const struct perf_record *record)
{
    struct perf_event *event = event_of(events, record);
    if (record->lost == 0 || (record->misc & MISC_DROPPED_BY_FILTER))
        return;
    if (record->type == PERF_RECORD_LOST)
        events->lost_in_rings += record->lost;
    if (record->type == PERF_RECORD_LOST_SAMPLES && record->time == 0 && event &&
        (event->attr.read_format & READ_HAS_LOST))
        event->lost += record->lost;
    else
        emit_loss(events, event, LOST_IN_KERNEL, record->time, record->lost);
}

static bool admit(struct ingest_hooks *hooks, struct perf_record *record)
{
    struct perf_events *events = CONTAINER_OF(hooks, struct perf_events, hooks);
    switch (record->type) {
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        take_loss(events, record);
        return false;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        take_throttle(events, record);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        events->has_partial_maps |= (record->misc & PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT) != 0;
        break;
    default:
        deferred_see(&events->deferred, record);
    }
    return true;
}

struct ingest_hooks perf_events_hooks(void)
{
    return (struct ingest_hooks){.admit = admit};
}

bool perf_events_add(struct perf_events *events, struct cursor attributes, struct cursor ids,
                     struct error *error)
{
    if (!reading_check_events(events->all.count + 1, error))
        return false;
    if (events->by_id.entries.count + ids.left / sizeof(uint64_t) > MOST_IDS)
        return FAIL(error, "it lists more than %d event ids; the file is damaged", MOST_IDS);
    struct perf_event *event = xmalloc(sizeof *event);
    *event = (struct perf_event){{take_sample},
                                 events,
                                 perf_attr_decode(attributes),
                                 .throttle.longest_pause = SLOWEST_TICK,
                                 .output = {put_out}};
    VEC_PUSH(&events->all, event);
    /* The kernel runs a clock at a fixed period, so samples need not carry it. */
    struct perf_event_attr attr = event->attr;
    if (attr.freq && attr.sample_freq > 0 && perf_is_clock(&attr)) {
        attr.sample_period = SECOND / attr.sample_freq;
        attr.freq = false;
    }
    struct ingest_event *added = ingest_add_event(events->ingest, &attr, 0, &event->handler);
    while (ids.left >= sizeof(uint64_t)) {
        uint64_t id = cursor_u64(&ids);
        ingest_add_id(events->ingest, added, id);
        registry_put(&events->by_id, id, event);
    }
    return true;
}

static void rename_event(struct perf_event *event, const char *name)
{
    if (!name[0] || event->id)
        return;
    free(event->name);
    event->name = xstrndup(name, LIMIT_NAME_BYTES);
}

void perf_events_name(struct perf_events *events, uint64_t id, size_t position, const char *name)
{
    struct perf_event *event = registry_get(&events->by_id, id);
    if (!event && position < events->all.count)
        event = events->all.items[position];
    if (event)
        rename_event(event, name);
}

void perf_events_name_tracepoint(struct perf_events *events, uint64_t config, const char *name)
{
    VEC_EACH (event, &events->all)
        if ((*event)->attr.type == PERF_TYPE_TRACEPOINT && (*event)->attr.config == config)
            rename_event(*event, name);
}

static void warn_of_gaps(const struct perf_events *events)
{
    if (events->throttles > 0)
        emit_notice(events->emitter, NOTICE_WARNING, "throttle",
                    "the kernel paused sampling for firing too fast (pauses: %s), so samples are "
                    "missing; record at a lower frequency",
                    units_count(events->throttles).text);
    if (events->has_partial_maps)
        emit_notice(events->emitter, NOTICE_WARNING, "partial-maps",
                    "perf gave up reading a process's mappings, so some code has no names; record "
                    "with a longer --proc-map-timeout");
}

void perf_events_finish(struct perf_events *events)
{
    deferred_flush(&events->deferred);
    warn_of_gaps(events);
    bool has_default = false;
    VEC_EACH (each, &events->all) {
        struct perf_event *event = *each;
        if (!event->id && events->samples == 0 && !is_dummy(event))
            define(event);
        if (event->id) {
            struct event_record record = perf_attr_event(&event->attr, event->name);
            record.id = event->id;
            record.flags |= has_default ? 0U : EVENT_IS_DEFAULT;
            if (!ingest_judged_every_stack(events->ingest))
                record.flags &= ~(uint32_t)EVENT_MARKS_CUTS;
            emit_event(events->emitter, record);
            has_default = true;
        }
        /* The totals include what the rings have already reported. */
        uint64_t counted = MIN(event->lost, events->lost_in_rings);
        events->lost_in_rings -= counted;
        if (event->lost > counted)
            emit_loss(events, event, LOST_IN_KERNEL, 0, event->lost - counted);
    }
}

void perf_events_free(struct perf_events *events)
{
    VEC_EACH (event, &events->all) {
        tracepoint_handler_free((*event)->printer);
        throttle_free(&(*event)->throttle);
        free((*event)->name);
        free(*event);
    }
    VEC_FREE(&events->all);
    VEC_EACH (reading, &events->readings.entries)
        free(reading->object);
    registry_free(&events->readings);
    registry_free(&events->by_id);
    deferred_free(&events->deferred);
    tracing_free(&events->tracing);
}
