#include "format/gprof/call_shares.h"

#include "base/containers/vec.h"

#include <stdbool.h>

struct vertex {
    size_t first_arc;
    size_t end_arc;
    size_t next_arc; /* to follow in the search */
    uint32_t order;  /* of discovery, from 1; 0 if not reached yet */
    uint32_t lowest; /* the earliest unfinished vertex that it reaches */
    uint32_t cycle;  /* the vertex that stands for its cycle, or itself */
    bool is_finished;
    double total;         /* for the vertex that stands for a cycle: the cost of all of it */
    double outside_calls; /* ... and the calls into it */
};

/* Tarjan's search for cycles, with its own stack. It finishes callees before their callers. */
struct search {
    struct vertex *vertices;
    const struct call_arc *arcs;
    uint32_t reached;
    VEC(uint32_t) path;
    VEC(uint32_t) unfinished;
    VEC(uint32_t) finished;
};

static void reach(struct search *search, uint32_t index)
{
    struct vertex *vertex = &search->vertices[index];
    vertex->order = vertex->lowest = ++search->reached;
    vertex->next_arc = vertex->first_arc;
    VEC_PUSH(&search->path, index);
    VEC_PUSH(&search->unfinished, index);
}

static void leave(struct search *search)
{
    uint32_t index = search->path.items[--search->path.count];
    struct vertex *vertex = &search->vertices[index];
    if (vertex->lowest < vertex->order) {
        struct vertex *caller = &search->vertices[VEC_LAST(&search->path)];
        caller->lowest = MIN(caller->lowest, vertex->lowest);
        return;
    }
    while (!vertex->is_finished) {
        uint32_t member = search->unfinished.items[--search->unfinished.count];
        search->vertices[member].cycle = index;
        search->vertices[member].is_finished = true;
        VEC_PUSH(&search->finished, member);
    }
}

static void search_from(struct search *search, uint32_t root)
{
    for (reach(search, root); search->path.count > 0;) {
        struct vertex *vertex = &search->vertices[VEC_LAST(&search->path)];
        if (vertex->next_arc == vertex->end_arc) {
            leave(search);
            continue;
        }
        uint32_t callee = search->arcs[vertex->next_arc++].callee;
        if (search->vertices[callee].order == 0)
            reach(search, callee);
        else if (!search->vertices[callee].is_finished)
            vertex->lowest = MIN(vertex->lowest, search->vertices[callee].order);
    }
}

static int compare_callers(const void *first, const void *second)
{
    return COMPARE(((const struct call_arc *)first)->caller,
                   ((const struct call_arc *)second)->caller);
}

/* Adds to a function's cycle what its calls out of the cycle cost. */
static void charge_calls(struct vertex *vertices, uint32_t index, struct call_arc *arcs)
{
    struct vertex *own = &vertices[vertices[index].cycle];
    for (size_t i = vertices[index].first_arc; i < vertices[index].end_arc; i++) {
        const struct vertex *called = &vertices[vertices[arcs[i].callee].cycle];
        bool is_free = called == own || arcs[i].calls == 0;
        arcs[i].cost = is_free ? 0 : called->total * (double)arcs[i].calls / called->outside_calls;
        own->total += arcs[i].cost;
    }
}

void call_shares_estimate(const double *self_costs, size_t function_count, struct call_arc *arcs,
                          size_t arc_count)
{
    struct vertex *vertices = xcalloc(function_count, sizeof *vertices);
    vec_sort(arcs, arc_count, sizeof *arcs, compare_callers);
    for (size_t i = 0; i < arc_count; i++) {
        struct vertex *caller = &vertices[arcs[i].caller];
        caller->first_arc = caller->end_arc == 0 ? i : caller->first_arc;
        caller->end_arc = i + 1;
    }
    struct search search = {.vertices = vertices, .arcs = arcs};
    for (uint32_t i = 0; i < function_count; i++) {
        if (vertices[i].order == 0)
            search_from(&search, i);
    }
    for (size_t i = 0; i < arc_count; i++) {
        uint32_t cycle = vertices[arcs[i].callee].cycle;
        if (cycle != vertices[arcs[i].caller].cycle)
            vertices[cycle].outside_calls += (double)arcs[i].calls;
    }
    VEC_EACH (index, &search.finished) {
        vertices[vertices[*index].cycle].total += self_costs[*index];
        charge_calls(vertices, *index, arcs);
    }
    VEC_FREE(&search.path);
    VEC_FREE(&search.unfinished);
    VEC_FREE(&search.finished);
    free(vertices);
}
