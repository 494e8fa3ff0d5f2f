#include "binary/cfi/cfi.h"

#include "base/containers/arena.h"
#include "base/containers/intern.h"
#include "base/text.h"
#include "binary/cfi/entries.h"
#include "binary/elf/go_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

enum {
    MOST_CACHED_RULES = 1 << 17,
    MOST_CACHED_ROWS = 1 << 13,
    MOST_OPERATIONS = 256,
    FEWEST_RECENT_CALLS = 64,
    MOST_RECENT_CALLS = 1 << 14,
    FILE_BYTES_PER_RECENT_CALL = 2048,
};

struct recent_call {
    uint32_t address;
    uint32_t rule_number; /* index + 1, or 0 in a free entry */
};

struct cfi {
    const struct elf_file *file;
    struct cfi_registers registers;

    bool is_loaded;
    struct go_table *go;
    Dwarf_CFI *eh_frame;
    struct cfi_guard guard;
    bool tried_debug_frame;
    cfi_debug_finder *find_debug_file;
    void *finder_context;
    struct elf_file *debug_file; /* only if it has the rules */
    Elf *debug_elf;
    Dwarf *debug;
    bool has_functions;
    cfi_function_list functions;

    struct map rule_at; /* address to index + 1, as is row_at */
    /* A file has few distinct rules, so with each kept once they stay in the CPU's cache. */
    VEC(struct cfi_rule) rules;
    struct intern rule_numbers;
    /* Leaves fill `rule_at`. This is far smaller, and has one place for an address. */
    VEC(struct recent_call) recent_calls;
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

void cfi_use_debug_file(struct cfi *cfi, cfi_debug_finder *find, void *context)
{
    cfi->find_debug_file = find;
    cfi->finder_context = context;
}

static void forget_rules(struct cfi *cfi)
{
    map_free(&cfi->rule_at);
    VEC_FREE(&cfi->rules);
    intern_free(&cfi->rule_numbers);
    VEC_FREE(&cfi->recent_calls);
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
    go_table_free(cfi->go);
    dwarf_cfi_end(cfi->eh_frame);
    cfi_guard_free(&cfi->guard);
    dwarf_end(cfi->debug);
    elf_end(cfi->debug_elf);
    elf_file_close(cfi->debug_file);
    VEC_FREE(&cfi->functions);
    forget_rules(cfi);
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
    cfi->go = go_table_load(cfi->file);
    Elf *checked = cfi_guard_eh_frame(&cfi->guard, cfi->file);
    if (checked)
        cfi->eh_frame = dwarf_getcfi_elf(checked);
}

static const struct elf_section *debug_frame_of(const struct elf_file *file)
{
    const struct elf_section *section = elf_file_section(file, ".debug_frame");
    return section ? section : elf_file_section(file, ".zdebug_frame");
}

static const struct elf_file *file_with_debug_frame(struct cfi *cfi)
{
    if (debug_frame_of(cfi->file) || !cfi->find_debug_file)
        return cfi->file;
    struct elf_file *apart = cfi->find_debug_file(cfi->finder_context);
    if (apart && debug_frame_of(apart))
        return cfi->debug_file = apart;
    elf_file_close(apart);
    return cfi->file;
}

/* libdw would read and unpack every debug section, so a private handle hides all but one. */
static void open_debug_frame(struct cfi *cfi)
{
    const struct elf_file *file = file_with_debug_frame(cfi);
    const struct elf_section *wanted = debug_frame_of(file);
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

/* These leave a goroutine for good, so what its frame pointer leads to has not called them. */
static bool never_returns_to_stack(const char *name)
{
    return text_list_has("runtime.mcall,runtime.morestack,runtime.gogo,gogo,runtime.clone", name);
}

static struct cfi_rule go_rule_for_size(uint16_t machine, int32_t size)
{
    if (machine == EM_AARCH64)
        return (struct cfi_rule){size, -size, 0, CFI_FROM_SP, size > 0 ? CFI_SAVES_RETURN : 0};
    if (machine == EM_386)
        return (struct cfi_rule){size + 4, -4, 0, CFI_FROM_SP, CFI_SAVES_RETURN};
    return (struct cfi_rule){size + 8, -8, -16, CFI_FROM_SP,
                             CFI_SAVES_RETURN | CFI_SAVES_FRAME | CFI_FRAME_IS_LATE};
}

/*
 * A rule from the table that Go's runtime unwinds by. Stripping leaves it, and unlike Go's
 * .debug_frame it marks where stacks begin and where the runtime changes stacks. False if the
 * address is not in Go code.
 */
static bool go_rule(const struct cfi *cfi, uint64_t address, struct cfi_rule *rule)
{
    struct go_function function;
    if (!go_table_find(cfi->go, address, &function))
        return false;
    int32_t size = go_table_frame_size(cfi->go, &function, address);
    if (size < 0)
        return false;
    if (function.is_top_frame || never_returns_to_stack(function.name))
        *rule = (struct cfi_rule){.kind = CFI_OUTERMOST};
    else if (function.writes_sp)
        *rule = (struct cfi_rule){.kind = CFI_SWITCHES_STACK};
    else
        *rule = go_rule_for_size(cfi->file->machine, size);
    return true;
}

static struct cfi_rule look_up(struct cfi *cfi, uint64_t address)
{
    struct cfi_rule rule = {.kind = CFI_NONE};
    load(cfi);
    if (cfi->go && go_rule(cfi, address, &rule))
        return rule;
    Dwarf_Frame *frame = find_frame(cfi, address);
    if (frame)
        rule = compile(cfi, frame);
    else if (cfi_functions_find(cfi_functions(cfi), address))
        rule.kind = CFI_UNREADABLE;
    free(frame);
    return rule;
}

static void add_recent_calls(struct cfi *cfi)
{
    size_t count = FEWEST_RECENT_CALLS;
    while (count < MOST_RECENT_CALLS && count * FILE_BYTES_PER_RECENT_CALL < cfi->file->size)
        count *= 2;
    VEC_EXTEND(&cfi->recent_calls, count);
}

/* The index + 1 of the rule at an address. */
static uint32_t rule_number_at(struct cfi *cfi, uint64_t address)
{
    uint32_t number = map_get(&cfi->rule_at, address, 0);
    if (number)
        return number;
    if (cfi->rule_at.count == MOST_CACHED_RULES)
        forget_rules(cfi);
    struct cfi_rule rule = look_up(cfi, address);
    int32_t key[] = {rule.cfa_offset, rule.return_offset, rule.frame_offset,
                     rule.kind << 8 | rule.flags};
    number = intern_add(&cfi->rule_numbers, key, sizeof key);
    if (number > cfi->rules.count)
        VEC_PUSH(&cfi->rules, rule);
    map_put(&cfi->rule_at, address, 0, number);
    return number;
}

struct cfi_rule cfi_rule_at(struct cfi *cfi, uint64_t address)
{
    uint32_t number = rule_number_at(cfi, address);
    return cfi->rules.items[number - 1];
}

/* Calls are a few bytes apart at least, and those of one function share a line of the cache. */
static struct recent_call *place_of_call(const struct cfi *cfi, uint64_t address)
{
    return &cfi->recent_calls.items[(address / 4) & (cfi->recent_calls.count - 1)];
}

struct cfi_rule cfi_rule_at_call(struct cfi *cfi, uint64_t address)
{
    const struct recent_call *call = cfi->recent_calls.items ? place_of_call(cfi, address) : NULL;
    if (call && call->address == address && call->rule_number)
        return cfi->rules.items[call->rule_number - 1];
    uint32_t number = rule_number_at(cfi, address);
    if (!cfi->recent_calls.items)
        add_recent_calls(cfi);
    if (address <= UINT32_MAX)
        *place_of_call(cfi, address) = (struct recent_call){(uint32_t)address, number};
    return cfi->rules.items[number - 1];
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
