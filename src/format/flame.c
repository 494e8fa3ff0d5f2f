#include "format/flame.h"

#include "base/text.h"
#include "format/measure.h"

#include <math.h>

struct builder {
    struct flame *flame;
    const struct export_request *request;
    flame_labeller *label;
    struct buffer text;
    struct map children; /* (parent, label) to node */
};

/* One profile on its way into the flame. */
struct source {
    struct profile *profile;
    struct analysis *analysis;
    struct measure measure;
    long double scale;
    struct map labels; /* (function, flags) to label */
};

static uint32_t label_of(struct builder *builder, struct source *source,
                         const struct tree_node *node)
{
    uint32_t id = map_get(&source->labels, node->function, node->flags);
    if (id != 0)
        return id;
    struct flame *flame = builder->flame;
    const struct function *function = profile_function(source->profile, node->function);
    builder->text.size = 0;
    builder->label(&builder->text, function->name, node->flags);
    id = intern_add(&flame->texts, buffer_text(&builder->text), builder->text.size);
    struct flame_label label = {intern_text(&flame->texts, id), function->module, node->flags};
    if (id == flame->labels.count)
        VEC_PUSH(&flame->labels, label);
    else if (!text_equal(flame->labels.items[id].module, function->module))
        flame->labels.items[id].module = "";
    map_put(&source->labels, node->function, node->flags, id);
    return id;
}

static uint32_t child_of(struct builder *builder, uint32_t parent, uint32_t label)
{
    struct flame *flame = builder->flame;
    uint32_t id = map_get(&builder->children, parent, label);
    if (id == 0) {
        id = (uint32_t)flame->nodes.count;
        struct flame_node child = {.parent = parent,
                                   .next_sibling = flame->nodes.items[parent].first_child,
                                   .label = label};
        VEC_PUSH(&flame->nodes, child);
        flame->nodes.items[parent].first_child = id;
        map_put(&builder->children, parent, label, id);
    }
    return id;
}

static void add_source(struct builder *builder, struct source *source, enum flame_side side)
{
    struct tree tree = builder->request->inverted ? analysis_inverted_tree(source->analysis)
                                                  : analysis_tree(source->analysis);
    uint32_t *merged = xcalloc(tree.count, sizeof *merged);
    uint64_t *own = xcalloc(tree.count, sizeof *own);
    /* What ends at a node is what its children leave, in an inverted tree as in the other. */
    for (size_t i = 0; i < tree.count; i++) {
        const struct tree_node *node = &tree.nodes[i];
        own[i] = measure_of(&source->measure, node->cost.total, node->cost.total_samples);
        if (i == 0)
            continue;
        own[node->parent] -= own[i];
        merged[i] = child_of(builder, merged[node->parent], label_of(builder, source, node));
    }
    for (size_t i = 0; i < tree.count; i++) {
        struct flame_cost *cost = &builder->flame->nodes.items[merged[i]].cost[side];
        cost->self += source->scale == 1 ? own[i] : (uint64_t)roundl(own[i] * source->scale);
        cost->samples += tree.nodes[i].cost.total_samples;
    }
    free(merged);
    free(own);
}

static void sum_totals(struct flame *flame)
{
    for (size_t i = flame->nodes.count; i-- > 0;) {
        struct flame_node *node = &flame->nodes.items[i];
        for (int side = 0; side < FLAME_SIDES; side++) {
            node->cost[side].total += node->cost[side].self;
            if (i > 0)
                flame->nodes.items[node->parent].cost[side].total += node->cost[side].total;
        }
    }
}

static bool open_source(struct source *source, const struct export_request *request,
                        struct profile *profile, struct query query, struct error *error)
{
    *source = (struct source){.profile = profile, .scale = 1};
    if (!measure_choose(&source->measure, profile, &query, request->weigh_by_samples, error))
        return false;
    query.thread_roots = true;
    source->analysis = analysis_new(profile);
    analysis_update(source->analysis, &query);
    return true;
}

static long double duration_of(const struct source *source)
{
    struct time_range range = analysis_totals(source->analysis)->range;
    return range.to > range.from ? (long double)(range.to - range.from) : 0;
}

/* Brings both sides to the same decimals and, for rates, the baseline to the other's duration. */
static bool align_sources(struct builder *builder, struct source *sources, struct error *error)
{
    struct source *now = &sources[FLAME_NOW];
    struct source *before = &sources[FLAME_BEFORE];
    if (!text_equal(now->measure.unit, before->measure.unit))
        return FAIL(error,
                    "one profile is in %s and the other in %s; choose a common event with --event",
                    before->measure.unit, now->measure.unit);
    uint32_t decimals = MAX(now->measure.decimals, before->measure.decimals);
    builder->flame->decimals = decimals;
    if (builder->request->per_second && duration_of(now) > 0 && duration_of(before) > 0)
        before->scale = duration_of(now) / duration_of(before);
    for (struct source *source = sources; source < sources + FLAME_SIDES; source++) {
        const struct totals *totals = analysis_totals(source->analysis);
        source->scale *= powl(10, decimals - source->measure.decimals);
        uint64_t total = measure_of(&source->measure, totals->weight, totals->samples);
        if (source->scale != 1 && total * source->scale > INT64_MAX)
            return FAIL(error, "the weights overflow on a common scale; compare smaller profiles");
    }
    return true;
}

static bool open_sources(struct builder *builder, struct source *sources, struct error *error)
{
    const struct export_request *request = builder->request;
    if (!open_source(&sources[FLAME_NOW], request, request->profile, request->query, error))
        return false;
    builder->flame->unit = sources[FLAME_NOW].measure.unit;
    builder->flame->decimals = sources[FLAME_NOW].measure.decimals;
    if (!request->baseline)
        return true;
    return open_source(&sources[FLAME_BEFORE], request, request->baseline, request->baseline_query,
                       error) &&
           align_sources(builder, sources, error);
}

bool flame_build(struct flame *flame, const struct export_request *request, flame_labeller *label,
                 struct error *error)
{
    *flame = (struct flame){.compares = request->baseline != NULL};
    VEC_EXTEND(&flame->nodes, 1);
    VEC_PUSH(&flame->labels, (struct flame_label){"", "", FRAME_MARKER});
    struct builder builder = {.flame = flame, .request = request, .label = label};
    struct source sources[FLAME_SIDES] = {0};
    bool done = open_sources(&builder, sources, error);
    for (enum flame_side side = 0; side < FLAME_SIDES; side++) {
        if (done && sources[side].analysis) {
            flame->totals[side] = *analysis_totals(sources[side].analysis);
            add_source(&builder, &sources[side], side);
        }
        analysis_free(sources[side].analysis);
        map_free(&sources[side].labels);
    }
    sum_totals(flame);
    buffer_free(&builder.text);
    map_free(&builder.children);
    return done;
}

void flame_free(struct flame *flame)
{
    VEC_FREE(&flame->nodes);
    VEC_FREE(&flame->labels);
    intern_free(&flame->texts);
}
