#include "base/text.h"
#include "format/flame/svg_graph.h"

/* Warm for the program and cool for the kernel, which colour-blind eyes tell apart too. */
static const struct {
    const char *name;
    uint32_t palest;
    uint32_t deepest;
} hues[HUE_COUNT] = {
    [HUE_USER] = {"user", 0xfbbd57, 0xf0824e},
    [HUE_INLINED] = {"inlined", 0xfdeaa8, 0xf8d878},
    [HUE_UNNAMED] = {"unnamed", 0xe6cbae, 0xd3a583},
    [HUE_JIT] = {"JIT", 0xb4e09a, 0x6fc385},
    [HUE_KERNEL] = {"kernel", 0xa3d0f2, 0x6ca6e4},
    [HUE_WAIT] = {"waiting", 0xd3bdf0, 0xb99be6},
    [HUE_MARKER] = {"thread or marker", 0xdde0e5, 0xd0d4db},
    [HUE_LESS] = {"less than before", 0xdbe8fb, 0x5b97f0},
    [HUE_SAME] = {"no clear change", 0xdedede, 0xdedede},
    [HUE_MORE] = {"more than before", 0xfbdedb, 0xf2635a},
};

enum svg_hue svg_label_hue(const struct flame_label *label)
{
    if (label->flags & FRAME_MARKER)
        return text_starts_with(label->name, MARKER_WAIT_PREFIX) ? HUE_WAIT : HUE_MARKER;
    if (label->flags & FRAME_KERNEL)
        return HUE_KERNEL;
    if (label->flags & FRAME_INLINED)
        return HUE_INLINED;
    if (label->flags & FRAME_JIT)
        return HUE_JIT;
    return label->flags & FRAME_UNNAMED ? HUE_UNNAMED : HUE_USER;
}

enum svg_hue svg_node_hue(const struct flame *flame, const struct flame_node *node)
{
    uint64_t now = node->cost[FLAME_NOW].total;
    uint64_t before = node->cost[FLAME_BEFORE].total;
    if (!flame->compares)
        return svg_label_hue(&flame->labels.items[node->label]);
    if (!node->changed || now == before)
        return HUE_SAME;
    return now > before ? HUE_MORE : HUE_LESS;
}

const char *svg_hue_name(enum svg_hue hue)
{
    return hues[hue].name;
}

uint32_t svg_shade(enum svg_hue hue, double depth)
{
    uint32_t colour = 0;
    for (unsigned shift = 0; shift < 24; shift += 8) {
        double palest = (hues[hue].palest >> shift) & 0xff;
        double deepest = (hues[hue].deepest >> shift) & 0xff;
        colour |= (uint32_t)(palest + (deepest - palest) * depth) << shift;
    }
    return colour;
}

uint32_t svg_node_colour(const struct flame *flame, const struct flame_node *node)
{
    enum svg_hue hue = svg_node_hue(flame, node);
    if (!flame->compares) {
        /* By name, so that a function has one shade in every graph. */
        const char *name = flame->labels.items[node->label].name;
        return svg_shade(hue, (double)(hash_bytes(name, strlen(name)) % 256) / 255);
    }
    uint64_t now = node->cost[FLAME_NOW].total;
    uint64_t before = node->cost[FLAME_BEFORE].total;
    /* A doubling or a halving gets the deepest shade. */
    double share = units_percent(MAX(now, before) - MIN(now, before), MAX(now, before)) / 100;
    return svg_shade(hue, MIN(2 * share, 1));
}
