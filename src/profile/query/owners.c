#include "profile/query/owners.h"

#include "base/units.h"
#include "profile/query/analysis_internal.h"

enum origin analysis_origin(struct analysis *analysis, function_id function)
{
    struct origins *origins = &analysis->selector.stack_filter.origins;
    if (!origins->profile)
        origins_update(origins, analysis->profile, NULL);
    return origins_get(origins, function);
}

static function_id function_at(const struct analysis *analysis, uint32_t node)
{
    return label_function(selector_site(&analysis->selector, node).label);
}

/* Of the stacks through `through`, by the own frame above it; for 0, of all, by their last one. */
static struct owner find_owner(struct analysis *analysis, function_id through)
{
    struct path_owner {
        function_id last;    /* the last own function of the path */
        function_id charged; /* the one that gets its weight */
        bool counts;
    } *paths = xcalloc(analysis->self.count, sizeof *paths);
    uint64_t *weights =
        xcalloc((size_t)profile_function_count(analysis->profile) + 1, sizeof *weights);
    struct owner best = {0};
    for (uint32_t node = 1; node < analysis->self.count; node++) {
        function_id function = function_at(analysis, node);
        struct path_owner path = paths[selector_parent(&analysis->selector, node)];
        if (origin_is_own(analysis_origin(analysis, function)))
            path.last = function;
        if (through == 0 || function == through)
            path = (struct path_owner){path.last, path.last, true};
        paths[node] = path;
        uint64_t weight = path.counts ? analysis->self.items[node].weight : 0;
        best.whole += weight;
        weights[path.charged] += weight;
        if (path.charged != 0 && weights[path.charged] > best.weight)
            best = (struct owner){path.charged, weights[path.charged], best.whole};
    }
    free(weights);
    free(paths);
    return best;
}

struct owner analysis_owner(struct analysis *analysis, function_id function)
{
    enum origin origin = analysis_origin(analysis, function);
    if (origin != ORIGIN_LIBRARY && origin != ORIGIN_KERNEL)
        return (struct owner){0};
    if (analysis->selector.owned != function)
        analysis->selector.owner = find_owner(analysis, function);
    analysis->selector.owned = function;
    return analysis->selector.owner;
}

struct owner analysis_heaviest_owner(struct analysis *analysis)
{
    return find_owner(analysis, 0);
}

static void find_named_callers(struct analysis *analysis)
{
    VEC_EXTEND(&analysis->selector.named_callers,
               (size_t)profile_function_count(analysis->profile) + 1);
    function_id *named = xcalloc(analysis->self.count, sizeof *named);
    struct map pairs = {0};
    VEC(uint64_t) weights = {0};
    for (uint32_t node = 1; node < analysis->self.count; node++) {
        function_id function = function_at(analysis, node);
        uint32_t flags = profile_function(analysis->profile, function)->flags;
        function_id above = named[selector_parent(&analysis->selector, node)];
        named[node] = flags & (FRAME_UNNAMED | FRAME_MARKER) ? above : function;
        uint64_t weight = analysis->self.items[node].weight;
        if (!(flags & FRAME_UNNAMED) || weight == 0)
            continue;
        struct owner *best = &analysis->selector.named_callers.items[function];
        size_t pair = map_index(&pairs, function, above, weights.count);
        VEC_EXTEND(&weights, pair + 1);
        weights.items[pair] += weight;
        best->whole += weight;
        if (above != 0 && weights.items[pair] > best->weight)
            *best = (struct owner){above, weights.items[pair], best->whole};
    }
    VEC_FREE(&weights);
    map_free(&pairs);
    free(named);
}

struct owner analysis_named_caller(struct analysis *analysis, function_id function)
{
    if (!(profile_function(analysis->profile, function)->flags & FRAME_UNNAMED))
        return (struct owner){0};
    if (analysis->selector.named_callers.count == 0)
        find_named_callers(analysis);
    return function < analysis->selector.named_callers.count
               ? analysis->selector.named_callers.items[function]
               : (struct owner){0};
}

const char *owner_place_words(struct owner owner)
{
    double percent = units_percent(owner.weight, owner.whole);
    return percent >= 90 ? "in" : percent > 50 ? "mostly in" : "partly in";
}
