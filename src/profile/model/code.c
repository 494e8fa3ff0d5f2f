#include "profile/model/code.h"

#include "base/text.h"
#include "stream/waits.h"

#include <inttypes.h>
#include <string.h>

enum {
    IDENTITY_FLAGS = FRAME_KERNEL | FRAME_JIT | FRAME_UNNAMED | FRAME_MARKER | FRAME_THREAD,
    MOST_SCRIPT_NAME_PARTS = 8,
};

static uint32_t string_id(struct catalogue *catalogue, const char *text)
{
    return intern_add(&catalogue->strings, text, strnlen(text, LIMIT_NAME_BYTES));
}

const char *catalogue_string(struct catalogue *catalogue, const char *text)
{
    return intern_text(&catalogue->strings, string_id(catalogue, text ? text : ""));
}

void catalogue_init(struct catalogue *catalogue, size_t budget)
{
    VEC_PUSH(&catalogue->functions, (struct function){"", "", ""});
    VEC_PUSH(&catalogue->modules, (struct catalogued_module){.record.path = "", .base_name = ""});
    catalogue->budget = budget;
}

static bool is_full(const struct catalogue *catalogue)
{
    return catalogue->budget > 0 && catalogue_bytes(catalogue) > catalogue->budget;
}

static bool is_marker_name(const char *name)
{
    return name[0] == '[' &&
           (text_equal(name, MARKER_TRUNCATED) || text_equal(name, MARKER_OTHER) ||
            text_equal(name, MARKER_NO_STACK) || text_equal(name, MARKER_NOT_SAMPLED) ||
            text_starts_with(name, MARKER_WAIT_PREFIX) ||
            wait_object_of(name, strlen(name)) != OBJECT_NONE);
}

bool function_is_wait(const struct function *function)
{
    return function->flags == FRAME_MARKER && text_starts_with(function->name, MARKER_WAIT_PREFIX);
}

static bool is_known(const struct catalogue *catalogue, const char *text)
{
    return intern_find(&catalogue->strings, text, strnlen(text, LIMIT_NAME_BYTES)) != 0;
}

function_id catalogue_function(struct catalogue *catalogue, struct function function)
{
    bool full = is_full(catalogue);
    if (full && !is_marker_name(function.name) && !is_known(catalogue, function.name) &&
        !(function.flags & FRAME_MARKER)) {
        catalogue->overflowed = true;
        function.name = MARKER_OTHER;
    }
    if (is_marker_name(function.name) && !(function.flags & FRAME_THREAD))
        function = (struct function){function.name, "", "", FRAME_MARKER};
    uint32_t name = string_id(catalogue, function.name);
    uint32_t home = string_id(catalogue, function.source ? function.source : function.module);
    uint32_t flags = function.flags & IDENTITY_FLAGS;
    size_t id = map_index(&catalogue->function_ids, (uint64_t)name << 32 | home, flags,
                          catalogue->functions.count);
    if (id == catalogue->functions.count)
        VEC_PUSH(
            &catalogue->functions,
            (struct function){intern_text(&catalogue->strings, name),
                              catalogue_string(catalogue, function.module), "", flags,
                              function.source ? intern_text(&catalogue->strings, home) : NULL});
    if (!full && !*catalogue->functions.items[id].file)
        catalogue->functions.items[id].file = catalogue_string(catalogue, function.file);
    return (function_id)id;
}

/* Run-time addresses mean nothing in another run, so only files and the vdso can be shared. */
static bool can_be_shared(const struct module_record *module)
{
    return module->build_id.size > 0 &&
           (module->kind == MODULE_FILE || module->kind == MODULE_VDSO);
}

static uint32_t sharing_key(struct catalogue *catalogue, const struct module_record *module)
{
    struct buffer key = {0};
    buffer_add_uleb(&key, module->flags);
    buffer_add_uleb(&key, module->build_id.size);
    buffer_add(&key, module->build_id.bytes, module->build_id.size);
    buffer_add_text(&key, text_base_name(module->path ? module->path : ""));
    uint32_t id = intern_add(&catalogue->module_keys, key.bytes, key.size);
    buffer_free(&key);
    return id;
}

static module_id add_module(struct catalogue *catalogue, struct module_record record)
{
    record.id = (module_id)catalogue->modules.count;
    record.path = catalogue_string(catalogue, record.path);
    record.file = record.root = 0;
    const char *base_name = catalogue_string(catalogue, text_base_name(record.path));
    VEC_PUSH(&catalogue->modules, (struct catalogued_module){record, base_name});
    return record.id;
}

module_id catalogue_module(struct catalogue *catalogue, const struct module_record *module)
{
    if (is_full(catalogue)) {
        catalogue->overflowed = true;
        if (!VEC_LAST(&catalogue->modules).is_overflow)
            add_module(catalogue, (struct module_record){.path = MARKER_OTHER});
        VEC_LAST(&catalogue->modules).is_overflow = true;
        return VEC_LAST(&catalogue->modules).record.id;
    }
    if (!can_be_shared(module))
        return add_module(catalogue, *module);
    uint32_t index = sharing_key(catalogue, module) - 1;
    if (index == catalogue->module_of_key.count)
        VEC_PUSH(&catalogue->module_of_key, add_module(catalogue, *module));
    return catalogue->module_of_key.items[index];
}

