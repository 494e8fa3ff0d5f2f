#include "format/flame/flame_layout.h"

enum fate {
    FATE_LEFT_OUT,
    FATE_PLACED,
    FATE_DRAWN,
};

struct ranked {
    double weight;
    uint64_t tiebreak;
    uint32_t id;
};

struct sibling {
    const char *name;
    struct placed_frame frame;
};

static uint64_t total_of(const struct flame *flame, uint32_t node)
{
    return flame->nodes.items[node].cost[FLAME_NOW].total;
}

static int compare_ranked(const void *first, const void *second)
{
    const struct ranked *a = first;
    const struct ranked *b = second;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight)
                                  : COMPARE(a->tiebreak, b->tiebreak);
}

/*
 * A frame never ranks before its parent. Inverted stacks hardly merge, so there the long tails of
 * a few would crowd out the first row.
 */
static struct ranked rank_frame(const struct flame *flame, uint32_t id, uint32_t depth)
{
    return (struct ranked){(double)total_of(flame, id) / (flame->inverted ? depth : 1), id, id};
}

/* The fate of every node. */
static uint8_t *choose_frames(struct flame_layout *layout, const struct flame *flame,
                              size_t most_frames, double least_drawn)
{
    VEC(struct ranked) ranking = {0};
    uint32_t *depths = xcalloc(flame->nodes.count, sizeof *depths);
    for (uint32_t id = 1; id < flame->nodes.count; id++) {
        depths[id] = depths[flame->nodes.items[id].parent] + 1;
        layout->left_out += total_of(flame, id) > 0;
        if (total_of(flame, id) > 0 && depths[id] < LAYOUT_MOST_ROWS)
            VEC_PUSH(&ranking, rank_frame(flame, id, depths[id]));
    }
    VEC_SORT(&ranking, compare_ranked);
    uint8_t *fates = xcalloc(flame->nodes.count, sizeof *fates);
    fates[0] = FATE_DRAWN;
    for (size_t i = 0; i < MIN(ranking.count, most_frames); i++) {
        bool drawn =
            i < LAYOUT_MOST_DRAWN && (double)total_of(flame, ranking.items[i].id) >= least_drawn;
        fates[ranking.items[i].id] = drawn ? FATE_DRAWN : FATE_PLACED;
        layout->left_out--;
    }
    free(depths);
    VEC_FREE(&ranking);
    return fates;
}

static int compare_siblings_falling(const void *first, const void *second)
{
    const struct sibling *a = first;
    const struct sibling *b = second;
    int order = strcmp(b->name, a->name);
    return order != 0 ? order : COMPARE(b->frame.node, a->frame.node);
}

static void place_frames(struct flame_layout *layout, const struct flame *flame,
                         const uint8_t *fates)
{
    const struct flame_node *nodes = flame->nodes.items;
    VEC(struct sibling) waiting = {0};
    VEC_PUSH(&waiting, (struct sibling){"", {.drawn = true}});
    while (waiting.count > 0) {
        struct placed_frame parent = waiting.items[--waiting.count].frame;
        VEC_PUSH(&layout->frames, parent);
        if (parent.drawn)
            layout->drawn_rows = MAX(layout->drawn_rows, parent.depth + 1);
        size_t first = waiting.count;
        for (uint32_t id = nodes[parent.node].first_child; id != 0; id = nodes[id].next_sibling) {
            struct placed_frame child = {id, parent.depth + 1, 0, fates[id] == FATE_DRAWN};
            if (fates[id] != FATE_LEFT_OUT)
                VEC_PUSH(&waiting,
                         (struct sibling){flame->labels.items[nodes[id].label].name, child});
        }
        vec_sort(waiting.items + first, waiting.count - first, sizeof *waiting.items,
                 compare_siblings_falling);
        uint64_t start = parent.start;
        for (size_t i = waiting.count; i-- > first;) {
            waiting.items[i].frame.start = start;
            start += total_of(flame, waiting.items[i].frame.node);
        }
    }
    VEC_FREE(&waiting);
}

/* Walks the whole tree, counting a stack once for a label however often it recurs. */
static void measure_reach(struct flame_layout *layout, const struct flame *flame,
                          const uint8_t *fates)
{
    const struct flame_node *nodes = flame->nodes.items;
    uint32_t *open = xcalloc(flame->labels.count, sizeof *open);
    for (uint32_t id = nodes[0].first_child; id != 0;) {
        struct label_reach *reach = &layout->reach[nodes[id].label];
        reach->placed |= fates[id] != FATE_LEFT_OUT;
        reach->left_out_self += fates[id] == FATE_LEFT_OUT ? nodes[id].cost[FLAME_NOW].self : 0;
        if (open[nodes[id].label]++ == 0) {
            reach->total += total_of(flame, id);
            if (nodes[id].changed)
                reach->clear_rise +=
                    (double)total_of(flame, id) - (double)nodes[id].cost[FLAME_BEFORE].total;
            reach->left_out += fates[id] == FATE_LEFT_OUT ? total_of(flame, id) : 0;
        }
        uint32_t next = nodes[id].first_child;
        for (; next == 0 && id != 0; id = nodes[id].parent) {
            open[nodes[id].label]--;
            next = nodes[id].next_sibling;
        }
        id = next;
    }
    free(open);
}

static void choose_whole_names(struct flame_layout *layout, const struct flame *flame)
{
    enum {
        BYTES_BESIDE_A_NAME = 32
    };
    VEC(struct ranked) ranking = {0};
    for (uint32_t id = 1; id < flame->labels.count; id++) {
        /* Ties go by name, so that the graphs of one page choose the same. */
        const char *name = flame->labels.items[id].name;
        if (layout->reach[id].total > 0)
            VEC_PUSH(&ranking, (struct ranked){(double)layout->reach[id].total,
                                               hash_bytes(name, strlen(name)), id});
    }
    VEC_SORT(&ranking, compare_ranked);
    layout->reach[0] = (struct label_reach){.placed = true, .whole = true};
    size_t used = 0;
    VEC_EACH (label, &ranking) {
        used += strlen(flame->labels.items[label->id].name) + BYTES_BESIDE_A_NAME;
        layout->reach[label->id].whole = used <= LAYOUT_NAME_BUDGET;
    }
    VEC_FREE(&ranking);
}

static uint64_t weigh_unsearchable(const struct flame_layout *layout, const struct flame *flame)
{
    uint64_t weight = 0;
    bool *affected = xcalloc(flame->nodes.count, sizeof *affected);
    for (uint32_t id = 1; id < flame->nodes.count; id++) {
        const struct flame_node *node = &flame->nodes.items[id];
        affected[id] = affected[node->parent] || !layout->reach[node->label].whole;
        weight += affected[id] ? node->cost[FLAME_NOW].self : 0;
    }
    free(affected);
    return weight;
}

void flame_layout_build(struct flame_layout *layout, const struct flame *flame, size_t most_frames,
                        double least_drawn)
{
    *layout = (struct flame_layout){.reach = xcalloc(flame->labels.count, sizeof *layout->reach)};
    uint8_t *fates = choose_frames(layout, flame, most_frames, least_drawn);
    place_frames(layout, flame, fates);
    measure_reach(layout, flame, fates);
    choose_whole_names(layout, flame);
    layout->unsearchable = weigh_unsearchable(layout, flame);
    free(fates);
}

void flame_layout_free(struct flame_layout *layout)
{
    VEC_FREE(&layout->frames);
    free(layout->reach);
}
