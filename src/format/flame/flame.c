#include "format/flame/flame.h"

#include "base/text.h"
#include "format/measure.h"
#include "profile/query/compare.h"
#include "profile/query/owners.h"

struct builder {
    struct flame *flame;
    const struct export_request *request;
    struct analysis *now;
    flame_labeller *label;
    struct buffer text;
    struct map labels; /* (function, flags) to label */
};

static uint32_t label_of(void *context, const struct tree_node *node)
{
    struct builder *builder = context;
    uint32_t id = map_get(&builder->labels, node->function, node->flags);
    if (id != 0)
        return id;
    struct flame *flame = builder->flame;
    const struct function *function = profile_function(builder->request->profile, node->function);
    builder->text.size = 0;
    const char *name = namesakes_name(&flame->namesakes, function);
    builder->label(&builder->text, name, function, node->flags);
    id = intern_add(&flame->texts, buffer_text(&builder->text), builder->text.size);
    struct flame_label label = {intern_text(&flame->texts, id), name, function->module,
                                node->flags};
    if (node->cost.total > 0)
        label.origin = analysis_origin(builder->now, node->function);
    if (id == flame->labels.count)
        VEC_PUSH(&flame->labels, label);
    else if (!text_equal(flame->labels.items[id].module, function->module))
        flame->labels.items[id].module = "";
    map_put(&builder->labels, node->function, node->flags, id);
    return id;
}

static void add_cost(const struct flame *flame, struct flame_cost *sum, struct cost cost)
{
    sum->self += flame->counts_samples ? cost.self_samples : cost.self;
    sum->total += flame->counts_samples ? cost.total_samples : cost.total;
    sum->samples += cost.total_samples;
}

static void add_change(const struct flame *flame, struct flame_node *node,
                       const struct cost_change *change)
{
    const struct change *self = &change->self;
    const struct change *total = &change->total;
    add_cost(flame, &node->cost[FLAME_NOW],
             (struct cost){self->after, total->after, self->after_samples, total->after_samples});
    add_cost(
        flame, &node->cost[FLAME_BEFORE],
        (struct cost){self->before, total->before, self->before_samples, total->before_samples});
    node->changed |= total->significance != CHANGE_NOISE;
}

/* `changes` is NULL unless two profiles are compared. */
static void add_tree(struct builder *builder, struct tree tree, const struct cost_change *changes)
{
    struct flame *flame = builder->flame;
    struct trie paths = {0};
    trie_reset(&paths);
    node_id *merged = tree_merge(&paths, tree, label_of, builder);
    VEC_EXTEND(&flame->nodes, paths.nodes.count);
    for (uint32_t id = 1; id < paths.nodes.count; id++) {
        const struct trie_node *path = &paths.nodes.items[id];
        uint32_t *first = &flame->nodes.items[path->parent].first_child;
        flame->nodes.items[id] = (struct flame_node){
            .parent = path->parent, .next_sibling = *first, .label = path->label};
        *first = id;
    }
    trie_free(&paths);
    for (size_t i = 0; i < tree.count; i++) {
        struct flame_node *node = &flame->nodes.items[merged[i]];
        if (changes)
            add_change(flame, node, &changes[i]);
        else
            add_cost(flame, &node->cost[FLAME_NOW], tree.nodes[i].cost);
    }
    free(merged);
}

/* In an inverted tree, the weight that ends at a node is what its children leave of it. */
static void derive_self_costs(struct flame *flame)
{
    for (size_t i = 0; i < flame->nodes.count; i++) {
        struct flame_node *node = &flame->nodes.items[i];
        for (int side = 0; side < FLAME_SIDES; side++) {
            uint64_t *parent_self = &flame->nodes.items[node->parent].cost[side].self;
            if (i > 0)
                *parent_self -= MIN(*parent_self, node->cost[side].total);
            node->cost[side].self = node->cost[side].total;
        }
    }
}

static struct flame_change function_change(const struct flame *flame,
                                           const struct cost_change *costs)
{
    bool is_self = costs->total.significance != CHANGE_SIGNIFICANT &&
                   costs->self.significance == CHANGE_SIGNIFICANT;
    const struct change *change = is_self ? &costs->self : &costs->total;
    return (struct flame_change){
        .cost[FLAME_NOW] = flame->counts_samples ? change->after_samples : change->after,
        .cost[FLAME_BEFORE] = flame->counts_samples ? change->before_samples : change->before,
        .is_clear = change->significance == CHANGE_SIGNIFICANT,
        .is_self = is_self,
    };
}

