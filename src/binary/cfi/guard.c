#include "binary/cfi/guard.h"

#include "base/containers/bisect.h"
#include "base/text.h"

#include <dwarf.h>
#include <gelf.h>

enum {
    HIGHEST_REGISTER = 255,
    MOST_REMEMBERED = 64,
    MOST_INSTRUCTION_BYTES = 256 * 1024,
    PAIR_BYTES = 8,
};

/*
 * The operands of each instruction: a register, a number, a block with its length, an address,
 * or so many bytes. libdw stops at one that it does not know.
 */
static const char *const OPERANDS[DW_CFA_high_user + 1] = {
    [DW_CFA_nop] = "",
    [DW_CFA_set_loc] = "a",
    [DW_CFA_advance_loc1] = "1",
    [DW_CFA_advance_loc2] = "2",
    [DW_CFA_advance_loc4] = "4",
    [DW_CFA_offset_extended] = "rn",
    [DW_CFA_restore_extended] = "r",
    [DW_CFA_undefined] = "r",
    [DW_CFA_same_value] = "r",
    [DW_CFA_register] = "rn",
    [DW_CFA_remember_state] = "",
    [DW_CFA_restore_state] = "",
    [DW_CFA_def_cfa] = "nn",
    [DW_CFA_def_cfa_register] = "n",
    [DW_CFA_def_cfa_offset] = "n",
    [DW_CFA_def_cfa_expression] = "b",
    [DW_CFA_expression] = "rb",
    [DW_CFA_offset_extended_sf] = "rn",
    [DW_CFA_def_cfa_sf] = "nn",
    [DW_CFA_def_cfa_offset_sf] = "n",
    [DW_CFA_val_offset] = "rn",
    [DW_CFA_val_offset_sf] = "rn",
    [DW_CFA_val_expression] = "rb",
    [DW_CFA_MIPS_advance_loc8] = "8",
    [DW_CFA_GNU_window_save] = "",
    [DW_CFA_GNU_args_size] = "n",
    [DW_CFA_GNU_negative_offset_extended] = "rn",
};

static bool skip_operand(const struct frame_section *section, uint8_t encoding, char kind,
                         struct cursor *code)
{
    if (kind == 'r')
        return cursor_uleb(code) <= HIGHEST_REGISTER && !code->failed;
    if (kind == 'n')
        cursor_uleb(code);
    else if (kind == 'b')
        cursor_take(code, cursor_uleb(code));
    else if (kind == 'a')
        frame_section_value(section, code, encoding);
    else
        cursor_take(code, (uint64_t)(kind - '0'));
    return !code->failed;
}

static bool is_harmless(const struct frame_section *section, uint8_t encoding, struct cursor code)
{
    if (code.left > MOST_INSTRUCTION_BYTES)
        return false;
    for (int remembered = 0; code.left > 0;) {
        uint8_t opcode = cursor_u8(&code);
        const char *operands = opcode <= DW_CFA_high_user         ? OPERANDS[opcode]
                               : (opcode & 0xc0) == DW_CFA_offset ? "n"
                                                                  : "";
        if (!operands)
            break;
        remembered += (opcode == DW_CFA_remember_state) - (opcode == DW_CFA_restore_state);
        for (; *operands; operands++)
            if (!skip_operand(section, encoding, *operands, &code))
                return false;
        if (remembered > MOST_REMEMBERED)
            return false;
    }
    return true;
}

static bool entry_is_harmless(const struct frame_section *section, const struct frame_entry *entry)
{
    return entry->has_known_letters && (entry->encoding & 0x70) != DW_EH_PE_aligned &&
           is_harmless(section, entry->encoding, entry->common_instructions) &&
           is_harmless(section, entry->encoding, entry->instructions);
}

bool cfi_guard_allows_all(struct frame_section section)
{
    struct frame_entry entry;
    uint64_t offset = 0;
    for (enum entry_kind kind;
         (kind = frame_section_next(&section, &offset, &entry)) != ENTRY_NONE;)
        if (kind == ENTRY_OVERSIZED ||
            (kind == ENTRY_OF_FUNCTION && !entry_is_harmless(&section, &entry)))
            return false;
    return section.data != NULL;
}

/* Word 0 of a pair is where a function starts, and word 1 where its entry is. */
static uint64_t pair_word(const struct cfi_guard *guard, size_t pair, size_t word)
{
    struct cursor table = guard->table;
    cursor_take(&table, pair * PAIR_BYTES + word * sizeof(int32_t));
    return guard->table_base + (uint64_t)(int32_t)cursor_u32(&table);
}

static uint64_t pair_start(const void *guard, size_t pair)
{
    return pair_word(guard, pair, 0);
}

