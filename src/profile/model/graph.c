#include "profile/model/graph.h"

#include "base/sums.h"
#include "profile/model/weight.h"

void graph_add_cost(struct graph *graph, struct graph_cost cost)
{
    if (amount_is_zero(cost.amount))
        return;
    graph->is_prepared = false;
    size_t at = map_index(&graph->cost_index, cost.location, cost.thread, graph->costs.count);
    if (at == graph->costs.count)
        VEC_PUSH(&graph->costs, cost);
    else
        amount_add(&graph->costs.items[at].amount, cost.amount);
}

bool graph_add_edge(struct graph *graph, const struct edge_record *edge)
{
    if (edge->weight > UINT64_MAX - graph->edge_sum.weight ||
        edge->calls > UINT64_MAX - graph->edge_sum.count)
        return false;
    amount_add(&graph->edge_sum, (struct amount){edge->weight, edge->calls});
    graph->is_prepared = false;
    size_t at = map_index(&graph->edge_index, edge->caller, edge->callee, graph->edges.count);
    if (at == graph->edges.count)
        VEC_PUSH(&graph->edges, (struct edge_record){edge->event, edge->caller, edge->callee});
    graph->edges.items[at].weight += edge->weight;
    graph->edges.items[at].calls += edge->calls;
    return true;
}

bool graph_rescale(struct graph *graph, uint64_t factor)
{
    if (graph->edge_sum.weight > UINT64_MAX / factor)
        return false;
    graph->edge_sum.weight *= factor;
    VEC_EACH (cost, &graph->costs)
        cost->amount.weight *= factor;
    VEC_EACH (edge, &graph->edges)
        edge->weight *= factor;
    graph->is_prepared = false;
    return true;
}

/* The function that really runs at a location, rather than one inlined there. */
static function_id function_at(struct detail *detail, struct catalogue *catalogue,
                               location_id location)
{
    if (location == 0)
        return 0;
    struct location_table *table = &detail->locations;
    uint32_t first = locations_labelled(table, catalogue, location)->first_frame;
    return table->frames.items[first].function;
}

static int compare_links(const void *first, const void *second)
{
    const struct graph_link *a = first;
    const struct graph_link *b = second;
    if (a->caller != b->caller)
        return COMPARE(a->caller, b->caller);
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->callee, b->callee);
}

static void link_functions(struct graph *graph, struct detail *detail, struct catalogue *catalogue)
{
    struct map index = {0};
    graph->links.count = 0;
    VEC_EACH (edge, &graph->edges) {
        function_id caller = function_at(detail, catalogue, edge->caller);
        function_id callee = function_at(detail, catalogue, edge->callee);
        size_t at = map_index(&index, caller, callee, graph->links.count);
        if (at == graph->links.count)
            VEC_PUSH(&graph->links, (struct graph_link){caller, callee, edge->caller});
        struct graph_link *link = &graph->links.items[at];
        link->weight += edge->weight;
        link->calls += edge->calls;
        if (edge->weight > link->site_weight) {
            link->site = edge->caller;
            link->site_weight = edge->weight;
        }
    }
    map_free(&index);
    VEC_SORT(&graph->links, compare_links);
}

/*
 * A function's total is its self cost plus that of its calls. Within a cycle of calls this counts
 * cost more than once, so there the total is bounded by that of the cycle as a whole. Cycles are
 * found as Tarjan's strongly connected components, with explicit stacks.
 */

struct vertex {
    size_t next_link;      /* those of one caller are adjacent */
    uint32_t order;        /* of its first visit, from 1 */
    uint32_t lowest;       /* the earliest order that it leads back to */
    function_id component; /* named after one member; 0 until it is complete */
    bool is_on_path;
    uint64_t called;
    uint64_t component_total; /* in the member that names the component */
};

struct search {
    struct graph *graph;
    struct vertex *vertices;
    uint32_t visited;
    VEC(function_id) path;
    VEC(function_id) unassigned;
};

struct start {
    uint64_t uncalled;
    function_id function;
};

