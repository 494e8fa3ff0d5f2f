#include "profile/model/graph.h"

#include "profile/model/model_internal.h"

void graph_add_cost(struct graph *graph, struct graph_cost cost)
{
    if (amount_is_zero(cost.amount))
        return;
    graph->is_prepared = false;
    uint32_t number = map_get(&graph->cost_index, cost.location, cost.thread);
    if (number != 0) {
        amount_add(&graph->costs.items[number - 1].amount, cost.amount);
        return;
    }
    VEC_PUSH(&graph->costs, cost);
    map_put(&graph->cost_index, cost.location, cost.thread, (uint32_t)graph->costs.count);
}

bool graph_add_edge(struct graph *graph, const struct edge_record *edge)
{
    if (edge->weight > UINT64_MAX - graph->edge_sum.weight ||
        edge->calls > UINT64_MAX - graph->edge_sum.count)
        return false;
    amount_add(&graph->edge_sum, (struct amount){edge->weight, edge->calls});
    graph->is_prepared = false;
    uint32_t number = map_get(&graph->edge_index, edge->caller, edge->callee);
    if (number != 0) {
        graph->edges.items[number - 1].weight += edge->weight;
        graph->edges.items[number - 1].calls += edge->calls;
        return true;
    }
    VEC_PUSH(&graph->edges, *edge);
    map_put(&graph->edge_index, edge->caller, edge->callee, (uint32_t)graph->edges.count);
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

function_id graph_function(struct profile *profile, location_id location)
{
    if (location == 0)
        return 0;
    struct location_table *table = &profile->detail.locations;
    uint32_t first = locations_labelled(table, &profile->catalogue, location)->first_frame;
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

static void link_functions(struct profile *profile, struct graph *graph)
{
    struct map index = {0};
    graph->links.count = 0;
    VEC_EACH (edge, &graph->edges) {
        function_id caller = graph_function(profile, edge->caller);
        function_id callee = graph_function(profile, edge->callee);
        uint32_t number = map_get(&index, caller, callee);
        if (number == 0) {
            VEC_PUSH(&graph->links, (struct graph_link){caller, callee, edge->caller});
            number = (uint32_t)graph->links.count;
            map_put(&index, caller, callee, number);
        }
        struct graph_link *link = &graph->links.items[number - 1];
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

void graph_prepare(struct profile *profile, event_id event)
{
    struct graph *graph = &profile->events.items[event].graph;
    if (graph->is_prepared && graph->relabels == profile->detail.locations.relabels)
        return;
    link_functions(profile, graph);
    VEC(uint64_t) self = {0};
    VEC_EACH (cost, &graph->costs) {
        function_id function = graph_function(profile, cost->location);
        VEC_EXTEND(&self, (size_t)function + 1);
        self.items[function] += cost->amount.weight;
    }
    VEC_EXTEND(&self, profile->catalogue.functions.count);
    graph_resolve_cycles(graph, self.items, self.count);
    VEC_FREE(&self);
    graph_infer_stacks(profile, event);
    graph->is_prepared = true;
    graph->relabels = profile->detail.locations.relabels;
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
