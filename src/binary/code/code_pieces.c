#include "binary/code/code_pieces.h"

#include "base/containers/bisect.h"
#include "binary/cfi/entries.h"

#include <dwarf.h>

enum {
    MOST_HEADER_BYTES = 32,
    MOST_CALL_SITE_BYTES = 1 << 20,
};

static int compare_starts(const void *first, const void *second)
{
    const struct code_piece *a = first;
    const struct code_piece *b = second;
    return COMPARE(a->start, b->start);
}

void code_pieces_read(const struct elf_file *file, code_piece_list *pieces)
{
    struct cfi_guard guard = {0};
    struct frame_entry entry;
    uint64_t offset = 0;
    enum entry_kind kind = cfi_guard_eh_frame(&guard, file) ? ENTRY_OTHER : ENTRY_NONE;
    while (kind != ENTRY_NONE) {
        kind = frame_section_next(&guard.frames, &offset, &entry);
        if (kind != ENTRY_OF_FUNCTION || entry.start + entry.size <= entry.start)
            continue;
        if (pieces->count > 0)
            VEC_LAST(pieces).described_next = entry.start;
        VEC_PUSH(pieces, (struct code_piece){entry.start, entry.start + entry.size,
                                             .exception_table = entry.exception_table});
    }
    cfi_guard_free(&guard);
    VEC_SORT(pieces, compare_starts);
}

const struct code_piece *code_pieces_find(const code_piece_list *pieces, uint64_t address)
{
    size_t above = VEC_BISECT(pieces, start, address);
    return above > 0 && address < pieces->items[above - 1].end ? &pieces->items[above - 1] : NULL;
}

static uint64_t call_site_value(struct cursor *sites, uint8_t encoding)
{
    if (encoding == DW_EH_PE_uleb128)
        return cursor_uleb(sites);
    if (encoding != DW_EH_PE_udata4 && encoding != DW_EH_PE_sdata4)
        cursor_fail(sites);
    return cursor_u32(sites);
}

static bool read_call_sites(struct cursor sites, uint8_t encoding, uint64_t base,
                            address_list *pads)
{
    while (sites.left > 0) {
        call_site_value(&sites, encoding); /* the start of the calls */
        call_site_value(&sites, encoding); /* their length */
        uint64_t pad = call_site_value(&sites, encoding);
        cursor_uleb(&sites); /* the action */
        if (pad != 0)
            VEC_PUSH(pads, base + pad);
    }
    return !sites.failed;
}

bool code_piece_landing_pads(const struct elf_file *file, const struct code_piece *piece,
                             address_list *pads)
{
    if (piece->exception_table == 0)
        return true;
    uint8_t bytes[MOST_HEADER_BYTES];
    size_t available = elf_file_read_address(file, piece->exception_table, bytes, sizeof bytes);
    struct cursor header = elf_file_cursor(file, bytes, available);
    bool counts_from_piece = cursor_u8(&header) == DW_EH_PE_omit;
    if (cursor_u8(&header) != DW_EH_PE_omit)
        cursor_uleb(&header); /* where the types are */
    uint8_t encoding = cursor_u8(&header);
    uint64_t size = cursor_uleb(&header);
    if (!counts_from_piece || header.failed || size > MOST_CALL_SITE_BYTES)
        return false;
    uint8_t *sites = xmalloc(size + 1);
    uint64_t address = piece->exception_table + available - header.left;
    bool is_read =
        elf_file_read_address(file, address, sites, size) == size &&
        read_call_sites(elf_file_cursor(file, sites, size), encoding, piece->start, pads);
    free(sites);
    return is_read;
}
