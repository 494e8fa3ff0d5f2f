/* The instructions of an annotation. */
#include "profile/annotate/annotation_parts.h"

#include "base/text.h"
#include "binary/code/disassembly.h"
#include "binary/elf/namesakes.h"
#include "binary/elf/short_name.h"
#include "binary/symbolize/code_file.h"
#include "binary/symbolize/name_gaps.h"

#include <inttypes.h>
#include <unistd.h>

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

void annotation_close_file(struct annotation *annotation)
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
    annotation_close_file(annotation);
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
        return annotator_text(annotator,
                              "%s code is in no file that can be disassembled, so only "
                              "the sampled addresses are listed",
                              module->kind == MODULE_KERNEL ? "kernel" : "this");
    return annotator_text(
        annotator, "%s %s, so only the sampled addresses are listed; %s", module->path,
        annotation->saw_other_build ? "has changed since it was run" : "cannot be read",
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
                 annotator_text(annotator,
                                "some samples are of another copy of the module, or have "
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
    size_t length = namesakes_bare_length(first);
    return length == namesakes_bare_length(second) && memcmp(first, second, length) == 0;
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
    row->file = annotator_text(lister->annotator, "%s", frame->file ? frame->file : "");
    row->line = frame->line;
    if (inner == frame)
        return true;
    bool is_elsewhere = inner->file && !text_equal(inner->file, frame->file);
    row->inlined = annotator_text(lister->annotator, "%s%s%s:%u", brief(lister, inner->name),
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
            row.file = annotator_text(annotator, "%s", site->file);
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
    struct listing_row row = annotator_row(lister->annotator, kind);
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
        row->text = annotator_text(lister->annotator, "%s <%s>", instruction->text,
                                   function_at(lister, target));
    else
        row->text = annotator_text(lister->annotator, "%s", instruction->text);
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
                annotator_text(annotator, "%s%s", is_inlined ? "inlined in " : "",
                               function_at(lister, piece.start)));
    struct instruction instruction;
    for (uint64_t address = piece.start;
         disassembler_next(lister->disassembler, &code, address, &instruction);
         address += instruction.size) {
        struct listing_row row = annotator_row(annotator, LISTING_INSTRUCTION);
        row.address = address;
        row.size = instruction.size;
        if (!place_by_debug_info(lister, &row) && is_inlined &&
            !next_spot_is_before(lister, address + row.size))
            continue;
        if (address > lister->listed_end && VEC_LAST(lister->rows).kind == LISTING_INSTRUCTION)
            add_divider(lister, LISTING_GAP, address, annotator_text(annotator, "..."));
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
        struct listing_row bare = annotator_row(lister->annotator, LISTING_INSTRUCTION);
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

void annotator_list_code(struct annotator *annotator)
{
    struct annotation *annotation = annotator->annotation;
    module_id module = heaviest_module(annotator);
    if (module == 0) {
        annotation_close_file(annotation);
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
    if (!lister.disassembler)
        VEC_PUSH(&annotation->notes,
                 lister.file ? annotator_text(annotator, "%s", error.text) : excuse(annotator));
    for (size_t i = 0; i < annotator->sites.list.count; i++)
        annotator->row_of_site[i] = SIZE_MAX;
    find_spots(&lister, module);
    list_spots(&lister);
    mark_jump_targets(lister.rows);
    annotator_charge(annotator, lister.rows);
    disassembler_free(lister.disassembler);
    VEC_FREE(&lister.spots);
}