static void enter(struct search *search, function_id function)
{
    struct vertex *vertex = &search->vertices[function];
    vertex->order = vertex->lowest = ++search->visited;
    vertex->is_on_path = true;
    VEC_PUSH(&search->path, function);
    VEC_PUSH(&search->unassigned, function);
}

static void leave(struct search *search)
{
    function_id function = search->path.items[--search->path.count];
    struct vertex *vertex = &search->vertices[function];
    vertex->is_on_path = false;
    while (vertex->lowest == vertex->order && vertex->component == 0)
        search->vertices[search->unassigned.items[--search->unassigned.count]].component = function;
    if (search->path.count > 0) {
        struct vertex *caller = &search->vertices[VEC_LAST(&search->path)];
        caller->lowest = MIN(caller->lowest, vertex->lowest);
    }
}

static void explore(struct search *search, function_id root)
{
    for (enter(search, root); search->path.count > 0;) {
        function_id function = VEC_LAST(&search->path);
        struct vertex *vertex = &search->vertices[function];
        if (vertex->next_link >= search->graph->links.count ||
            search->graph->links.items[vertex->next_link].caller != function) {
            leave(search);
            continue;
        }
        struct graph_link *link = &search->graph->links.items[vertex->next_link++];
        const struct vertex *callee = &search->vertices[link->callee];
        link->closes_cycle = callee->is_on_path;
        if (callee->order == 0)
            enter(search, link->callee);
        else if (callee->component == 0)
            vertex->lowest = MIN(vertex->lowest, callee->order);
    }
}

static int compare_starts(const void *first, const void *second)
{
    const struct start *a = first;
    const struct start *b = second;
    return a->uncalled != b->uncalled ? COMPARE(b->uncalled, a->uncalled)
                                      : COMPARE(a->function, b->function);
}

/* Starts where most cost has no caller, so that cycles are entered where the program did. */
static void explore_all(struct search *search, size_t count)
{
    VEC(struct start) starts = {0};
    for (function_id function = 1; function < count; function++) {
        uint64_t total = search->graph->totals.items[function];
        uint64_t called = search->vertices[function].called;
        VEC_PUSH(&starts, (struct start){total - MIN(total, called), function});
    }
    VEC_SORT(&starts, compare_starts);
    VEC_EACH (start, &starts) {
        if (search->vertices[start->function].order == 0)
            explore(search, start->function);
    }
    VEC_FREE(&starts);
}

static void bound_totals(struct graph *graph, struct vertex *vertices, const uint64_t *self)
{
    for (size_t function = 0; function < graph->totals.count; function++)
        vertices[vertices[function].component].component_total += self[function];
    VEC_EACH (link, &graph->links) {
        struct vertex *whole = &vertices[vertices[link->caller].component];
        if (vertices[link->caller].component != vertices[link->callee].component)
            whole->component_total = saturating_sum(whole->component_total, link->weight);
    }
    for (size_t function = 0; function < graph->totals.count; function++) {
        uint64_t most = vertices[vertices[function].component].component_total;
        graph->totals.items[function] = MIN(graph->totals.items[function], most);
    }
}

/* Sets `closes_cycle` and `totals` from the links and each function's self cost. */
static void resolve_cycles(struct graph *graph, const uint64_t *self, size_t function_count)
{
    struct search search = {graph, xcalloc(function_count, sizeof(struct vertex))};
    graph->totals.count = 0;
    for (size_t function = 0; function < function_count; function++)
        VEC_PUSH(&graph->totals, self[function]);
    for (size_t i = graph->links.count; i-- > 0;) {
        const struct graph_link *link = &graph->links.items[i];
        search.vertices[link->caller].next_link = i;
        if (link->caller == link->callee)
            continue;
        search.vertices[link->callee].called += link->weight;
        uint64_t *total = &graph->totals.items[link->caller];
        *total = saturating_sum(*total, link->weight);
    }
    explore_all(&search, function_count);
    bound_totals(graph, search.vertices, self);
    VEC_FREE(&search.path);
    VEC_FREE(&search.unassigned);
    free(search.vertices);
}

