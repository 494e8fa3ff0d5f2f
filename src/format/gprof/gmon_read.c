/* gprof's gmon.out: ticks by address and call counts, named from the program that wrote it. */
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/elf/elf_file.h"
#include "binary/elf/symbol_table.h"
#include "format/format.h"
#include "format/gprof/call_shares.h"
#include "format/reading.h"

#include <dirent.h>
#include <math.h>
#include <unistd.h>

/* The records of a gmon.out, and the search for the program that wrote it. */

#define GMON_FILE_MAGIC "gmon"

enum gmon_tag {
    GMON_HISTOGRAM = 0,
    GMON_ARC = 1,
    GMON_BLOCK_COUNTS = 2,
};

struct gmon_record {
    enum gmon_tag tag;
    uint64_t from;      /* a histogram's lowest address, or the caller's */
    uint64_t to;        /* the end of its addresses, or the callee's */
    uint32_t count;     /* of bins, or of calls */
    uint32_t rate;      /* ticks in a second */
    struct cursor bins; /* of 16 bits each */
};

enum {
    GMON_FILE_VERSION = 1,
    HEADER_SPARE_BYTES = 12,
    DIMENSION_BYTES = 16,
    ROUNDING_BYTES = 16,     /* the C library rounds the ends of a histogram by less than this */
    MOST_CANDIDATES = 10000, /* files tried in one folder */
};

/* The records of a file, in the byte order of `program`. Failed if the header does not fit it. */
static struct cursor gmon_records(struct cursor file, const struct elf_file *program)
{
    cursor_set_big_endian(&file, program->big_endian);
    cursor_take(&file, strlen(GMON_FILE_MAGIC));
    if (cursor_u32(&file) != GMON_FILE_VERSION)
        cursor_fail(&file);
    cursor_take(&file, HEADER_SPARE_BYTES);
    return file;
}

/* Takes the next record. False at the end, and if the cursor fails. */
static bool gmon_next_record(struct cursor *records, const struct elf_file *program,
                             struct gmon_record *record)
{
    if (records->left == 0)
        return false;
    size_t word_size = elf_file_word_size(program);
    *record = (struct gmon_record){.tag = (enum gmon_tag)cursor_u8(records)};
    if (record->tag == GMON_BLOCK_COUNTS) {
        cursor_take(records, (uint64_t)cursor_u32(records) * 2 * word_size);
        return !records->failed;
    }
    record->from = cursor_word(records, word_size);
    record->to = cursor_word(records, word_size);
    record->count = cursor_u32(records);
    if (record->tag == GMON_HISTOGRAM) {
        record->rate = cursor_u32(records);
        cursor_take(records, DIMENSION_BYTES);
        record->bins = cursor_slice(records, (uint64_t)record->count * sizeof(uint16_t));
    }
    if (record->tag != GMON_ARC && (record->rate == 0 || record->to <= record->from))
        cursor_fail(records);
    return !records->failed;
}

static bool is_rounded(uint64_t rounded, uint64_t exact)
{
    return rounded >= exact && rounded - exact < ROUNDING_BYTES;
}

/* Whether the histogram of a file covers exactly the code of a program, as it does its own. */
static bool gmon_fits(struct cursor file, const struct elf_file *program)
{
    struct cursor records = gmon_records(file, program);
    struct gmon_record record = {.tag = GMON_ARC};
    while (gmon_next_record(&records, program, &record) && record.tag != GMON_HISTOGRAM)
        continue;
    if (records.failed || record.tag != GMON_HISTOGRAM)
        return false;
    /* It ends at `etext`, which linkers put after the last code or the last read-only segment. */
    uint64_t code_end = 0;
    VEC_EACH (section, &program->sections) {
        if (section->flags & SHF_EXECINSTR)
            code_end = MAX(code_end, section->address + section->size);
    }
    bool fits = is_rounded(record.to, code_end);
    VEC_EACH (segment, &program->segments)
        fits |= is_rounded(record.to, segment->address + segment->memory_size);
    return fits;
}

/* Only -pg gives a program its own __gmon_start__. */
static bool is_writer(struct cursor file, const char *path)
{
    struct elf_file *program = access(path, X_OK) == 0 ? elf_file_open(FILE_OWN_ROOT, path) : NULL;
    struct symbol_table symbols = {0};
    if (program && gmon_fits(file, program))
        symbol_table_load(&symbols, program, SYMBOL_FUNCTION);
    bool found = false;
    VEC_EACH (symbol, &symbols.symbols)
        found |= text_equal(symbol->name, "__gmon_start__");
    symbol_table_free(&symbols);
    elf_file_close(program);
    return found;
}

/*
 * The path, to be freed, of the one program in the folder of `gmon_path` that the file fits; of
 * several, a.out. NULL with an error that says what to pass.
 */
static char *gmon_find_program(struct cursor file, const char *gmon_path, struct error *error)
{
    int folder_size = (int)(text_base_name(gmon_path) - gmon_path);
    char *found = xasprintf("%.*sa.out", folder_size, gmon_path);
    if (is_writer(file, found))
        return found;
    found[folder_size] = '\0';
    DIR *folder = opendir(folder_size > 0 ? found : ".");
    size_t matches = 0;
    const struct dirent *entry;
    for (int tried = 0; folder && tried < MOST_CANDIDATES && (entry = readdir(folder)); tried++) {
        char *path = xasprintf("%.*s%s", folder_size, gmon_path, entry->d_name);
        bool is_match = is_writer(file, path);
        free(is_match ? found : path);
        found = is_match ? path : found;
        matches += is_match;
    }
    if (folder)
        closedir(folder);
    if (matches == 1)
        return found;
    free(found);
    error_set(error, ERROR_FAILURE,
              "a gmon.out holds no names, and %s beside it; pass the program with --binary PATH",
              matches ? "it fits several programs" : "the program that wrote it is not");
    return NULL;
}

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
