#include "binary/dwarf/debug_info.h"

#include "base/cancel.h"
#include "base/containers/intern.h"
#include "base/containers/map.h"
#include "base/text.h"
#include "binary/dwarf/entry.h"
#include "binary/dwarf/range_tree.h"
#include "binary/dwarf/split_unit.h"

#include <dwarf.h>
#include <stdatomic.h>
#include <stdbool.h>

/* The functions of one compilation unit and the calls inlined into them, indexed by address. */

struct scope {
    Dwarf_Off entry;
    uint32_t caller; /* of an inlined call: an index plus one; 0 for a function */
    uint64_t start;
};

/* Starts zeroed. */
struct unit_scopes {
    VEC(struct scope) scopes;
    struct range_tree tree; /* owners are indexes plus one */
    struct map copies;      /* a declaration's place in memory to a function that defines it */
};

enum {
    MOST_NESTING = 512
};

struct level {
    Dwarf_Die entry;
    uint32_t scope; /* the one that the entry lies in */
};

/* Rust defines its functions inside namespaces and types, and C++ its lambdas inside functions. */
static bool may_hold_code(int tag)
{
    switch (tag) {
    case DW_TAG_subprogram:
    case DW_TAG_inlined_subroutine:
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        return true;
    default:
        return false;
    }
}

/* Records an entry if it has code, and returns the scope that its children lie in. */
static uint32_t visit(struct unit_scopes *index, struct level *level, int tag, uint64_t bias)
{
    bool inlined = tag == DW_TAG_inlined_subroutine;
    if (tag != DW_TAG_subprogram && !inlined)
        return level->scope;
    if (inlined && level->scope == 0) /* in a function that the linker discarded */
        return 0;
    uint32_t id = (uint32_t)index->scopes.count + 1;
    uint64_t start = range_tree_add_entry(&index->tree, &level->entry, bias, id);
    if (start == 0 && !inlined)
        return 0;
    VEC_PUSH(&index->scopes,
             (struct scope){dwarf_dieoffset(&level->entry), inlined ? level->scope : 0, start});
    if (!inlined)
        map_put(&index->copies, (uintptr_t)entry_declaration(level->entry).addr, 0, id);
    return id;
}

/* Moves to the next entry that is not a child of the present one, and returns the new depth. */
static size_t advance(struct level *levels, size_t depth)
{
    while (depth > 0 && dwarf_siblingof(&levels[depth - 1].entry, &levels[depth - 1].entry) != 0)
        depth--;
    return depth;
}

/* Indexes the unit under `root`, whose addresses lack `bias`. Stops early once `cancel` is set. */
static void unit_scopes_build(struct unit_scopes *index, Dwarf_Die *root, uint64_t bias,
                              const atomic_bool *cancel)
{
    struct level *levels = xcalloc(MOST_NESTING, sizeof *levels);
    size_t depth = dwarf_child(root, &levels[0].entry) == 0;
    const char *furthest = root->addr;
    while (depth > 0 && !is_cancelled(cancel)) {
        struct level *level = &levels[depth - 1];
        /* Entries come in the order of their bytes, unless sibling links are damaged. */
        if ((const char *)level->entry.addr <= furthest)
            break;
        furthest = level->entry.addr;
        int tag = dwarf_tag(&level->entry);
        uint32_t scope = visit(index, level, tag, bias);
        if (may_hold_code(tag) && depth < MOST_NESTING &&
            dwarf_child(&level->entry, &levels[depth].entry) == 0)
            levels[depth++].scope = scope;
        else
            depth = advance(levels, depth);
    }
    free(levels);
    range_tree_finish(&index->tree);
}

/* The address of a copy of the function `declaration` that is not inlined, or 0. */
static uint64_t unit_scopes_copy_of(const struct unit_scopes *index, const Dwarf_Die *declaration)
{
    uint32_t id = map_get(&index->copies, (uintptr_t)declaration->addr, 0);
    return id != 0 ? index->scopes.items[id - 1].start : 0;
}

/* The memory that the index holds. */
static size_t unit_scopes_bytes(const struct unit_scopes *index)
{
    return index->scopes.capacity * sizeof(struct scope) +
           index->tree.ranges.capacity * sizeof(struct nested_range) + map_bytes(&index->copies);
}

static void unit_scopes_free(struct unit_scopes *index)
{
    VEC_FREE(&index->scopes);
    VEC_FREE(&index->tree.ranges);
    map_free(&index->copies);
}

/* The units of a file. */

enum {
    LONGEST_PATH = 4096,
    LINE_ROW_BYTES = 64, /* what libdw keeps for each row of a line table */
};

struct unit {
    Dwarf_Die root;
    bool is_indexed;
    struct split_unit *split;
    struct unit_scopes index;
};

struct debug_info {
    struct dwarf_image image;
    struct dwarf_image shared; /* dwz's file */
    struct dwarf_package package;
    VEC(struct unit) units;
    struct range_tree unit_ranges; /* owners are indexes plus one */
    struct intern texts;
    struct map text_of; /* what libdw has at a place in memory, to its name or path */
    struct buffer scratch;
    size_t index_bytes;
    bool missed_split_unit;
};

