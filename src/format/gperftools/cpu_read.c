/*
 * The CPU profiles of gperftools: a header and stacks in words of the profiled machine, then the
 * text of its memory map. The Java variant has ids for addresses, and ends in their names instead.
 */
#include "base/clock.h"
#include "format/gperftools/memory_map.h"
#include "format/reading.h"

enum {
    LIMIT_GPERFTOOLS_BYTES = 512 * 1024 * 1024,
    HEADER_WORDS = 3, /* after the first two: version, period, padding */
    MOST_HEADER_WORDS = 64,
};

struct layout {
    size_t word_size;
    uint64_t period; /* in microseconds */
    struct cursor records;
    bool is_java;
};

struct gperftools_reader {
    struct emitter *emitter;
    struct layout layout;
    struct memory_map map;
    struct map java_names; /* to locations */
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
    if (count != 0 || words < HEADER_WORDS || words > MOST_HEADER_WORDS || version > 1 ||
        period == 0 || period > UINT32_MAX)
        return false;
    cursor_take(&file, (words - 2) * word_size);
    *layout = (struct layout){word_size, period, file, version == 1};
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

/* Takes "0xID NAME", perhaps with " (File.java:12)" or " (/path/library.so)" after it. */
static void add_java_name(struct gperftools_reader *reader, struct span line)
{
    uint64_t id;
    if (!span_to_hex(span_take_word(&line), &id) || line.size > LIMIT_NAME_BYTES)
        return;
    struct span place = span_of("");
    const char *bracket = span_find_text(line = span_trim(line), " (");
    if (bracket && span_drop_suffix(&line, ")")) {
        place = span_between(bracket + 2, span_end(line));
        line = span_between(line.at, bracket);
    }
    struct buffer name = {0};
    struct buffer file = {0};
    span_copy(span_take_until(&place, ':'), &file);
    struct frame frame = {.name = span_copy(line, &name)};
    uint64_t number = 0;
    if (place.size > 0)
        frame.file = buffer_text(&file);
    if (span_to_decimal(place, &number) && number <= UINT32_MAX)
        frame.line = (uint32_t)number;
    struct emitter *emitter = reader->emitter;
    module_id module = file.size ? emit_module_path(emitter, MODULE_FILE, buffer_text(&file)) : 0;
    location_id location = emit_named(emitter, module, 0, (struct frame_list){&frame, 1});
    if (line.size > 0 && location != 0)
        map_put(&reader->java_names, id, 0, location);
    buffer_free(&name);
    buffer_free(&file);
}

static void read_closing_text(struct gperftools_reader *reader, struct cursor text)
{
    for (struct span rest = {(const char *)text.at, text.left}; rest.size > 0;) {
        struct span line = span_take_until(&rest, '\n');
        if (reader->layout.is_java)
            add_java_name(reader, line);
        else
            memory_map_add_line(&reader->map, line);
    }
    if (!reader->layout.is_java)
        memory_map_complete(&reader->map);
}

static location_id locate_java(struct gperftools_reader *reader, uint64_t id)
{
    location_id named = map_get(&reader->java_names, id, 0);
    return named ? named : reading_stray_address(reader->emitter, id);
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
        if (i == 1 && address == leaf && !reader->layout.is_java)
            continue;
        location_id location = reader->layout.is_java
                                   ? locate_java(reader, address)
                                   : memory_map_locate(&reader->map, address - (i > 0));
        stack = emit_stack(reader->emitter, stack, location);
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
    struct gperftools_reader reader = {.emitter = emitter, .map = {emitter, options}};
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
    read_closing_text(&reader, rest);
    bool done = emit_stacks(&reader, error);
    memory_map_finish(&reader.map, input);
    map_free(&reader.java_names);
    return done;
}

const struct format gperftools_format = {
    .name = "gperftools",
    .description = "gperftools CPU profiles",
    .detect = gperftools_detect,
    .read = gperftools_read,
};
