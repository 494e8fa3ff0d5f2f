#include "process/address_space.h"

#include "base/containers/bisect.h"
#include "base/text.h"

enum {
    MOST_MAPPINGS_OF_ONE = 65536, /* the kernel's default limit, which counts data too */
    MOST_MAPPINGS_OF_ALL = 4 * 1024 * 1024,
};

/* The index of the first mapping that ends above an address. */
static size_t first_above(const struct address_space *space, uint64_t address)
{
    return VEC_BISECT(&space->mappings, region.end, address);
}

static void resolve(struct address_space *space, struct mapping *mapping)
{
    struct code_region *region = &mapping->region;
    mapping->is_resolved = true;
    if (!mapping->module || mapping->module->record.kind == MODULE_KERNEL)
        return;
    uint64_t offset = mapping->module->record.kind == MODULE_VDSO ? 0 : mapping->offset;
    uint64_t address = offset;
    region->file = modules_file(space->modules, mapping->module);
    if (region->file)
        elf_file_mapping_address(region->file->elf, offset, region->end - region->start, &address);
    region->bias = region->start - address;
}

static const struct code_region *find(struct code_map *code, uint64_t address)
{
    struct address_space *space = CONTAINER_OF(code, struct address_space, code);
    struct mapping *items = space->mappings.items;
    size_t at = space->recent;
    if (at >= space->mappings.count || address < items[at].region.start ||
        address >= items[at].region.end) {
        at = first_above(space, address);
        if (at == space->mappings.count || address < items[at].region.start)
            return NULL;
        space->recent = at;
    }
    if (!items[at].is_resolved)
        resolve(space, &items[at]);
    return &items[at].region;
}

struct address_space address_space_new(struct modules *modules, struct space_totals *totals)
{
    return (struct address_space){{find, ++totals->last_version}, modules, totals};
}

static void hold(const struct mapping *mapping)
{
    if (mapping->module)
        mapping->module->users++;
}

/* What remains of a mapping between two addresses, with a reference of its own. */
static struct mapping piece_of(struct mapping mapping, uint64_t start, uint64_t end)
{
    mapping.offset += start - mapping.region.start;
    mapping.region.start = start;
    mapping.region.end = end;
    hold(&mapping);
    return mapping;
}

static bool has_room(struct address_space *space, size_t removed, size_t added)
{
    if (space->mappings.count - removed + added <= MOST_MAPPINGS_OF_ONE &&
        space->totals->mappings - removed + added <= MOST_MAPPINGS_OF_ALL)
        return true;
    if (!space->totals->is_over_limit && space->modules->emitter)
        emit_notice(space->modules->emitter, NOTICE_WARNING, "mappings",
                    "code beyond %d mappings in a process, or %d in all, shows as [unknown]; "
                    "profile a shorter run or fewer processes",
                    MOST_MAPPINGS_OF_ONE, MOST_MAPPINGS_OF_ALL);
    space->totals->is_over_limit = true;
    return false;
}

/* Puts `count` mappings in the place of those from `first` up to `last`. */
static void splice(struct address_space *space, size_t first, size_t last,
                   const struct mapping *added, size_t count)
{
    size_t after = space->mappings.count - last;
    VEC_RESERVE(&space->mappings, first + count + after);
    struct mapping *items = space->mappings.items;
    for (size_t i = first; i < last; i++)
        modules_release(space->modules, items[i].module);
    memmove(items + first + count, items + last, after * sizeof *items);
    memcpy(items + first, added, count * sizeof *items);
    space->mappings.count = first + count + after;
    space->totals->mappings += count - (last - first);
    space->code.version = ++space->totals->last_version;
}

void address_space_map(struct address_space *space, const struct memory_mapping *mapping,
                       struct module *module)
{
    uint64_t start = mapping->start;
    uint64_t end = start + MIN(mapping->size, UINT64_MAX - start);
    const struct mapping *items = space->mappings.items;
    size_t first = first_above(space, start);
    size_t last = first;
    while (last < space->mappings.count && items[last].region.start < end)
        last++;
    /* A JIT that flips the protection of its code reports the same memory again and again. */
    bool is_known = !module && last == first + 1 && !items[first].module &&
                    items[first].region.start <= start && end <= items[first].region.end;
    if (start == end || is_known || !has_room(space, last - first, 3)) {
        modules_release(space->modules, module);
        return;
    }
    struct mapping added[3];
    size_t count = 0;
    if (first < last && items[first].region.start < start)
        added[count++] = piece_of(items[first], items[first].region.start, start);
    struct code_region region = {start, end,
                                 .is_probe_page = text_equal(mapping->path, "[uprobes]")};
    added[count++] = (struct mapping){region, module, mapping->offset};
    if (first < last && items[last - 1].region.end > end)
        added[count++] = piece_of(items[last - 1], end, items[last - 1].region.end);
    splice(space, first, last, added, count);
}

bool address_space_is_moving_code(struct address_space *space, const struct memory_mapping *mapping,
                                  uint32_t tid)
{
    const struct code_region *region = find(&space->code, mapping->start);
    if (!region || !region->file || mapping->size > region->end - mapping->start)
        return false;
    /* No record tells of munmap(), so a library may have made way; a program stays. */
    const struct elf_file *elf = region->file->elf;
    const struct profiled_system *system = space->modules->system;
    return elf->type == ET_EXEC || elf->has_interpreter ||
           (system->is_copy && system->is_copy(elf, mapping->start - region->bias, mapping, tid));
}

void address_space_copy(struct address_space *space, const struct address_space *from)
{
    if (from->mappings.count == 0 || !has_room(space, space->mappings.count, from->mappings.count))
        return;
    VEC_EACH (mapping, &from->mappings)
        hold(mapping);
    splice(space, 0, space->mappings.count, from->mappings.items, from->mappings.count);
}

void address_space_clear(struct address_space *space)
{
    VEC_EACH (mapping, &space->mappings)
        modules_release(space->modules, mapping->module);
    space->totals->mappings -= space->mappings.count;
    VEC_FREE(&space->mappings);
    space->code.version = ++space->totals->last_version;
}