/*
 * Each self cost climbs from its function to a root. A large part is split among the callers in
 * proportion; a small one goes whole to the caller that is furthest behind its due. So self costs
 * stay exact, calls come close to their true costs, and the number of stacks stays bounded.
 */

enum {
    FINEST_SPLIT = 20000,     /* parts below this fraction of the total stay whole */
    MOST_CALLERS_TRIED = 64,  /* for a part that stays whole */
    MOST_FRAMES = 8000000,    /* over all stacks; past it, the rest are marked as cut */
    UNCALLED_TOLERANCE = 100, /* a smaller fraction of a total without a caller is rounding */
};

/* One way up from a function. */
struct way {
    function_id callee;
    function_id caller; /* 0: the stack ends here */
    location_id site;
    uint64_t due;
    uint64_t given;
};

struct ways {
    size_t first;
    size_t count;
    uint64_t due;
};

struct part {
    function_id function;
    location_id location;
    uint32_t depth;
    struct amount amount;
};

struct climb {
    struct detail *detail;
    struct catalogue *catalogue;
    struct cell cell;
    uint64_t smallest_split;
    uint64_t frames;
    VEC(struct way) ways;
    struct ways *ways_of; /* by function */
    VEC(struct part) parts;
    VEC(location_id) path; /* leaf first */
};

static int compare_ways(const void *first, const void *second)
{
    const struct way *a = first;
    const struct way *b = second;
    if (a->callee != b->callee)
        return COMPARE(a->callee, b->callee);
    return a->due != b->due ? COMPARE(b->due, a->due) : COMPARE(a->caller, b->caller);
}

static void list_ways(struct climb *climb, const struct graph *graph)
{
    uint64_t *called = xcalloc(graph->totals.count, sizeof *called);
    VEC_EACH (link, &graph->links) {
        called[link->callee] += link->caller != link->callee ? link->weight : 0;
        if (!link->closes_cycle && link->weight > 0)
            VEC_PUSH(&climb->ways,
                     (struct way){link->callee, link->caller, link->site, link->weight});
    }
    for (function_id function = 1; function < graph->totals.count; function++) {
        uint64_t total = graph->totals.items[function];
        if (total > called[function] && total - called[function] > total / UNCALLED_TOLERANCE)
            VEC_PUSH(&climb->ways, (struct way){function, .due = total - called[function]});
    }
    free(called);
    VEC_SORT(&climb->ways, compare_ways);
    climb->ways_of = xcalloc(graph->totals.count, sizeof *climb->ways_of);
    for (size_t i = climb->ways.count; i-- > 0;) {
        struct ways *ways = &climb->ways_of[climb->ways.items[i].callee];
        *ways = (struct ways){i, ways->count + 1, ways->due + climb->ways.items[i].due};
    }
}

static void store_stack(struct climb *climb, struct amount amount, bool is_cut)
{
    struct detail *detail = climb->detail;
    stack_id stack = 0;
    if (is_cut)
        stack =
            trie_child(&detail->stacks, 0,
                       locations_marker(&detail->locations, climb->catalogue, MARKER_TRUNCATED));
    for (size_t i = climb->path.count; i-- > 0;) {
        if (climb->path.items[i] != 0)
            stack = trie_child(&detail->stacks, stack, climb->path.items[i]);
    }
    climb->frames += climb->path.count;
    climb->cell.stack = stack;
    climb->cell.sum = amount;
    cells_add(&detail->cells, &climb->cell);
}

static void send_up(struct climb *climb, struct way *way, uint32_t depth, struct amount amount)
{
    if (amount_is_zero(amount))
        return;
    way->given += amount.weight;
    VEC_PUSH(&climb->parts, (struct part){way->caller, way->site, depth + 1, amount});
}

static struct way *furthest_behind(struct way *ways, size_t count)
{
    struct way *best = ways;
    for (size_t i = 1; i < MIN(count, (size_t)MOST_CALLERS_TRIED); i++) {
        if ((double)ways[i].due - (double)ways[i].given > (double)best->due - (double)best->given)
            best = &ways[i];
    }
    return best;
}

