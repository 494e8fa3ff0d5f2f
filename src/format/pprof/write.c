/*
 * Protobuf messages merge when they are concatenated. So the profile is written as many small
 * ones, each with one string, function, location or sample, and is never whole in memory.
 */
#include "format/writers.h"

#ifdef HAVE_PROTOBUF

#include "base/clock.h"
#include "base/text.h"
#include "binary/elf/build_id.h"
#include "format/io/gzip_writer.h"
#include "format/measure.h"
#include "format/pprof/pprof.pb-c.h"
#include "format/reading.h"

struct mapping {
    module_id module;
    uint32_t flags; /* FRAME_KERNEL or FRAME_JIT */
    uint64_t lowest;
    uint64_t highest;
    bool has_lines;
};

struct writer {
    struct profile *profile;
    struct gzip_writer *gzip;
    struct buffer packed;
    struct buffer scratch;
    struct intern strings;
    struct map functions; /* (name, file) to id */
    struct intern locations;
    struct map mapping_ids; /* (module, flags) to id */
    VEC(struct mapping) mappings;
    VEC(uint64_t) stack;
    VEC(int64_t) values;
    /* The event being written. */
    size_t weight_column;
    bool has_count_column; /* just before it */
    int64_t total_weight;
    int64_t total_count;
};

static void write_part(struct writer *writer, const Pprof__Profile *part)
{
    size_t size = pprof__profile__get_packed_size(part);
    pprof__profile__pack(part, (uint8_t *)buffer_reserve(&writer->packed, size));
    gzip_writer_add(writer->gzip, writer->packed.bytes, size);
}

static int64_t string_index(struct writer *writer, const char *text)
{
    struct buffer *safe = &writer->scratch;
    safe->size = 0;
    text_add_safe(safe, text);
    uint32_t known = intern_count(&writer->strings);
    uint32_t id = intern_add(&writer->strings, buffer_text(safe), safe->size);
    if (id > known) {
        Pprof__Profile part = PPROF__PROFILE__INIT;
        part.n_string_table = 1;
        part.string_table = &(ProtobufCBinaryData){safe->size, (uint8_t *)safe->bytes};
        write_part(writer, &part);
    }
    return id - 1;
}

/* With no system name, pprof leaves a name as it is instead of cutting off its parameters. */
static uint64_t function_of(struct writer *writer, const struct visible_frame *frame)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.name = string_index(writer, profile_function(writer->profile, frame->function)->name);
    function.filename = string_index(writer, frame->file);
    function.id = map_get(&writer->functions, (uint64_t)function.name, (uint32_t)function.filename);
    if (function.id == 0) {
        function.id = writer->functions.count + 1;
        map_put(&writer->functions, (uint64_t)function.name, (uint32_t)function.filename,
                (uint32_t)function.id);
        Pprof__Profile part = PPROF__PROFILE__INIT;
        part.n_function = 1;
        part.function = &(Pprof__Function *){&function};
        write_part(writer, &part);
    }
    return function.id;
}

static uint64_t mapping_of(struct writer *writer, const struct visible_frame *frame)
{
    uint32_t flags = frame->flags & (FRAME_KERNEL | FRAME_JIT);
    if (frame->module == 0 && flags == 0)
        return 0;
    uint32_t id = map_get(&writer->mapping_ids, frame->module, flags);
    if (id == 0) {
        VEC_PUSH(&writer->mappings, (struct mapping){frame->module, flags, UINT64_MAX});
        id = (uint32_t)writer->mappings.count;
        map_put(&writer->mapping_ids, frame->module, flags, id);
    }
    struct mapping *mapping = &writer->mappings.items[id - 1];
    mapping->lowest = MIN(mapping->lowest, frame->address);
    mapping->highest = MAX(mapping->highest, frame->address);
    mapping->has_lines |= frame->line > 0;
    return id;
}

