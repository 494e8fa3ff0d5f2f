/*
 * The files of Python's cProfile and profile: one marshalled dictionary, from (file, line, name) to
 * (primitive calls, calls, self seconds, total seconds, callers). It is a call graph.
 */
#include "base/clock.h"
#include "base/text.h"
#include "format/format.h"
#include "format/reading.h"

#include <inttypes.h>
#include <math.h>

enum {
    LIMIT_PSTATS_BYTES = 512 * 1024 * 1024,
    IS_REMEMBERED = 0x80, /* in a type: a later reference may stand for the object */
    KEY_FIELDS = 3,
    CALLER_FIELDS = 4,
    ENTRY_FIELDS = 5,
};

/* A number, a text, or a tuple of those. */
struct marshalled {
    double number;
    struct span text;
    uint32_t first; /* of a tuple's items among the reader's */
    uint32_t count;
};

struct python_function {
    uint32_t namesakes; /* an id of its file and name */
    uint32_t line;
    double calls;
    double self;
    location_id location;
};

struct python_call {
    uint32_t caller;
    uint32_t callee;
    double calls;
    double seconds;
};

struct pstats_reader {
    struct cursor bytes;
    VEC(struct marshalled) remembered;
    VEC(struct span) interned; /* Python 2's way to repeat a text */
    VEC(struct marshalled) items;
    struct intern names;   /* the file, a zero and the name */
    VEC(uint32_t) sharers; /* by id of names: how many functions have it */
    struct map by_place;   /* (id of names, line) to functions */
    VEC(struct python_function) functions;
    VEC(struct python_call) calls;
};

static enum likelihood pstats_detect(struct cursor head)
{
    bool is_dictionary = (cursor_u8(&head) & ~IS_REMEMBERED) == '{';
    uint8_t key = cursor_u8(&head) & (IS_REMEMBERED - 1);
    cursor_set_big_endian(&head, false);
    uint32_t fields = key == ')' ? cursor_u8(&head) : key == '(' ? cursor_u32(&head) : 0;
    return is_dictionary && fields == KEY_FIELDS ? LIKELY_CERTAIN : LIKELY_NOT;
}

/* A container's place among the remembered comes before those of its contents. */
static uint8_t take_type(struct pstats_reader *reader, size_t *place)
{
    uint8_t type = cursor_u8(&reader->bytes);
    *place = type & IS_REMEMBERED ? reader->remembered.count : SIZE_MAX;
    if (type & IS_REMEMBERED)
        VEC_PUSH(&reader->remembered, (struct marshalled){0});
    return type & (IS_REMEMBERED - 1);
}

static struct marshalled remember(struct pstats_reader *reader, size_t place,
                                  struct marshalled value)
{
    if (place != SIZE_MAX)
        reader->remembered.items[place] = value;
    return value;
}

static struct span take_text(struct cursor *bytes, uint32_t size)
{
    struct cursor text = cursor_slice(bytes, size);
    return text.failed ? span_of("") : (struct span){(const char *)text.at, text.left};
}

/* Its digits are of 15 bits, the lowest first. */
static double take_long(struct cursor *bytes)
{
    uint32_t digits = cursor_u32(bytes);
    double value = 0;
    if (digits > sizeof(uint64_t))
        cursor_fail(bytes);
    for (uint32_t i = 0; i < digits && !bytes->failed; i++)
        value += ldexp(cursor_u16(bytes), 15 * (int)i);
    return value;
}

static struct marshalled take_plain(struct pstats_reader *reader, uint8_t type)
{
    struct cursor *bytes = &reader->bytes;
    struct marshalled value = {.text = span_of("")};
    uint32_t index = type == 'r' || type == 'R' ? cursor_u32(bytes) : 0;
    uint64_t bits = type == 'g' || type == 'I' ? cursor_u64(bytes) : 0;
    if (type == 'r' && index < reader->remembered.count)
        value = reader->remembered.items[index];
    else if (type == 'R' && index < reader->interned.count)
        value.text = reader->interned.items[index];
    else if (type == 'i')
        value.number = (int32_t)cursor_u32(bytes);
    else if (type == 'I')
        value.number = (double)(int64_t)bits;
    else if (type == 'l')
        value.number = take_long(bytes);
    else if (type == 'g')
        memcpy(&value.number, &bits, sizeof bits);
    else if (type == 'z' || type == 'Z')
        value.text = take_text(bytes, cursor_u8(bytes));
    else if (span_find(span_of("stuaA"), (char)type))
        value.text = take_text(bytes, cursor_u32(bytes));
    else
        cursor_fail(bytes);
    if (type == 't')
        VEC_PUSH(&reader->interned, value.text);
    return value;
}

