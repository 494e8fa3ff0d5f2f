#include "binary/cfi_functions.h"

#include "base/cursor.h"
#include "base/map.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

struct frame_section {
    const unsigned char *ident;
    Elf_Data *data;
    uint64_t address;
    bool is_eh_frame;
    struct map encodings; /* offset of a CIE to the encoding of its addresses, plus one */
};

static struct cursor cursor_in(const struct frame_section *section, const void *bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes, size);
    cursor_set_big_endian(&cursor, section->ident[EI_DATA] == ELFDATA2MSB);
    return cursor;
}

static uint64_t read_encoded(const struct frame_section *section, struct cursor *cursor,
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

static uint8_t address_encoding(const struct frame_section *section, const Dwarf_CIE *cie)
{
    if (cie->augmentation[0] != 'z')
        return DW_EH_PE_absptr;
    struct cursor data = cursor_in(section, cie->augmentation_data, cie->augmentation_data_size);
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            return cursor_u8(&data);
        if (*letter == 'L')
            cursor_u8(&data);
        if (*letter == 'P')
            read_encoded(section, &data, cursor_u8(&data));
    }
    return DW_EH_PE_absptr;
}

/* The encoding of an FDE's addresses, or DW_EH_PE_omit if its CIE is damaged. */
static uint8_t encoding_of(struct frame_section *section, const Dwarf_FDE *fde)
{
    uint32_t known = map_get(&section->encodings, fde->CIE_pointer, 0);
    if (known)
        return (uint8_t)(known - 1);
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;
    uint8_t encoding = DW_EH_PE_omit;
    if (fde->CIE_pointer < section->data->d_size &&
        dwarf_next_cfi(section->ident, section->data, section->is_eh_frame, fde->CIE_pointer, &next,
                       &entry) == 0 &&
        dwarf_cfi_cie_p(&entry))
        encoding = address_encoding(section, &entry.cie);
    map_put(&section->encodings, fde->CIE_pointer, 0, encoding + 1U);
    return encoding;
}

static void add_function(struct frame_section *section, const Dwarf_FDE *fde,
                         cfi_function_list *functions)
{
    uint8_t encoding = encoding_of(section, fde);
    struct cursor cursor = cursor_in(section, fde->start, (size_t)(fde->end - fde->start));
    uint64_t start = read_encoded(section, &cursor, encoding);
    uint64_t size = read_encoded(section, &cursor, encoding);
    if ((encoding & 0x70) == DW_EH_PE_pcrel)
        start += section->address + (uint64_t)(fde->start - (const uint8_t *)section->data->d_buf);
    /* Linkers leave the entries of discarded functions at address 0. */
    if (!cursor.failed && start != 0 && start + size > start)
        VEC_PUSH(functions, (struct cfi_function){start, start + size});
}

static void read_section(struct frame_section *section, cfi_function_list *functions)
{
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next = 0;; offset = next) {
        int result = dwarf_next_cfi(section->ident, section->data, section->is_eh_frame, offset,
                                    &next, &entry);
        if (result > 0 || next <= offset || next > section->data->d_size)
            break;
        if (result == 0 && !dwarf_cfi_cie_p(&entry))
            add_function(section, &entry.fde, functions);
    }
    map_free(&section->encodings);
}

static int compare_starts(const void *first, const void *second)
{
    const struct cfi_function *a = first;
    const struct cfi_function *b = second;
    return COMPARE(a->start, b->start);
}

void cfi_functions_read(Elf *elf, cfi_function_list *functions)
{
    const unsigned char *ident = (const unsigned char *)elf_getident(elf, NULL);
    size_t names;
    if (!ident || elf_getshdrstrndx(elf, &names) != 0)
        return;
    for (Elf_Scn *scn = elf_nextscn(elf, NULL); scn; scn = elf_nextscn(elf, scn)) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(scn, &header) ? elf_strptr(elf, names, header.sh_name) : "";
        bool is_eh_frame = name && strcmp(name, ".eh_frame") == 0;
        if (!is_eh_frame && (!name || strcmp(name, ".debug_frame") != 0))
            continue;
        if ((header.sh_flags & SHF_COMPRESSED) && elf_compress(scn, 0, 0) < 0)
            continue;
        struct frame_section section = {ident, elf_getdata(scn, NULL), header.sh_addr, is_eh_frame};
        if (section.data && section.data->d_buf)
            read_section(&section, functions);
    }
    VEC_SORT(functions, compare_starts);
}

const struct cfi_function *cfi_functions_find(const cfi_function_list *functions, uint64_t address)
{
    size_t low = 0;
    for (size_t high = functions->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (functions->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && address < functions->items[low - 1].end ? &functions->items[low - 1] : NULL;
}
