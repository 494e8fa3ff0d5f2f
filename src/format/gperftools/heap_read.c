/*
 * Heap profiles in text. gperftools and Go write "COUNTS @ ADDRESSES" on one line, and Go adds the
 * names below it. jemalloc writes "@ ADDRESSES", and then the counts of all threads and of each.
 */
#include "base/text.h"
#include "format/gperftools/memory_map.h"
#include "format/io/lines.h"
#include "format/reading.h"

#include <math.h>

enum measure {
    IN_USE_OBJECTS,
    IN_USE_BYTES,
    ALLOCATED_OBJECTS,
    ALLOCATED_BYTES,
    MEASURES,
};

struct heap_header {
    uint64_t rate; /* the mean bytes between samples; 0 or 1 if all were taken */
    bool has_allocated;
};

/* Its addresses, or its locations if Go has named them, are a stretch of the reader's, leaf first.
 */
struct heap_stack {
    uint64_t values[MEASURES];
    size_t first;
    size_t depth;
    bool is_named;
};

struct heap_reader {
    struct emitter *emitter;
    struct heap_header header;
    struct memory_map map;
    VEC(struct heap_stack) stacks;
    VEC(uint64_t) frames;
    bool is_in_map;
};

/* Takes "1: 16 [2: 32]" from the front of a line. */
static bool take_counts(struct span *line, uint64_t values[MEASURES])
{
    static const char ends[MEASURES] = {':', '[', ':', ']'};
    for (size_t i = 0; i < MEASURES; i++) {
        if (!span_find(*line, ends[i]) ||
            !span_to_decimal(span_trim(span_take_until(line, ends[i])), &values[i]))
            return false;
    }
    *line = span_trim_start(*line);
    return true;
}

static bool parse_header(struct span line, struct heap_header *header)
{
    *header = (struct heap_header){0};
    line = span_trim_start(line);
    if (span_drop_prefix(&line, "heap_v2/"))
        return span_to_decimal(line, &header->rate);
    uint64_t totals[MEASURES];
    if (!span_drop_prefix(&line, "heap profile:") || !take_counts(&line, totals) ||
        !span_drop_prefix(&line, "@"))
        return false;
    struct span kind = span_trim(span_take_until(&line, '/'));
    bool is_go = span_is(kind, "heap");
    bool is_sampled = is_go || span_is(kind, "heap_v2") || span_is(kind, "heapz_v2");
    if (is_sampled && !span_to_decimal(line, &header->rate))
        return false;
    header->rate /= is_go ? 2 : 1; /* Go states twice its rate */
    /* tcmalloc's sampler knows only what is in use, and repeats that. */
    header->has_allocated =
        is_go || span_is(kind, "heapprofile") || totals[ALLOCATED_BYTES] > totals[IN_USE_BYTES];
    return is_sampled || span_is(kind, "heapprofile") || span_starts_with(kind, "growth");
}

static bool find_header(struct lines *lines, struct heap_header *header)
{
    while (lines->skipped <= LINES_FEW_STRAYS && lines_next(lines)) {
        if (parse_header(lines->line, header))
            return true;
        lines_skip(lines);
    }
    return false;
}

static enum likelihood heap_detect(struct cursor head)
{
    struct lines lines = lines_of_head(head);
    return find_header(&lines, &(struct heap_header){0}) ? LIKELY_YES : LIKELY_NOT;
}

static bool add_stack(struct heap_reader *reader, struct heap_stack stack, struct span addresses)
{
    stack.first = reader->frames.count;
    for (struct span word; (word = span_take_word(&addresses)).size > 0; stack.depth++) {
        uint64_t address;
        if (!span_to_hex(word, &address)) {
            reader->frames.count = stack.first;
            return false;
        }
        VEC_PUSH(&reader->frames, address);
    }
    VEC_PUSH(&reader->stacks, stack);
    return true;
}

/* Takes "0xADDRESS NAME+0xOFFSET FILE:LINE", with tabs between. The names replace the addresses. */
static void add_go_frame(struct heap_reader *reader, struct span line)
{
    uint64_t address;
    struct span word = span_take_word(&line);
    if (!span_starts_with(word, "0x") || !span_to_hex(word, &address) || reader->stacks.count == 0)
        return;
    const char *offset = span_find_text(line, "+0x");
    struct span place = offset ? span_between(offset, span_end(line)) : span_of(" ");
    span_take_word(&place);
    const char *colon = memrchr(place.at, ':', place.size);
    uint64_t number = 0;
    if (colon && span_to_decimal(span_between(colon + 1, span_end(place)), &number))
        place = span_between(place.at, colon);
    struct buffer name = {0};
    struct buffer file = {0};
    struct frame frame = {
        span_copy(span_trim(span_between(line.at, offset ? offset : line.at)), &name),
        span_copy(span_trim(place), &file), (uint32_t)MIN(number, UINT32_MAX)};
    struct heap_stack *stack = &VEC_LAST(&reader->stacks);
    if (!stack->is_named)
        reader->frames.count = stack->first;
    stack->is_named = true;
    VEC_PUSH(&reader->frames,
             name.size > 0 ? emit_named(reader->emitter, 0, 0, (struct frame_list){&frame, 1})
                           : reading_stray_address(reader->emitter, address));
    stack->depth = reader->frames.count - stack->first;
    buffer_free(&name);
    buffer_free(&file);
}

/* jemalloc's "t*: COUNTS" is for all threads, and "t3: COUNTS" a part of that. */
static bool take_thread_counts(struct heap_reader *reader, struct span line)
{
    struct span thread = span_take_until(&line, ':');
    uint64_t values[MEASURES];
    if (!take_counts(&line, values))
        return false;
    if (span_is(thread, "*") && reader->stacks.count > 0)
        memcpy(VEC_LAST(&reader->stacks).values, values, sizeof values);
    reader->header.has_allocated |= values[ALLOCATED_BYTES] > 0;
    return true;
}

