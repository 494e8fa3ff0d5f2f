#include "binary/cfi/functions.h"

#include "base/containers/bisect.h"
#include "base/text.h"
#include "binary/cfi/entries.h"

#include <gelf.h>

static void read_section(struct frame_section section, cfi_function_list *functions)
{
    struct frame_entry entry;
    uint64_t offset = 0;
    for (enum entry_kind kind;
         (kind = frame_section_next(&section, &offset, &entry)) != ENTRY_NONE;)
        /* Linkers leave the entries of discarded functions at address 0. */
        if (kind == ENTRY_OF_FUNCTION && entry.start != 0 && entry.start + entry.size > entry.start)
            VEC_PUSH(functions, (struct cfi_function){entry.start, entry.start + entry.size});
}

static int compare_starts(const void *first, const void *second)
{
    const struct cfi_function *a = first;
    const struct cfi_function *b = second;
    return COMPARE(a->start, b->start);
}

static void read_sections(Elf *elf, cfi_function_list *functions)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return;
    bool has_read[2] = {false, false};
    for (Elf_Scn *scn = elf_nextscn(elf, NULL); scn; scn = elf_nextscn(elf, scn)) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(scn, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        bool is_eh_frame = text_equal(name, ".eh_frame");
        if (has_read[is_eh_frame] || !(is_eh_frame || text_equal(name, ".debug_frame")))
            continue;
        has_read[is_eh_frame] = true;
        read_section(frame_section_at(elf, elf_ndxscn(scn), is_eh_frame), functions);
    }
}

/* libelf keeps a section for as long as its handle, and .eh_frame can take megabytes. */
static void read_sections_once(const struct elf_file *file, cfi_function_list *functions)
{
    Elf *own = file->image ? NULL : elf_begin(file->descriptor, ELF_C_READ, NULL);
    read_sections(own ? own : file->elf, functions);
    elf_end(own);
}

void cfi_functions_read(const struct elf_file *file, cfi_function_list *functions)
{
    struct cfi_guard guard = {0};
    if (!file->lacks_section_headers)
        read_sections_once(file, functions);
    if (cfi_guard_goes_by_segment(file) && cfi_guard_eh_frame(&guard, file))
        read_section(guard.frames, functions);
    cfi_guard_free(&guard);
    VEC_SORT(functions, compare_starts);
}

const struct cfi_function *cfi_functions_find(const cfi_function_list *functions, uint64_t address)
{
    size_t above = VEC_BISECT(functions, start, address);
    return above > 0 && address < functions->items[above - 1].end ? &functions->items[above - 1]
                                                                  : NULL;
}
