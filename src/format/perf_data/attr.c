#include "format/perf_data/attr.h"

#include "base/text.h"
#include "perf/events/names.h"
#include "perf/perf_open.h"

#include <inttypes.h>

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

struct perf_event_attr perf_attr_decode(struct cursor bytes)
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

char *perf_attr_name(const struct perf_event_attr *attr)
{
    const char *mode = attr->exclude_kernel ? "u" : attr->exclude_user ? "k" : "";
    char *base = base_name(attr);
    char *name = xasprintf("%s%s%s%.*s", base, mode[0] || attr->precise_ip ? ":" : "", mode,
                           (int)attr->precise_ip, "ppp");
    free(base);
    return name;
}

const char *perf_attr_call_graph(const struct perf_event_attr *attr)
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

struct event_record perf_attr_event(const struct perf_event_attr *attr, const char *name)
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
