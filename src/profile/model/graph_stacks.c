/*
 * Each self cost climbs from its function to a root. A large part is split among the callers in
 * proportion; a small one goes whole to the caller that is furthest behind its due. So self costs
 * stay exact, calls come close to their true costs, and the number of stacks stays bounded.
 */
#include "profile/model/graph.h"

#include "profile/model/model_internal.h"
#include "profile/model/weight.h"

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
    struct profile *profile;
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
    struct detail *detail = &climb->profile->detail;
    stack_id stack = 0;
    if (is_cut)
        stack = trie_child(
            &detail->stacks, 0,
            locations_marker(&detail->locations, &climb->profile->catalogue, MARKER_TRUNCATED));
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
    function_id leaf = graph_function(climb->profile, cost->location);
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

void graph_infer_stacks(struct profile *profile, event_id event)
{
    const struct event *of = &profile->events.items[event];
    VEC_EACH (cell, &profile->detail.cells.cells) {
        if (cell->event == event)
            cell->sum = (struct amount){0};
    }
    struct climb climb = {
        .profile = profile,
        .cell.event = event,
        .smallest_split = MAX(of->sum.weight / FINEST_SPLIT, 2),
    };
    list_ways(&climb, &of->graph);
    VEC(struct graph_cost) costs = {0};
    VEC_EACH (cost, &of->graph.costs)
        VEC_PUSH(&costs, *cost);
    VEC_SORT(&costs, compare_costs);
    VEC_EACH (cost, &costs)
        spread(&climb, cost);
    VEC_FREE(&costs);
    VEC_FREE(&climb.ways);
    VEC_FREE(&climb.parts);
    VEC_FREE(&climb.path);
    free(climb.ways_of);
}
