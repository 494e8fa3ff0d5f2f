/*
 * libdw can join the two halves by itself, but then it opens and maps whatever path the skeleton
 * names, outside the target's root. So the .dwo is loaded alone, and is given its share of the
 * main file's address and range tables.
 */
#include "binary/dwarf/split_unit.h"

#include "base/containers/buffer.h"
#include "binary/dwarf/entry.h"

#include <dwarf.h>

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
