/*
 * The counted stacks that bpftrace, bcc's tools and DTrace print: a frame on each line, leaf first,
 * and then a number. A kernel stack and a user stack may be printed apart, in either order.
 */
#include "base/clock.h"
#include "base/text.h"
#include "format/format.h"
#include "format/io/lines.h"
#include "format/reading.h"

enum {
    SEARCHED_LINES = 2000, /* for the end of the first stack */
    DTRACE_FRAME_INDENT = 8,
};

struct printed_frame {
    struct interned text; /* the line, in the reader's table */
    uint32_t part;        /* which of the entry's stacks it is in */
};

/* The weight of an entry with no frames, which counts only if its map turns out to hold stacks. */
struct bare_entry {
    uint32_t map;
    thread_id thread;
    uint64_t weight;
};

struct counts_reader {
    struct emitter *emitter;
    struct error *error;
    bool has_failed;
    bool has_evidence; /* a whole entry that only this tool would print */

    struct intern maps;   /* the names of events */
    VEC(event_id) events; /* by map; 0 until it has a stack */
    VEC(struct bare_entry) bare;
    bool counts_samples;
    bool is_single_spaced; /* so a blank line means something */
    uint64_t nanoseconds;  /* that one stands for in waits, else 0 */

    /* The entry at hand. */
    uint32_t map;
    struct intern lines;
    VEC(struct printed_frame) frames;
    uint32_t part;
    struct buffer thread_name;
    uint32_t pid;
    bool is_marked; /* it has the tool's sign */
};

/* Takes one line. False if it is none of the tool's. */
typedef bool line_taker(struct counts_reader *reader, const struct lines *lines);

struct frame_parts {
    struct span name;
    struct span module;
    bool is_kernel;
};

/* Knows "name+12", "module`name+0x1c", "ADDRESS name+12 (module)", "b'name'" and an address. */
static struct frame_parts split_frame(struct span text)
{
    struct frame_parts parts = {.module = span_of("")};
    struct span rest = text;
    struct span word = span_take_word(&rest);
    uint64_t address = 0;
    bool has_address = span_to_hex(word, &address) && (word.size >= 4 || is_digit(word.at[0]));
    parts.is_kernel = has_address && address >> 56 == 0xff;
    if (has_address && rest.size > 0)
        text = span_trim_start(rest);
    const char *bracket = memrchr(text.at, '(', text.size);
    if (bracket && bracket > text.at && bracket[-1] == ' ' && span_ends_with(text, ")") &&
        (bracket[1] == '/' || bracket[1] == '[')) {
        parts.module = span_between(bracket + 1, span_end(text) - 1);
        text = span_between(text.at, bracket - 1);
    } else if (span_find(text, '`')) {
        parts.module = span_take_until(&text, '`');
    } else if (span_ends_with(text, "'") && text.size > 3 && span_drop_prefix(&text, "b'")) {
        text.size--;
    }
    const char *source = span_find_text(text, "@/");
    text = source ? span_between(text.at, source) : text;
    const char *plus = memrchr(text.at, '+', text.size);
    if (plus && plus > text.at && span_to_hex(span_between(plus + 1, span_end(text)), &address))
        text = span_between(text.at, plus);
    parts.name = text.size > 0 ? text : span_of("[unknown]");
    return parts;
}

/* Frames are not marked as the kernel's, but its stacks start in a few known places. */
static bool starts_in_kernel(struct frame_parts parts)
{
    static const char *const entries[] = {
        "entry_SYSCALL_",       "entry_SYSENTER_",      "asm_exc_",
        "asm_sysvec_",          "ret_from_fork",        "el0t_64_",
        "asm_common_interrupt", "secondary_startup_64", "el0_sync",
        "common_startup_64",    "__secondary_switched", "__primary_switched",
    };
    static const char *const kernels[] = {"unix", "genunix", "kernel", "vmlinux", "mach_kernel"};
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        parts.is_kernel |= span_starts_with(parts.name, entries[i]);
    for (size_t i = 0; i < COUNT_OF(kernels); i++)
        parts.is_kernel |= span_is(parts.module, kernels[i]);
    return parts.is_kernel;
}

static struct frame_parts parts_at(const struct counts_reader *reader, size_t index)
{
    struct interned text = reader->frames.items[index].text;
    return split_frame((struct span){text.bytes, text.size});
}

