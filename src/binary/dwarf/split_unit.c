/*
 * libdw can join the two halves by itself, but then it opens and maps whatever path the skeleton
 * names, outside the target's root. So the .dwo is loaded alone, and is given its share of the
 * main file's address and range tables.
 */
#include "binary/dwarf/split_unit.h"

#include "base/containers/buffer.h"
#include "base/text.h"
#include "binary/dwarf/entry.h"

#include <dwarf.h>

/* The sections that one unit had in its .dwo. Starts zeroed. */
struct packaged_unit {
    struct extra_section sections[5];
    size_t section_count;
    struct buffer strings;
    struct buffer string_offsets;
};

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

static struct cursor packaged_share(const struct dwarf_package *package, struct index_row row,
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
    struct cursor offsets =
        packaged_share(package, row, SECTION_STR_OFFSETS, ".debug_str_offsets.dwo");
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

/* Finds a unit by its id, opening PROGRAM.dwp the first time. False if either is missing. */
static bool dwarf_package_find(struct dwarf_package *package, const struct debug_search *search,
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
    add_section(unit, ".debug_info.dwo",
                packaged_share(package, row, SECTION_INFO, ".debug_info.dwo"));
    add_section(unit, ".debug_abbrev.dwo",
                packaged_share(package, row, SECTION_ABBREV, ".debug_abbrev.dwo"));
    if (row.is_version_5)
        add_section(unit, ".debug_rnglists.dwo",
                    packaged_share(package, row, SECTION_RNGLISTS, ".debug_rnglists.dwo"));
    return true;
}

/* Releases a unit's sections, found or not. */
static void packaged_unit_free(struct packaged_unit *unit)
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

/* A unit's share of a table, cut to what `own_bytes` of entries could refer to. */
static struct cursor share_of(const struct dwarf_image *main, const char *section, uint64_t start,
                              uint64_t own_bytes)
{
    struct cursor table = dwarf_image_section(main, section);
    cursor_take(&table, start);
    table.left = (size_t)MIN(table.left, 8 * own_bytes);
    return table;
}

/* Range lists count from the skeleton's address, which a lone unit takes as 0. So must the rest. */
static void add_rebased(struct buffer *out, struct cursor addresses, size_t width, uint64_t bias)
{
    while (addresses.left >= width) {
        uint64_t wide = cursor_word(&addresses, width) - bias;
        uint32_t narrow = addresses.swapped ? __builtin_bswap32((uint32_t)wide) : (uint32_t)wide;
        wide = addresses.swapped ? __builtin_bswap64(wide) : wide;
        buffer_add(out, width == sizeof narrow ? (void *)&narrow : (void *)&wide, width);
    }
}

/* Loads `source` with the main file's tables added. */
static bool load_image(struct split_unit *unit, struct dwarf_source source,
                       const struct dwarf_image *main, Dwarf_Die *skeleton)
{
    VEC(struct extra_section) extras = {0};
    uint64_t own_bytes = source.suffix ? source.file->size : 0;
    for (size_t i = 0; i < source.extra_count; i++) {
        VEC_PUSH(&extras, source.extras[i]);
        own_bytes += source.extras[i].size;
    }
    uint8_t width = 0;
    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, NULL, &width, NULL);
    Dwarf_Addr low;
    unit->bias = dwarf_lowpc(skeleton, &low) == 0 ? low : 0;
    uint64_t address_base =
        entry_number(skeleton, DW_AT_addr_base, entry_number(skeleton, DW_AT_GNU_addr_base, 0));
    struct buffer addresses = {0};
    add_rebased(&addresses, share_of(main, ".debug_addr", address_base, own_bytes),
                width == sizeof(uint32_t) ? sizeof(uint32_t) : sizeof(uint64_t), unit->bias);
    struct cursor ranges = share_of(main, ".debug_ranges",
                                    entry_number(skeleton, DW_AT_GNU_ranges_base, 0), own_bytes);
    VEC_PUSH(&extras, (struct extra_section){".debug_addr.dwo", addresses.bytes, addresses.size});
    VEC_PUSH(&extras, (struct extra_section){".debug_ranges.dwo", ranges.at, ranges.left});
    source.extras = extras.items;
    source.extra_count = extras.count;
    bool loaded = dwarf_image_load(&unit->image, &source);
    buffer_free(&addresses);
    VEC_FREE(&extras);
    return loaded;
}

static bool find_root(struct split_unit *unit, uint64_t wanted_id)
{
    uint8_t type;
    for (Dwarf_CU *next = NULL;
         dwarf_get_units(unit->image.dwarf, next, &next, NULL, &type, &unit->root, NULL) == 0;) {
        uint64_t id;
        if (type == DW_UT_split_compile &&
            dwarf_cu_info(next, NULL, NULL, NULL, NULL, &id, NULL, NULL) == 0 && id == wanted_id)
            return true;
    }
    return false;
}

const char *split_unit_name(Dwarf_Die *skeleton)
{
    const char *name = entry_text(skeleton, DW_AT_dwo_name);
    return name ? name : entry_text(skeleton, DW_AT_GNU_dwo_name);
}

struct split_unit *split_unit_load(const struct dwarf_image *main, Dwarf_Die *skeleton,
                                   struct dwarf_package *package, const struct debug_search *search)
{
    const char *name = split_unit_name(skeleton);
    uint64_t id;
    if (!name || dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) != 0)
        return NULL;
    id = entry_number(skeleton, DW_AT_GNU_dwo_id, id);
    struct packaged_unit packed = {0};
    struct elf_file *file = NULL;
    struct dwarf_source source;
    if (dwarf_package_find(package, search, id, &packed)) {
        source = (struct dwarf_source){package->file, NULL, packed.sections, packed.section_count};
    } else {
        file = debug_file_split(search, entry_text(skeleton, DW_AT_comp_dir), name);
        source = (struct dwarf_source){.file = file, .suffix = ".dwo", .cancel = search->cancel};
    }
    struct split_unit *unit = xcalloc(1, sizeof *unit);
    if (!source.file || !load_image(unit, source, main, skeleton) || !find_root(unit, id)) {
        split_unit_free(unit);
        unit = NULL;
    }
    packaged_unit_free(&packed);
    elf_file_close(file);
    return unit;
}

void split_unit_free(struct split_unit *unit)
{
    if (unit)
        dwarf_image_free(&unit->image);
    free(unit);
}
