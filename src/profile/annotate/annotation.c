#include "profile/annotate/annotation.h"

#include "base/containers/bisect.h"
#include "base/text.h"
#include "binary/code/disassembly.h"
#include "binary/elf/demangle.h"
#include "binary/elf/short_name.h"
#include "binary/symbolize/code_file.h"
#include "binary/symbolize/name_sink.h"
#include "profile/annotate/sites.h"
#include "profile/query/name_match.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct annotator {
    struct annotation *annotation;
    struct profile *profile;
    const struct annotation_options *options;
    struct sites sites;
    size_t *row_of_site; /* in the listing that is being built, or SIZE_MAX */
    struct buffer scratch;
};

/* Formatted text that lasts until the next update. */
PRINTF_LIKE(2, 3)
static const char *keep_text(struct annotator *annotator, const char *format, ...)
{
    char text[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return intern_string(&annotator->annotation->texts, text);
}

/* A row with no text, place or cost. */
static struct listing_row blank_row(struct annotator *annotator, enum listing_kind kind)
{
    const char *none = intern_string(&annotator->annotation->texts, "");
    return (struct listing_row){.kind = kind, .text = none, .file = none, .inlined = none};
}

/* Gives rows the costs and callees of their sites, by `row_of_site`. */
static void charge_rows(struct annotator *annotator, listing *rows)
{
    const struct sites *sites = &annotator->sites;
    struct cost *costs = xcalloc(rows->count + 1, sizeof *costs);
    uint64_t *callee_weights = xcalloc(rows->count + 1, sizeof *callee_weights);
    sites_sum(sites, annotator->row_of_site, costs, rows->count);
    for (size_t i = 0; i < rows->count; i++)
        rows->items[i].cost = costs[i];
    for (size_t i = 0; i < sites->list.count; i++) {
        const struct code_site *site = &sites->list.items[i];
        size_t row = annotator->row_of_site[i];
        if (row < rows->count && site->callee != 0 && site->callee_weight >= callee_weights[row]) {
            bool is_closure_line = site->closure && rows->items[row].kind == LISTING_LINE;
            rows->items[row].callee = is_closure_line ? site->closure : site->callee;
            rows->items[row].recurses = site->callee == annotator->annotation->function;
            callee_weights[row] = site->callee_weight;
        }
    }
    free(callee_weights);
    free(costs);
}

/* The instructions of an annotation. */

enum {
    MOST_CODE_BYTES = 4 * 1024 * 1024,
};

/* A site of the module that is being listed. */
struct spot {
    uint64_t address; /* in the ELF file, where there is one */
    size_t site;
};

struct lister {
    struct annotator *annotator;
    listing *rows;
    const char *function_name;
    struct code_file *file;            /* or NULL */
    struct disassembler *disassembler; /* NULL if only addresses can be listed */
    VEC(struct spot) spots;            /* by address */
    size_t next_spot;
    uint64_t listed_end;
    size_t budget; /* of bytes to decode */
};

/* Closes the module's file. */
static void close_file(struct annotation *annotation)
{
    code_file_free(annotation->file);
    annotation->file = NULL;
    annotation->module = (struct module_record){0};
}

static void open_file(struct annotator *annotator, module_id module)
{
    struct annotation *annotation = annotator->annotation;
    const struct annotation_options *options = annotator->options;
    if (annotation->file && annotation->module.id == module)
        return;
    close_file(annotation);
    annotation->module = *profile_module(annotator->profile, module);
    annotation->module.id = module;
    struct module_record held = annotation->module;
    held.file = options->open_module ? options->open_module(options->context, &held) : -1;
    struct module_search search = {.symfs = options->sources.symfs};
    struct elf_file *elf = module_file_open(&held, &search);
    if (held.file >= 0)
        close(held.file);
    annotation->saw_other_build = search.saw_other_build;
    if (!elf)
        return;
    annotation->file = code_file_new(&annotation->module, elf, search.symfs, NULL);
    code_file_load_debug_info(annotation->file,
                              options->must_be_quick ? QUICK_DWARF_BYTES : UINT64_MAX);
}

/* Why a module has no file to disassemble. */
static const char *excuse(struct annotator *annotator)
{
    const struct annotation *annotation = annotator->annotation;
    const struct module_record *module = &annotation->module;
    if (module->kind != MODULE_FILE)
        return keep_text(annotator,
                         "%s code is in no file that can be disassembled, so only "
                         "the sampled addresses are listed",
                         module->kind == MODULE_KERNEL ? "kernel" : "this");
    return keep_text(annotator, "%s %s, so only the sampled addresses are listed; %s", module->path,
                     annotation->saw_other_build ? "has changed since it was run"
                                                 : "cannot be read",
                     name_gap_cure(GAP_MISSING));
}

/* Several builds of a module can share a name. 0 if no site has an address. */
static module_id heaviest_module(struct annotator *annotator)
{
    const struct code_site *heaviest = NULL;
    VEC_EACH (site, &annotator->sites.list)
        if (site->module != 0 && site->address != 0 &&
            (!heaviest || site->weight > heaviest->weight))
            heaviest = site;
    return heaviest ? heaviest->module : 0;
}

static int compare_spots(const void *left, const void *right)
{
    return COMPARE(((const struct spot *)left)->address, ((const struct spot *)right)->address);
}

static void find_spots(struct lister *lister, module_id module)
{
    struct annotator *annotator = lister->annotator;
    for (size_t i = 0; i < annotator->sites.list.count; i++) {
        const struct code_site *site = &annotator->sites.list.items[i];
        struct spot spot = {site->address, i};
        if (site->module == module && site->address != 0 &&
            (!lister->file || code_file_address(lister->file, site->address, &spot.address)))
            VEC_PUSH(&lister->spots, spot);
    }
    VEC_SORT(&lister->spots, compare_spots);
    if (lister->spots.count < annotator->sites.list.count)
        VEC_PUSH(&annotator->annotation->notes,
                 keep_text(annotator, "some samples are of another copy of the module, or have "
                                      "no address, so the instructions do not add up to 100%%"));
}

static const char *brief(struct lister *lister, const char *name)
{
    struct buffer *scratch = &lister->annotator->scratch;
    scratch->size = 0;
    short_name_add(scratch, name, NAME_DETAIL_PATH);
    return buffer_text(scratch);
}

/* The profile may have been named without the debug info that tells namesakes apart. */
static bool is_same_name(const char *first, const char *second)
{
    size_t length = short_name_bare_length(first);
    return length == short_name_bare_length(second) && memcmp(first, second, length) == 0;
}

/* Gives a row its line, from debug info. False if the instruction is another function's. */
static bool place_by_debug_info(struct lister *lister, struct listing_row *row)
{
    struct frame_list frames;
    code_file_describe(lister->file, row->address, &frames);
    uint32_t own = 0;
    while (own < frames.count && !is_same_name(frames.items[own].name, lister->function_name))
        own++;
    if (own == frames.count)
        return false;
    const struct frame *frame = &frames.items[own], *inner = &frames.items[frames.count - 1];
    row->file = keep_text(lister->annotator, "%s", frame->file ? frame->file : "");
    row->line = frame->line;
    for (const struct frame *below = frame + 1; below <= inner && frame->file; below++) {
        if (!below->file || !text_equal(below->file, frame->file))
            continue;
        if (!sites_is_closure_of(below->name, frame->name))
            break;
        row->line = below->line ? below->line : row->line;
    }
    if (inner == frame)
        return true;
    bool is_elsewhere = inner->file && !text_equal(inner->file, frame->file);
    row->inlined = keep_text(lister->annotator, "%s%s%s:%u", brief(lister, inner->name),
                             is_elsewhere ? " " : "",
                             is_elsewhere ? text_base_name(inner->file) : "", inner->line);
    return true;
}

static bool next_spot_is_before(const struct lister *lister, uint64_t end)
{
    return lister->next_spot < lister->spots.count &&
           lister->spots.items[lister->next_spot].address < end;
}

/* Appends a row and gives it the spots within it. It and they lend each other their line. */
static void add_instruction(struct lister *lister, struct listing_row row)
{
    struct annotator *annotator = lister->annotator;
    lister->listed_end = row.address + row.size;
    for (; next_spot_is_before(lister, lister->listed_end); lister->next_spot++) {
        size_t index = lister->spots.items[lister->next_spot].site;
        struct code_site *site = &annotator->sites.list.items[index];
        annotator->row_of_site[index] = lister->rows->count;
        if (row.line == 0) {
            row.file = keep_text(annotator, "%s", site->file);
            row.line = site->line;
        }
        site->file = row.file;
        site->line = row.line;
    }
    VEC_PUSH(lister->rows, row);
}

static void add_divider(struct lister *lister, enum listing_kind kind, uint64_t address,
                        const char *text)
{
    struct listing_row row = blank_row(lister->annotator, kind);
    row.address = address;
    row.text = text;
    VEC_PUSH(lister->rows, row);
}

static const char *function_at(struct lister *lister, uint64_t address)
{
    struct frame_list frames;
    code_file_describe(lister->file, address, &frames);
    return brief(lister, frames.items[0].name);
}

static void describe_instruction(struct lister *lister, const struct instruction *instruction,
                                 struct cfi_function piece, struct listing_row *row)
{
    uint64_t target = instruction->target;
    bool leaves = target != 0 &&
                  (instruction->flow == FLOW_CALL || target < piece.start || target >= piece.end);
    if (leaves)
        row->text =
            keep_text(lister->annotator, "%s <%s>", instruction->text, function_at(lister, target));
    else
        row->text = keep_text(lister->annotator, "%s", instruction->text);
    if (instruction->flow == FLOW_JUMP)
        row->jump = target;
}

/* Lists the function's instructions in one of the file's: its own, or one it is inlined in. */
static void list_piece(struct lister *lister, struct cfi_function piece, bool is_inlined)
{
    struct annotator *annotator = lister->annotator;
    size_t size = (size_t)(piece.end - piece.start);
    lister->budget -= size;
    uint8_t *bytes = xmalloc(size);
    struct cursor code =
        cursor_over(bytes, elf_file_read_address(lister->file->elf, piece.start, bytes, size));
    add_divider(lister, LISTING_HEADING, piece.start,
                keep_text(annotator, "%s%s", is_inlined ? "inlined in " : "",
                          function_at(lister, piece.start)));
    struct instruction instruction;
    for (uint64_t address = piece.start;
         disassembler_next(lister->disassembler, &code, address, &instruction);
         address += instruction.size) {
        struct listing_row row = blank_row(annotator, LISTING_INSTRUCTION);
        row.address = address;
        row.size = instruction.size;
        if (!place_by_debug_info(lister, &row) && is_inlined &&
            !next_spot_is_before(lister, address + row.size))
            continue;
        if (address > lister->listed_end && VEC_LAST(lister->rows).kind == LISTING_INSTRUCTION)
            add_divider(lister, LISTING_GAP, address, keep_text(annotator, "..."));
        describe_instruction(lister, &instruction, piece, &row);
        add_instruction(lister, row);
    }
    free(bytes);
}

static void list_spots(struct lister *lister)
{
    while (next_spot_is_before(lister, UINT64_MAX)) {
        size_t first = lister->next_spot;
        struct spot spot = lister->spots.items[first];
        struct cfi_function piece;
        if (lister->disassembler && code_file_function_at(lister->file, spot.address, &piece) &&
            piece.start >= lister->listed_end && piece.end - piece.start <= lister->budget)
            list_piece(lister, piece, lister->annotator->sites.list.items[spot.site].is_inlined);
        if (lister->next_spot > first)
            continue;
        struct listing_row bare = blank_row(lister->annotator, LISTING_INSTRUCTION);
        bare.address = spot.address;
        bare.size = 1;
        add_instruction(lister, bare);
    }
}

static void mark_jump_targets(listing *rows)
{
    VEC_EACH (row, rows) {
        size_t target = row->jump != 0 ? listing_find_address(rows, row->jump) : SIZE_MAX;
        if (target != SIZE_MAX)
            rows->items[target].is_jump_target = true;
        else
            row->jump = 0;
    }
}

/* Lists the instructions, and gives sites the lines that the profile did not have. */
static void list_code(struct annotator *annotator)
{
    struct annotation *annotation = annotator->annotation;
    module_id module = heaviest_module(annotator);
    if (module == 0) {
        close_file(annotation);
        return;
    }
    open_file(annotator, module);
    struct lister lister = {
        .annotator = annotator,
        .rows = &annotation->code,
        .function_name = profile_function(annotator->profile, annotation->function)->name,
        .file = annotation->file,
        .budget = MOST_CODE_BYTES,
    };
    struct error error = {0};
    lister.disassembler = lister.file ? disassembler_new(lister.file->elf->machine, &error) : NULL;
    if (annotator->options->intel_syntax)
        disassembler_use_intel_syntax(lister.disassembler);
    if (!lister.disassembler)
        VEC_PUSH(&annotation->notes,
                 lister.file ? keep_text(annotator, "%s", error.text) : excuse(annotator));
    for (size_t i = 0; i < annotator->sites.list.count; i++)
        annotator->row_of_site[i] = SIZE_MAX;
    find_spots(&lister, module);
    list_spots(&lister);
    mark_jump_targets(lister.rows);
    charge_rows(annotator, lister.rows);
    disassembler_free(lister.disassembler);
    VEC_FREE(&lister.spots);
}

/* The source lines of an annotation. */

enum {
    CONTEXT_LINES = 2,
    LONGEST_BRIDGE = 20, /* lines without code that are shown rather than cut out */
};

/* A line that has code. */
struct mark {
    const char *file;
    uint32_t line;
    size_t site; /* or SIZE_MAX */
};

typedef VEC(struct mark) mark_list;

static int compare_marks(const void *left, const void *right)
{
    const struct mark *first = left, *second = right;
    return first->file != second->file ? strcmp(first->file, second->file)
                                       : COMPARE(first->line, second->line);
}

static void find_marks(struct annotator *annotator, mark_list *marks)
{
    VEC_EACH (row, &annotator->annotation->code)
        if (row->line != 0)
            VEC_PUSH(marks, (struct mark){row->file, row->line, SIZE_MAX});
    for (size_t i = 0; i < annotator->sites.list.count; i++) {
        const struct code_site *site = &annotator->sites.list.items[i];
        annotator->row_of_site[i] = SIZE_MAX;
        uint32_t line = site->closure ? site->closure_line : site->line;
        if (line != 0)
            VEC_PUSH(marks, (struct mark){keep_text(annotator, "%s", site->file), line, i});
    }
    VEC_SORT(marks, compare_marks);
}

static bool is_newer_than_binary(const struct source_file *source, const struct code_file *file)
{
    struct stat binary;
    if (!file || fstat(file->elf->descriptor, &binary) != 0)
        return false;
    if (source->modified.tv_sec != binary.st_mtim.tv_sec)
        return source->modified.tv_sec > binary.st_mtim.tv_sec;
    return source->modified.tv_nsec > binary.st_mtim.tv_nsec;
}

static void read_source(struct annotator *annotator, const char *path, struct source_file *source)
{
    struct annotation *annotation = annotator->annotation;
    struct source_search search = annotator->options->sources;
    search.binary = annotation->module.path;
    if (!source_file_read(source, path, &search))
        VEC_PUSH(&annotation->notes,
                 keep_text(annotator,
                           "source not found: %s; if it has moved, use --source-map FROM=TO",
                           source->path));
    else if (is_newer_than_binary(source, annotation->file))
        VEC_PUSH(
            &annotation->notes,
            keep_text(
                annotator,
                "source is newer than the binary, so lines may be off: %s; build and profile again",
                source->path));
}

static void add_row(struct annotator *annotator, enum listing_kind kind, const char *text)
{
    struct listing_row row = blank_row(annotator, kind);
    row.text = keep_text(annotator, "%s", text);
    VEC_PUSH(&annotator->annotation->source, row);
}

static void add_lines(struct annotator *annotator, const struct source_file *source,
                      const char *file, uint64_t first, uint64_t last)
{
    for (uint64_t line = first; line <= last; line++) {
        annotator->scratch.size = 0;
        source_file_add_line(source, (uint32_t)line, &annotator->scratch);
        add_row(annotator, LISTING_LINE, buffer_text(&annotator->scratch));
        VEC_LAST(&annotator->annotation->source).file = file;
        VEC_LAST(&annotator->annotation->source).line = (uint32_t)line;
    }
}

/* Lists the marks of one file with the lines around them, and returns the mark after those. */
static const struct mark *list_file(struct annotator *annotator, const struct mark *mark,
                                    const struct mark *end)
{
    const char *file = mark->file;
    struct source_file source = {0};
    read_source(annotator, file, &source);
    add_row(annotator, LISTING_HEADING, source.path);
    uint64_t known = source.line_starts.count, shown = 0;
    for (; mark < end && mark->file == file; mark++) {
        uint64_t first = mark->line <= known ? shown + 1 : MAX(mark->line, shown + 1);
        if (mark->line <= known && (shown == 0 || mark->line - shown > LONGEST_BRIDGE)) {
            if (shown > 0) {
                add_lines(annotator, &source, file, shown + 1, shown + CONTEXT_LINES);
                add_row(annotator, LISTING_GAP, "...");
            }
            first = mark->line > CONTEXT_LINES ? mark->line - CONTEXT_LINES : 1;
        }
        add_lines(annotator, &source, file, first, mark->line);
        shown = mark->line;
        if (mark->site != SIZE_MAX)
            annotator->row_of_site[mark->site] = annotator->annotation->source.count - 1;
    }
    add_lines(annotator, &source, file, shown + 1, MIN(shown + CONTEXT_LINES, known));
    source_file_free(&source);
    return mark;
}

/* Compilers give some instructions no line, and their cost must not vanish. */
static void list_unplaced(struct annotator *annotator)
{
    listing *rows = &annotator->annotation->source;
    size_t row = rows->count;
    for (size_t i = 0; i < annotator->sites.list.count; i++) {
        if (annotator->row_of_site[i] != SIZE_MAX)
            continue;
        if (rows->count == row)
            add_row(annotator, LISTING_LINE, "(code without a line)");
        annotator->row_of_site[i] = row;
    }
}

static const char *why_no_lines(struct annotator *annotator)
{
    const struct annotation *annotation = annotator->annotation;
    if (annotation->code.count == 0)
        return keep_text(annotator, "this profile has neither addresses nor lines for the "
                                    "function; use a recording (.prof) or a perf.data");
    return keep_text(
        annotator,
        "no debug info, so no source lines; build %s with -g, or install its debug package",
        text_base_name(annotation->module.path));
}

/* Lists the source lines, after the instructions. */
static void list_source(struct annotator *annotator)
{
    struct annotation *annotation = annotator->annotation;
    mark_list marks = {0};
    find_marks(annotator, &marks);
    if (marks.count > 0) {
        const struct mark *end = marks.items + marks.count;
        for (const struct mark *next = marks.items; next < end;)
            next = list_file(annotator, next, end);
        list_unplaced(annotator);
        charge_rows(annotator, &annotation->source);
    } else if (annotation->file || annotation->code.count == 0) {
        VEC_PUSH(&annotation->notes, why_no_lines(annotator));
    }
    VEC_FREE(&marks);
}

/* The annotation as a whole, and finding things in it. */

void annotation_update(struct annotation *annotation, struct profile *profile,
                       const struct query *query, function_id function,
                       const struct annotation_options *options)
{
    annotation->function = function;
    annotation->source.count = annotation->code.count = annotation->notes.count = 0;
    intern_free(&annotation->texts);
    struct annotator annotator = {.annotation = annotation, .profile = profile, .options = options};
    sites_collect(&annotator.sites, profile, query, function);
    annotation->cost = annotator.sites.cost;
    annotator.row_of_site = xcalloc(annotator.sites.list.count + 1, sizeof(size_t));
    if (annotator.sites.list.count > 0) {
        list_code(&annotator);
        list_source(&annotator);
    }
    free(annotator.row_of_site);
    sites_free(&annotator.sites);
    buffer_free(&annotator.scratch);
}

void annotation_free(struct annotation *annotation)
{
    close_file(annotation);
    VEC_FREE(&annotation->source);
    VEC_FREE(&annotation->code);
    VEC_FREE(&annotation->notes);
    intern_free(&annotation->texts);
    *annotation = (struct annotation){0};
}

/* The cost under a recursive call is that of the function's other rows over again. */
static uint64_t heat(const struct listing_row *row)
{
    return row->recurses ? row->cost.self : row->cost.total;
}

static bool is_hotter(const listing *rows, size_t first, size_t second)
{
    const struct listing_row *one = &rows->items[first], *other = &rows->items[second];
    if (heat(one) != heat(other))
        return heat(one) > heat(other);
    return one->cost.self != other->cost.self ? one->cost.self > other->cost.self : first < second;
}

size_t listing_next_hottest(const listing *rows, size_t from, bool backwards)
{
    bool from_top = from >= rows->count || rows->items[from].cost.total == 0;
    backwards = backwards && !from_top;
    size_t best = SIZE_MAX;
    for (size_t i = 0; i < rows->count; i++) {
        bool is_nowhere = rows->items[i].kind == LISTING_LINE && rows->items[i].line == 0;
        if (rows->items[i].cost.total == 0 || is_nowhere || i == from ||
            (!from_top && is_hotter(rows, i, from) != backwards))
            continue;
        if (best == SIZE_MAX || is_hotter(rows, i, best) != backwards)
            best = i;
    }
    return best;
}

size_t listing_find_line(const listing *rows, const struct listing_row *like)
{
    size_t best = SIZE_MAX;
    for (size_t i = 0; i < rows->count && like->line != 0; i++)
        if (rows->items[i].line == like->line && rows->items[i].file == like->file &&
            (best == SIZE_MAX || is_hotter(rows, i, best)))
            best = i;
    return best;
}

/* Headings and gaps have the address of the instruction after them, and no size. */
size_t listing_find_address(const listing *code, uint64_t address)
{
    size_t above = VEC_BISECT(code, address, address);
    bool holds =
        above > 0 && address - code->items[above - 1].address < code->items[above - 1].size;
    return holds ? above - 1 : SIZE_MAX;
}

/* Higher is closer; 0 if `function` does not go by `name` at all. */
static int closeness(const char *function, const char *name)
{
    return (int)short_name_fit(name, function) + text_equal(function, name);
}

static const struct table_row *closest_row(struct table table, const char *name, size_t *rivals)
{
    const struct table_row *best = NULL;
    int best_closeness = 1;
    for (const struct table_row *row = table.rows; row < table.rows + table.count; row++) {
        int row_closeness = row->function != 0 ? closeness(row->name, name) : 0;
        if (row_closeness < best_closeness)
            continue;
        bool is_rival = best && row_closeness == best_closeness;
        *rivals = is_rival ? *rivals + 1 : 0;
        if (!is_rival || row->cost.total > best->cost.total)
            best = row;
        best_closeness = row_closeness;
    }
    return best;
}

static void explain_miss(const struct profile *profile, const char *name, struct error *error)
{
    struct buffer advice = {0};
    name_match_advise(&advice, profile, name);
    error_set(error, ERROR_FAILURE, "no samples in a function called %.200s; %s", name,
              buffer_text(&advice));
    buffer_free(&advice);
}

function_id annotation_find_function(struct profile *profile, const struct query *query,
                                     const char *name, size_t *rivals, struct error *error)
{
    if (query_event(query, profile, error) == 0)
        return 0;
    struct query by_function = *query;
    by_function.group = 0;
    by_function.hide_inlined = false;
    struct analysis *analysis = analysis_new(profile);
    analysis_update(analysis, &by_function);
    struct table table = analysis_table(analysis);
    *rivals = 0;
    const struct table_row *row = closest_row(table, name, rivals);
    struct buffer plain = {0};
    demangle_function(&plain, name);
    if (!row)
        row = closest_row(table, buffer_text(&plain), rivals);
    if (!row)
        explain_miss(profile, name, error);
    function_id function = row ? row->function : 0;
    buffer_free(&plain);
    analysis_free(analysis);
    return function;
}