static location_id locate(struct emitter *emitter, struct frame_parts parts, bool is_kernel)
{
    struct buffer name = {0};
    struct buffer path = {0};
    struct frame frame = {span_copy(parts.name, &name), .flags = reading_name_flags(parts.name)};
    if (span_starts_with(parts.name, "0x") ||
        (parts.name.size >= 6 && span_to_hex(parts.name, &(uint64_t){0})))
        frame.flags |= FRAME_UNNAMED;
    frame.flags |= is_kernel ? FRAME_KERNEL : 0;
    span_copy(is_kernel && parts.module.size == 0 ? span_of("[kernel]") : parts.module, &path);
    enum module_kind kind = is_kernel ? MODULE_KERNEL : MODULE_FILE;
    module_id module = path.size > 0 ? emit_module_path(emitter, kind, buffer_text(&path)) : 0;
    location_id location = emit_named(emitter, module, 0, (struct frame_list){&frame, 1});
    buffer_free(&name);
    buffer_free(&path);
    return location;
}

/* The kernel's frames run from the start of their part to the last that is surely the kernel's. */
static stack_id stack_of(struct counts_reader *reader)
{
    const struct printed_frame *frames = reader->frames.items;
    size_t end = reader->frames.count;
    while (end > 0 && !starts_in_kernel(parts_at(reader, end - 1)))
        end--;
    size_t start = end;
    while (start > 0 && frames[start - 1].part == frames[end - 1].part)
        start--;
    stack_id stack = 0;
    for (size_t i = reader->frames.count; i-- > 0;) {
        if (i < start || i >= end)
            stack = emit_stack(reader->emitter, stack,
                               locate(reader->emitter, parts_at(reader, i), false));
    }
    for (size_t i = end; i-- > start;)
        stack =
            emit_stack(reader->emitter, stack, locate(reader->emitter, parts_at(reader, i), true));
    return stack;
}

static void begin_entry(struct counts_reader *reader, struct span map)
{
    reader->map = map.size > 0 ? intern_add(&reader->maps, map.at, map.size) : 0;
    reader->frames.count = reader->thread_name.size = 0;
    reader->pid = reader->part = 0;
    reader->is_marked = false;
}

static bool add_frame(struct counts_reader *reader, struct span text)
{
    reader->has_failed = !reading_check_name(text.size, reader->error) ||
                         !reading_check_depth(reader->frames.count + 1, reader->error);
    uint32_t id = intern_add(&reader->lines, text.at, text.size);
    VEC_PUSH(&reader->frames,
             (struct printed_frame){reader->lines.strings.items[id - 1], reader->part});
    return true;
}

static void emit_weight(struct counts_reader *reader, struct bare_entry entry, stack_id stack)
{
    struct sample_record sample = {reader->events.items[entry.map], entry.thread, stack};
    sample.count = reader->counts_samples ? entry.weight : 0;
    if (__builtin_mul_overflow(entry.weight, MAX(reader->nanoseconds, 1), &sample.weight))
        reader->has_failed = !reading_fail_overflow(reader->error);
    else
        emit_sample(reader->emitter, sample);
}

static void end_entry(struct counts_reader *reader, uint64_t weight)
{
    struct emitter *emitter = reader->emitter;
    struct bare_entry entry = {reader->map, 0, weight};
    const char *name = buffer_text(&reader->thread_name);
    if (*name || reader->pid)
        entry.thread = emit_thread(emitter, (struct thread_record){0, reader->pid, 0, name, name});
    VEC_EXTEND(&reader->events, (size_t)entry.map + 1);
    if (reader->frames.count > 0 && !reader->events.items[entry.map])
        reader->events.items[entry.map] = emit_event(
            emitter,
            (struct event_record){.flags = reader->counts_samples ? EVENT_HAS_COUNTS : 0,
                                  .name = intern_text(&reader->maps, entry.map),
                                  .unit = reader->nanoseconds ? UNIT_NANOSECONDS : UNIT_COUNT});
    if (reader->frames.count > 0)
        emit_weight(reader, entry, stack_of(reader));
    else
        VEC_PUSH(&reader->bare, entry);
    reader->has_evidence |= reader->is_marked && reader->frames.count > 0;
    begin_entry(reader, span_of(""));
}