bool cfi_guard_allows(const struct cfi_guard *guard, uint64_t address)
{
    size_t above = bisect(guard, guard->table.left / PAIR_BYTES, pair_start, address);
    if (above == 0)
        return true;
    uint64_t offset = pair_word(guard, above - 1, 1) - guard->frames.address;
    struct frame_entry entry;
    return frame_section_next(&guard->frames, &offset, &entry) == ENTRY_OF_FUNCTION &&
           entry_is_harmless(&guard->frames, &entry);
}

/* Takes the table, and gives the address of .eh_frame. False unless it is as linkers write it. */
static bool read_table(struct cfi_guard *guard, const struct elf_file *file, const Elf_Data *data,
                       uint64_t address, uint64_t *frames_address)
{
    struct cursor header =
        elf_file_cursor(file, data ? data->d_buf : NULL, data && data->d_buf ? data->d_size : 0);
    bool is_usual = cursor_u8(&header) == 1;
    is_usual = cursor_u8(&header) == (DW_EH_PE_pcrel | DW_EH_PE_sdata4) && is_usual;
    uint8_t count_encoding = cursor_u8(&header);
    uint8_t pair_encoding = cursor_u8(&header);
    *frames_address = address + 4 + (uint64_t)(int32_t)cursor_u32(&header);
    if (!is_usual || count_encoding == DW_EH_PE_omit)
        return is_usual;
    guard->table = cursor_slice(&header, (uint64_t)cursor_u32(&header) * PAIR_BYTES);
    guard->table_base = address;
    for (size_t pair = 1; pair < guard->table.left / PAIR_BYTES; pair++)
        if (pair_start(guard, pair - 1) > pair_start(guard, pair))
            return false;
    return !header.failed && count_encoding == DW_EH_PE_udata4 &&
           pair_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4);
}

static bool find_segment(const struct elf_file *file, GElf_Phdr *header)
{
    for (int i = 0; gelf_getphdr(file->elf, i, header); i++)
        if (header->p_type == PT_GNU_EH_FRAME)
            return true;
    return false;
}

bool cfi_guard_goes_by_segment(const struct elf_file *file)
{
    VEC_EACH (section, &file->sections)
        if (text_equal(section->name, ".eh_frame"))
            return false;
    return file->size <= MOST_FRAME_BYTES && find_segment(file, &(GElf_Phdr){0});
}

/* Without a section, the entries are taken to run to the end of the file. */
static bool find_by_segment(struct cfi_guard *guard, const struct elf_file *file)
{
    GElf_Phdr header;
    uint64_t address;
    if (!find_segment(file, &header))
        return false;
    const Elf_Data *table = elf_getdata_rawchunk(file->elf, (int64_t)header.p_offset,
                                                 (size_t)header.p_filesz, ELF_T_BYTE);
    if (!read_table(guard, file, table, header.p_vaddr, &address) || guard->table.left == 0)
        return false;
    uint64_t offset = address - header.p_vaddr + header.p_offset;
    Elf_Data *data =
        elf_getdata_rawchunk(file->elf, (int64_t)offset, (size_t)(file->size - offset), ELF_T_BYTE);
    guard->frames = (struct frame_section){(const unsigned char *)elf_getident(file->elf, NULL),
                                           data, address, true};
    return data != NULL;
}

static bool find_by_sections(struct cfi_guard *guard, const struct elf_file *file)
{
    size_t frames = 0;
    size_t table = 0;
    for (size_t i = 1; i < file->sections.count; i++) {
        const char *name = file->sections.items[i].name;
        size_t *found = text_equal(name, ".eh_frame")       ? &frames
                        : text_equal(name, ".eh_frame_hdr") ? &table
                                                            : NULL;
        if (found && *found)
            return false;
        if (found)
            *found = i;
    }
    if (!frames || file->sections.items[table].size > MOST_FRAME_BYTES)
        return false;
    guard->frames = frame_section_at(file->elf, frames, true);
    uint64_t address = 0;
    if (table && !read_table(guard, file, elf_rawdata(elf_getscn(file->elf, table), NULL),
                             file->sections.items[table].address, &address))
        return false;
    /* libdw overlooks a table that comes after the entries, as gold's does. */
    bool is_searched = guard->table.left > 0 && table < frames && address == guard->frames.address;
    return is_searched ? guard->frames.data != NULL : cfi_guard_allows_all(guard->frames);
}

Elf *cfi_guard_eh_frame(struct cfi_guard *guard, const struct elf_file *file)
{
    *guard = (struct cfi_guard){0};
    if (!cfi_guard_goes_by_segment(file))
        return find_by_sections(guard, file) ? file->elf : NULL;
    /* libdw would load the whole file, and libelf then leaks whatever it had read of it before. */
    guard->copy = elf_file_copy(file);
    if (guard->copy && cfi_guard_goes_by_segment(guard->copy) &&
        find_by_segment(guard, guard->copy))
        return guard->copy->elf;
    cfi_guard_free(guard);
    return NULL;
}

void cfi_guard_free(struct cfi_guard *guard)
{
    elf_file_close(guard->copy);
    *guard = (struct cfi_guard){0};
}
