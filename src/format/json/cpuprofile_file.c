#include "format/json/cpuprofile_file.h"

#include "format/io/decimal.h"
#include "format/io/json_reader.h"
#include "format/reading.h"

enum role {
    NODES = JSON_ROLE_FIRST,
    NODE,
    CALL_FRAME,
    CHILDREN,
    SAMPLES,
    DELTAS,
    TIMESTAMPS,
};

static const struct json_rule rules[] = {
    {NODES, NULL, NODE},
    {NODE, "callFrame", CALL_FRAME},
    {NODE, "children", CHILDREN},
    {CHILDREN, NULL, NODE},
    {JSON_ROLE_TOP, "nodes", NODES},
    {JSON_ROLE_TOP, "head", NODE},
    {JSON_ROLE_TOP, "samples", SAMPLES},
    {JSON_ROLE_TOP, "timeDeltas", DELTAS},
    {JSON_ROLE_TOP, "timestamps", TIMESTAMPS},
    {JSON_ROLE_TOP, "profile", JSON_ROLE_TOP}, /* the inspector's reply, saved as it came */
};

/* A node names another by an id that may not have been read yet. */
struct link {
    uint32_t node;
    uint32_t other_id;
    bool is_parent; /* the other is its parent, else its child */
};

struct loader {
    struct json_handler handler;
    struct cpuprofile_file *file;
    VEC(uint32_t) open_nodes;
    VEC(struct link) links;
    struct map nodes_by_id;
    bool has_deltas;
    bool has_functions;
    bool has_counts; /* a list of samples, even an empty one, or hit counts */
};

bool cpuprofile_fail(struct error *error, const char *how)
{
    return FAIL(error, "the .cpuprofile is not valid: %s; save it again", how);
}

static bool on_enter(struct json_handler *handler, int role, struct error *error)
{
    struct loader *loader = CONTAINER_OF(handler, struct loader, handler);
    loader->has_counts |= role == SAMPLES;
    if (role == NODE) {
        uint32_t parent = loader->open_nodes.count > 0 ? VEC_LAST(&loader->open_nodes) : 0;
        VEC_PUSH(&loader->file->nodes, (struct cpuprofile_node){"", "", .parent = parent});
        VEC_PUSH(&loader->open_nodes, (uint32_t)loader->file->nodes.count);
    } else if (role == DELTAS || role == TIMESTAMPS) {
        loader->file->times.count = 0;
        loader->has_deltas = role == DELTAS;
    }
    return reading_check_entries(loader->file->nodes.count, "nodes", error);
}

static bool on_leave(struct json_handler *handler, int role, struct error *error)
{
    (void)error;
    CONTAINER_OF(handler, struct loader, handler)->open_nodes.count -= role == NODE;
    return true;
}

static bool parse_microseconds(struct span text, int64_t *nanoseconds)
{
    bool negative = span_drop_prefix(&text, "-");
    struct decimal value;
    if (!decimal_parse(text, 3, &value) || value.whole >= INT64_MAX / 2)
        return false;
    int64_t size = (int64_t)decimal_scaled(value, 0);
    *nanoseconds = negative ? -size : size;
    return true;
}

/* A call frame counts lines and columns from 0, and the older tree from 1. */
static void read_position(const struct json_value *value, uint32_t *position)
{
    if (json_to_index(value, INT32_MAX, position))
        *position += value->parent == CALL_FRAME;
}

static bool read_node_field(struct loader *loader, const struct json_value *value,
                            struct error *error)
{
    uint32_t position = VEC_LAST(&loader->open_nodes);
    struct cpuprofile_node *node = &loader->file->nodes.items[position - 1];
    uint32_t number = 0;
    bool is_number = json_to_index(value, UINT32_MAX, &number);
    loader->has_functions |= span_is(value->key, "functionName");
    loader->has_counts |= span_is(value->key, "hitCount");
    if (span_is(value->key, "functionName"))
        return json_to_name(value, &loader->file->texts, &node->name, error);
    if (span_is(value->key, "url"))
        return json_to_name(value, &loader->file->texts, &node->url, error);
    if (span_is(value->key, "lineNumber"))
        read_position(value, &node->line);
    else if (span_is(value->key, "columnNumber"))
        read_position(value, &node->column);
    else if (span_is(value->key, "hitCount"))
        node->hits = number;
    else if (is_number && span_is(value->key, "id"))
        map_put(&loader->nodes_by_id, number, 0, position);
    else if (is_number && (value->parent == CHILDREN || span_is(value->key, "parent")))
        VEC_PUSH(&loader->links, (struct link){position, number, value->parent != CHILDREN});
    return true;
}

