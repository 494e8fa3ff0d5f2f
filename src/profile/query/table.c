#include "profile/query/analysis_internal.h"
#include "profile/query/namesakes.h"

/* The row of a label, valid for one group of threads. */
struct label_row {
    uint32_t round;
    uint32_t row;
};

struct subtree {
    uint32_t size; /* in nodes that have weight at or below them */
    uint32_t next; /* the next free place under this node in a depth-first order */
};

struct placed_node {
    uint32_t row;
    uint32_t size;
    uint32_t weighted_node; /* 0 if it has no self weight, which saves fetching that */
};

/* An outermost occurrence of a row, whose subtree is being summed. */
struct open_row {
    uint32_t row;
    uint32_t end; /* the place just past the subtree */
};

/* Apart from the rows, so that the passes over all nodes touch little memory. */
struct row_sum {
    struct amount self;
    struct amount total;
    bool is_open;
};

struct builder {
    struct analysis *analysis;
    uint32_t group;
    struct namesakes *namesakes; /* may be NULL */
    row_vec *rows;
    struct table_row thread_fields; /* of the threads being added */
    uint32_t round;
    VEC(struct label_row) label_rows;
    struct map row_of_key; /* plus 1 */
    VEC(struct row_sum) sums;
    VEC(struct open_row) open_rows;
};

static uint64_t mix_text(uint64_t hash, const char *text)
{
    return hash_pair(hash, hash_bytes(text, strlen(text)));
}

static struct table_row thread_fields(const struct builder *builder,
                                      const struct thread_record *thread)
{
    uint32_t group = builder->group;
    struct table_row row = {.name = "", .module = "", .thread_name = "", .command = "", .file = ""};
    if (group & (GROUP_THREAD | GROUP_THREAD_NAME))
        row.thread_name = thread->name;
    else if (group & (GROUP_PROCESS | GROUP_COMMAND))
        row.thread_name = *thread->process ? thread->process : thread->name;
    row.pid = group & (GROUP_PROCESS | GROUP_THREAD) ? thread->pid : 0;
    row.tid = group & GROUP_THREAD ? thread->tid : 0;
    if (group & GROUP_PROCESS) {
        uint64_t origin = profile_origin(builder->analysis->profile);
        row.command = thread->command;
        row.parent = thread->parent;
        row.started = thread->started - MIN(thread->started, origin);
    }
    if ((group & GROUP_COMMAND) && *thread->command)
        row.thread_name = thread->command;
    bool by_name = (group & (GROUP_THREAD_NAME | GROUP_COMMAND)) || (row.pid == 0 && row.tid == 0);
    row.key = mix_text(hash_pair(row.pid, row.tid), by_name ? row.thread_name : "");
    return row;
}

/* Markers have no module or line, and code may have no line: those rows keep their names. */
static struct table_row describe(const struct builder *builder, struct site site)
{
    const struct profile *profile = builder->analysis->profile;
    const struct function *function = profile_function(profile, label_function(site.label));
    uint32_t group = builder->group;
    struct table_row row = builder->thread_fields;
    if (group & GROUP_LINE) {
        row.file = site.file;
        row.line = site.line;
    }
    if (group & GROUP_MODULE)
        row.module = (group & GROUP_FILE) && *function->file ? function->file : function->module;
    if (group & ~(uint32_t)GROUP_BY_THREADS)
        row.flags = function->flags & FRAME_KERNEL;
    if ((group & GROUP_FUNCTION) || ((group & GROUP_LINE) && site.line == 0) ||
        ((group & GROUP_MODULE) && (function->flags & FRAME_MARKER))) {
        row.function = label_function(site.label);
        row.name =
            builder->namesakes ? namesakes_name(builder->namesakes, function) : function->name;
        row.flags = label_flags(profile, site.label);
    }
    row.key = mix_text(mix_text(mix_text(row.key, row.name), row.module), row.file);
    row.key = hash_pair(row.key, (uint64_t)row.line << 1 | (row.flags & FRAME_KERNEL));
    return row;
}

static uint32_t row_of_site(struct builder *builder, struct site site)
{
    struct table_row row = describe(builder, site);
    size_t at = map_index(&builder->row_of_key, row.key, 0, builder->rows->count);
    if (at == builder->rows->count) {
        VEC_PUSH(builder->rows, row);
        VEC_PUSH(&builder->sums, (struct row_sum){0});
    }
    if (!(row.flags & FRAME_INLINED))
        builder->rows->items[at].flags &= ~(uint32_t)FRAME_INLINED;
    return (uint32_t)at;
}