static void divide(struct climb *climb, const struct part *part)
{
    const struct ways *all = &climb->ways_of[part->function];
    struct way *ways = &climb->ways.items[all->first];
    struct amount left = part->amount;
    uint64_t due_left = all->due;
    for (size_t i = 0; i < all->count && left.weight >= climb->smallest_split; i++) {
        uint64_t weight = weight_share(left.weight, ways[i].due, due_left);
        /* Callers with small dues share what is left in parts of the smallest size. */
        weight = MIN(MAX(weight, climb->smallest_split / 2), left.weight);
        struct amount share = {weight, weight_share(left.count, weight, left.weight)};
        send_up(climb, &ways[i], part->depth, share);
        left = (struct amount){left.weight - share.weight, left.count - share.count};
        due_left -= ways[i].due;
    }
    send_up(climb, furthest_behind(ways, all->count), part->depth, left);
}

static void spread(struct climb *climb, const struct graph_cost *cost)
{
    climb->cell.thread = cost->thread;
    function_id leaf = function_at(climb->detail, climb->catalogue, cost->location);
    VEC_PUSH(&climb->parts, (struct part){leaf, cost->location, 0, cost->amount});
    while (climb->parts.count > 0) {
        struct part part = climb->parts.items[--climb->parts.count];
        climb->path.count = part.depth;
        VEC_PUSH(&climb->path, part.location);
        if (climb->ways_of[part.function].count == 0)
            store_stack(climb, part.amount, false);
        else if (climb->frames > MOST_FRAMES || part.depth >= LIMIT_STACK_DEPTH - 2)
            store_stack(climb, part.amount, true);
        else
            divide(climb, &part);
    }
}

static int compare_costs(const void *first, const void *second)
{
    const struct graph_cost *a = first;
    const struct graph_cost *b = second;
    return a->amount.weight != b->amount.weight ? COMPARE(b->amount.weight, a->amount.weight)
                                                : COMPARE(a->location, b->location);
}

/* Replaces the cells of an event with stacks inferred from its links. */
static void infer_stacks(const struct graph *graph, event_id event, struct detail *detail,
                         struct catalogue *catalogue)
{
    VEC_EACH (cell, &detail->cells.cells) {
        if (cell->event == event)
            cell->sum = (struct amount){0};
    }
    VEC(struct graph_cost) costs = {0};
    uint64_t total = 0;
    VEC_EACH (cost, &graph->costs) {
        VEC_PUSH(&costs, *cost);
        total += cost->amount.weight;
    }
    struct climb climb = {
        .detail = detail,
        .catalogue = catalogue,
        .cell.event = event,
        .smallest_split = MAX(total / FINEST_SPLIT, 2),
    };
    list_ways(&climb, graph);
    VEC_SORT(&costs, compare_costs);
    VEC_EACH (cost, &costs)
        spread(&climb, cost);
    VEC_FREE(&costs);
    VEC_FREE(&climb.ways);
    VEC_FREE(&climb.parts);
    VEC_FREE(&climb.path);
    free(climb.ways_of);
}

void graph_prepare(struct graph *graph, event_id event, struct detail *detail,
                   struct catalogue *catalogue)
{
    if (graph->is_prepared && graph->relabels == detail->locations.relabels)
        return;
    link_functions(graph, detail, catalogue);
    VEC(uint64_t) self = {0};
    VEC_EACH (cost, &graph->costs) {
        function_id function = function_at(detail, catalogue, cost->location);
        VEC_EXTEND(&self, (size_t)function + 1);
        self.items[function] += cost->amount.weight;
    }
    VEC_EXTEND(&self, catalogue->functions.count);
    resolve_cycles(graph, self.items, self.count);
    VEC_FREE(&self);
    infer_stacks(graph, event, detail, catalogue);
    graph->is_prepared = true;
    graph->relabels = detail->locations.relabels;
}

void graph_free(struct graph *graph)
{
    VEC_FREE(&graph->costs);
    map_free(&graph->cost_index);
    VEC_FREE(&graph->edges);
    map_free(&graph->edge_index);
    VEC_FREE(&graph->links);
    VEC_FREE(&graph->totals);
}
