/*
 * The CPU profiles of gperftools: a header and stacks in words of the profiled machine, then the
 * text of its memory map. They hold no names, so the addresses are passed on to be named.
 */
#include "base/clock.h"
#include "base/text.h"
#include "format/format.h"
#include "format/reading.h"

#include <limits.h>

enum {
    LIMIT_GPERFTOOLS_BYTES = 512 * 1024 * 1024,
    HEADER_WORDS = 3, /* after the first two: version, period, padding */
    MOST_HEADER_WORDS = 64,
};

struct layout {
    size_t word_size;
    uint64_t period; /* in microseconds */
    struct cursor records;
};

struct mapped_file {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    const char *path;
    module_id module; /* 0 until an address is in it */
};

struct gperftools_reader {
    struct emitter *emitter;
    const char *binary;
    struct layout layout;
    VEC(struct mapped_file) files;
    struct arena paths;
};

struct stack_words {
    uint64_t count; /* of samples */
    uint64_t depth;
    struct cursor addresses; /* leaf first */
};

static bool parse_header(struct cursor file, size_t word_size, bool big_endian,
                         struct layout *layout)
{
    cursor_set_big_endian(&file, big_endian);
    uint64_t count = cursor_word(&file, word_size);
    uint64_t words = cursor_word(&file, word_size);
    uint64_t version = cursor_word(&file, word_size);
    uint64_t period = cursor_word(&file, word_size);
    if (count != 0 || words < HEADER_WORDS || words > MOST_HEADER_WORDS || version != 0 ||
        period == 0 || period > UINT32_MAX)
        return false;
    cursor_take(&file, (words - 2) * word_size);
    *layout = (struct layout){word_size, period, file};
    return !file.failed;
}

static bool find_layout(struct cursor file, struct layout *layout)
{
    return parse_header(file, sizeof(uint64_t), false, layout) ||
           parse_header(file, sizeof(uint64_t), true, layout) ||
           parse_header(file, sizeof(uint32_t), false, layout) ||
           parse_header(file, sizeof(uint32_t), true, layout);
}

static enum likelihood gperftools_detect(struct cursor head)
{
    struct layout layout;
    return find_layout(head, &layout) ? LIKELY_CERTAIN : LIKELY_NOT;
}

/* False after the trailer, which has a count of 0, and if the cursor fails. */
static bool next_stack(struct cursor *records, size_t word_size, struct stack_words *stack)
{
    stack->count = cursor_word(records, word_size);
    stack->depth = cursor_word(records, word_size);
    if (stack->depth > records->left / word_size)
        cursor_fail(records);
    else
        stack->addresses = cursor_slice(records, stack->depth * word_size);
    return !records->failed && stack->count > 0;
}

/* Takes a line of /proc/PID/maps, or the older "START-END: PATH". */
static void add_mapping(struct gperftools_reader *reader, struct span line, struct span build)
{
    struct mapped_file file = {0};
    struct span range = span_take_word(&line);
    bool is_brief = span_drop_suffix(&range, ":");
    if (!span_to_hex(span_take_until(&range, '-'), &file.start) || !span_to_hex(range, &file.end))
        return;
    if (!is_brief) {
        if (!span_find(span_take_word(&line), 'x') ||
            !span_to_hex(span_take_word(&line), &file.offset))
            return;
        span_take_word(&line); /* the device */
        span_take_word(&line); /* the inode */
    }
    line = span_trim(line);
    span_drop_suffix(&line, " (deleted)");
    if (line.size == 0 || line.size + build.size > PATH_MAX)
        return;
    struct buffer path = {0};
    if (span_drop_prefix(&line, "$build"))
        buffer_add(&path, build.at, build.size);
    buffer_add(&path, line.at, line.size);
    file.path = arena_strdup(&reader->paths, buffer_text(&path));
    buffer_free(&path);
    VEC_PUSH(&reader->files, file);
}

static int compare_files(const void *first, const void *second)
{
    return COMPARE(((const struct mapped_file *)first)->start,
                   ((const struct mapped_file *)second)->start);
}

/* The binary that the user gave replaces the file of its name, or else the lowest: the program. */
static void use_binary(struct gperftools_reader *reader)
{
    const char *replaced = reader->files.items[0].path;
    VEC_EACH (file, &reader->files) {
        if (text_equal(text_base_name(file->path), text_base_name(reader->binary)))
            replaced = file->path;
    }
    VEC_EACH (file, &reader->files) {
        if (text_equal(file->path, replaced))
            file->path = reader->binary;
    }
}

static void read_memory_map(struct gperftools_reader *reader, struct cursor text)
{
    struct span build = span_of("");
    for (struct span rest = {(const char *)text.at, text.left}; rest.size > 0;) {
        struct span line = span_trim(span_take_until(&rest, '\n'));
        if (span_drop_prefix(&line, "build="))
            build = line;
        else
            add_mapping(reader, line, build);
    }
    VEC_SORT(&reader->files, compare_files);
    if (reader->files.count == 0)
        return;
    if (reader->binary)
        use_binary(reader);
    emit_meta(reader->emitter, META_TARGET, "%s", text_base_name(reader->files.items[0].path));
}