static void write_location(struct writer *writer, uint64_t id, const struct visible_frame *frames,
                           size_t count)
{
    Pprof__Line lines[LIMIT_INLINE_DEPTH];
    Pprof__Line *innermost_first[LIMIT_INLINE_DEPTH];
    for (size_t i = 0; i < count; i++) {
        pprof__line__init(&lines[i]);
        lines[i].function_id = function_of(writer, &frames[i]);
        lines[i].line = frames[i].line;
        innermost_first[count - 1 - i] = &lines[i];
    }
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = id;
    location.mapping_id = mapping_of(writer, frames);
    location.address = frames->address;
    location.n_line = count;
    location.line = innermost_first;
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_location = 1;
    part.location = &(Pprof__Location *){&location};
    write_part(writer, &part);
}

static uint64_t location_of(struct writer *writer, const struct visible_frame *frames, size_t count)
{
    struct buffer *key = &writer->scratch;
    key->size = 0;
    buffer_add_uleb(key, frames->module);
    buffer_add_uleb(key, frames->address);
    for (size_t i = 0; i < count; i++) {
        buffer_add_uleb(key, frames[i].function);
        buffer_add_uleb(key, frames[i].line);
        buffer_add(key, frames[i].file, strlen(frames[i].file) + 1);
    }
    uint32_t known = intern_count(&writer->locations);
    uint32_t id = intern_add(&writer->locations, key->bytes, key->size);
    if (id > known)
        write_location(writer, id, frames, count);
    return id;
}

static bool shares_location(const struct visible_frame *outer, const struct visible_frame *inner)
{
    return (inner->flags & FRAME_INLINED) && inner->module == outer->module &&
           inner->address == outer->address;
}

/* Fills `writer->stack`, leaf first. */
static void collect_locations(struct writer *writer, const struct visible_sample *sample)
{
    const struct visible_frame *frames = sample->frames;
    writer->stack.count = 0;
    for (size_t end = sample->depth; end > 0;) {
        size_t start = end - 1;
        while (start > 0 && end - start < LIMIT_INLINE_DEPTH &&
               shares_location(&frames[start - 1], &frames[start]))
            start--;
        uint64_t id = location_of(writer, frames + start, end - start);
        VEC_PUSH(&writer->stack, id);
        end = start;
    }
}

enum {
    MOST_LABELS = 3
};

struct labels {
    Pprof__Label items[MOST_LABELS];
    Pprof__Label *pointers[MOST_LABELS];
    size_t count;
};

static void add_label(struct writer *writer, struct labels *labels, const char *key,
                      const char *text, uint32_t number)
{
    if (!*text && number == 0)
        return;
    Pprof__Label *label = &labels->items[labels->count];
    labels->pointers[labels->count++] = label;
    pprof__label__init(label);
    label->key = string_index(writer, key);
    label->str = string_index(writer, text);
    label->num = number;
}

static bool write_sample(void *context, const struct visible_sample *visible)
{
    struct writer *writer = context;
    const struct sample_record *record = &visible->sample;
    if (__builtin_add_overflow(writer->total_weight, record->weight, &writer->total_weight) ||
        __builtin_add_overflow(writer->total_count, record->count, &writer->total_count))
        return false;
    writer->values.items[writer->weight_column] = (int64_t)record->weight;
    if (writer->has_count_column)
        writer->values.items[writer->weight_column - 1] = (int64_t)record->count;
    collect_locations(writer, visible);

    const struct thread_record *thread = profile_thread(writer->profile, record->thread);
    struct labels labels = {0};
    add_label(writer, &labels, "thread", thread->name, 0);
    add_label(writer, &labels, "pid", "", thread->pid);
    add_label(writer, &labels, "tid", "", thread->tid);

    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_location_id = writer->stack.count;
    sample.location_id = writer->stack.items;
    sample.n_value = writer->values.count;
    sample.value = writer->values.items;
    sample.n_label = labels.count;
    sample.label = labels.pointers;
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_sample = 1;
    part.sample = &(Pprof__Sample *){&sample};
    write_part(writer, &part);
    return true;
}

