#include "profile/query/analysis_internal.h"

#include "profile/query/usage.h"

enum {
    SELF_SLACK = 512, /* self weights are cleared this many at a time */
    USUAL_INVERTED_LIMIT = 8 * 1000 * 1000,
    CAP_BYTES_PER_INVERTED_NODE = 4096, /* it then takes some 5% of the cap */
};

_Static_assert(sizeof(struct shape) <= ANALYSIS_STACK_BYTES, "the cap leaves too little room");
_Static_assert(sizeof(struct tree_node) + sizeof(node_id) <= ANALYSIS_PATH_BYTES,
               "the cap leaves too little room");

struct analysis *analysis_new(struct profile *profile)
{
    struct analysis *analysis = xcalloc(1, sizeof *analysis);
    analysis->profile = profile;
    analysis->inverted_limit = USUAL_INVERTED_LIMIT;
    analysis->totals.event = *profile_event(profile, 0);
    trie_reset(&analysis->selector.stack_filter.paths);
    VEC_EXTEND(&analysis->self, 1);
    return analysis;
}

void analysis_free(struct analysis *analysis)
{
    if (!analysis)
        return;
    selector_free(&analysis->selector);
    VEC_FREE(&analysis->self);
    VEC_FREE(&analysis->held_up);
    VEC_FREE(&analysis->shares);
    arena_free(&analysis->thread_names);
    VEC_FREE(&analysis->thread_paths);
    VEC_FREE(&analysis->rows);
    VEC_FREE(&analysis->table_scratch.subtrees);
    VEC_FREE(&analysis->table_scratch.order);
    VEC_FREE(&analysis->tree.nodes);
    VEC_FREE(&analysis->inverted.nodes);
    free(analysis);
}

static void add_to_totals(struct totals *totals, struct amount amount, uint8_t traits)
{
    totals->weight += amount.weight;
    totals->samples += amount.count;
    totals->cut_weight += traits & TRAIT_TRUNCATED ? amount.weight : 0;
    if (traits & TRAIT_TRUNCATED)
        totals->truncated += amount.count;
    else if (!(traits & TRAIT_HAS_USER_FRAMES))
        totals->kernel_only += amount.count;
    if (traits & TRAIT_ENDS_UNNAMED)
        totals->unnamed += amount.count;
    if (traits & TRAIT_ENDS_IN_KERNEL)
        totals->kernel_weight += amount.weight;
}

/* Before any filter. */
struct cpu_seen {
    uint64_t weight;
    bool has_unreached;
};

/* Until the threads are sorted, a thread path's share is a thread id. */
static struct cpu_seen gather(struct analysis *analysis, struct amount *of_thread)
{
    struct sample_selector *selector = &analysis->selector;
    const struct cell_table *table = &analysis->profile->detail.cells;
    bool by_thread = analysis->thread_roots || (analysis->group & GROUP_BY_THREADS);
    struct cpu_seen seen = {0};
    for (cell_id id = 0; id < table->cells.count; id++) {
        const struct cell *cell = &table->cells.items[id];
        struct amount amount = selector_amount(selector, id);
        if (amount_is_zero(amount) || !selector_has_event(selector, cell))
            continue;
        analysis->totals.unfiltered += amount.weight;
        const struct event_record *event = &analysis->profile->events.items[cell->event].record;
        /* Only MARKER_NOT_SAMPLED has CPU time without samples. */
        bool is_unreached =
            event->kind == EVENT_CPU && (event->flags & EVENT_HAS_COUNTS) && amount.count == 0;
        seen.weight += event->kind == EVENT_CPU ? amount.weight : 0;
        seen.has_unreached |= is_unreached;
        struct shape shape = selector_shape(selector, cell);
        if (shape.traits & TRAIT_DROPPED)
            continue;
        add_to_totals(&analysis->totals, amount, shape.traits);
        analysis->totals.lacks_script += shape.lacks_script ? amount.count : 0;
        analysis->totals.unreached += is_unreached ? amount.weight : 0;
        analysis->totals.wait_weight += event->kind == EVENT_WAIT ? amount.weight : 0;
        if (shape.node >= analysis->self.count)
            VEC_EXTEND(&analysis->self, (size_t)shape.node + SELF_SLACK);
        amount_add(&analysis->self.items[shape.node], amount);
        if (event->kind == EVENT_WAIT && selector_idleness(selector, cell) == IDLE_NO) {
            VEC_EXTEND(&analysis->held_up, (size_t)shape.node + 1);
            analysis->held_up.items[shape.node] += amount.weight;
        }
        amount_add(&of_thread[cell->thread], amount);
        if (by_thread)
            VEC_PUSH(&analysis->thread_paths,
                     (struct thread_path){cell->thread, shape.node, amount});
    }
    VEC_EXTEND(&analysis->self, selector->stack_filter.paths.nodes.count);
    analysis->self.count = selector->stack_filter.paths.nodes.count;
    return seen;
}