static uint32_t row_of_label(struct builder *builder, uint32_t label)
{
    VEC_EXTEND(&builder->label_rows, (size_t)label + 1);
    struct label_row *known = &builder->label_rows.items[label];
    if (known->round != builder->round) {
        struct site site = stack_filter_site(&builder->analysis->selector.stack_filter, label);
        *known = (struct label_row){builder->round, row_of_site(builder, site)};
    }
    return known->row;
}

static void measure(struct subtree *subtrees, const struct trie *trie, const struct amount *self)
{
    for (size_t node = trie->nodes.count - 1; node > 0; node--) {
        __builtin_prefetch(&subtrees[trie_parent_behind(trie, node)]);
        if (subtrees[node].size > 0 || !amount_is_zero(self[node]))
            subtrees[trie->nodes.items[node].parent].size += ++subtrees[node].size;
    }
}

/* Afterwards, a subtree's `next` is the place just past its own run. */
static void assign_places(struct subtree *subtrees, const struct trie *trie)
{
    for (size_t node = 1; node < trie->nodes.count; node++) {
        __builtin_prefetch(&subtrees[trie_parent_ahead(trie, node)]);
        struct subtree *parent = &subtrees[trie->nodes.items[node].parent];
        if (subtrees[node].size == 0)
            continue;
        subtrees[node].next = parent->next + 1;
        parent->next += subtrees[node].size;
    }
}

static void close_rows(struct builder *builder, uint32_t place, struct amount passed)
{
    for (; builder->open_rows.count > 0; builder->open_rows.count--) {
        const struct open_row *open = &VEC_LAST(&builder->open_rows);
        if (open->end > place)
            return;
        struct row_sum *sum = &builder->sums.items[open->row];
        amount_add(&sum->total, passed);
        sum->is_open = false;
    }
}

/*
 * In depth-first order a subtree is one run of places, and its total is the self weight passed
 * along that run. A node met while its row is open is recursion, and is counted already.
 */
static void add_costs(struct builder *builder, const struct placed_node *order, uint32_t count,
                      const struct amount *self)
{
    struct amount passed = {0};
    for (uint32_t place = 0; place < count; place++) {
        __builtin_prefetch(&self[order[MIN(place + TRIE_LOOKAHEAD, count - 1)].weighted_node]);
        const struct placed_node *node = &order[place];
        struct row_sum *sum = &builder->sums.items[node->row];
        if (!sum->is_open) {
            sum->total = amount_less(sum->total, passed); /* wraps around until it is closed */
            sum->is_open = true;
            VEC_PUSH(&builder->open_rows, (struct open_row){node->row, place + node->size});
        }
        if (node->weighted_node != 0) {
            amount_add(&sum->self, self[node->weighted_node]);
            amount_add(&passed, self[node->weighted_node]);
        }
        if (node->size == 1)
            close_rows(builder, place + 1, passed);
    }
}

/* The markers at the end of a wait keep their totals. */
static void charge_waiters(struct builder *builder, const struct trie *trie,
                           const struct amount *self)
{
    struct analysis *analysis = builder->analysis;
    struct stack_filter *filter = &analysis->selector.stack_filter;
    for (uint32_t node = 1; node < trie->nodes.count; node++) {
        uint32_t label = trie->nodes.items[node].label;
        if (amount_is_zero(self[node]))
            continue;
        const struct function *leaf = profile_function(
            analysis->profile, label_function(stack_filter_site(filter, label).label));
        if (!function_is_wait(leaf) && function_wait_object(leaf) == OBJECT_NONE)
            continue;
        uint32_t waiter = trie->nodes.items[stack_filter_waiter(filter, trie, node)].label;
        struct row_sum *sums = builder->sums.items;
        struct amount *from = &sums[row_of_label(builder, label)].self;
        *from = amount_less(*from, self[node]);
        amount_add(&sums[row_of_label(builder, waiter)].self, self[node]);
    }
}