/* The keys beside the stacks. A number is taken for a pid, and texts for the name of a thread. */
static void add_keys(struct counts_reader *reader, struct span keys)
{
    while (keys.size > 0) {
        struct span key = span_trim(span_take_until(&keys, ','));
        struct buffer *name = &reader->thread_name;
        uint64_t number;
        if (span_to_decimal(key, &number) && number <= INT32_MAX && reader->pid == 0)
            reader->pid = (uint32_t)number;
        else if (key.size > 0 && name->size + key.size < LIMIT_NAME_BYTES / 2)
            buffer_printf(name, "%s%.*s", name->size ? " " : "", (int)key.size, key.at);
    }
}

/* An entry is "@name[KEYS]: NUMBER", and each stack among the keys breaks the line. */
static bool take_bpftrace_line(struct counts_reader *reader, const struct lines *lines)
{
    struct span line = span_trim_start(lines->line);
    if (span_starts_with(line, "@") && span_find(line, '[')) {
        struct span map = span_after(span_take_until(&line, '['), 1);
        begin_entry(reader, map.size > 0 && map.size < LIMIT_NAME_BYTES ? map : span_of("count"));
    } else if (reader->map == 0) {
        return span_starts_with(line, "Attach") || span_starts_with(line, "@");
    } else if (!span_starts_with(line, ",") && !span_starts_with(line, "]")) {
        return add_frame(reader, line);
    }
    reader->part++;
    struct span keys = line;
    uint64_t weight;
    bool has_weight = span_to_decimal(span_take_last_word(&keys), &weight);
    keys = span_trim_end(keys);
    if (has_weight && span_drop_suffix(&keys, "]:")) {
        add_keys(reader, keys);
        reader->is_marked = true;
        end_entry(reader, weight);
    } else if (span_find_text(line, "]:")) { /* a histogram or the like */
        begin_entry(reader, span_of(""));
        return false;
    } else {
        add_keys(reader, line);
    }
    return true;
}

static bool take_count(struct counts_reader *reader, struct span line)
{
    uint64_t weight;
    if (!span_to_decimal(line, &weight))
        return false;
    const char *name = reader->nanoseconds      ? EVENT_NAME_WAIT
                       : reader->counts_samples ? "samples"
                                                : "count";
    reader->map = intern_add(&reader->maps, name, strlen(name));
    end_entry(reader, weight);
    return true;
}

static bool follows_gap(struct counts_reader *reader, const struct lines *lines)
{
    reader->is_single_spaced |= !lines->after_blank && reader->frames.count > 0;
    return lines->after_blank && reader->is_single_spaced;
}

/* Frames, "--" between the kernel's and the user's, "- NAME (PID)", and the number. */
static bool take_bcc_line(struct counts_reader *reader, const struct lines *lines)
{
    struct span line = span_trim_start(lines->line);
    if (follows_gap(reader, lines) && reader->frames.count > 0 && !reader->is_marked)
        begin_entry(reader, span_of(""));
    if (reader->is_marked)
        return take_count(reader, line);
    bool is_sampling = span_starts_with(line, "Sampling at ");
    if (is_sampling || span_starts_with(line, "Tracing ")) {
        if (reader->events.count == 0) {
            reader->counts_samples = is_sampling;
            reader->nanoseconds =
                span_starts_with(line, "Tracing off-CPU time (us)") ? MICROSECOND : 0;
        }
        return true;
    }
    if (!is_blank(lines->line.at[0]) && reader->frames.count == 0 &&
        (span_find(line, ' ') || span_ends_with(line, ":")) && !span_starts_with(line, "-  ") &&
        !span_find_text(line, "::"))
        return false; /* prose, rather than a frame that has lost its indentation */
    if (span_is(line, "--")) {
        reader->part++;
        return true;
    }
    if (!span_starts_with(line, "-  ") || !span_drop_suffix(&line, ")"))
        return add_frame(reader, line);
    line = span_after(line, 1);
    struct span pid = span_take_last_word(&line);
    reader->is_marked = span_drop_prefix(&pid, "(");
    add_keys(reader, pid);
    add_keys(reader, span_trim(split_frame(span_trim(line)).name));
    return reader->is_marked;
}