static struct marshalled take_scalar(struct pstats_reader *reader)
{
    size_t place;
    uint8_t type = take_type(reader, &place);
    return remember(reader, place, take_plain(reader, type));
}

/* The number of items that follow, or 0 if the type is not a tuple's. */
static uint32_t take_tuple_size(struct pstats_reader *reader, uint8_t type)
{
    return type == ')' ? cursor_u8(&reader->bytes) : type == '(' ? cursor_u32(&reader->bytes) : 0;
}

static struct marshalled take_flat(struct pstats_reader *reader)
{
    size_t place;
    uint8_t type = take_type(reader, &place);
    struct marshalled tuple = {.first = (uint32_t)reader->items.count,
                               .count = take_tuple_size(reader, type)};
    if (tuple.count == 0 || tuple.count > CALLER_FIELDS)
        return remember(reader, place, take_plain(reader, type));
    for (uint32_t i = 0; i < tuple.count; i++) {
        struct marshalled item = take_scalar(reader);
        VEC_PUSH(&reader->items, item);
    }
    return remember(reader, place, tuple);
}

static void open_dictionary(struct pstats_reader *reader)
{
    if (take_type(reader, &(size_t){0}) != '{')
        cursor_fail(&reader->bytes);
}

/* Takes a dictionary's next key, as the index of a function. False at its end, or on damage. */
static bool take_function(struct pstats_reader *reader, uint32_t *index)
{
    if (reader->bytes.left > 0 && reader->bytes.at[0] == '0')
        return !cursor_u8(&reader->bytes);
    struct marshalled key = take_flat(reader);
    const struct marshalled *fields =
        key.count == KEY_FIELDS ? &reader->items.items[key.first] : NULL;
    if (!fields || MAX(fields[0].text.size, fields[2].text.size) > LIMIT_NAME_BYTES / 2)
        cursor_fail(&reader->bytes);
    if (!fields || reader->bytes.failed)
        return false;
    struct buffer name = {0};
    buffer_printf(&name, "%.*s%c%.*s", (int)fields[0].text.size,
                  fields[0].text.size ? fields[0].text.at : "", '\0', (int)fields[2].text.size,
                  fields[2].text.size ? fields[2].text.at : "");
    struct python_function function = {intern_add(&reader->names, name.bytes, name.size),
                                       (uint32_t)fmin(fmax(fields[1].number, 0), INT32_MAX)};
    buffer_free(&name);
    *index = (uint32_t)map_index(&reader->by_place, function.namesakes, function.line,
                                 reader->functions.count);
    if (*index == reader->functions.count) {
        VEC_PUSH(&reader->functions, function);
        VEC_EXTEND(&reader->sharers, (size_t)function.namesakes + 1);
        reader->sharers.items[function.namesakes]++;
    }
    return true;
}

/* The older module `profile` only counts a caller's calls, so each gets the mean time. */
static void take_callers(struct pstats_reader *reader, uint32_t callee, double mean_seconds)
{
    open_dictionary(reader);
    for (struct python_call call = {.callee = callee}; take_function(reader, &call.caller);) {
        struct marshalled value = take_flat(reader);
        bool has_times = value.count == CALLER_FIELDS;
        call.calls = has_times ? reader->items.items[value.first].number : value.number;
        call.seconds = has_times ? reader->items.items[value.first + CALLER_FIELDS - 1].number
                                 : call.calls * mean_seconds;
        VEC_PUSH(&reader->calls, call);
    }
}