size_t catalogue_bytes(const struct catalogue *catalogue)
{
    return intern_bytes(&catalogue->strings) + map_bytes(&catalogue->function_ids) +
           catalogue->functions.capacity * sizeof(struct function) +
           catalogue->modules.capacity * sizeof(struct catalogued_module) +
           intern_bytes(&catalogue->module_keys) + map_bytes(&catalogue->source_names);
}

void catalogue_free(struct catalogue *catalogue)
{
    intern_free(&catalogue->strings);
    VEC_FREE(&catalogue->functions);
    map_free(&catalogue->function_ids);
    VEC_FREE(&catalogue->modules);
    intern_free(&catalogue->module_keys);
    VEC_FREE(&catalogue->module_of_key);
    map_free(&catalogue->source_names);
}

struct frame_run {
    struct stored_frame items[LIMIT_INLINE_DEPTH];
    uint8_t count;
};

void locations_init(struct location_table *table)
{
    VEC_EXTEND(&table->locations, 1);
}

/* Whether a path stands for all the generated code of a process, or for a piece of it. */
static bool is_code_dump(const char *path)
{
    return path[0] == '[' || text_ends_with(path, ".map") || text_ends_with(path, ".dump") ||
           text_ends_with(path, ".so");
}

static bool is_script(const char *path, const struct frame *frame)
{
    if (frame->flags & FRAME_JIT)
        return *path && !is_code_dump(path);
    return *path && frame->file && text_equal(frame->file, path);
}

/* The base name, or as much more of the path as keeps it from an earlier script's name. */
static const char *name_script(struct catalogue *catalogue, const char *path)
{
    uint32_t own = string_id(catalogue, path);
    for (unsigned parts = 1; parts <= MOST_SCRIPT_NAME_PARTS; parts++) {
        uint32_t name = string_id(catalogue, text_path_tail(path, parts));
        uint32_t owner = map_get(&catalogue->source_names, name, 0);
        if (owner == 0 || owner == own) {
            map_put(&catalogue->source_names, name, 0, own);
            return intern_text(&catalogue->strings, name);
        }
    }
    return path;
}

static void convert(struct catalogue *catalogue, module_id module, struct frame_list frames,
                    struct frame_run *out)
{
    struct catalogued_module *known = &catalogue->modules.items[module];
    if (!known->source_name && is_script(known->record.path, frames.items))
        known->source_name = name_script(catalogue, known->record.path);
    out->count = (uint8_t)MIN(frames.count, LIMIT_INLINE_DEPTH);
    for (uint8_t i = 0; i < out->count; i++) {
        const struct frame *frame = &frames.items[i];
        struct function function = {frame->name, known->base_name, frame->file,
                                    frame->flags & ~(uint32_t)FRAME_THREAD};
        if (known->source_name) {
            function.module = known->source_name;
            function.source = known->record.path;
        }
        if (known->record.kind == MODULE_KERNEL)
            function.flags |= FRAME_KERNEL;
        if (!function.name || !*function.name) {
            function.name = "[unknown]";
            function.flags |= FRAME_UNNAMED;
        }
        out->items[i] = (struct stored_frame){
            .function = catalogue_function(catalogue, function),
            .file = catalogue_string(catalogue, catalogue->overflowed ? "" : frame->file),
            .line = frame->line <= INT32_MAX ? frame->line & INT32_MAX : 0,
            .inlined = (frame->flags & FRAME_INLINED) != 0,
        };
    }
}

static void load(const struct location_table *table, location_id id, struct frame_run *out)
{
    const struct location *location = &table->locations.items[id];
    out->count = location->frame_count;
    for (uint8_t i = 0; i < out->count; i++)
        out->items[i] = table->frames.items[location->first_frame + i];
}

static bool has_frames(const struct location_table *table, const struct location *location,
                       const struct frame_run *frames)
{
    if (location->frame_count != frames->count)
        return false;
    for (uint8_t i = 0; i < frames->count; i++) {
        const struct stored_frame *known = &table->frames.items[location->first_frame + i];
        const struct stored_frame *given = &frames->items[i];
        if (known->function != given->function || known->file != given->file ||
            known->line != given->line || known->inlined != given->inlined)
            return false;
    }
    return true;
}

static void set_frames(struct location_table *table, location_id id, const struct frame_run *frames)
{
    struct location *location = &table->locations.items[id];
    location->first_frame = (uint32_t)table->frames.count;
    location->frame_count = frames->count;
    for (uint8_t i = 0; i < frames->count; i++)
        VEC_PUSH(&table->frames, frames->items[i]);
}

