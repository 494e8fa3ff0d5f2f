/* Steps by libunwind's remote interface. */
#include "unwind/walk_internal.h"

#include <dwarf.h>
#include <libunwind.h>

/* Exported for remote unwinders, but in no header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
extern int search_unwind_table(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table,
                               unw_proc_info_t *info, int need_unwind_info, void *argument);

enum {
    MOST_READS = 1 << 16, /* in one step; libunwind would follow a looping expression for ever */
    RED_ZONE_BYTES = 128,
    SEARCH_HEADER_BYTES = 12,
    SEARCH_ENTRY_BYTES = 8,
};

struct libunwind {
    unw_addr_space_t space;
    uint64_t version; /* of the mappings that its cache holds */
    unw_cursor_t cursor;
    struct registers first; /* those that the cursor started from */
    struct walk *walk;
    bool may_have_popped; /* the first frame was interrupted, and its rule is a plain one */
    bool left_stack;
    uint32_t reads;
};

/* The run-time place of the table in .eh_frame_hdr. False unless it has the usual encoding. */
static bool find_table(const struct code_region *region, unw_dyn_info_t *table)
{
    static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    const struct elf_section *section = elf_file_section(region->file->elf, ".eh_frame_hdr");
    uint8_t header[SEARCH_HEADER_BYTES];
    uint32_t count;
    if (!section ||
        loaded_file_read(region->file, section->address, header, sizeof header) < sizeof header ||
        memcmp(header, usual, sizeof usual) != 0)
        return false;
    memcpy(&count, header + sizeof header - sizeof count, sizeof count);
    *table = (unw_dyn_info_t){.start_ip = (unw_word_t)region->start,
                              .end_ip = (unw_word_t)region->end,
                              .format = UNW_INFO_FORMAT_REMOTE_TABLE};
    table->u.rti.segbase = (unw_word_t)(section->address + region->bias);
    table->u.rti.table_data = table->u.rti.segbase + sizeof header;
    table->u.rti.table_len = (unw_word_t)count * SEARCH_ENTRY_BYTES / sizeof(unw_word_t);
    return true;
}

static int find_proc_info(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *info,
                          int need_unwind_info, void *argument)
{
    const struct libunwind *state = argument;
    const struct code_region *region = state->walk->frame.region;
    unw_dyn_info_t table;
    /* Any other answer than this one would make libunwind guess. */
    if (pc < region->start || pc >= region->end || !find_table(region, &table))
        return -UNW_EINVAL;
    int result = search_unwind_table(space, pc, &table, info, need_unwind_info, argument);
    return result < 0 ? -UNW_EINVAL : result;
}

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                      void *argument)
{
    (void)space;
    struct libunwind *state = argument;
    struct walk *walk = state->walk;
    const struct code_region *region = walk->frame.region;
    struct stack_copy stack = *walk->stack;
    uint64_t word;
    if (write || ++state->reads > MOST_READS)
        return -UNW_EINVAL;
    if (stack_read(&stack, address, &word)) {
        *value = (unw_word_t)word;
        return 0;
    }
    if (loaded_file_read(region->file, address - region->bias, value, sizeof *value) > 0)
        return 0;
    /* An epilogue has popped this slot. Of such registers, rules need only the frame pointer. */
    *value = (unw_word_t)state->first.values[walk->arch->registers.frame_pointer];
    if (state->may_have_popped && stack.base - address <= RED_ZONE_BYTES)
        return 0;
    /* Entries also point at personality routines, whose addresses do not matter here. */
    *value = 0;
    if (elf_file_section_at(region->file->elf, address - region->bias))
        return 0;
    state->left_stack = true;
    walk->stack->missed = address;
    return -UNW_EINVAL;
}

/* On x86-64 and aarch64, libunwind numbers the general registers as DWARF does. */
static int access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                      void *argument)
{
    (void)space;
    const struct libunwind *state = argument;
    bool is_pc = number == UNW_REG_IP;
    if (write || !(is_pc || registers_have(&state->first, (uint64_t)number)))
        return -UNW_EBADREG;
    *value = (unw_word_t)(is_pc ? state->first.pc : state->first.values[number]);
    return 0;
}

static void put_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *argument)
{
    (void)space, (void)info, (void)argument;
}

static int get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *list, void *argument)
{
    (void)space, (void)argument;
    *list = 0;
    return -UNW_ENOINFO;
}

static struct libunwind *libunwind_new(void)
{
    unw_accessors_t accessors = {.find_proc_info = find_proc_info,
                                 .put_unwind_info = put_unwind_info,
                                 .get_dyn_info_list_addr = get_dyn_info_list_addr,
                                 .access_mem = access_mem,
                                 .access_reg = access_reg};
    struct libunwind *state = xcalloc(1, sizeof *state);
    state->space = unw_create_addr_space(&accessors, 0);
    if (!state->space)
        out_of_memory();
    unw_set_caching_policy(state->space, UNW_CACHE_GLOBAL);
    return state;
}

void libunwind_free(struct libunwind *state)
{
    if (state)
        unw_destroy_addr_space(state->space);
    free(state);
}

static bool start_cursor(struct libunwind *state, const struct walk *walk)
{
    if (state->version != walk->input->code->version)
        unw_flush_cache(state->space, 0, 0);
    state->version = walk->input->code->version;
    state->may_have_popped =
        walk->was_interrupted &&
        code_rule_at(walk->frame.region, walk->frame.address).kind != CFI_NEEDS_ROW;
    state->first = walk->registers;
    state->first.pc = walk->frame.address;
    return unw_init_remote(&state->cursor, state->space, state) == 0;
}

static void copy_register(struct libunwind *state, unsigned number, struct registers *registers)
{
    unw_word_t value;
    if (unw_get_reg(&state->cursor, (unw_regnum_t)number, &value) == 0)
        registers_set(registers, number, value);
}

enum walk_end libunwind_step(struct walk *walk, bool resume)
{
    if (walk->arch != arch_of_host() || walk->arch == &arch_i386 || walk->stack->bytes.swapped)
        return WALK_BAD_RULE;
    if (!walk->unwinder->libunwind)
        walk->unwinder->libunwind = libunwind_new();
    struct libunwind *state = walk->unwinder->libunwind;
    state->walk = walk;
    state->left_stack = false;
    state->reads = 0;
    unw_word_t pc;
    if ((!resume && !start_cursor(state, walk)) || unw_step(&state->cursor) <= 0 ||
        unw_get_reg(&state->cursor, UNW_REG_IP, &pc) != 0)
        return state->left_stack ? WALK_OUT_OF_STACK : WALK_BAD_RULE;
    walk->registers.known = 0;
    walk->registers.pc = pc;
    copy_register(state, walk->arch->registers.stack_pointer, &walk->registers);
    copy_register(state, walk->arch->registers.frame_pointer, &walk->registers);
    return WALK_GOES_ON;
}