/* A change that is spread over many stacks is noise in each, and shows only in their sum. */
static void add_function_changes(struct flame *flame, struct compared_table compared)
{
    struct intern names = {0};
    struct map rows = {0}; /* (name, whether in the kernel) to a row, plus one */
    for (uint32_t i = 0; i < compared.table.count; i++) {
        const struct table_row *row = &compared.table.rows[i];
        map_put(&rows, (uintptr_t)intern_string(&names, row->name), row->flags & FRAME_KERNEL,
                i + 1);
    }
    for (size_t id = 1; id < flame->labels.count; id++) {
        struct flame_label *label = &flame->labels.items[id];
        uint32_t row = map_get(&rows, (uintptr_t)intern_string(&names, label->name),
                               label->flags & FRAME_KERNEL);
        if (row != 0 && !(label->flags & FRAME_THREAD))
            label->change = function_change(flame, &compared.changes[row - 1]);
    }
    map_free(&rows);
    intern_free(&names);
}

static void analyse(struct analysis *analysis, struct query query, bool thread_roots)
{
    query.thread_roots = thread_roots;
    query.group = GROUP_FUNCTION;
    analysis_update(analysis, &query);
}

static void add_thread_names(struct intern *names, struct analysis *analysis)
{
    size_t count;
    const struct thread_share *threads = analysis_threads(analysis, &count);
    for (size_t i = 0; i < count; i++)
        if (*threads[i].thread.name)
            intern_string(names, threads[i].thread.name);
}

/* Threads are named after their binary, or numbered, and then no stack would match under them. */
static bool threads_were_renamed(struct analysis *before, struct analysis *now)
{
    struct intern names = {0};
    add_thread_names(&names, before);
    uint32_t known = intern_count(&names);
    add_thread_names(&names, now);
    bool renamed = known > 0 && intern_count(&names) > known;
    intern_free(&names);
    return renamed;
}

static bool add_comparison(struct builder *builder, struct analysis *now, struct error *error)
{
    const struct export_request *request = builder->request;
    struct flame *flame = builder->flame;
    struct measure measure;
    if (!measure_choose(&measure, request->baseline, &request->baseline_query,
                        request->weigh_by_samples, error))
        return false;
    if (measure.counts_samples != flame->counts_samples)
        return FAIL(error, "only one profile has sample counts; leave out --weight samples");
    struct analysis *before = analysis_new(request->baseline);
    analyse(before, request->baseline_query, true);
    if (threads_were_renamed(before, now)) {
        analyse(before, request->baseline_query, false);
        analyse(now, request->query, false);
    }
    struct comparison *comparison = comparison_new(before, now, request->per_second, error);
    bool done = comparison != NULL;
    if (done) {
        struct compared_tree compared = comparison_tree(comparison, request->inverted);
        add_tree(builder, compared.tree, compared.changes);
        add_function_changes(flame, comparison_table(comparison));
        if (!flame->counts_samples) {
            flame->scale.decimals = comparison_totals(comparison)->event.decimals;
            flame->per_second = request->per_second;
        }
    }
    comparison_free(comparison);
    analysis_free(before);
    return done;
}

bool flame_build(struct flame *flame, const struct export_request *request, flame_labeller *label,
                 struct error *error)
{
    *flame = (struct flame){.compares = request->baseline != NULL, .inverted = request->inverted};
    struct measure measure;
    if (!measure_choose(&measure, request->profile, &request->query, request->weigh_by_samples,
                        error))
        return false;
    flame->scale = measure.scale;
    flame->counts_samples = measure.counts_samples;
    VEC_EXTEND(&flame->nodes, 1);
    VEC_PUSH(&flame->labels, (struct flame_label){"", "all", "", FRAME_MARKER});

    struct analysis *now = analysis_new(request->profile);
    struct builder builder = {.flame = flame, .request = request, .now = now, .label = label};
    analyse(now, request->query, true);
    flame->totals = *analysis_totals(now);
    namesakes_find(&flame->namesakes, request->profile,
                   flame->compares ? request->baseline : request->profile);
    bool done = true;
    if (flame->compares)
        done = add_comparison(&builder, now, error);
    else
        add_tree(&builder, request->inverted ? analysis_inverted_tree(now) : analysis_tree(now),
                 NULL);
    if (request->inverted)
        derive_self_costs(flame);
    analysis_free(now);
    buffer_free(&builder.text);
    map_free(&builder.labels);
    return done;
}

void flame_free(struct flame *flame)
{
    VEC_FREE(&flame->nodes);
    VEC_FREE(&flame->labels);
    intern_free(&flame->texts);
    namesakes_free(&flame->namesakes);
}