static location_id address_location(struct location_table *table, module_id module,
                                    uint64_t address)
{
    size_t id = map_index(&table->by_address, address, module, table->locations.count);
    if (id == table->locations.count)
        VEC_PUSH(&table->locations, (struct location){address, module, .by_address = true});
    return (location_id)id;
}

static location_id final_location(struct location_table *table, module_id module, uint64_t address,
                                  const struct frame_run *frames)
{
    uint64_t hash = hash_pair(address, module);
    for (uint8_t i = 0; i < frames->count; i++) {
        const struct stored_frame *frame = &frames->items[i];
        hash = hash_pair(hash, (uint64_t)frame->function << 32 | frame->line);
        hash = hash_pair(hash, (uintptr_t)frame->file + frame->inlined);
    }
    uint32_t rank = 0;
    for (location_id id; (id = map_get(&table->by_content, hash, rank)) != 0; rank++) {
        const struct location *known = &table->locations.items[id];
        if (known->module == module && known->address == address &&
            has_frames(table, known, frames))
            return id;
    }
    location_id id = (location_id)table->locations.count;
    VEC_PUSH(&table->locations, (struct location){address, module, .quality = NAME_DEBUG});
    set_frames(table, id, frames);
    map_put(&table->by_content, hash, rank, id);
    return id;
}

location_id locations_marker(struct location_table *table, struct catalogue *catalogue,
                             const char *name)
{
    struct frame marker = {.name = name, .flags = FRAME_MARKER};
    struct frame_run frames;
    convert(catalogue, 0, (struct frame_list){&marker, 1}, &frames);
    return final_location(table, 0, 0, &frames);
}

location_id locations_define(struct location_table *table, struct catalogue *catalogue,
                             const struct location_record *record)
{
    if (catalogue->modules.items[record->module].is_overflow)
        return locations_marker(table, catalogue, MARKER_OTHER);
    if (record->frames.count == 0)
        return address_location(table, record->module, record->address);
    struct frame_run frames;
    convert(catalogue, record->module, record->frames, &frames);
    return final_location(table, record->module, record->address, &frames);
}

void locations_name(struct location_table *table, struct catalogue *catalogue,
                    const struct names_record *names)
{
    if (names->frames.count == 0 || catalogue->modules.items[names->module].is_overflow)
        return;
    location_id id = address_location(table, names->module, names->address);
    struct location *location = &table->locations.items[id];
    if (location->quality > names->quality)
        return;
    location->quality = (uint8_t)MIN(names->quality, NAME_DEBUG);
    struct frame_run frames;
    convert(catalogue, names->module, names->frames, &frames);
    if (has_frames(table, location, &frames))
        return;
    if (location->frame_count > 0)
        location->relabelled_at = ++table->relabels;
    set_frames(table, id, &frames);
}

const struct location *locations_labelled(struct location_table *table, struct catalogue *catalogue,
                                          location_id id)
{
    const struct location *location = &table->locations.items[id];
    if (location->frame_count > 0)
        return location;
    const struct catalogued_module *module = &catalogue->modules.items[location->module];
    char *name = xasprintf("%s%s0x%" PRIx64, module->base_name, *module->base_name ? "+" : "",
                           location->address);
    struct frame stand_in = {.name = name, .flags = FRAME_UNNAMED};
    if (module->record.kind == MODULE_ANONYMOUS || module->record.kind == MODULE_JITDUMP)
        stand_in.flags |= FRAME_JIT;
    struct frame_run frames;
    convert(catalogue, location->module, (struct frame_list){&stand_in, 1}, &frames);
    set_frames(table, id, &frames);
    free(name);
    return location;
}

location_id locations_copy(struct location_table *table, const struct location_table *source,
                           location_id id)
{
    const struct location *original = &source->locations.items[id];
    struct frame_run frames;
    load(source, id, &frames);
    if (!original->by_address)
        return final_location(table, original->module, original->address, &frames);
    location_id copy = address_location(table, original->module, original->address);
    if (table->locations.items[copy].frame_count == 0)
        set_frames(table, copy, &frames);
    table->locations.items[copy].quality = original->quality;
    return copy;
}

location_id locations_copy_coarse(struct location_table *table, struct catalogue *catalogue,
                                  const struct location_table *source, location_id id)
{
    const struct location *original = &source->locations.items[id];
    if (original->quality == NAME_NONE)
        return locations_copy(table, source, id);
    struct frame_run frames;
    load(source, id, &frames);
    for (uint8_t i = 0; i < frames.count; i++) {
        frames.items[i].line = 0;
        frames.items[i].file = catalogue_string(catalogue, "");
    }
    return final_location(table, original->module, 0, &frames);
}

size_t locations_bytes(const struct location_table *table)
{
    return table->locations.capacity * sizeof(struct location) +
           table->frames.capacity * sizeof(struct stored_frame) + map_bytes(&table->by_address) +
           map_bytes(&table->by_content);
}

void locations_free(struct location_table *table)
{
    VEC_FREE(&table->locations);
    VEC_FREE(&table->frames);
    map_free(&table->by_address);
    map_free(&table->by_content);
}
