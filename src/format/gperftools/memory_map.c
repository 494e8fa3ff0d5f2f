#include "format/gperftools/memory_map.h"

#include "base/text.h"
#include "format/reading.h"

#include <limits.h>

/* Takes a line of /proc/PID/maps, or the older "START-END: PATH". */
static void add_mapping(struct memory_map *map, struct span line)
{
    struct mapped_file file = {0};
    struct span range = span_take_word(&line);
    bool is_brief = span_drop_suffix(&range, ":");
    if (!span_to_hex(span_take_until(&range, '-'), &file.start) || !span_to_hex(range, &file.end))
        return;
    if (!is_brief) {
        if (!span_find(span_take_word(&line), 'x') ||
            !span_to_hex(span_take_word(&line), &file.offset))
            return;
        span_take_word(&line); /* the device */
        span_take_word(&line); /* the inode */
    }
    line = span_trim(line);
    span_drop_suffix(&line, " (deleted)");
    if (line.size == 0 || line.size + map->build.size > PATH_MAX)
        return;
    struct buffer path = {0};
    if (span_drop_prefix(&line, "$build"))
        buffer_add(&path, map->build.bytes, map->build.size);
    buffer_add(&path, line.at, line.size);
    file.path = arena_strdup(&map->paths, buffer_text(&path));
    buffer_free(&path);
    VEC_PUSH(&map->files, file);
}

static int compare_files(const void *first, const void *second)
{
    return COMPARE(((const struct mapped_file *)first)->start,
                   ((const struct mapped_file *)second)->start);
}

/* The binary that the user gave replaces the file of its name, or else the lowest: the program. */
static void use_binary(struct memory_map *map)
{
    const char *replaced = map->files.items[0].path;
    VEC_EACH (file, &map->files) {
        if (text_equal(text_base_name(file->path), text_base_name(map->options->binary)))
            replaced = file->path;
    }
    VEC_EACH (file, &map->files) {
        if (text_equal(file->path, replaced))
            file->path = map->options->binary;
    }
}

void memory_map_add_line(struct memory_map *map, struct span line)
{
    line = span_trim(line);
    if (span_drop_prefix(&line, "build="))
        span_copy(line, &map->build);
    else
        add_mapping(map, line);
}

void memory_map_complete(struct memory_map *map)
{
    VEC_SORT(&map->files, compare_files);
    if (map->files.count == 0 && !map->options->binary)
        emit_notice(map->emitter, NOTICE_WARNING, "memory map",
                    "the profile names no files, so only addresses are shown; "
                    "pass the program with --binary PATH");
    if (map->files.count == 0)
        return;
    if (map->options->binary)
        use_binary(map);
    emit_meta(map->emitter, META_TARGET, "%s", text_base_name(map->files.items[0].path));
}

static int compare_address(const void *address, const void *item)
{
    const struct mapped_file *file = item;
    uint64_t wanted = *(const uint64_t *)address;
    return wanted < file->start ? -1 : wanted >= file->end;
}

static struct mapped_file *file_at(const struct memory_map *map, uint64_t address)
{
    if (map->files.count == 0)
        return NULL;
    return bsearch(&address, map->files.items, map->files.count, sizeof *map->files.items,
                   compare_address);
}

const char *memory_map_path(const struct memory_map *map, uint64_t address)
{
    const struct mapped_file *file = file_at(map, address);
    return file ? file->path : "";
}

location_id memory_map_locate(struct memory_map *map, uint64_t address)
{
    struct emitter *emitter = map->emitter;
    if (map->files.count == 0)
        return map->options->binary
                   ? emit_address(emitter,
                                  emit_module_path(emitter, MODULE_FILE, map->options->binary),
                                  address)
                   : reading_stray_address(emitter, address);
    struct mapped_file *file = file_at(map, address);
    if (!file)
        return reading_stray_address(emitter, address);
    if (file->module == 0) {
        struct module_record module = {.flags = MODULE_USES_OFFSETS, .path = file->path};
        module.kind = text_equal(file->path, "[vdso]") ? MODULE_VDSO : MODULE_FILE;
        file->module = emit_module(emitter, module);
    }
    return emit_address(emitter, file->module, address - file->start + file->offset);
}

void memory_map_finish(struct memory_map *map, const struct input *input)
{
    VEC_EACH (file, &map->files) {
        if (file->module && (!map->options->symfs || file->path == map->options->binary))
            reading_check_age(map->emitter, input_path(input), file->path);
    }
    VEC_FREE(&map->files);
    buffer_free(&map->build);
    arena_free(&map->paths);
}