/* Fleet-wide stores know CPU time by the name that Go gives it, and Pyroscope refuses a dash. */
static Pprof__ValueType type_of(struct writer *writer, const struct event_record *event)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    char *unit =
        xasprintf("%s%s%s", measure_step(event).text, event->decimals ? " " : "", event->unit);
    char *name = xstrdup(text_equal(event->name, "cpu-clock") ? "cpu" : event->name);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    type.type = string_index(writer, name);
    free(name);
    type.unit = string_index(writer, unit);
    free(unit);
    return type;
}

static void write_column(struct writer *writer, const struct event_record *event)
{
    Pprof__ValueType type = type_of(writer, event);
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_sample_type = 1;
    part.sample_type = &(Pprof__ValueType *){&type};
    write_part(writer, &part);
    VEC_PUSH(&writer->values, 0);
}

static bool has_count_column(const struct event_record *event)
{
    return (event->flags & EVENT_HAS_COUNTS) && !text_equal(event->name, "samples");
}

/* The first event's count has the name that pprof's users expect, unless an event has that. */
static void write_columns(struct writer *writer, const event_id *events)
{
    bool is_taken = false;
    for (const event_id *id = events; *id != 0; id++)
        is_taken |= text_equal(profile_event(writer->profile, *id)->name, "samples");
    for (const event_id *id = events; *id != 0; id++) {
        const struct event_record *event = profile_event(writer->profile, *id);
        char *name =
            id == events && !is_taken ? xstrdup("samples") : xasprintf("%s_samples", event->name);
        if (has_count_column(event))
            write_column(writer, &(struct event_record){.name = name, .unit = UNIT_COUNT});
        write_column(writer, event);
        free(name);
    }
}

static bool write_samples(struct writer *writer, struct query query, const event_id *events,
                          struct error *error)
{
    for (size_t columns = 0; *events != 0; events++) {
        const struct event_record *event = profile_event(writer->profile, *events);
        writer->has_count_column = has_count_column(event);
        columns += 1 + writer->has_count_column;
        writer->weight_column = columns - 1;
        writer->total_weight = writer->total_count = 0;
        memset(writer->values.items, 0, writer->values.count * sizeof *writer->values.items);
        query.event = event->name;
        if (!measure_each_stack(writer->profile, &query, write_sample, writer))
            return FAIL(error, "the weights overflow the 63 bits of pprof; choose another format");
    }
    return true;
}

/* The format has no flags, so a path is all that can say that code is the kernel's or a JIT's. */
static int64_t mapping_name(struct writer *writer, const struct mapping *mapping)
{
    const char *path = profile_module(writer->profile, mapping->module)->path;
    if (reading_module_flags(reading_module_kind(span_of(path))) == mapping->flags ||
        mapping->flags == 0)
        return string_index(writer, path);
    char *marked = xasprintf("%s%s", mapping->flags & FRAME_KERNEL ? "[kernel]" : "[jit]", path);
    int64_t index = string_index(writer, marked);
    free(marked);
    return index;
}

static void write_mapping(struct writer *writer, const struct mapping *source)
{
    const struct module_record *module = profile_module(writer->profile, source->module);
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = (uint64_t)(source - writer->mappings.items) + 1;
    /* Addresses in a file are those of its ELF headers, which a mapping of everything says. */
    mapping.memory_start = source->flags == 0 ? 0 : source->lowest;
    mapping.memory_limit =
        source->flags == 0 ? UINT64_MAX : source->highest + (source->highest < UINT64_MAX);
    mapping.filename = mapping_name(writer, source);
    mapping.build_id = string_index(writer, build_id_text(&module->build_id).text);
    mapping.has_functions = true;
    mapping.has_filenames = mapping.has_line_numbers = mapping.has_inline_frames =
        source->has_lines;
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_mapping = 1;
    part.mapping = &(Pprof__Mapping *){&mapping};
    write_part(writer, &part);
}

