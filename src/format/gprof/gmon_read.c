/* gprof's gmon.out: ticks by address and call counts, named from the program that wrote it. */
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/elf/symbol_table.h"
#include "format/format.h"
#include "format/gprof/call_shares.h"
#include "format/gprof/gmon_file.h"
#include "format/reading.h"

#include <math.h>

enum {
    LIMIT_GMON_BYTES = 512 * 1024 * 1024,
    UNIT_SIZE = 2, /* a histogram measures addresses in the size of its own counters */
};

struct gmon_reader {
    struct emitter *emitter;
    struct error *error;
    struct elf_file *program;
    struct symbol_table symbols;
    module_id module;
    /* Functions go by their position among the symbols. One more stands for unnamed code. */
    size_t function_count;
    double *ticks;
    VEC(struct call_arc) arcs;
    uint32_t rate;
};

static enum likelihood gmon_detect(struct cursor head)
{
    size_t size = strlen(GMON_FILE_MAGIC);
    const uint8_t *magic = cursor_take(&head, size);
    uint32_t version = cursor_u32(&head);
    bool is_first_version = version == 1 || __builtin_bswap32(version) == 1;
    return magic && is_first_version && memcmp(magic, GMON_FILE_MAGIC, size) == 0 ? LIKELY_CERTAIN
                                                                                  : LIKELY_NOT;
}

static uint32_t function_at(const struct gmon_reader *reader, uint64_t address)
{
    const struct symbol *symbol = symbol_table_at(&reader->symbols, address);
    return (uint32_t)(symbol ? (size_t)(symbol - reader->symbols.symbols.items)
                             : reader->function_count - 1);
}

/* A bin can straddle two functions, which then share its ticks. Padding between them gets none. */
static void credit_bin(struct gmon_reader *reader, uint64_t first, uint64_t end, uint16_t ticks)
{
    enum {
        MOST_PROBES = 16
    };
    uint32_t functions[MOST_PROBES];
    size_t count = 0;
    uint64_t step = (end - first) / MOST_PROBES + 1;
    for (uint64_t unit = first; unit < end; unit += step) {
        uint32_t function = function_at(reader, unit * UNIT_SIZE + UNIT_SIZE - 1);
        if (function == reader->function_count - 1)
            function = function_at(reader, unit * UNIT_SIZE);
        if (function != reader->function_count - 1)
            functions[count++] = function;
    }
    if (count == 0)
        reader->ticks[reader->function_count - 1] += ticks;
    for (size_t i = 0; i < count; i++)
        reader->ticks[functions[i]] += (double)ticks / (double)count;
}

static void read_histogram(struct gmon_reader *reader, struct gmon_record histogram)
{
    uint64_t lowest = histogram.from / UNIT_SIZE;
    uint64_t units = (histogram.to - histogram.from) / UNIT_SIZE;
    double units_per_bin = (double)units / MAX(histogram.count, 1);
    for (uint32_t i = 0; i < histogram.count; i++) {
        uint16_t ticks = cursor_u16(&histogram.bins);
        if (ticks == 0)
            continue;
        uint64_t first = lowest + (uint64_t)(units_per_bin * i);
        uint64_t end = lowest + (uint64_t)(units_per_bin * (i + 1));
        credit_bin(reader, first, MAX(end, first + 1), ticks);
    }
}

static bool read_records(struct gmon_reader *reader, struct cursor file)
{
    struct cursor records = gmon_records(file, reader->program);
    for (struct gmon_record record; gmon_next_record(&records, reader->program, &record);) {
        if (record.tag == GMON_ARC) {
            struct call_arc arc = {function_at(reader, record.from), function_at(reader, record.to),
                                   record.count};
            VEC_PUSH(&reader->arcs, arc);
        } else if (record.tag == GMON_HISTOGRAM) {
            if (reader->rate != 0 && reader->rate != record.rate)
                cursor_fail(&records);
            reader->rate = record.rate;
            read_histogram(reader, record);
        }
    }
    return !records.failed ||
           FAIL(reader->error, "the gmon.out is damaged, or is for another kind of machine; "
                               "run the program again, and pass it with --binary PATH");
}

static location_id locate(struct gmon_reader *reader, uint32_t function)
{
    const struct symbol *symbol =
        function + 1 < reader->function_count ? &reader->symbols.symbols.items[function] : NULL;
    struct buffer name = {0};
    if (symbol)
        symbol_table_add_name(&reader->symbols, symbol, &name);
    else
        buffer_add_text(&name, "[unknown]");
    name.size = MIN(name.size, (size_t)LIMIT_NAME_BYTES);
    struct frame frame = {.name = buffer_text(&name), .flags = symbol ? 0 : FRAME_UNNAMED};
    location_id location = emit_named(reader->emitter, reader->module, symbol ? symbol->address : 0,
                                      (struct frame_list){&frame, 1});
    buffer_free(&name);
    return location;
}

