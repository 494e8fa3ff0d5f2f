#include "runtime/python/code.h"

#include "base/file.h"
#include "base/text.h"
#include "runtime/python/lines.h"
#include "runtime/python/objects.h"
#include "runtime/python/scopes.h"

#include <limits.h>

enum {
    BYTES_DATA = 32,
    CODE_BYTES = 208,
    CODE_UNIT = 2,
    PAGE_BYTES = 4096,
    STILL_PAGES = 4,
    MOST_TABLE_BYTES = 1024 * 1024,
    MOST_SOURCE_BYTES = 2 * 1024 * 1024,
    MOST_STORED_BYTES = 8 * 1024 * 1024,
};

struct python_code {
    const char *name;
    const char *file;
    struct cursor lines;
    uint32_t first_line;
    uint64_t size;        /* of its instructions, in bytes */
    uint64_t first_shown; /* the offset at which its frames have been set up */
};

/*
 * Reads each page only once. An allocator may put another object in a place and then the first
 * kind again, so a fingerprint vouches for names only if both come from the same copy.
 */
struct still_memory {
    struct target_memory base;
    struct target_memory *live;
    size_t count;
    uint64_t addresses[STILL_PAGES];
    uint8_t pages[STILL_PAGES][PAGE_BYTES];
};

static size_t read_still(struct target_memory *memory, uint64_t address, void *out, size_t size)
{
    struct still_memory *still = CONTAINER_OF(memory, struct still_memory, base);
    uint64_t offset = address % PAGE_BYTES;
    size_t at = 0;
    while (at < still->count && still->addresses[at] != address - offset)
        at++;
    if (at == STILL_PAGES || offset + size > PAGE_BYTES ||
        (at == still->count &&
         !target_read(still->live, address - offset, still->pages[at], PAGE_BYTES)))
        return still->live->read(still->live, address, out, size);
    still->addresses[at] = address - offset;
    still->count = MAX(still->count, at + 1);
    memcpy(out, still->pages[at] + offset, size);
    return size;
}

static uint64_t word_in(const uint8_t *object, size_t offset)
{
    uint64_t word;
    memcpy(&word, object + offset, sizeof word);
    return word;
}

static struct python_heap heap_of(const struct python_codes *codes)
{
    return (struct python_heap){codes->host->memory, codes->layout};
}

static bool is_code_type(struct python_codes *codes, uint64_t type)
{
    if (type != codes->code_type && python_type_is(heap_of(codes), type, "code"))
        codes->code_type = type;
    return type != 0 && type == codes->code_type;
}

static bool read_lines(struct python_codes *codes, uint64_t address, struct cursor *lines)
{
    struct target_memory *memory = codes->host->memory;
    uint64_t claimed = target_word(memory, address + OBJECT_SIZE);
    size_t size = (size_t)MIN(claimed, MOST_TABLE_BYTES);
    void *bytes = xmalloc(size + 1);
    bool is_read = target_read(memory, address + BYTES_DATA, bytes, size);
    if (is_read)
        *lines = cursor_over(arena_copy(&codes->storage, bytes, size), size);
    free(bytes);
    return is_read;
}

/* "" if it cannot be read. */
static const char *source_of(struct python_codes *codes, const char *path)
{
    struct process *process = codes->host->process;
    if (!process || path[0] == '<')
        return "";
    if (codes->source_path && text_equal(codes->source_path, path))
        return buffer_text(&codes->source);
    codes->source_path = path;
    codes->source.size = 0;
    char directory[PATH_MAX] = "";
    if (path[0] != '/')
        proc_read_link((pid_t)process->pid, "cwd", directory, sizeof directory);
    char *whole = xasprintf("%s/%s", directory, path);
    int file = file_open_regular(root_descriptor(process->root), whole);
    free(whole);
    if (file >= 0)
        file_read_rest(file, &codes->source, MOST_SOURCE_BYTES);
    file_close(&file);
    return buffer_text(&codes->source);
}

static bool read_names(struct python_codes *codes, struct python_heap heap, const uint8_t *object,
                       struct python_code *code)
{
    const struct python_probe *probe = &codes->layout->probe;
    struct buffer file = {0};
    struct buffer name = {0};
    struct buffer whole = {0};
    bool is_read = python_read_string(heap, word_in(object, probe->code_name), &name) &&
                   python_read_string(heap, word_in(object, probe->code_file), &file);
    if (is_read) {
        code->file = arena_strdup(&codes->storage, buffer_text(&file));
        if (probe->style == PYTHON_CALL_PER_FRAME)
            python_add_scopes(source_of(codes, code->file), code->first_line, buffer_text(&name),
                              &whole);
        buffer_add_text(&whole, buffer_text(&name));
        code->name = arena_strdup(&codes->storage, buffer_text(&whole));
    }
    buffer_free(&file);
    buffer_free(&name);
    buffer_free(&whole);
    return is_read;
}

