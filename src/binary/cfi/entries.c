#include "binary/cfi/entries.h"

#include "base/containers/bisect.h"
#include "base/text.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

enum {
    /* Real ones have about 30. Each is read again for every function that shares it. */
    MOST_COMMON_BYTES = 512
};

struct frame_section frame_section_at(Elf *elf, size_t index, bool is_eh_frame)
{
    struct frame_section section = {(const unsigned char *)elf_getident(elf, NULL),
                                    .is_eh_frame = is_eh_frame};
    Elf_Scn *scn = elf_getscn(elf, index);
    GElf_Shdr header;
    if (!section.ident || !gelf_getshdr(scn, &header) || header.sh_size > MOST_FRAME_BYTES ||
        ((header.sh_flags & SHF_COMPRESSED) && (is_eh_frame || elf_compress(scn, 0, 0) < 0)))
        return section;
    Elf_Data *data = is_eh_frame ? elf_rawdata(scn, NULL) : elf_getdata(scn, NULL);
    section.data = data && data->d_buf ? data : NULL;
    section.address = header.sh_addr;
    return section;
}

/* A cursor over bytes of the section's file, in its byte order. */
static struct cursor frame_section_cursor(const struct frame_section *section, const void *bytes,
                                          size_t size)
{
    struct cursor cursor = cursor_over(bytes, size);
    cursor_set_big_endian(&cursor, section->ident[EI_DATA] == ELFDATA2MSB);
    return cursor;
}

/* The next value in a DW_EH_PE_ encoding, without the base that it counts from. */
static uint64_t frame_section_value(const struct frame_section *section, struct cursor *cursor,
                                    uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return cursor_word(cursor, section->ident[EI_CLASS] == ELFCLASS32 ? 4 : 8);
    case DW_EH_PE_uleb128:
        return cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return (uint64_t)cursor_sleb(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

/* The encoding that a CIE gives under the letter R or L. */
static uint8_t encoding_of(const struct frame_section *section, const Dwarf_CIE *cie, char wanted,
                           uint8_t otherwise)
{
    if (cie->augmentation[0] != 'z')
        return otherwise;
    struct cursor data =
        frame_section_cursor(section, cie->augmentation_data, cie->augmentation_data_size);
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == wanted)
            return cursor_u8(&data);
        if (*letter == 'L' || *letter == 'R')
            cursor_u8(&data);
        if (*letter == 'P')
            frame_section_value(section, &data, cursor_u8(&data));
    }
    return otherwise;
}

static uint64_t exception_table(const struct frame_section *section, const Dwarf_CIE *cie,
                                struct cursor data)
{
    uint8_t encoding = encoding_of(section, cie, 'L', DW_EH_PE_omit);
    if (encoding == DW_EH_PE_omit || data.left == 0)
        return 0;
    uint64_t place = section->address + (uint64_t)(data.at - (const uint8_t *)section->data->d_buf);
    uint64_t value = frame_section_value(section, &data, encoding);
    return value != 0 && (encoding & 0x70) == DW_EH_PE_pcrel ? place + value : value;
}

static int read_entry(const struct frame_section *section, uint64_t offset, Dwarf_Off *next,
                      Dwarf_CFI_Entry *entry)
{
    *next = offset;
    if (!section->data || offset >= section->data->d_size)
        return 1;
    return dwarf_next_cfi(section->ident, section->data, section->is_eh_frame, offset, next, entry);
}

static bool is_short(const struct frame_section *section, uint64_t offset)
{
    struct cursor bytes =
        frame_section_cursor(section, section->data->d_buf, section->data->d_size);
    cursor_take(&bytes, offset);
    uint32_t length = cursor_u32(&bytes);
    return (length == DWARF3_LENGTH_64_BIT ? cursor_u64(&bytes) : length) <= MOST_COMMON_BYTES;
}

/* In the order that compilers write them. The last three have no data. */
static bool are_known(const char *letters)
{
    for (const char *known = letters[0] == 'z' ? "zPLRSBG" : "S"; *known; known++)
        letters += *letters == *known;
    return *letters == '\0';
}

static bool describe(const struct frame_section *section, const Dwarf_FDE *fde,
                     const Dwarf_CIE *cie, struct frame_entry *entry)
{
    struct cursor rest = frame_section_cursor(section, fde->start, (size_t)(fde->end - fde->start));
    entry->encoding = encoding_of(section, cie, 'R', DW_EH_PE_absptr);
    entry->start = frame_section_value(section, &rest, entry->encoding);
    entry->size = frame_section_value(section, &rest, entry->encoding);
    if ((entry->encoding & 0x70) == DW_EH_PE_pcrel)
        entry->start +=
            section->address + (uint64_t)(fde->start - (const uint8_t *)section->data->d_buf);
    const char *letters = cie->augmentation;
    struct cursor data = cursor_slice(&rest, letters[0] == 'z' ? cursor_uleb(&rest) : 0);
    entry->exception_table = exception_table(section, cie, data);
    entry->has_known_letters = are_known(letters);
    entry->instructions = rest;
    entry->common_instructions =
        frame_section_cursor(section, cie->initial_instructions,
                             (size_t)(cie->initial_instructions_end - cie->initial_instructions));
    return !rest.failed;
}

enum entry_kind frame_section_next(const struct frame_section *section, uint64_t *offset,
                                   struct frame_entry *entry)
{
    Dwarf_CFI_Entry own, common;
    Dwarf_Off next;
    int result = read_entry(section, *offset, &next, &own);
    if (result > 0 || next <= *offset || next > section->data->d_size)
        return ENTRY_NONE;
    *offset = next;
    if (result < 0 || dwarf_cfi_cie_p(&own))
        return ENTRY_OTHER;
    if (!is_short(section, own.fde.CIE_pointer))
        return ENTRY_OVERSIZED;
    if (read_entry(section, own.fde.CIE_pointer, &next, &common) != 0 || !dwarf_cfi_cie_p(&common))
        return ENTRY_OTHER;
    return describe(section, &own.fde, &common.cie, entry) ? ENTRY_OF_FUNCTION : ENTRY_OTHER;
}

/* The guard. */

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
