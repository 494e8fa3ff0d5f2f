#include "format/reading.h"

#include "base/text.h"
#include "base/units.h"
#include "stream/waits.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

bool reading_check_entries(size_t count, const char *what, struct error *error)
{
    return count <= LIMIT_TABLE_ENTRIES ||
           FAIL(error, "there are more %s than the limit of %s; profile a shorter run", what,
                units_count(LIMIT_TABLE_ENTRIES).text);
}

bool reading_check_name(size_t size, struct error *error)
{
    return size <= LIMIT_NAME_BYTES ||
           FAIL(error, "a name is over the limit of %s; check what wrote the file",
                units_bytes(LIMIT_NAME_BYTES).text);
}

bool reading_check_depth(size_t depth, struct error *error)
{
    return depth <= LIMIT_STACK_DEPTH ||
           FAIL(error, "a stack is deeper than the limit of %s frames; record shallower stacks",
                units_count(LIMIT_STACK_DEPTH).text);
}

bool reading_check_events(size_t count, struct error *error)
{
    return count <= LIMIT_EVENTS ||
           FAIL(error, "there are more events than the limit of %s; record fewer",
                units_count(LIMIT_EVENTS).text);
}

bool reading_fail_overflow(struct error *error)
{
    return FAIL(error, "the weights overflow the limit of 64 bits; check what wrote the file");
}

bool reading_fail_without(const char *library, struct error *error)
{
    return FAIL(error, "this build cannot read the format; rebuild stacktop with %s", library);
}

/* Whether a name has the form module+0xSTART. */
static bool is_stand_in(struct span name)
{
    const char *plus = name.size > 0 ? memrchr(name.at, '+', name.size) : NULL;
    struct span offset = plus ? span_between(plus + 1, span_end(name)) : name;
    uint64_t value;
    return span_starts_with(offset, "0x") && span_to_hex(offset, &value);
}

uint32_t reading_name_flags(struct span name)
{
    if (span_is(name, MARKER_TRUNCATED) || span_is(name, MARKER_OTHER) ||
        span_is(name, MARKER_NO_STACK) || span_is(name, MARKER_NOT_SAMPLED) ||
        wait_object_of(name.at, name.size) != OBJECT_NONE ||
        (span_starts_with(name, MARKER_WAIT_PREFIX) && span_ends_with(name, "]")))
        return FRAME_MARKER;
    return span_is(name, "[unknown]") || is_stand_in(name) ? FRAME_UNNAMED : 0;
}

enum module_kind reading_module_kind(struct span path)
{
    const char *slash = path.size > 0 ? memrchr(path.at, '/', path.size) : NULL;
    struct span base = slash ? span_between(slash + 1, span_end(path)) : path;
    if (span_starts_with(path, "[vdso") || span_is(path, "[vsyscall]"))
        return MODULE_VDSO;
    if (span_starts_with(path, "[kernel") || span_starts_with(path, "[guest.kernel") ||
        span_starts_with(base, "vmlinu") || span_starts_with(base, "bpf_prog_") ||
        span_ends_with(base, ".ko") || span_find_text(base, ".ko."))
        return MODULE_KERNEL;
    if ((span_starts_with(base, "perf-") && span_ends_with(base, ".map")) ||
        (span_starts_with(base, "jitted-") && span_ends_with(base, ".so")) ||
        span_starts_with(path, "[JIT]") || span_starts_with(path, "[jit"))
        return MODULE_ANONYMOUS;
    return MODULE_FILE;
}

uint32_t reading_module_flags(enum module_kind kind)
{
    if (kind == MODULE_KERNEL)
        return FRAME_KERNEL;
    return kind == MODULE_ANONYMOUS || kind == MODULE_JITDUMP ? FRAME_JIT : 0;
}

enum event_kind reading_time_kind(struct span name)
{
    if (span_is(name, "cpu")) /* pprof's name. Before a slash, it is perf's for the hardware. */
        return EVENT_CPU;
    name = span_take_until(&name, ':');
    name = span_take_until(&name, '/');
    if (span_is(name, "cpu-clock") || span_is(name, "task-clock"))
        return EVENT_CPU;
    bool is_wait = span_is(name, EVENT_NAME_WAIT) || span_is(name, "offcpu-time");
    return is_wait ? EVENT_WAIT : EVENT_OTHER;
}

location_id reading_stray_address(struct emitter *emitter, uint64_t address)
{
    struct short_text name;
    snprintf(name.text, sizeof name.text, "0x%" PRIx64, address);
    struct frame frame = {.name = name.text, .flags = FRAME_UNNAMED};
    return emit_named(emitter, 0, address, (struct frame_list){&frame, 1});
}

bool reading_is_text(const void *bytes, size_t size)
{
    enum {
        JUDGED_BYTES = 4096,
        BYTES_PER_CONTROL = 16, /* names may hold a few; binary data is full of them */
    };
    const unsigned char *text = bytes;
    size = MIN(size, (size_t)JUDGED_BYTES);
    size_t controls = 0;
    for (size_t i = 0; i < size; i++)
        controls += text[i] < '\a' || (text[i] > '\r' && text[i] < ' ' && text[i] != '\033');
    return controls <= 1 + size / BYTES_PER_CONTROL;
}

void reading_check_age(struct emitter *emitter, const char *profile, const char *program)
{
    struct stat written;
    struct stat built;
    if (!profile || stat(profile, &written) != 0 || !S_ISREG(written.st_mode) ||
        stat(program, &built) != 0)
        return;
    /* Whole seconds, and one to spare, since files that are copied together come in any order. */
    if (built.st_mtime - 1 > written.st_mtime)
        emit_notice(emitter, NOTICE_WARNING, "newer program",
                    "%s is newer than the profile, so its names are wrong if it was rebuilt; "
                    "record again, or pass the old build with --binary PATH",
                    text_base_name(program));
}