/* .debug_aranges would be quicker, but clang leaves it out and mixed programs have half of one. */
static bool list_units(struct debug_info *info, const atomic_bool *cancel)
{
    struct unit unit = {0};
    uint8_t type;
    int status = 0;
    for (Dwarf_CU *next = NULL; !is_cancelled(cancel);) {
        status = dwarf_get_units(info->image.dwarf, next, &next, NULL, &type, &unit.root, NULL);
        if (status != 0)
            break;
        uint32_t id = (uint32_t)info->units.count + 1;
        if ((type == DW_UT_compile || type == DW_UT_skeleton) &&
            range_tree_add_entry(&info->unit_ranges, &unit.root, 0, id) != 0)
            VEC_PUSH(&info->units, unit);
    }
    range_tree_finish(&info->unit_ranges);
    return status >= 0 || info->units.count > 0;
}

struct debug_info *debug_info_open(const struct elf_file *file, const struct debug_search *search)
{
    struct debug_info *info = xcalloc(1, sizeof *info);
    struct dwarf_source source = {.file = file, .suffix = "", .cancel = search->cancel};
    if (!dwarf_image_load(&info->image, &source)) {
        free(info);
        return NULL;
    }
    struct elf_file *shared = debug_file_shared(search, file);
    source.file = shared;
    if (shared && dwarf_image_load(&info->shared, &source))
        dwarf_setalt(info->image.dwarf, info->shared.dwarf);
    elf_file_close(shared);
    if (list_units(info, search->cancel))
        return info;
    debug_info_close(info);
    return NULL;
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    VEC_EACH (unit, &info->units) {
        split_unit_free(unit->split);
        unit_scopes_free(&unit->index);
    }
    VEC_FREE(&info->units);
    VEC_FREE(&info->unit_ranges.ranges);
    dwarf_image_free(&info->image);
    dwarf_image_free(&info->shared);
    dwarf_package_free(&info->package);
    intern_free(&info->texts);
    map_free(&info->text_of);
    buffer_free(&info->scratch);
    free(info);
}

static void index_unit(struct debug_info *info, struct unit *unit,
                       const struct debug_search *search)
{
    unit->is_indexed = true;
    unit->split = split_unit_load(&info->image, &unit->root, &info->package, search);
    info->missed_split_unit |= !unit->split && split_unit_name(&unit->root);
    if (unit->split)
        unit_scopes_build(&unit->index, &unit->split->root, unit->split->bias, search->cancel);
    else
        unit_scopes_build(&unit->index, &unit->root, 0, search->cancel);
    Dwarf_Lines *lines;
    size_t rows = 0;
    dwarf_getsrclines(&unit->root, &lines, &rows);
    info->index_bytes += unit_scopes_bytes(&unit->index) + rows * LINE_ROW_BYTES +
                         (unit->split ? unit->split->image.size : 0);
}

/* Keeps the scratch text as the one for `place`. */
static uint32_t remember(struct debug_info *info, const void *place)
{
    uint32_t id = intern_add(&info->texts, buffer_text(&info->scratch), info->scratch.size);
    map_put(&info->text_of, (uintptr_t)place, 0, id);
    return id;
}

static const char *whole_path(struct debug_info *info, struct unit *unit, const char *path)
{
    if (!path)
        return NULL;
    uint32_t id = map_get(&info->text_of, (uintptr_t)path, 0);
    if (id == 0) {
        const char *folder = entry_text(&unit->root, DW_AT_comp_dir);
        info->scratch.size = 0;
        if (path[0] != '/' && folder && folder[0] == '/')
            buffer_printf(&info->scratch, "%.*s/", LONGEST_PATH, folder);
        bool is_dotted = info->scratch.size > 0 && path[0] == '.' && path[1] == '/';
        buffer_printf(&info->scratch, "%.*s", LONGEST_PATH, path + (is_dotted ? 2 : 0));
        id = remember(info, path);
    }
    return intern_text(&info->texts, id);
}

static void name_frame(struct debug_info *info, const struct unit *unit, Dwarf_Die *entry,
                       struct source_frame *frame)
{
    Dwarf_Die declaration = entry_declaration(*entry);
    /* The constructors of one declaration have several symbols, but all demangle alike. */
    uint32_t id = map_get(&info->text_of, (uintptr_t)declaration.addr, 0);
    if (id == 0) {
        info->scratch.size = 0;
        entry_add_name(&info->scratch, entry);
        id = remember(info, declaration.addr);
    }
    const char *name = intern_text(&info->texts, id);
    frame->name = name[0] ? name : NULL;
    frame->copy = entry_mangled_name(entry) ? 0 : unit_scopes_copy_of(&unit->index, &declaration);
}