static bool take_line(struct heap_reader *reader, struct span line)
{
    struct heap_stack stack = {0};
    line = span_trim_start(line);
    if (span_is(line, "MAPPED_LIBRARIES:") || span_is(line, "--- Memory map: ---"))
        reader->is_in_map = true;
    else if (reader->is_in_map)
        memory_map_add_line(&reader->map, line);
    else if (span_drop_prefix(&line, "#"))
        add_go_frame(reader, line);
    else if (span_drop_prefix(&line, "t"))
        return take_thread_counts(reader, line);
    else if (span_starts_with(line, "@") || take_counts(&line, stack.values))
        return span_drop_prefix(&line, "@") && add_stack(reader, stack, line);
    else
        return false;
    return true;
}

/* A block of the mean size S was sampled with the chance 1 - exp(-S / rate). */
static bool unsample(uint64_t *objects, uint64_t *bytes, uint64_t rate)
{
    if (rate <= 1 || *objects == 0 || *bytes == 0)
        return true;
    double scale = 1 / (1 - exp(-(double)*bytes / (double)*objects / (double)rate));
    if (!((double)MAX(*objects, *bytes) * scale < (double)INT64_MAX))
        return false;
    *objects = (uint64_t)((double)*objects * scale);
    *bytes = (uint64_t)((double)*bytes * scale);
    return true;
}

static bool is_in_allocator(const struct memory_map *map, uint64_t address)
{
    const char *name = text_base_name(memory_map_path(map, address));
    return text_starts_with(name, "libjemalloc") || text_starts_with(name, "libtcmalloc");
}

/* The allocator's own frames are left out, so that the bytes are those of its caller. */
static stack_id stack_of(struct heap_reader *reader, const struct heap_stack *heap)
{
    const uint64_t *frames = reader->frames.items;
    size_t end = heap->first + heap->depth;
    size_t leaf = heap->first;
    while (!heap->is_named && leaf + 1 < end && is_in_allocator(&reader->map, frames[leaf]))
        leaf++;
    stack_id stack = 0;
    for (size_t i = end; i-- > leaf;)
        stack = emit_stack(reader->emitter, stack,
                           heap->is_named ? (location_id)frames[i]
                                          : memory_map_locate(&reader->map, frames[i] - 1));
    return stack;
}

static bool emit_stacks(struct heap_reader *reader, struct error *error)
{
    static const struct event_record kinds[MEASURES] = {
        [IN_USE_OBJECTS] = {.name = "inuse_objects", .unit = UNIT_COUNT},
        [IN_USE_BYTES] = {.name = "inuse_space", .unit = UNIT_BYTES, .flags = EVENT_IS_DEFAULT},
        [ALLOCATED_OBJECTS] = {.name = "alloc_objects", .unit = UNIT_COUNT},
        [ALLOCATED_BYTES] = {.name = "alloc_space", .unit = UNIT_BYTES},
    };
    size_t measures = reader->header.has_allocated ? MEASURES : ALLOCATED_OBJECTS;
    event_id events[MEASURES];
    for (size_t i = 0; i < measures; i++)
        events[i] = emit_event(reader->emitter, kinds[i]);
    VEC_EACH (heap, &reader->stacks) {
        uint64_t *values = heap->values;
        if (!reading_check_depth(heap->depth, error))
            return false;
        if (!unsample(&values[IN_USE_OBJECTS], &values[IN_USE_BYTES], reader->header.rate) ||
            !unsample(&values[ALLOCATED_OBJECTS], &values[ALLOCATED_BYTES], reader->header.rate))
            return reading_fail_overflow(error);
        stack_id stack = stack_of(reader, heap);
        for (size_t i = 0; i < measures; i++) {
            if (values[i] > 0)
                emit_sample(reader->emitter,
                            (struct sample_record){events[i], .stack = stack, .weight = values[i]});
        }
    }
    return true;
}

static bool load(struct heap_reader *reader, struct input *input, struct error *error)
{
    struct lines lines = lines_of_input(input);
    if (!find_header(&lines, &reader->header))
        return FAIL(error, "the heap profile has no header; dump the heap again");
    bool has_names = false;
    while (lines_next(&lines)) {
        if (span_starts_with(span_trim_start(lines.line), "#") &&
            !reading_check_name(lines.line.size, error))
            return false;
        if (!take_line(reader, lines.line))
            lines_skip(&lines);
        has_names |= reader->stacks.count > 0 && VEC_LAST(&reader->stacks).is_named;
        size_t held = reader->stacks.count * sizeof *reader->stacks.items +
                      reader->frames.count * sizeof *reader->frames.items +
                      reader->map.files.count * sizeof *reader->map.files.items;
        if (!input_check_growth(input, held + reader->map.paths.bytes, error))
            return false;
    }
    if (!has_names || reader->map.files.count > 0)
        memory_map_complete(&reader->map);
    return lines_finish(&lines, "a heap profile", reader->emitter, error);
}

static bool heap_read(struct input *input, const struct read_options *options,
                      struct emitter *emitter, struct error *error)
{
    struct heap_reader reader = {.emitter = emitter, .map = {emitter, options}};
    bool done = load(&reader, input, error) && emit_stacks(&reader, error);
    memory_map_finish(&reader.map, input);
    VEC_FREE(&reader.stacks);
    VEC_FREE(&reader.frames);
    return done;
}

const struct format heap_text_format = {
    .name = "heap",
    .description = "heap profiles of gperftools, jemalloc and Go",
    .detect = heap_detect,
    .read = heap_read,
};