/* 2 for the target's own file, 1 for another that is no library, else 0. */
static int likeness_to_program(const struct writer *writer, const struct mapping *mapping)
{
    const char *name = text_base_name(profile_module(writer->profile, mapping->module)->path);
    if (mapping->flags != 0 || name[0] == '\0' || name[0] == '[')
        return 0;
    if (text_equal(name, text_base_name(profile_meta(writer->profile, META_TARGET))))
        return 2;
    return !text_ends_with(name, ".so") && !strstr(name, ".so.");
}

/* The format takes the first mapping for the program's. */
static void write_mappings(struct writer *writer)
{
    const struct mapping *program = NULL;
    VEC_EACH (mapping, &writer->mappings) {
        if (!program || likeness_to_program(writer, mapping) > likeness_to_program(writer, program))
            program = mapping;
    }
    if (program)
        write_mapping(writer, program);
    VEC_EACH (mapping, &writer->mappings) {
        if (mapping != program)
            write_mapping(writer, mapping);
    }
}

/* Nanoseconds since 1970, or 0. */
static int64_t start_of(const struct profile *profile, struct time_range range)
{
    struct tm started = {0};
    int64_t start;
    if (!strptime(profile_meta(profile, META_STARTED), "%Y-%m-%dT%H:%M:%S", &started) ||
        __builtin_mul_overflow(timegm(&started), SECOND, &start) ||
        __builtin_add_overflow(start, range.from, &start))
        return 0;
    return start;
}

static void write_run(struct writer *writer, const struct export_request *request, event_id first)
{
    const struct event_record *event = profile_event(writer->profile, first);
    char *command = privacy_fact(writer->profile, META_COMMAND, request->disclosure);
    struct time_range range = query_range(&request->query, writer->profile);
    Pprof__ValueType type = type_of(writer, event);
    uint64_t period = event->period;
    if (event->frequency > 0 && text_equal(event->unit, UNIT_NANOSECONDS))
        period = SECOND / event->frequency;
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.time_nanos = start_of(writer->profile, range);
    part.duration_nanos =
        range.to > range.from ? (int64_t)MIN(range.to - range.from, INT64_MAX) : 0;
    part.period_type = &type;
    part.period = (int64_t)MIN(period, INT64_MAX);
    part.default_sample_type = type.type;
    part.n_comment = *command != '\0';
    part.comment = &(int64_t){string_index(writer, command)};
    write_part(writer, &part);
    free(command);
}

static void writer_free(struct writer *writer)
{
    buffer_free(&writer->packed);
    buffer_free(&writer->scratch);
    intern_free(&writer->strings);
    map_free(&writer->functions);
    intern_free(&writer->locations);
    map_free(&writer->mapping_ids);
    VEC_FREE(&writer->mappings);
    VEC_FREE(&writer->stack);
    VEC_FREE(&writer->values);
}

bool pprof_write(const struct export_request *request, FILE *out, struct error *error)
{
    event_id *events = measure_list_events(request->profile, &request->query, error);
    if (!events)
        return false;
    struct writer writer = {.profile = request->profile, .gzip = gzip_writer_new(out)};
    string_index(&writer, "");
    write_columns(&writer, events);
    bool done = write_samples(&writer, request->query, events, error);
    write_mappings(&writer);
    if (events[0] != 0)
        write_run(&writer, request, events[0]);
    gzip_writer_finish(writer.gzip);
    writer_free(&writer);
    free(events);
    return done;
}

#else

bool pprof_write(const struct export_request *request, FILE *out, struct error *error)
{
    (void)request;
    (void)out;
    return FAIL(error, "this build cannot write pprof files; rebuild stacktop with protobuf-c");
}

#endif
