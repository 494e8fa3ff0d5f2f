#include "profile/model/code.h"

#include <inttypes.h>
#include <string.h>

struct frame_run {
    struct stored_frame items[LIMIT_INLINE_DEPTH];
    uint8_t count;
};

void locations_init(struct location_table *table)
{
    VEC_EXTEND(&table->locations, 1);
}

static void convert(struct catalogue *catalogue, module_id module, struct frame_list frames,
                    struct frame_run *out)
{
    const struct catalogued_module *known = &catalogue->modules.items[module];
    out->count = (uint8_t)MIN(frames.count, LIMIT_INLINE_DEPTH);
    for (uint8_t i = 0; i < out->count; i++) {
        const struct frame *frame = &frames.items[i];
        struct function function = {frame->name, known->base_name, frame->file,
                                    frame->flags & ~(uint32_t)FRAME_THREAD};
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
    location_id id = map_get(&table->by_address, address, module);
    if (id == 0) {
        id = (location_id)table->locations.count;
        VEC_PUSH(&table->locations, (struct location){address, module, .by_address = true});
        map_put(&table->by_address, address, module, id);
    }
    return id;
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
