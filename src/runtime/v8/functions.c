#include "runtime/v8/functions.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>

#define FILE_SCHEME "file://"

enum {
    SCRIPT_SOURCE = 8,
    SCRIPT_NAME = 16,
    SCRIPT_FIRST_LINE = 24,
    SCRIPT_FIRST_COLUMN = 32,

    SCOPE_FLAGS = 8,
    SCOPE_VARIABLE_COUNT = 24,
    SCOPE_REST = 32,
    SCOPE_KIND_MASK = 15,
    SCOPE_KIND_MODULE = 5, /* where the range comes early */
    HAS_CLASS_VARIABLE = 1 << 10,
    HAS_NAME = 3 << 12,
    HAS_INFERRED_NAME = 1 << 14,
    FEWEST_HASHED_VARIABLES = 75,

    MOST_SOURCE_UNITS = 64 << 20,
    MOST_SCRIPT_BYTES = 32 << 20,
    MOST_LINES = 4 << 20,
    MOST_NAMESAKES = 1 << 18,
};

struct line_counter {
    struct v8_text_sink sink;
    struct v8_script *script;
    uint32_t count;
    uint32_t after_return; /* the place that follows the last carriage return, or 0 */
};

static void count_lines(struct v8_text_sink *sink, const uint16_t *units, size_t count)
{
    struct line_counter *counter = CONTAINER_OF(sink, struct line_counter, sink);
    struct v8_script *script = counter->script;
    for (size_t i = 0; i < count; i++) {
        uint16_t unit = units[i];
        if (unit != '\n' && unit != '\r' && unit != 0x2028 && unit != 0x2029)
            continue;
        uint32_t place = counter->count + (uint32_t)i;
        if (unit == '\n' && place > 0 && place == counter->after_return)
            VEC_LAST(&script->line_starts) = place + 1;
        else if (script->line_starts.count < MOST_LINES)
            VEC_PUSH(&script->line_starts, place + 1);
        else
            return;
        counter->after_return = unit == '\r' ? place + 1 : 0;
    }
    counter->count += (uint32_t)count;
}

/* V8 has such a table only for scripts that it has had to report on. */
static void find_lines(struct v8_heap *heap, v8_value source, struct v8_script *script)
{
    struct line_counter counter = {{count_lines}, script};
    VEC_PUSH(&script->line_starts, 0);
    if (!v8_read_text(heap, source, MOST_SOURCE_UNITS, &counter.sink) ||
        counter.count != v8_string_length(heap, source))
        VEC_FREE(&script->line_starts);
}

/* ES modules are named by URL. */
static char *path_of(const char *name)
{
    if (!text_starts_with(name, FILE_SCHEME))
        return xstrdup(name);
    char *path = xstrdup(name + strlen(FILE_SCHEME)), *out = path;
    for (const char *at = path; *at; at++) {
        bool is_escape = *at == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2]);
        *out++ = (char)(is_escape ? strtol((char[]){at[1], at[2], 0}, NULL, 16) : *at);
        at += is_escape ? 2 : 0;
    }
    *out = '\0';
    return path;
}

static void forget_scripts(struct v8_functions *functions)
{
    VEC_EACH (script, &functions->scripts) {
        free(script->path);
        VEC_FREE(&script->line_starts);
    }
    VEC_FREE(&functions->scripts);
    map_free(&functions->script_numbers);
    functions->script_bytes = 0;
}

/* A script is known by what does not change when it moves. Each worker counts its ids anew. */
static const struct v8_script *find_script(struct v8_functions *functions, v8_value value)
{
    struct v8_heap *heap = functions->heap;
    struct v8_object object;
    functions->path.size = 0;
    if (!v8_read_any(heap, value, &object))
        return NULL;
    /* Under a debugger, a record of breakpoints may stand in between. */
    if (object.type != heap->layout->types[V8_SCRIPT] &&
        !v8_read(heap, v8_field(&object, 3 * (size_t)V8_WORD), V8_SCRIPT, &object))
        return NULL;
    if (!v8_add_name(heap, v8_field(&object, SCRIPT_NAME), &functions->path))
        return NULL;
    if (functions->script_bytes > MOST_SCRIPT_BYTES)
        forget_scripts(functions);
    const char *name = buffer_text(&functions->path);
    v8_value source = v8_field(&object, SCRIPT_SOURCE);
    uint64_t key = hash_pair(hash_bytes(name, strlen(name)), v8_field(&object, V8_SCRIPT_ID));
    size_t index = map_index(&functions->script_numbers, key, v8_string_length(heap, source),
                             functions->scripts.count);
    if (index == functions->scripts.count) {
        struct v8_script script = {.path = path_of(name),
                                   .first_line = v8_integer(v8_field(&object, SCRIPT_FIRST_LINE)),
                                   .first_column =
                                       v8_integer(v8_field(&object, SCRIPT_FIRST_COLUMN))};
        find_lines(heap, source, &script);
        functions->script_bytes +=
            sizeof script + strlen(name) + script.line_starts.capacity * sizeof(uint32_t);
        VEC_PUSH(&functions->scripts, script);
    }
    functions->scripts.items[index].object = object.self;
    return &functions->scripts.items[index];
}

