#include "base/text.h"
#include "base/units.h"
#include "format/flame/flame.h"
#include "format/writers.h"

#include <ctype.h>

/* A node's own line, or the lines below it. Sorting these among siblings sorts whole lines. */
struct part {
    char *key;        /* "name WEIGHT\n" or "name;" */
    uint32_t node;    /* whose children follow the key; 0 after a whole line */
    size_t path_size; /* of the frames above */
};

struct folder {
    const struct flame *flame;
    VEC(struct part) waiting; /* the next one is last */
    struct buffer path;
};

static const char *suffix_for(uint32_t flags)
{
    if (flags & FRAME_INLINED)
        return "_[i]"; /* the frame that it is inlined into tells the rest */
    if (flags & FRAME_KERNEL)
        return "_[k]";
    return flags & FRAME_JIT ? "_[j]" : "";
}

/* Python's names leave out their module, and folded text has no other place for it. */
static void add_label(struct buffer *out, const char *name, const struct function *function,
                      uint32_t flags)
{
    text_add_safe(out, name[strspn(name, " ")] ? name : "[unknown]");
    if ((flags & FRAME_JIT) && function->source && text_ends_with(function->source, ".py") &&
        !strchr(name, '@')) {
        buffer_add_char(out, '@');
        text_add_safe(out, text_base_name(function->source));
    }
    for (size_t i = 0; i < out->size; i++)
        if (out->bytes[i] == ';')
            out->bytes[i] = ':';
    buffer_add_text(out, suffix_for(flags));
}

static bool ends_in_number(const char *label)
{
    const char *space = strrchr(label, ' ');
    return space && isdigit((unsigned char)space[1]) &&
           space[1 + strspn(space + 1, "0123456789.")] == '\0';
}

/* Starts the key of a node. */
static struct buffer key_of(const struct flame *flame, const struct flame_node *node)
{
    struct buffer key = {0};
    buffer_add_text(&key, flame->labels.items[node->label].text);
    /* Readers take a line that starts with # for a comment, though not Ruby's #<Class:Name>. */
    if (node->parent == 0 && text_starts_with(buffer_text(&key), "#") && key.bytes[1] != '<')
        key.bytes[0] = '_';
    return key;
}

static bool has_line(const struct flame_node *node)
{
    return node->cost[FLAME_NOW].self > 0 || node->cost[FLAME_BEFORE].self > 0;
}

static void add_line(struct folder *folder, const struct flame_node *node)
{
    const struct flame *flame = folder->flame;
    struct buffer key = key_of(flame, node);
    /* Or the 7 of "worker 7" would read as the weight of a baseline. */
    if (ends_in_number(buffer_text(&key)))
        *strrchr(key.bytes, ' ') = '_';
    for (int side = flame->compares ? FLAME_BEFORE : FLAME_NOW; side >= 0; side--) {
        buffer_add_char(&key, ' ');
        buffer_add_text(&key, units_decimal(node->cost[side].self, flame->scale.decimals).text);
    }
    buffer_add_char(&key, '\n');
    struct part line = {buffer_text(&key), 0, folder->path.size};
    VEC_PUSH(&folder->waiting, line);
}

static void add_lines_below(struct folder *folder, uint32_t id)
{
    struct buffer key = key_of(folder->flame, &folder->flame->nodes.items[id]);
    buffer_add_char(&key, ';');
    struct part below = {buffer_text(&key), id, folder->path.size};
    VEC_PUSH(&folder->waiting, below);
}

static int compare_parts_falling(const void *first, const void *second)
{
    return strcmp(((const struct part *)second)->key, ((const struct part *)first)->key);
}

static void add_children(struct folder *folder, uint32_t parent)
{
    const struct flame_node *nodes = folder->flame->nodes.items;
    size_t start = folder->waiting.count;
    for (uint32_t id = nodes[parent].first_child; id != 0; id = nodes[id].next_sibling) {
        if (has_line(&nodes[id]))
            add_line(folder, &nodes[id]);
        if (nodes[id].first_child != 0)
            add_lines_below(folder, id);
    }
    if (folder->waiting.count > start)
        vec_sort(folder->waiting.items + start, folder->waiting.count - start, sizeof(struct part),
                 compare_parts_falling);
}

static void write_lines(struct folder *folder, FILE *out)
{
    add_children(folder, 0);
    while (folder->waiting.count > 0) {
        struct part part = folder->waiting.items[--folder->waiting.count];
        folder->path.size = part.path_size;
        buffer_add_text(&folder->path, part.key);
        free(part.key);
        if (part.node == 0)
            fwrite(folder->path.bytes, 1, folder->path.size, out);
        else if (!ferror(out))
            add_children(folder, part.node);
    }
}

bool folded_write(const struct export_request *request, FILE *out, struct error *error)
{
    struct flame flame;
    bool done = flame_build(&flame, request, add_label, error);
    if (done) {
        struct folder folder = {.flame = &flame};
        write_lines(&folder, out);
        VEC_FREE(&folder.waiting);
        buffer_free(&folder.path);
    }
    flame_free(&flame);
    return done;
}