/* The file that an attribute of the entry gives by its number, or NULL. */
static const char *file_of(struct debug_info *info, struct unit *unit, Dwarf_Die *entry,
                           unsigned attribute)
{
    Dwarf_Files *files;
    size_t count;
    uint64_t file = entry_number(entry, attribute, UINT64_MAX);
    if (dwarf_getsrcfiles(&unit->root, &files, &count) != 0 || file >= count)
        return NULL;
    return whole_path(info, unit, dwarf_filesrc(files, file, NULL, NULL));
}

static struct source_frame call_site(struct debug_info *info, struct unit *unit, Dwarf_Die *call)
{
    return (struct source_frame){.file = file_of(info, unit, call, DW_AT_call_file),
                                 .line = (uint32_t)entry_number(call, DW_AT_call_line, 0)};
}

static struct source_frame line_at(struct debug_info *info, struct unit *unit, uint64_t address)
{
    Dwarf_Line *row = dwarf_getsrc_die(&unit->root, address);
    int line = 0;
    if (!row || dwarf_lineno(row, &line) != 0)
        return (struct source_frame){0};
    return (struct source_frame){.file = whole_path(info, unit, dwarf_linesrc(row, NULL, NULL)),
                                 .line = (uint32_t)MAX(line, 0)};
}

static bool entry_of(const struct debug_info *info, const struct unit *unit, uint32_t scope,
                     Dwarf_Die *entry)
{
    Dwarf *dwarf = unit->split ? unit->split->image.dwarf : info->image.dwarf;
    return scope != 0 && dwarf_offdie(dwarf, unit->index.scopes.items[scope - 1].entry, entry);
}

/* A function that gcc splits and joins again shows as calling itself from its own heading. */
static bool is_rejoined_part(Dwarf_Die *call, Dwarf_Die *caller)
{
    int line, column;
    return entry_declaration(*call).addr == entry_declaration(*caller).addr &&
           dwarf_decl_line(call, &line) == 0 && dwarf_decl_column(call, &column) == 0 &&
           entry_number(call, DW_AT_call_line, 0) == (uint64_t)line &&
           entry_number(call, DW_AT_call_column, 0) == (uint64_t)column;
}

static void reverse(struct source_frame *frames, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        struct source_frame swapped = frames[i];
        frames[i] = frames[count - 1 - i];
        frames[count - 1 - i] = swapped;
    }
}

static struct unit *unit_at(struct debug_info *info, uint64_t address)
{
    uint32_t id = range_tree_find(&info->unit_ranges, address);
    return id != 0 ? &info->units.items[id - 1] : NULL;
}

size_t debug_info_describe(struct debug_info *info, uint64_t address,
                           const struct debug_search *search,
                           struct source_frame frames[static LIMIT_INLINE_DEPTH])
{
    struct unit *unit = unit_at(info, address);
    if (!unit)
        return 0;
    if (!unit->is_indexed)
        index_unit(info, unit, search);
    size_t count = 1;
    frames[0] = line_at(info, unit, address);
    uint32_t scope = range_tree_find(&unit->index.tree, address);
    for (Dwarf_Die entry, caller; entry_of(info, unit, scope, &entry);) {
        name_frame(info, unit, &entry, &frames[count - 1]);
        scope = unit->index.scopes.items[scope - 1].caller;
        if (!entry_of(info, unit, scope, &caller) || is_rejoined_part(&entry, &caller))
            continue;
        /* Past the limit, the frames just inside the real function give way. */
        count += count < LIMIT_INLINE_DEPTH;
        frames[count - 1] = call_site(info, unit, &entry);
    }
    reverse(frames, count);
    return frames[0].name || frames[0].file || count > 1 ? count : 0;
}

const char *debug_info_unit_name(struct debug_info *info, uint64_t address)
{
    struct unit *unit = unit_at(info, address);
    return unit ? entry_text(&unit->root, DW_AT_name) : NULL;
}

const char *debug_info_home(struct debug_info *info, uint64_t address)
{
    struct unit *unit = unit_at(info, address);
    uint32_t scope = unit ? range_tree_find(&unit->index.tree, address) : 0;
    while (scope != 0 && unit->index.scopes.items[scope - 1].caller != 0)
        scope = unit->index.scopes.items[scope - 1].caller;
    Dwarf_Die function;
    if (scope == 0 || !entry_of(info, unit, scope, &function))
        return NULL;
    Dwarf_Die declaration = entry_declaration(function);
    const char *compiled = debug_info_unit_name(info, address);
    /* Each unit numbers its files in its own way. */
    const char *written =
        declaration.cu == unit->root.cu ? file_of(info, unit, &declaration, DW_AT_decl_file) : NULL;
    return compiled && written && text_equal(text_base_name(compiled), text_base_name(written))
               ? text_base_name(written)
               : NULL;
}

bool debug_info_missed_split_unit(const struct debug_info *info)
{
    return info->missed_split_unit;
}

size_t debug_info_bytes(const struct debug_info *info)
{
    return info->image.size + info->shared.size + info->package.image.size + info->index_bytes +
           intern_bytes(&info->texts);
}