/* Both count from 1. The line is 0 if it is not known. */
struct text_point {
    uint32_t line, column;
};

static struct text_point point_at(const struct v8_script *script, uint32_t character)
{
    if (script->line_starts.count == 0)
        return (struct text_point){0, character + 1};
    size_t low = 0;
    for (size_t high = script->line_starts.count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(script->line_starts.items[middle] <= character ? &low : &high) = middle;
    }
    int64_t line = (int64_t)low + 1 + script->first_line;
    int64_t column = (int64_t)character - script->line_starts.items[low] + 1 +
                     (low == 0 ? script->first_column : 0);
    return (struct text_point){(uint32_t)MAX(line, 0), (uint32_t)MAX(column, 0)};
}

/* Reads a function's name, given or inferred, into `functions->name`, and where it starts. */
static bool read_scope(struct v8_functions *functions, v8_value value, uint32_t *start)
{
    struct v8_heap *heap = functions->heap;
    struct v8_object scope;
    if (!v8_read(heap, value, V8_SCOPE, &scope))
        return false;
    bool is_early = heap->layout->at.has_early_scope_range;
    uint32_t flags = (uint32_t)(v8_field(&scope, SCOPE_FLAGS) >> (is_early ? 0 : 32));
    uint64_t variables = (uint32_t)v8_integer(v8_field(&scope, SCOPE_VARIABLE_COUNT));
    uint64_t slot = variables + (variables < FEWEST_HASHED_VARIABLES ? variables : 1) +
                    ((flags & HAS_CLASS_VARIABLE) != 0);
    if (is_early)
        slot += 2U + ((flags & SCOPE_KIND_MASK) == SCOPE_KIND_MODULE);
    functions->name.size = 0;
    if (flags & HAS_NAME) {
        if (!v8_add_name(heap, v8_peek(heap, value, SCOPE_REST + slot * V8_WORD), &functions->name))
            return false;
        slot += 2;
    }
    if (flags & HAS_INFERRED_NAME) {
        if (functions->name.size == 0 &&
            !v8_add_name(heap, v8_peek(heap, value, SCOPE_REST + slot * V8_WORD), &functions->name))
            return false;
        slot++;
    }
    v8_value range = v8_peek(heap, value, SCOPE_REST + (is_early ? 0 : slot * V8_WORD));
    *start = (uint32_t)MAX(v8_integer(range), 0);
    return (uint32_t)range == 0;
}

/* Functions are told apart by name and file, and one file may have many of a name. */
static bool is_first_of_its_name(struct v8_functions *functions, const char *path,
                                 struct text_point start)
{
    uint32_t mark = (uint32_t)hash_pair(start.line, start.column) | 1;
    uint64_t key = hash_pair(hash_bytes(functions->name.bytes, functions->name.size),
                             hash_bytes(path, strlen(path)));
    uint32_t first = map_get(&functions->first_namesakes, key, 0);
    if (first == 0 && functions->first_namesakes.count < MOST_NAMESAKES)
        map_put(&functions->first_namesakes, key, 0, mark);
    return first == 0 || first == mark;
}

bool v8_function_place(struct v8_functions *functions, v8_value shared, int32_t character,
                       struct code_place *place)
{
    const struct v8_offsets *at = &functions->heap->layout->at;
    struct v8_object object;
    uint32_t start;
    if (!v8_read(functions->heap, shared, V8_SHARED, &object) ||
        !read_scope(functions, v8_field(&object, at->shared_scope), &start))
        return false;
    const struct v8_script *script = find_script(functions, v8_field(&object, at->shared_script));
    if (!script)
        return false;
    struct buffer *name = &functions->name;
    const char *path = script->path;
    bool is_anonymous = name->size == 0;
    if (is_anonymous)
        buffer_add_text(name, "(anonymous)");
    struct text_point point = point_at(script, start);
    if (is_anonymous || !is_first_of_its_name(functions, path, point))
        buffer_printf(name, " %s%s%" PRIu32 ":%" PRIu32, text_base_name(path), *path ? ":" : "",
                      point.line, point.column);
    uint32_t line = point_at(script, character < 0 ? start : (uint32_t)character).line;
    /* A module in brackets, as node calls the script of -e, would be taken for one of ours. */
    const char *module = *path && *path != '[' ? path : "(eval)";
    *place = script_place(functions->names,
                          &(struct script_site){buffer_text(name), module, path, line});
    return true;
}

void v8_functions_free(struct v8_functions *functions)
{
    forget_scripts(functions);
    map_free(&functions->first_namesakes);
    buffer_free(&functions->name);
    buffer_free(&functions->path);
}