static bool take_entries(struct pstats_reader *reader, struct input *input, struct error *error)
{
    open_dictionary(reader);
    for (uint32_t index = 0; take_function(reader, &index);) {
        if (take_tuple_size(reader, take_type(reader, &(size_t){0})) != ENTRY_FIELDS)
            cursor_fail(&reader->bytes);
        take_scalar(reader);
        double calls = reader->functions.items[index].calls = take_scalar(reader).number;
        reader->functions.items[index].self = take_scalar(reader).number;
        take_callers(reader, index, take_scalar(reader).number / fmax(calls, 1));
        size_t held = (reader->items.count + reader->remembered.count) * sizeof(struct marshalled);
        if (!input_check_growth(input, held + intern_bytes(&reader->names), error))
            return false;
    }
    return !reader->bytes.failed ||
           FAIL(error, "the cProfile file is cut short or damaged; let the program exit normally");
}

/* cProfile has no class names, so namesakes in one file are told apart by their lines. */
static location_id locate(const struct pstats_reader *reader,
                          const struct python_function *function, struct emitter *emitter)
{
    const char *file = intern_text(&reader->names, function->namesakes);
    const char *plain = file + strlen(file) + 1;
    char *name = reader->sharers.items[function->namesakes] > 1
                     ? xasprintf("%s:%" PRIu32, plain, function->line)
                     : xstrdup(plain);
    bool is_built_in = !*file || text_equal(file, "~");
    struct frame frame = {name, is_built_in ? NULL : file, function->line,
                          is_built_in ? 0 : FRAME_JIT};
    module_id module = is_built_in ? 0 : emit_module_path(emitter, MODULE_FILE, file);
    location_id location = emit_named(emitter, module, 0, (struct frame_list){&frame, 1});
    free(name);
    return location;
}

/* What is negative or no number is nothing. What is too large makes the profile overflow. */
static uint64_t whole(double number)
{
    return number >= (double)INT64_MAX ? UINT64_MAX : number > 0 ? (uint64_t)llround(number) : 0;
}

static void emit_graph(struct pstats_reader *reader, struct emitter *emitter)
{
    struct event_record event = {.flags = EVENT_IS_GRAPH, .name = "time", .unit = UNIT_NANOSECONDS};
    event_id time = emit_event(emitter, event);
    event.name = "calls";
    event.unit = UNIT_COUNT;
    event_id calls = emit_event(emitter, event);
    VEC_EACH (function, &reader->functions) {
        function->location = locate(reader, function, emitter);
        stack_id stack = emit_stack(emitter, 0, function->location);
        emit_sample(emitter,
                    (struct sample_record){time, .stack = stack,
                                           .weight = whole(function->self * (double)SECOND)});
        emit_sample(emitter, (struct sample_record){calls, .stack = stack,
                                                    .weight = whole(function->calls)});
    }
    VEC_EACH (call, &reader->calls) {
        struct record record = {.kind = RECORD_EDGE};
        record.edge =
            (struct edge_record){time, reader->functions.items[call->caller].location,
                                 reader->functions.items[call->callee].location,
                                 whole(call->seconds * (double)SECOND), whole(call->calls)};
        emit_record(emitter, &record);
        record.edge.event = calls;
        record.edge.weight = 0;
        emit_record(emitter, &record);
    }
}

static bool pstats_read(struct input *input, const struct read_options *options,
                        struct emitter *emitter, struct error *error)
{
    (void)options;
    struct pstats_reader reader = {0};
    if (!input_peek_all(input, LIMIT_PSTATS_BYTES, &reader.bytes, error))
        return false;
    cursor_set_big_endian(&reader.bytes, false);
    bool done = take_entries(&reader, input, error);
    if (done)
        emit_graph(&reader, emitter);
    VEC_FREE(&reader.remembered);
    VEC_FREE(&reader.interned);
    VEC_FREE(&reader.items);
    intern_free(&reader.names);
    VEC_FREE(&reader.sharers);
    map_free(&reader.by_place);
    VEC_FREE(&reader.functions);
    VEC_FREE(&reader.calls);
    return done;
}

const struct format pstats_format = {
    .name = "pstats",
    .description = "Python's cProfile",
    .detect = pstats_detect,
    .read = pstats_read,
};