static bool is_unchanged(struct python_codes *codes, struct target_memory *memory,
                         const struct python_link *link)
{
    struct python_subject subject = {&codes->layout->probe, memory};
    return python_camera_fingerprint(codes->camera, &subject, link->code) == link->fingerprint;
}

/* A freed object starts with a count of 0, or with the allocator's pointer to another. */
static bool is_alive(const struct python_codes *codes, uint64_t object)
{
    uint64_t count = target_word(codes->host->memory, object);
    return count != 0 && (count >> 32 & 0xffff) == 0;
}

static bool read_code(struct python_codes *codes, const struct python_link *link,
                      struct python_code *code)
{
    const struct python_layout *layout = codes->layout;
    struct still_memory still = {{read_still}, codes->host->memory};
    struct target_memory *memory = &still.base;
    uint8_t object[CODE_BYTES] = {0};
    size_t needed = (size_t)MAX(layout->code_first_shown, layout->probe.code_lines) + 8;
    if (!target_read(memory, link->code, object, needed) ||
        !is_code_type(codes, word_in(object, OBJECT_TYPE)) || !is_unchanged(codes, memory, link))
        return false;
    *code = (struct python_code){.first_line =
                                     (uint32_t)word_in(object, layout->probe.code_first_line)};
    if (layout->probe.style == PYTHON_CALL_PER_FRAME) {
        code->size = target_word(memory, word_in(object, layout->code_bytecode) + OBJECT_SIZE);
    } else {
        code->size = word_in(object, OBJECT_SIZE) * CODE_UNIT;
        code->first_shown = (word_in(object, layout->code_first_shown) & UINT32_MAX) * CODE_UNIT;
    }
    /* The strings of a dead object may be another's by now, while it still points to them. */
    return read_names(codes, (struct python_heap){memory, layout}, object, code) &&
           read_lines(codes, word_in(object, layout->probe.code_lines), &code->lines) &&
           is_unchanged(codes, still.live, link) && is_alive(codes, link->code);
}

/* Its number, from 1, or 0. */
static uint32_t find_code(struct python_codes *codes, const struct python_link *link)
{
    uint64_t key = hash_pair(link->code, link->fingerprint);
    uint32_t number = map_get(&codes->code_of_key, key, 0);
    struct python_code code;
    if (number != 0 || link->fingerprint == 0 || !read_code(codes, link, &code))
        return number;
    VEC_PUSH(&codes->codes, code);
    map_put(&codes->code_of_key, key, 0, (uint32_t)codes->codes.count);
    return (uint32_t)codes->codes.count;
}

/* It was code at the sample, as a module's body is until its import ends, but is no more. */
static bool has_gone(const struct python_codes *codes, const struct python_link *link)
{
    return codes->code_type != 0 &&
           link->fingerprint >> PYTHON_TYPE_SHIFT == (uint16_t)(codes->code_type / 8);
}

/* In bytes. Before its first instruction, a frame is one unit back. */
static int64_t offset_of(const struct python_layout *layout, const struct python_link *link)
{
    if (layout->probe.style != PYTHON_CALL_PER_FRAME)
        return (int64_t)(link->position - link->code - layout->code_bytecode);
    return (int64_t)(int32_t)link->position * (layout->minor == 9 ? 1 : CODE_UNIT);
}

enum python_naming python_codes_name(struct python_codes *codes, const struct python_link *link,
                                     struct code_place *place)
{
    if (codes->storage.bytes + codes->places.count * sizeof *place > MOST_STORED_BYTES)
        python_codes_clear(codes);
    uint32_t number = find_code(codes, link);
    if (number == 0 && !has_gone(codes, link))
        return PYTHON_UNKNOWN;
    if (number == 0) {
        struct script_site site = {"[freed code]", "[python]", .flags = FRAME_UNNAMED};
        *place = script_place(codes->host->names, &site);
        return PYTHON_NAMED;
    }
    const struct python_code *code = &codes->codes.items[number - 1];
    int64_t offset = offset_of(codes->layout, link);
    if (offset < -CODE_UNIT || (offset > 0 && (uint64_t)offset > code->size))
        return PYTHON_UNKNOWN;
    uint64_t start = (uint64_t)MAX(offset, 0);
    if (start < code->first_shown)
        return PYTHON_NOT_BEGUN;
    size_t index = map_index(&codes->place_of_position, start, number, codes->places.count);
    if (index == codes->places.count) {
        uint32_t line = python_line_at(codes->layout->minor, code->lines, code->first_line, start);
        struct script_site site = {code->name, code->file, code->file, line};
        VEC_PUSH(&codes->places, script_place(codes->host->names, &site));
    }
    *place = codes->places.items[index];
    return PYTHON_NAMED;
}

void python_codes_clear(struct python_codes *codes)
{
    map_free(&codes->code_of_key);
    VEC_FREE(&codes->codes);
    map_free(&codes->place_of_position);
    VEC_FREE(&codes->places);
    arena_free(&codes->storage);
    buffer_free(&codes->source);
    *codes = (struct python_codes){codes->host, codes->layout, codes->camera};
}