static int compare_shares(const void *first, const void *second)
{
    const struct thread_share *a = first;
    const struct thread_share *b = second;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight)
                                  : COMPARE(a->thread.id, b->thread.id);
}

/* The names are copied because the memory cap may drop the profile's at any record. */
static void list_threads(struct analysis *analysis, const struct amount *of_thread, size_t count)
{
    for (thread_id id = 0; id < count; id++) {
        if (amount_is_zero(of_thread[id]))
            continue;
        struct thread_record thread = *profile_thread(analysis->profile, id);
        thread.name = arena_strdup(&analysis->thread_names, thread.name);
        thread.process = arena_strdup(&analysis->thread_names, thread.process);
        thread.command = arena_strdup(&analysis->thread_names, thread.command);
        VEC_PUSH(&analysis->shares,
                 (struct thread_share){thread, of_thread[id].weight, of_thread[id].count});
    }
    VEC_SORT(&analysis->shares, compare_shares);
}

/* A counting sort, which keeps each thread's paths in the order that is kind to the cache. */
static void sort_thread_paths(struct analysis *analysis, size_t thread_count)
{
    size_t count = analysis->thread_paths.count;
    if (count == 0)
        return;
    struct run {
        uint32_t share;
        size_t at;
    } *runs = xcalloc(thread_count, sizeof *runs);
    VEC_EACH (path, &analysis->thread_paths)
        runs[path->share].at++;
    size_t start = 0;
    for (uint32_t share = 0; share < analysis->shares.count; share++) {
        struct run *run = &runs[analysis->shares.items[share].thread.id];
        size_t length = run->at;
        *run = (struct run){share, start};
        start += length;
    }
    struct thread_path *sorted = xreallocarray(NULL, count, sizeof *sorted);
    VEC_EACH (path, &analysis->thread_paths) {
        struct run *run = &runs[path->share];
        sorted[run->at++] = (struct thread_path){run->share, path->node, path->amount};
    }
    free(analysis->thread_paths.items);
    analysis->thread_paths.items = sorted;
    analysis->thread_paths.capacity = count;
    free(runs);
}

static uint64_t unsampled_time(const struct analysis *analysis, struct cpu_seen seen)
{
    const struct sample_selector *selector = &analysis->selector;
    if (profile_event(analysis->profile, selector->parts[0])->kind != EVENT_CPU)
        return 0;
    if (seen.has_unreached)
        return analysis->totals.unreached;
    struct reading usage = series_sum(&analysis->profile->usage, selector->bounds);
    uint64_t counted = usage.values[USAGE_USER] + usage.values[USAGE_KERNEL];
    return counted > seen.weight ? counted - seen.weight : 0;
}

/* Fresh memory is slow, so it is kept for the next answer; under a cap, only for parts in use. */
static void release_unused_parts(struct analysis *analysis)
{
    if (!analysis->has_rows) {
        VEC_FREE(&analysis->table_scratch.subtrees);
        VEC_FREE(&analysis->table_scratch.order);
    }
    if (analysis->tree.nodes.count == 0)
        VEC_FREE(&analysis->tree.nodes);
    if (analysis->inverted.nodes.count == 0)
        VEC_FREE(&analysis->inverted.nodes);
}

static void forget_answer(struct analysis *analysis)
{
    if (analysis->profile->cap.bytes > 0)
        release_unused_parts(analysis);
    analysis->self.count = analysis->shares.count = analysis->thread_paths.count = 0;
    analysis->tree.nodes.count = analysis->inverted.nodes.count = analysis->held_up.count = 0;
    analysis->has_rows = false;
    arena_free(&analysis->thread_names);
}

