#include "view/views/folds.h"

#include "profile/query/owners.h"

enum {
    STRAY_PART = 50, /* a chain may lose one part in so many, or any stray sample would break it */
    BUSY_PART = 10,  /* a frame that itself spends one part in so many is never hidden in a chain */
    SHORTEST_CHAIN = 2,
    SHORTEST_OWN_CHAIN = 5, /* the user's frames are worth more rows than a library's */
    SHORTEST_RECURSION = 3,
};

/* `unfolded` maps a node's key to a number for its fold, and that number to a state. */
enum {
    BY_NODE,
    BY_FOLD
};

enum {
    APART = 1,
    TOGETHER
};

uint64_t folding_weight(const struct folding *folding, node_id node)
{
    return folding->changes && folding->by_before ? folding->changes[node].total.before
                                                  : folding->tree.nodes[node].cost.total;
}

static uint32_t fold_number(const struct folding *folding, node_id node)
{
    return map_get(&folding->unfolded, folding->tree.nodes[node].key, BY_NODE);
}

static bool is_apart(const struct folding *folding, node_id node)
{
    uint32_t number = fold_number(folding, node);
    return number != 0 && map_get(&folding->unfolded, number, BY_FOLD) == APART;
}

static bool stands_alone(const struct folding *folding, node_id node)
{
    return !folding->analysis || node == folding->top ||
           (folding->tree.nodes[node].flags & (FRAME_MARKER | FRAME_THREAD)) ||
           is_apart(folding, node);
}

/* The child that is the same function again, or 0. */
static node_id recursive_call(const struct folding *folding, node_id node)
{
    const struct tree_node *nodes = folding->tree.nodes;
    for (node_id child = nodes[node].first_child; child; child = nodes[child].next_sibling)
        if (nodes[child].function == nodes[node].function)
            return is_apart(folding, child) ? 0 : child;
    return 0;
}

static bool keeps_nearly_all(uint64_t part, uint64_t whole)
{
    return part >= whole - whole / STRAY_PART;
}

static bool carries_on(const struct folding *folding, node_id head, node_id node)
{
    const struct cost *cost = &folding->tree.nodes[node].cost;
    if (!keeps_nearly_all(cost->total, folding->tree.nodes[head].cost.total) ||
        cost->self > cost->total / BUSY_PART)
        return false;
    const struct cost_change *changes = folding->changes;
    return !changes || (keeps_nearly_all(changes[node].total.before, changes[head].total.before) &&
                        changes[node].self.before <= changes[node].total.before / BUSY_PART);
}

static enum origin origin_of(const struct folding *folding, node_id node)
{
    return analysis_origin(folding->analysis, folding->tree.nodes[node].function);
}

/* A chain ends where the code changes hands, so that the user's frames stay in sight. */
static node_id next_in_chain(const struct folding *folding, node_id head, node_id node)
{
    node_id child = folding->tree.nodes[node].first_child;
    bool joins = child != 0 && carries_on(folding, head, child) && !stands_alone(folding, child) &&
                 origin_of(folding, child) == origin_of(folding, head) &&
                 recursive_call(folding, child) == 0;
    return joins ? child : 0;
}

struct fold fold_at(const struct folding *folding, node_id head)
{
    const struct fold single = {head, head, 1};
    if (stands_alone(folding, head))
        return single;
    struct fold fold = {head, head, 1, .is_recursion = true};
    for (node_id next; (next = recursive_call(folding, fold.tail)) != 0; fold.count++)
        fold.tail = next;
    if (fold.count >= SHORTEST_RECURSION)
        return fold;
    fold = single;
    for (node_id next; (next = next_in_chain(folding, head, fold.tail)) != 0; fold.count++)
        fold.tail = next;
    bool is_own = origin_is_own(origin_of(folding, head));
    return fold.count >= (is_own ? SHORTEST_OWN_CHAIN : SHORTEST_CHAIN) ? fold : single;
}

bool fold_holds(const struct folding *folding, struct fold fold, node_id node)
{
    node_id at = fold.tail;
    while (at > node && at != fold.head)
        at = folding->tree.nodes[at].parent;
    return at == node;
}

uint64_t fold_self(const struct folding *folding, struct fold fold)
{
    uint64_t self = 0;
    node_id at = fold.tail;
    for (uint32_t i = 0; i < fold.count; i++, at = folding->tree.nodes[at].parent)
        self += folding->changes && folding->by_before ? folding->changes[at].self.before
                                                       : folding->tree.nodes[at].cost.self;
    return self;
}

static int heaviest_first(const void *first, const void *second)
{
    const struct weighed_node *a = first;
    const struct weighed_node *b = second;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->node, b->node);
}

void fold_children(const struct folding *folding, struct fold fold, uint64_t least,
                   weighed_nodes *children)
{
    const struct tree_node *nodes = folding->tree.nodes;
    children->count = 0;
    node_id inner = 0;
    node_id at = fold.tail;
    for (uint32_t i = 0; i < fold.count; i++, inner = at, at = nodes[at].parent) {
        for (node_id child = nodes[at].first_child; child; child = nodes[child].next_sibling) {
            uint64_t weight = folding_weight(folding, child);
            if (weight < least && !folding->by_before)
                break; /* siblings come by falling weight */
            if (weight >= least && child != inner)
                VEC_PUSH(children, (struct weighed_node){child, weight});
        }
    }
    if (fold.count > 1 || folding->by_before)
        VEC_SORT(children, heaviest_first);
}

void fold_take_apart(struct folding *folding, struct fold fold)
{
    uint32_t number = (uint32_t)folding->tree.nodes[fold.head].key | 1;
    node_id at = fold.tail;
    for (uint32_t i = 0; i < fold.count; i++, at = folding->tree.nodes[at].parent)
        map_put(&folding->unfolded, folding->tree.nodes[at].key, BY_NODE, number);
    map_put(&folding->unfolded, number, BY_FOLD, APART);
}

bool fold_put_together(struct folding *folding, node_id node)
{
    if (!is_apart(folding, node))
        return false;
    map_put(&folding->unfolded, fold_number(folding, node), BY_FOLD, TOGETHER);
    return true;
}
