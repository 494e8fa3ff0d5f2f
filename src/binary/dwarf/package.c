#include "binary/dwarf/package.h"

#include "base/text.h"

/* The index's numbers for sections. Before version 5, the last one meant macros. */
enum {
    SECTION_INFO = 1,
    SECTION_ABBREV = 3,
    SECTION_STR_OFFSETS = 6,
    SECTION_RNGLISTS = 8,
};

enum {
    OFFSETS_HEADER_BYTES = 8
};

/* One unit's row of the index. */
struct index_row {
    bool is_version_5;
    struct cursor kinds;
    struct cursor offsets;
    struct cursor sizes;
};

static void open_package(struct dwarf_package *package, const struct debug_search *search)
{
    package->was_sought = true;
    char *name = xasprintf("%s.dwp", text_base_name(search->path));
    package->file = debug_file_split(search, NULL, name);
    free(name);
    const struct elf_section *index =
        package->file ? elf_file_section(package->file, ".debug_cu_index") : NULL;
    struct dwarf_source source = {
        .file = package->file, .suffix = ".dwo", .cancel = search->cancel};
    if (index && dwarf_image_load(&package->image, &source)) {
        package->index = elf_file_load_section(package->file, index);
        package->index_size = index->size;
    }
}

static bool find_row(const struct dwarf_package *package, uint64_t id, struct index_row *row)
{
    struct cursor index = elf_file_cursor(package->file, package->index, package->index_size);
    row->is_version_5 = cursor_u32(&index) != 2;
    uint64_t row_bytes = (uint64_t)cursor_u32(&index) * sizeof(uint32_t);
    uint64_t units = cursor_u32(&index);
    uint64_t slots = cursor_u32(&index);
    struct cursor ids = cursor_slice(&index, slots * sizeof(uint64_t));
    struct cursor numbers = cursor_slice(&index, slots * sizeof(uint32_t));
    uint64_t number = 0;
    while (ids.left > 0 && number == 0) {
        bool matches = cursor_u64(&ids) == id;
        number = cursor_u32(&numbers) * (uint64_t)matches;
    }
    if (number == 0 || number > units)
        return false;
    row->kinds = cursor_slice(&index, row_bytes);
    cursor_take(&index, (number - 1) * row_bytes);
    row->offsets = cursor_slice(&index, row_bytes);
    cursor_take(&index, (units - 1) * row_bytes);
    row->sizes = cursor_slice(&index, row_bytes);
    return !index.failed;
}

static struct cursor share_of(const struct dwarf_package *package, struct index_row row,
                              uint32_t kind, const char *name)
{
    struct cursor section = dwarf_image_section(&package->image, name);
    while (row.kinds.left > 0) {
        uint32_t offset = cursor_u32(&row.offsets);
        uint32_t size = cursor_u32(&row.sizes);
        if (cursor_u32(&row.kinds) == kind) {
            cursor_take(&section, offset);
            return cursor_slice(&section, size);
        }
    }
    return (struct cursor){0};
}

/* All units share one table of strings, too large to copy for each, so a unit gets only its own. */
static void extract_strings(const struct dwarf_package *package, struct index_row row,
                            struct packaged_unit *unit)
{
    struct cursor all = dwarf_image_section(&package->image, ".debug_str.dwo");
    struct cursor offsets = share_of(package, row, SECTION_STR_OFFSETS, ".debug_str_offsets.dwo");
    const uint8_t *header = row.is_version_5 ? cursor_take(&offsets, OFFSETS_HEADER_BYTES) : NULL;
    if (header)
        buffer_add(&unit->string_offsets, header, OFFSETS_HEADER_BYTES);
    while (offsets.left > 0 && unit->strings.size <= all.left) {
        struct cursor string = all;
        cursor_take(&string, cursor_u32(&offsets));
        uint32_t moved = (uint32_t)unit->strings.size;
        moved = offsets.swapped ? __builtin_bswap32(moved) : moved;
        buffer_add(&unit->string_offsets, &moved, sizeof moved);
        buffer_add_text(&unit->strings, cursor_string(&string));
        buffer_add_char(&unit->strings, '\0');
    }
}

static void add_section(struct packaged_unit *unit, const char *name, struct cursor bytes)
{
    unit->sections[unit->section_count++] = (struct extra_section){name, bytes.at, bytes.left};
}

bool dwarf_package_find(struct dwarf_package *package, const struct debug_search *search,
                        uint64_t id, struct packaged_unit *unit)
{
    if (!package->was_sought)
        open_package(package, search);
    struct index_row row;
    if (!package->index || !find_row(package, id, &row))
        return false;
    extract_strings(package, row, unit);
    add_section(unit, ".debug_str.dwo", cursor_over(unit->strings.bytes, unit->strings.size));
    add_section(unit, ".debug_str_offsets.dwo",
                cursor_over(unit->string_offsets.bytes, unit->string_offsets.size));
    add_section(unit, ".debug_info.dwo", share_of(package, row, SECTION_INFO, ".debug_info.dwo"));
    add_section(unit, ".debug_abbrev.dwo",
                share_of(package, row, SECTION_ABBREV, ".debug_abbrev.dwo"));
    if (row.is_version_5)
        add_section(unit, ".debug_rnglists.dwo",
                    share_of(package, row, SECTION_RNGLISTS, ".debug_rnglists.dwo"));
    return true;
}

void packaged_unit_free(struct packaged_unit *unit)
{
    buffer_free(&unit->strings);
    buffer_free(&unit->string_offsets);
}

void dwarf_package_free(struct dwarf_package *package)
{
    elf_file_close(package->file);
    dwarf_image_free(&package->image);
    free(package->index);
}
