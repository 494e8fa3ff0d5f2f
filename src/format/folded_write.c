#include "base/text.h"
#include "base/units.h"
#include "format/flame.h"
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
    bool keeps_weightless;
    const char **names; /* by label */
    struct arena storage;
    VEC(struct part) waiting; /* the next one is last */
    struct buffer path;
};

static const char *suffix_for(uint32_t flags)
{
    if (flags & FRAME_KERNEL)
        return "_[k]";
    if (flags & FRAME_INLINED)
        return "_[i]";
    return flags & FRAME_JIT ? "_[j]" : "";
}

static void add_label(struct buffer *out, const char *name, uint32_t flags)
{
    text_add_safe(out, *name ? name : "[unknown]");
    for (size_t i = 0; i < out->size; i++)
        if (out->bytes[i] == ';')
            out->bytes[i] = ':';
    buffer_add_text(out, suffix_for(flags));
}

/* At the end of a line, "worker 7" would read as the first weight of a differential file. */
static const char *without_trailing_number(struct arena *storage, const char *label)
{
    const char *space = strrchr(label, ' ');
    if (!space || !isdigit((unsigned char)space[1]) || space[1 + strspn(space + 1, "0123456789.")])
        return label;
    char *copy = arena_strdup(storage, label);
    copy[space - label] = '_';
    return copy;
}

/* At the start of a line, "# " would read as a comment. */
static const char *without_comment_mark(struct arena *storage, const char *label)
{
    if (!text_starts_with(label, "# ") && !text_equal(label, "#"))
        return label;
    char *copy = arena_strdup(storage, label);
    copy[0] = '_';
    return copy;
}

static bool has_line(const struct folder *folder, const struct flame_node *node)
{
    return node->cost[FLAME_NOW].self > 0 || node->cost[FLAME_BEFORE].self > 0 ||
           (folder->keeps_weightless && node->label != 0 && node->first_child == 0);
}

/* A label that must change in one place changes in all, so that a function keeps one name. */
static void choose_names(struct folder *folder)
{
    const struct flame *flame = folder->flame;
    folder->names = xcalloc(flame->labels.count, sizeof *folder->names);
    folder->names[0] = MARKER_NO_STACK;
    for (size_t i = 1; i < flame->labels.count; i++)
        folder->names[i] = flame->labels.items[i].text;
    VEC_EACH (node, &flame->nodes) {
        const char **name = &folder->names[node->label];
        if (has_line(folder, node))
            *name = without_trailing_number(&folder->storage, *name);
        if (node->parent == 0)
            *name = without_comment_mark(&folder->storage, *name);
    }
}

static void add_line(struct folder *folder, uint32_t id)
{
    const struct flame *flame = folder->flame;
    const struct flame_node *node = &flame->nodes.items[id];
    struct buffer key = {0};
    buffer_add_text(&key, folder->names[node->label]);
    for (int side = flame->compares ? FLAME_BEFORE : FLAME_NOW; side >= 0; side--) {
        buffer_add_char(&key, ' ');
        buffer_add_text(&key, units_decimal(node->cost[side].self, flame->decimals).text);
    }
    buffer_add_char(&key, '\n');
    struct part line = {.path_size = folder->path.size, .key = buffer_text(&key)};
    VEC_PUSH(&folder->waiting, line);
}

static int compare_parts_falling(const void *first, const void *second)
{
    return strcmp(((const struct part *)second)->key, ((const struct part *)first)->key);
}

static void add_children(struct folder *folder, uint32_t parent)
{
    const struct flame_node *nodes = folder->flame->nodes.items;
    size_t start = folder->waiting.count;
    if (parent == 0 && has_line(folder, &nodes[0]))
        add_line(folder, 0);
    for (uint32_t id = nodes[parent].first_child; id != 0; id = nodes[id].next_sibling) {
        if (has_line(folder, &nodes[id]))
            add_line(folder, id);
        if (nodes[id].first_child == 0)
            continue;
        struct part below = {.node = id,
                             .path_size = folder->path.size,
                             .key = xasprintf("%s;", folder->names[nodes[id].label])};
        VEC_PUSH(&folder->waiting, below);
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
        struct folder folder = {.flame = &flame, .keeps_weightless = !request->weigh_by_samples};
        choose_names(&folder);
        write_lines(&folder, out);
        free((void *)folder.names);
        arena_free(&folder.storage);
        VEC_FREE(&folder.waiting);
        buffer_free(&folder.path);
    }
    flame_free(&flame);
    return done;
}