static bool on_value(struct json_handler *handler, const struct json_value *value,
                     struct error *error)
{
    struct loader *loader = CONTAINER_OF(handler, struct loader, handler);
    struct cpuprofile_file *file = loader->file;
    uint32_t id;
    int64_t time;
    if (value->parent == SAMPLES) {
        if (!json_to_index(value, UINT32_MAX, &id))
            return cpuprofile_fail(error, "a sample is not the id of a node");
        VEC_PUSH(&file->samples, id);
    } else if (value->parent == DELTAS || value->parent == TIMESTAMPS) {
        if (!parse_microseconds(value->text, &time))
            return cpuprofile_fail(error, "a time is too large or not a number");
        VEC_PUSH(&file->times, time);
    } else if (value->parent == JSON_ROLE_TOP && span_is(value->key, "startTime")) {
        parse_microseconds(value->text, &file->start);
    } else if (value->parent == NODE || value->parent == CALL_FRAME || value->parent == CHILDREN) {
        return read_node_field(loader, value, error);
    }
    return true;
}

static bool resolve_ids(const struct loader *loader, struct error *error)
{
    struct cpuprofile_file *file = loader->file;
    if (file->nodes.count == 0)
        return cpuprofile_fail(error, "it has no nodes");
    if (!loader->has_functions)
        return cpuprofile_fail(error, "its nodes name no functions");
    if (!loader->has_counts)
        return cpuprofile_fail(error, "it has neither samples nor hit counts");
    VEC_EACH (link, &loader->links) {
        uint32_t other = map_get(&loader->nodes_by_id, link->other_id, 0);
        if (link->is_parent)
            file->nodes.items[link->node - 1].parent = other;
        else if (other != 0)
            file->nodes.items[other - 1].parent = link->node;
    }
    VEC_EACH (sample, &file->samples) {
        *sample = map_get(&loader->nodes_by_id, *sample, 0);
        if (*sample == 0)
            return cpuprofile_fail(error, "a sample refers to a node that is missing");
    }
    return true;
}

static bool resolve_times(const struct loader *loader, struct error *error)
{
    struct cpuprofile_file *file = loader->file;
    if (file->times.count < file->samples.count)
        file->times.count = 0;
    /* Beside timestamps, the start is in whole seconds, which is too coarse to use. */
    if (!loader->has_deltas && file->times.count > 0)
        file->start = file->times.items[0];
    int64_t now = file->start;
    for (size_t i = 0; loader->has_deltas && i < file->times.count; i++) {
        now += file->times.items[i];
        if (now >= INT64_MAX / 2 || now <= INT64_MIN / 2)
            return cpuprofile_fail(error, "its times overflow");
        file->times.items[i] = now;
    }
    return true;
}

static size_t bytes_held(const struct json_handler *handler)
{
    const struct loader *loader = CONTAINER_OF(handler, struct loader, handler);
    const struct cpuprofile_file *file = loader->file;
    return file->nodes.count * sizeof *file->nodes.items +
           file->samples.count * sizeof *file->samples.items +
           file->times.count * sizeof *file->times.items +
           loader->links.count * sizeof *loader->links.items + map_bytes(&loader->nodes_by_id) +
           intern_bytes(&file->texts);
}

bool cpuprofile_file_load(struct cpuprofile_file *file, struct input *input,
                          struct emitter *emitter, struct error *error)
{
    struct loader loader = {
        .handler = {rules, COUNT_OF(rules), on_enter, on_leave, on_value, bytes_held},
        .file = file};
    bool done = json_read(input, &loader.handler, emitter, error) && resolve_ids(&loader, error) &&
                resolve_times(&loader, error);
    VEC_FREE(&loader.open_nodes);
    VEC_FREE(&loader.links);
    map_free(&loader.nodes_by_id);
    return done;
}

void cpuprofile_file_free(struct cpuprofile_file *file)
{
    VEC_FREE(&file->nodes);
    VEC_FREE(&file->samples);
    VEC_FREE(&file->times);
    intern_free(&file->texts);
}