/* Other keys are indented less than frames are. A blank line is between two stacks. */
static bool take_dtrace_line(struct counts_reader *reader, const struct lines *lines)
{
    struct span line = span_trim_start(lines->line);
    bool is_deep = line.at - lines->line.at >= DTRACE_FRAME_INDENT || lines->line.at[0] == '\t' ||
                   span_find(line, '`') || span_starts_with(line, "0x");
    reader->part += follows_gap(reader, lines);
    if ((is_deep || reader->frames.count > 0) && take_count(reader, line))
        return true;
    if (is_deep) {
        reader->is_marked |= span_find(line, '`') != NULL;
        return add_frame(reader, line);
    }
    if (span_starts_with(line, "CPU ") || span_starts_with(line, "dtrace: ") ||
        (is_digit(line.at[0]) && span_find(line, ':')))
        return reader->frames.count == 0;
    if (is_blank(lines->line.at[0]))
        add_keys(reader, line);
    return is_blank(lines->line.at[0]);
}

static void take_next(struct counts_reader *reader, line_taker *take, struct lines *lines)
{
    span_drop_prefix(&lines->line, "^C");
    if (lines->line.size == 0)
        lines_ignore(lines);
    else if (!take(reader, lines))
        lines_skip(lines);
}

static void reader_free(struct counts_reader *reader)
{
    intern_free(&reader->maps);
    intern_free(&reader->lines);
    VEC_FREE(&reader->events);
    VEC_FREE(&reader->bare);
    VEC_FREE(&reader->frames);
    buffer_free(&reader->thread_name);
}

static enum likelihood detect(line_taker *take, struct cursor head)
{
    struct emitter nowhere = {.sink = &(struct sink){.put = sink_discard}};
    struct counts_reader reader = {.emitter = &nowhere, .error = &(struct error){0}};
    struct lines lines = lines_of_head(head);
    while (!reader.has_evidence && lines.given < SEARCHED_LINES && lines_next(&lines))
        take_next(&reader, take, &lines);
    reader_free(&reader);
    emitter_free(&nowhere);
    return reader.has_evidence ? LIKELY_YES : LIKELY_NOT;
}

static bool take_all(struct counts_reader *reader, line_taker *take, struct lines *lines)
{
    while (!reader->has_failed && !reader->emitter->refused && lines_next(lines)) {
        take_next(reader, take, lines);
        size_t held = intern_bytes(&reader->lines) + intern_bytes(&reader->maps) +
                      reader->bare.count * sizeof *reader->bare.items;
        reader->has_failed |= !input_check_growth(lines->input, held, reader->error);
    }
    if (reader->has_failed)
        return lines_blame(lines, reader->error);
    VEC_EACH (entry, &reader->bare) {
        if (reader->events.items[entry->map])
            emit_weight(
                reader, *entry,
                emit_stack(reader->emitter, 0, emit_marker(reader->emitter, MARKER_NO_STACK)));
    }
    if (reader->frames.count > 0)
        emit_notice(reader->emitter, NOTICE_WARNING, "cut input",
                    "the last stack has no count, so the file is cut short; copy it again");
    return !reader->has_failed;
}

/* A bcc tool prints nothing else, so more than a few other lines mean a text about such output. */
static bool read_counts(line_taker *take, struct input *input, struct emitter *emitter,
                        struct error *error)
{
    struct counts_reader reader = {.emitter = emitter, .error = error};
    struct lines lines = lines_of_input(input);
    bool done = take_all(&reader, take, &lines);
    reader_free(&reader);
    if (done && take == take_bcc_line && lines.skipped > LINES_FEW_STRAYS)
        return FAIL(error,
                    "unknown format: the stacks of a bcc tool are mixed with other text, such as "
                    "\"%s\"; keep only the output of one run",
                    lines.excerpt);
    return done && lines_finish(&lines, "counted stacks", emitter, error);
}

#define COUNTS_FORMAT(tool, its_description)                                                       \
    static enum likelihood tool##_detect(struct cursor head)                                       \
    {                                                                                              \
        return detect(take_##tool##_line, head);                                                   \
    }                                                                                              \
    static bool tool##_read(struct input *input, const struct read_options *options,               \
                            struct emitter *emitter, struct error *error)                          \
    {                                                                                              \
        (void)options;                                                                             \
        return read_counts(take_##tool##_line, input, emitter, error);                             \
    }                                                                                              \
    const struct format tool##_format = {.name = #tool,                                            \
                                         .description = its_description,                           \
                                         .detect = tool##_detect,                                  \
                                         .read = tool##_read}

COUNTS_FORMAT(bpftrace, "bpftrace stacks");
COUNTS_FORMAT(bcc, "bcc stacks");
COUNTS_FORMAT(dtrace, "DTrace stacks");
