#include "binary/cfi.h"

#include "base/arena.h"
#include "base/map.h"
#include "binary/cfi_go.h"
#include "binary/cfi_guard.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

enum {
    MOST_CACHED_RULES = 1 << 17,
    MOST_CACHED_ROWS = 1 << 13,
    MOST_OPERATIONS = 256,
};

struct cfi {
    const struct elf_file *file;
    struct cfi_registers registers;

    bool is_loaded;
    struct go_frames *go;
    Dwarf_CFI *eh_frame;
    struct cfi_guard guard;
    bool tried_debug_frame;
    Elf *debug_elf;
    Dwarf *debug;
    bool has_functions;
    cfi_function_list functions;

    struct map rule_at; /* address to index + 1, as is row_at */
    VEC(struct cfi_rule) rules;
    struct map row_at;
    VEC(struct cfi_row) rows;
    struct arena row_storage;
};

struct cfi *cfi_new(const struct elf_file *file, struct cfi_registers registers)
{
    struct cfi *cfi = xcalloc(1, sizeof *cfi);
    cfi->file = file;
    cfi->registers = registers;
    return cfi;
}

static void forget_rows(struct cfi *cfi)
{
    map_free(&cfi->row_at);
    VEC_FREE(&cfi->rows);
    arena_free(&cfi->row_storage);
}

void cfi_free(struct cfi *cfi)
{
    if (!cfi)
        return;
    go_frames_free(cfi->go);
    dwarf_cfi_end(cfi->eh_frame);
    dwarf_end(cfi->debug);
    elf_end(cfi->debug_elf);
    VEC_FREE(&cfi->functions);
    map_free(&cfi->rule_at);
    VEC_FREE(&cfi->rules);
    forget_rows(cfi);
    free(cfi);
}

const cfi_function_list *cfi_functions(struct cfi *cfi)
{
    if (!cfi->has_functions)
        cfi_functions_read(cfi->file, &cfi->functions);
    cfi->has_functions = true;
    return &cfi->functions;
}

static void load(struct cfi *cfi)
{
    if (cfi->is_loaded)
        return;
    cfi->is_loaded = true;
    cfi->go = go_frames_load(cfi->file);
    if (cfi_guard_eh_frame(&cfi->guard, cfi->file))
        cfi->eh_frame = dwarf_getcfi_elf(cfi->file->elf);
}

/* libdw would read and unpack every debug section, so a private handle hides all but one. */
static void open_debug_frame(struct cfi *cfi)
{
    const struct elf_file *file = cfi->file;
    const struct elf_section *wanted = elf_file_section(file, ".debug_frame");
    if (!wanted)
        wanted = elf_file_section(file, ".zdebug_frame");
    if (!wanted || file->descriptor < 0)
        return;
    cfi->debug_elf = elf_begin(file->descriptor, ELF_C_READ, NULL);
    VEC_EACH (section, &file->sections) {
        Elf_Scn *scn = elf_getscn(cfi->debug_elf, (size_t)(section - file->sections.items));
        GElf_Shdr header;
        if (section != wanted && strstr(section->name, "debug") && gelf_getshdr(scn, &header)) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(scn, &header);
        }
    }
    cfi->debug = dwarf_begin_elf(cfi->debug_elf, DWARF_C_READ, NULL);
    size_t index = (size_t)(wanted - file->sections.items);
    if (cfi->debug && !cfi_guard_allows_all(frame_section_at(cfi->debug_elf, index, false))) {
        dwarf_end(cfi->debug);
        cfi->debug = NULL;
    }
}

/* libdw's row at an address, to be freed, or NULL. */
static Dwarf_Frame *find_frame(struct cfi *cfi, uint64_t address)
{
    Dwarf_Frame *frame = NULL;
    load(cfi);
    if (cfi->eh_frame && cfi_guard_allows(&cfi->guard, address) &&
        dwarf_cfi_addrframe(cfi->eh_frame, address, &frame) == 0)
        return frame;
    if (!cfi->tried_debug_frame)
        open_debug_frame(cfi);
    cfi->tried_debug_frame = true;
    Dwarf_CFI *table = cfi->debug ? dwarf_getcfi(cfi->debug) : NULL;
    return table && dwarf_cfi_addrframe(table, address, &frame) == 0 ? frame : NULL;
}

enum place_kind {
    PLACE_SAME,
    PLACE_UNDEFINED,
    PLACE_SLOT, /* in memory, at an offset from the CFA */
    PLACE_CFA,  /* the value is the CFA itself */
    PLACE_OTHER,
};

static bool fits_offset(uint64_t value)
{
    return (int64_t)value >= INT32_MIN && (int64_t)value <= INT32_MAX;
}

static enum place_kind place_of(Dwarf_Frame *frame, int number, int32_t *offset)
{
    Dwarf_Op storage[3];
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_register(frame, number, storage, &ops, &count) != 0)
        return PLACE_OTHER;
    if (count == 0)
        return ops ? PLACE_UNDEFINED : PLACE_SAME;
    if (count > 2 || ops[0].atom != DW_OP_call_frame_cfa)
        return PLACE_OTHER;
    if (count == 2 && ops[1].atom == DW_OP_stack_value)
        return PLACE_CFA;
    if (count == 2 && (ops[1].atom != DW_OP_plus_uconst || !fits_offset(ops[1].number)))
        return PLACE_OTHER;
    *offset = count == 2 ? (int32_t)ops[1].number : 0;
    return PLACE_SLOT;
}