static uint64_t nanoseconds_of(const struct gmon_reader *reader, double ticks)
{
    return (uint64_t)fmin(round(ticks * (double)SECOND / MAX(reader->rate, 1)), 0x1p63);
}

static bool emit_times(struct gmon_reader *reader, event_id event)
{
    double sum = 0;
    uint64_t counted = 0;
    for (uint32_t i = 0; i < reader->function_count; i++) {
        if (reader->ticks[i] <= 0)
            continue;
        /* Shared ticks are fractions, so the counts are rounded in a way that keeps their sum. */
        sum += reader->ticks[i];
        struct sample_record sample = {.event = event, .count = (uint64_t)round(sum) - counted};
        counted += sample.count;
        sample.weight = nanoseconds_of(reader, reader->ticks[i]);
        sample.stack = emit_stack(reader->emitter, 0, locate(reader, i));
        emit_sample(reader->emitter, sample);
    }
    return counted > 0;
}

/* The second event, whose self weight is how often a function was called, is exact. */
static void emit_graph(struct gmon_reader *reader)
{
    struct emitter *emitter = reader->emitter;
    struct event_record time = {.kind = EVENT_CPU,
                                .flags = EVENT_IS_GRAPH | EVENT_HAS_COUNTS | EVENT_IS_APPROXIMATE,
                                .name = "cpu",
                                .unit = UNIT_NANOSECONDS,
                                .frequency = reader->rate};
    time.id = emit_event(emitter, time);
    struct event_record calls = {.flags = EVENT_IS_GRAPH, .name = "calls", .unit = UNIT_COUNT};
    calls.flags |= emit_times(reader, time.id) ? 0 : EVENT_IS_DEFAULT;
    calls.id = emit_event(emitter, calls);
    call_shares_estimate(reader->ticks, reader->function_count, reader->arcs.items,
                         reader->arcs.count);
    VEC_EACH (arc, &reader->arcs) {
        struct record record = {.kind = RECORD_EDGE};
        record.edge = (struct edge_record){time.id, locate(reader, arc->caller), 0,
                                           nanoseconds_of(reader, arc->cost), arc->calls};
        record.edge.callee = locate(reader, arc->callee);
        emit_record(emitter, &record);
        record.edge.event = calls.id;
        record.edge.weight = 0;
        emit_record(emitter, &record);
        struct sample_record sample = {.event = calls.id, .weight = arc->calls};
        sample.stack = emit_stack(emitter, 0, record.edge.callee);
        emit_sample(emitter, sample);
    }
    emit_notice(emitter, NOTICE_WARNING, "gmon estimates",
                "a gmon.out counts calls but does not time them, so the time of children is "
                "inferred as in gprof, and libraries are missing; use stacktop record for stacks");
}

static bool open_program(struct gmon_reader *reader, const char *path, struct cursor file)
{
    reader->program = elf_file_open(FILE_OWN_ROOT, path);
    if (!reader->program)
        return FAIL(reader->error, "cannot read %s as an ELF file; pass the program that ran",
                    path);
    symbol_table_load(&reader->symbols, reader->program, SYMBOL_CODE);
    if (!reader->symbols.is_complete)
        return FAIL(reader->error, "%s has no symbols; pass it as it was before stripping", path);
    if (!gmon_fits(file, reader->program))
        emit_notice(reader->emitter, NOTICE_WARNING, "gmon program",
                    "the addresses do not fit %s, so the names are probably wrong; "
                    "pass the very build that ran",
                    path);
    struct module_record module = {.path = path, .build_id = reader->program->build_id};
    reader->module = emit_module(reader->emitter, module);
    emit_meta(reader->emitter, META_TARGET, "%s", text_base_name(path));
    reader->function_count = reader->symbols.symbols.count + 1;
    reader->ticks = xcalloc(reader->function_count, sizeof *reader->ticks);
    return true;
}

static bool gmon_read(struct input *input, const struct read_options *options,
                      struct emitter *emitter, struct error *error)
{
    struct cursor file;
    if (!input_peek_all(input, LIMIT_GMON_BYTES, &file, error))
        return false;
    char *path = options->binary ? xstrdup(options->binary)
                                 : gmon_find_program(file, input_path(input), error);
    struct gmon_reader reader = {.emitter = emitter, .error = error};
    bool done = path && open_program(&reader, path, file) && read_records(&reader, file);
    if (done) {
        reading_check_age(emitter, input_path(input), path);
        emit_graph(&reader);
    }
    free(path);
    elf_file_close(reader.program);
    symbol_table_free(&reader.symbols);
    free(reader.ticks);
    VEC_FREE(&reader.arcs);
    return done;
}

const struct format gmon_format = {
    .name = "gmon",
    .description = "gmon.out",
    .detect = gmon_detect,
    .read = gmon_read,
};