static void add_paths(struct builder *builder, const struct trie *trie, const struct amount *self)
{
    struct table_scratch *scratch = &builder->analysis->table_scratch;
    builder->round++;
    scratch->subtrees.count = 0;
    VEC_EXTEND(&scratch->subtrees, trie->nodes.count + TRIE_LOOKAHEAD);
    struct subtree *subtrees = scratch->subtrees.items;
    measure(subtrees, trie, self);
    assign_places(subtrees, trie);
    VEC_RESERVE(&scratch->order, subtrees[0].size);
    struct placed_node *order = scratch->order.items;
    for (uint32_t node = 1; node < trie->nodes.count; node++) {
        const struct subtree *subtree = &subtrees[node];
        __builtin_prefetch(&order[subtree[TRIE_LOOKAHEAD].next - subtree[TRIE_LOOKAHEAD].size], 1);
        if (subtree->size > 0)
            order[subtree->next - subtree->size] =
                (struct placed_node){row_of_label(builder, trie->nodes.items[node].label),
                                     subtree->size, amount_is_zero(self[node]) ? 0 : node};
    }
    add_costs(builder, order, subtrees[0].size, self);
    if (builder->analysis->charges_waiters)
        charge_waiters(builder, trie, self);
}

/* No stack is in two threads, so the threads of one row can be added one after the other. */
static void add_each_thread(struct builder *builder)
{
    const struct analysis *analysis = builder->analysis;
    struct weighted_paths paths = {0};
    struct grafter grafter = {
        .stack_filter = &analysis->selector.stack_filter, .into = &paths, .keeps_sites = true};
    const struct thread_path *path = analysis->thread_paths.items;
    for (size_t at = 0; at < analysis->thread_paths.count;) {
        uint32_t share = path[at].share;
        trie_reset(&paths.trie);
        grafter_start(&grafter, 0);
        for (; at < analysis->thread_paths.count && path[at].share == share; at++)
            grafter_add(&grafter, path[at].node, path[at].amount);
        builder->thread_fields = thread_fields(builder, &analysis->shares.items[share].thread);
        add_paths(builder, &paths.trie, paths.self.items);
        paths_free(&paths);
    }
    grafter_free(&grafter);
}

/* The file gives these totals; the ones from inferred stacks are only close to them. */
static void use_exact_totals(struct builder *builder)
{
    const struct analysis *analysis = builder->analysis;
    const struct graph *graph = &analysis->profile->events.items[analysis->selector.event].graph;
    /* Each function can add at most one row. */
    uint64_t *exact = xcalloc(builder->rows->count + graph->totals.count, sizeof *exact);
    for (function_id function = 1; function < graph->totals.count; function++) {
        if (graph->totals.items[function] == 0)
            continue;
        struct site site = {.label = label_of(function, false), .file = ""};
        uint32_t row = row_of_site(builder, site);
        exact[row] += MIN(graph->totals.items[function], analysis->totals.weight - exact[row]);
    }
    for (size_t row = 0; row < builder->sums.count; row++) {
        struct row_sum *sum = &builder->sums.items[row];
        if (exact[row] > 0)
            sum->total.weight = MAX(exact[row], sum->self.weight);
    }
    free(exact);
}

static int compare_rows(const void *first, const void *second)
{
    const struct table_row *a = first;
    const struct table_row *b = second;
    if (a->cost.self != b->cost.self)
        return COMPARE(b->cost.self, a->cost.self);
    if (a->cost.total != b->cost.total)
        return COMPARE(b->cost.total, a->cost.total);
    int order = strcmp(a->name, b->name);
    return order != 0 ? order : COMPARE(a->key, b->key);
}

void table_build(struct analysis *analysis, uint32_t group, row_vec *rows)
{
    table_build_apart(analysis, group, NULL, rows);
}

void table_build_apart(struct analysis *analysis, uint32_t group, struct namesakes *namesakes,
                       row_vec *rows)
{
    struct builder builder = {
        .analysis = analysis, .group = group, .namesakes = namesakes, .rows = rows};
    rows->count = 0;
    VEC_RESERVE(&builder.sums, 1);
    if (group & GROUP_BY_THREADS) {
        add_each_thread(&builder);
    } else {
        builder.thread_fields = thread_fields(&builder, profile_thread(analysis->profile, 0));
        add_paths(&builder, &analysis->selector.stack_filter.paths, analysis->self.items);
        if (analysis->has_exact_graph && (group & GROUP_FUNCTION) && !(group & GROUP_LINE))
            use_exact_totals(&builder);
    }
    for (size_t row = 0; row < builder.sums.count; row++) {
        const struct row_sum *sum = &builder.sums.items[row];
        rows->items[row].cost =
            (struct cost){sum->self.weight, sum->total.weight, sum->self.count, sum->total.count};
    }
    VEC_SORT(rows, compare_rows);
    VEC_FREE(&builder.label_rows);
    VEC_FREE(&builder.sums);
    VEC_FREE(&builder.open_rows);
    map_free(&builder.row_of_key);
}
