#include "binary/cfi/entries.h"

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

struct cursor frame_section_cursor(const struct frame_section *section, const void *bytes,
                                   size_t size)
{
    struct cursor cursor = cursor_over(bytes, size);
    cursor_set_big_endian(&cursor, section->ident[EI_DATA] == ELFDATA2MSB);
    return cursor;
}

uint64_t frame_section_value(const struct frame_section *section, struct cursor *cursor,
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