void analysis_update(struct analysis *analysis, const struct query *query)
{
    struct profile *profile = analysis->profile;
    struct sample_selector *selector = &analysis->selector;
    forget_answer(analysis);
    analysis->group = query_group(query);
    analysis->thread_roots = query->thread_roots;
    analysis->charges_waiters = query->charges_waiters;
    selector_aim(selector, profile, query, analysis->group & GROUP_LINE ? BY_LINE : BY_FUNCTION);
    selector_select(selector);
    const struct event_record *event = profile_event(profile, selector->event);
    analysis->totals = (struct totals){
        .event = *event,
        .range = selector->range,
        .lost = selector->event ? model_lost(profile, selector->event, selector->bounds) : 0,
        .inferred = event->flags & EVENT_IS_GRAPH,
    };
    analysis->has_exact_graph = analysis->totals.inferred && query_is_plain(query);

    size_t thread_count = profile->detail.threads.threads.count + 1;
    struct amount *of_thread = xcalloc(thread_count, sizeof *of_thread);
    analysis->totals.unsampled = unsampled_time(analysis, gather(analysis, of_thread));
    list_threads(analysis, of_thread, thread_count);
    sort_thread_paths(analysis, thread_count);
    free(of_thread);
}

const struct totals *analysis_totals(struct analysis *analysis)
{
    return &analysis->totals;
}

struct table analysis_table(struct analysis *analysis)
{
    if (!analysis->has_rows)
        table_build(analysis, analysis->group, &analysis->rows);
    analysis->has_rows = true;
    return (struct table){analysis->rows.items, analysis->rows.count};
}

void analysis_limit_inverted_tree(struct analysis *analysis, size_t nodes)
{
    size_t cap = analysis->profile->cap.bytes;
    analysis->inverted_limit = cap > 0 ? MIN(nodes, cap / CAP_BYTES_PER_INVERTED_NODE) : nodes;
}

struct profile *analysis_profile(const struct analysis *analysis)
{
    return analysis->profile;
}

const struct thread_share *analysis_threads(struct analysis *analysis, size_t *count)
{
    *count = analysis->shares.count;
    return analysis->shares.items;
}

enum answer {
    NOT_ASKED,
    NO,
    YES,
};

struct cost tree_matched(struct tree tree, function_matcher *matches, void *context)
{
    struct cost cost = {0};
    VEC(uint8_t) answers = {0};
    bool *is_covered = xcalloc(tree.count, sizeof *is_covered);
    for (node_id id = 1; id < tree.count; id++) {
        const struct tree_node *node = &tree.nodes[id];
        VEC_EXTEND(&answers, (size_t)node->function + 1);
        if (answers.items[node->function] == NOT_ASKED)
            answers.items[node->function] = matches(context, node->function) ? YES : NO;
        is_covered[id] = is_covered[node->parent];
        if (answers.items[node->function] == NO)
            continue;
        cost.self += node->cost.self;
        cost.self_samples += node->cost.self_samples;
        if (!is_covered[id]) {
            cost.total += node->cost.total;
            cost.total_samples += node->cost.total_samples;
        }
        is_covered[id] = true;
    }
    free(is_covered);
    VEC_FREE(&answers);
    return cost;
}

/* Copies of paths, for the tables and trees that tell threads apart. */

struct graft {
    uint32_t round;
    uint32_t copy;
};

void paths_add(struct weighted_paths *paths, uint32_t node, struct amount amount)
{
    VEC_EXTEND(&paths->self, paths->trie.nodes.count);
    amount_add(&paths->self.items[node], amount);
}

void paths_free(struct weighted_paths *paths)
{
    trie_free(&paths->trie);
    VEC_FREE(&paths->self);
}

void grafter_start(struct grafter *grafter, uint32_t root)
{
    VEC_EXTEND(&grafter->grafts, grafter->stack_filter->paths.nodes.count);
    grafter->grafts.items[0] = (struct graft){++grafter->round, root};
}

void grafter_add(struct grafter *grafter, uint32_t node, struct amount amount)
{
    const struct trie_node *nodes = grafter->stack_filter->paths.nodes.items;
    struct graft *grafts = grafter->grafts.items;
    for (; grafts[node].round != grafter->round; node = nodes[node].parent)
        VEC_PUSH(&grafter->pending, node);
    uint32_t copy = grafts[node].copy;
    while (grafter->pending.count > 0) {
        node = grafter->pending.items[--grafter->pending.count];
        uint32_t label = nodes[node].label;
        if (!grafter->keeps_sites)
            label = stack_filter_site(grafter->stack_filter, label).label;
        copy = trie_child(&grafter->into->trie, copy, label);
        grafts[node] = (struct graft){grafter->round, copy};
    }
    paths_add(grafter->into, copy, amount);
}

void grafter_free(struct grafter *grafter)
{
    VEC_FREE(&grafter->grafts);
    VEC_FREE(&grafter->pending);
}
