/*
 * A function's total is its self cost plus that of its calls. Within a cycle of calls this counts
 * cost more than once, so there the total is bounded by that of the cycle as a whole. Cycles are
 * found as Tarjan's strongly connected components, with explicit stacks.
 */
#include "profile/model/graph.h"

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

static uint64_t saturated_sum(uint64_t first, uint64_t second)
{
    return second > UINT64_MAX - first ? UINT64_MAX : first + second;
}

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
            whole->component_total = saturated_sum(whole->component_total, link->weight);
    }
    for (size_t function = 0; function < graph->totals.count; function++) {
        uint64_t most = vertices[vertices[function].component].component_total;
        graph->totals.items[function] = MIN(graph->totals.items[function], most);
    }
}

void graph_resolve_cycles(struct graph *graph, const uint64_t *self, size_t function_count)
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
        *total = saturated_sum(*total, link->weight);
    }
    explore_all(&search, function_count);
    bound_totals(graph, search.vertices, self);
    VEC_FREE(&search.path);
    VEC_FREE(&search.unassigned);
    free(search.vertices);
}