static enum cfi_kind compile_cfa(const struct cfi *cfi, Dwarf_Frame *frame, int32_t *offset)
{
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0)
        return CFI_UNREADABLE;
    if (count > 1 || ops->atom != DW_OP_bregx || !fits_offset(ops->number2))
        return CFI_NEEDS_ROW;
    *offset = (int32_t)ops->number2;
    if (ops->number == cfi->registers.stack_pointer)
        return CFI_FROM_SP;
    return ops->number == cfi->registers.frame_pointer ? CFI_FROM_FP : CFI_NEEDS_ROW;
}

static struct cfi_rule compile(const struct cfi *cfi, Dwarf_Frame *frame)
{
    struct cfi_rule rule = {0};
    bool is_signal = false;
    int32_t unused;
    int column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    enum place_kind return_place = place_of(frame, column, &rule.return_offset);
    enum place_kind frame_place = place_of(frame, cfi->registers.frame_pointer, &rule.frame_offset);
    enum place_kind stack_place = place_of(frame, cfi->registers.stack_pointer, &unused);
    if (return_place == PLACE_UNDEFINED)
        return (struct cfi_rule){.kind = CFI_OUTERMOST};

    rule.kind = (uint8_t)compile_cfa(cfi, frame, &rule.cfa_offset);
    rule.flags = (uint8_t)((return_place == PLACE_SLOT ? CFI_SAVES_RETURN : 0) |
                           (frame_place == PLACE_SLOT ? CFI_SAVES_FRAME : 0) |
                           (is_signal ? CFI_SIGNAL_FRAME : 0));
    bool is_plain = column == cfi->registers.return_address && return_place <= PLACE_SLOT &&
                    frame_place <= PLACE_SLOT && stack_place != PLACE_SLOT &&
                    stack_place != PLACE_OTHER && !is_signal;
    if (!is_plain && rule.kind != CFI_UNREADABLE)
        rule.kind = CFI_NEEDS_ROW;
    return rule;
}

static struct cfi_rule look_up(struct cfi *cfi, uint64_t address)
{
    struct cfi_rule rule = {.kind = CFI_NONE};
    load(cfi);
    if (cfi->go && go_frames_rule(cfi->go, address, &rule))
        return rule;
    Dwarf_Frame *frame = find_frame(cfi, address);
    if (frame)
        rule = compile(cfi, frame);
    else if (cfi_functions_find(cfi_functions(cfi), address))
        rule.kind = CFI_UNREADABLE;
    free(frame);
    return rule;
}

struct cfi_rule cfi_rule_at(struct cfi *cfi, uint64_t address)
{
    uint32_t known = map_get(&cfi->rule_at, address, 0);
    if (known)
        return cfi->rules.items[known - 1];
    if (cfi->rules.count == MOST_CACHED_RULES) {
        map_clear(&cfi->rule_at);
        cfi->rules.count = 0;
    }
    struct cfi_rule rule = look_up(cfi, address);
    VEC_PUSH(&cfi->rules, rule);
    map_put(&cfi->rule_at, address, 0, (uint32_t)cfi->rules.count);
    return rule;
}

static struct cfi_expression copy_expression(struct cfi *cfi, const Dwarf_Op *ops, size_t count)
{
    if (count == 0 || count > MOST_OPERATIONS)
        return (struct cfi_expression){0};
    struct cfi_operation *copy = arena_alloc(&cfi->row_storage, count * sizeof *copy);
    for (size_t i = 0; i < count; i++)
        copy[i] = (struct cfi_operation){ops[i].number, ops[i].number2, (uint32_t)ops[i].offset,
                                         ops[i].atom};
    return (struct cfi_expression){copy, (uint32_t)count};
}

/* A row without a CFA stands for none. A location that libdw refuses is kept as an empty one. */
static struct cfi_row copy_row(struct cfi *cfi, Dwarf_Frame *frame)
{
    Dwarf_Op storage[3];
    Dwarf_Op *ops;
    size_t count;
    int column = frame ? dwarf_frame_info(frame, NULL, NULL, NULL) : -1;
    if (column < 0 || column >= cfi->registers.count || dwarf_frame_cfa(frame, &ops, &count) != 0)
        return (struct cfi_row){0};
    struct cfi_row row = {copy_expression(cfi, ops, count), .return_address = (uint8_t)column};
    struct cfi_saved_register saved[UINT8_MAX];
    for (uint8_t number = 0; number < cfi->registers.count; number++) {
        bool refused = dwarf_frame_register(frame, number, storage, &ops, &count) != 0;
        if (refused || count > 0)
            saved[row.saved_count++] =
                (struct cfi_saved_register){copy_expression(cfi, ops, refused ? 0 : count), number};
    }
    row.saved = arena_copy(&cfi->row_storage, saved, row.saved_count * sizeof *saved);
    return row;
}

const struct cfi_row *cfi_row_at(struct cfi *cfi, uint64_t address)
{
    uint32_t known = map_get(&cfi->row_at, address, 0);
    if (!known) {
        if (cfi->rows.count == MOST_CACHED_ROWS)
            forget_rows(cfi);
        Dwarf_Frame *frame = find_frame(cfi, address);
        struct cfi_row row = copy_row(cfi, frame);
        free(frame);
        VEC_PUSH(&cfi->rows, row);
        known = (uint32_t)cfi->rows.count;
        map_put(&cfi->row_at, address, 0, known);
    }
    const struct cfi_row *row = &cfi->rows.items[known - 1];
    return row->cfa.count > 0 ? row : NULL;
}