static int compare_address(const void *address, const void *item)
{
    const struct mapped_file *file = item;
    uint64_t wanted = *(const uint64_t *)address;
    return wanted < file->start ? -1 : wanted >= file->end;
}

static location_id locate(struct gperftools_reader *reader, uint64_t address)
{
    struct emitter *emitter = reader->emitter;
    if (reader->files.count == 0)
        return reader->binary
                   ? emit_address(emitter, emit_module_path(emitter, MODULE_FILE, reader->binary),
                                  address)
                   : reading_stray_address(emitter, address);
    struct mapped_file *file =
        bsearch(&address, reader->files.items, reader->files.count, sizeof *file, compare_address);
    if (!file)
        return reading_stray_address(emitter, address);
    if (file->module == 0) {
        struct module_record module = {.flags = MODULE_USES_OFFSETS, .path = file->path};
        module.kind = text_equal(file->path, "[vdso]") ? MODULE_VDSO : MODULE_FILE;
        file->module = emit_module(emitter, module);
    }
    return emit_address(emitter, file->module, address - file->start + file->offset);
}

static uint64_t address_at(struct stack_words words, size_t word_size, uint64_t index)
{
    cursor_take(&words.addresses, index * word_size);
    return cursor_word(&words.addresses, word_size);
}

static stack_id stack_of(struct gperftools_reader *reader, struct stack_words words)
{
    size_t word_size = reader->layout.word_size;
    uint64_t leaf = address_at(words, word_size, 0);
    stack_id stack = 0;
    for (uint64_t i = words.depth; i-- > 0;) {
        uint64_t address = address_at(words, word_size, i);
        /* The signal handler notes the interrupted address, and its unwinder may do so again. */
        if (i == 1 && address == leaf)
            continue;
        stack = emit_stack(reader->emitter, stack, locate(reader, address - (i > 0)));
    }
    return stack;
}

static bool emit_stacks(struct gperftools_reader *reader, struct error *error)
{
    struct event_record ticks = {.flags = EVENT_HAS_COUNTS, .name = "samples", .unit = UNIT_COUNT};
    struct event_record time = {.kind = EVENT_CPU,
                                .flags = EVENT_HAS_COUNTS | EVENT_IS_DEFAULT,
                                .name = "cpu",
                                .unit = UNIT_NANOSECONDS,
                                .period = reader->layout.period * MICROSECOND};
    ticks.id = emit_event(reader->emitter, ticks);
    time.id = emit_event(reader->emitter, time);
    struct cursor records = reader->layout.records;
    struct stack_words words;
    while (!reader->emitter->refused && next_stack(&records, reader->layout.word_size, &words)) {
        if (!reading_check_depth(words.depth, error))
            return false;
        struct sample_record sample = {.event = ticks.id, .stack = stack_of(reader, words)};
        sample.weight = sample.count = words.count;
        emit_sample(reader->emitter, sample);
        sample.event = time.id;
        if (__builtin_mul_overflow(words.count, time.period, &sample.weight))
            return reading_fail_overflow(error);
        emit_sample(reader->emitter, sample);
    }
    return true;
}

static bool gperftools_read(struct input *input, const struct read_options *options,
                            struct emitter *emitter, struct error *error)
{
    struct gperftools_reader reader = {.emitter = emitter, .binary = options->binary};
    struct cursor file;
    if (!input_peek_all(input, LIMIT_GPERFTOOLS_BYTES, &file, error))
        return false;
    if (!find_layout(file, &reader.layout))
        return FAIL(error, "the gperftools header is damaged; record the profile again");
    struct cursor rest = reader.layout.records;
    struct stack_words words;
    while (next_stack(&rest, reader.layout.word_size, &words))
        continue;
    if (rest.failed || words.depth != 1)
        emit_notice(emitter, NOTICE_WARNING, "cut input",
                    "the profile is cut short or damaged, so samples and names are missing; "
                    "let the program exit normally");
    read_memory_map(&reader, rest);
    if (reader.files.count == 0 && !reader.binary)
        emit_notice(emitter, NOTICE_WARNING, "memory map",
                    "the profile names no files, so only addresses are shown; "
                    "pass the program with --binary PATH");
    bool done = emit_stacks(&reader, error);
    VEC_EACH (mapped, &reader.files) {
        if (mapped->module && (!options->symfs || mapped->path == reader.binary))
            reading_check_age(emitter, input_path(input), mapped->path);
    }
    VEC_FREE(&reader.files);
    arena_free(&reader.paths);
    return done;
}

const struct format gperftools_format = {
    .name = "gperftools",
    .description = "gperftools CPU profiles",
    .detect = gperftools_detect,
    .read = gperftools_read,
};
