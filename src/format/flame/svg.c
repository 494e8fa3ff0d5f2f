/*
 * A flame graph in one self-contained file. It is a whole picture even where scripts do not run.
 * Where they do, it becomes a page that can also show the graph inverted, or only own code. Those
 * graphs are made here too, since the frames that one graph keeps cannot tell another's costs.
 */
#include "base/text.h"
#include "base/units.h"
#include "binary/elf/short_name.h"
#include "format/flame/flame_layout.h"
#include "profile/model/weight.h"

#include <inttypes.h>

/* In pixels. */
enum {
    SVG_MARGIN = 12,
    SVG_HEADER = 62,
    SVG_FOOTER = 32,
    SVG_ROW = 17,
    SVG_BASELINE = 12, /* of a label, below the top of its frame */
    SVG_INSET = 3,     /* of a label, from each side of its frame */
};

#define SVG_COLUMN 7.25   /* a character of a 12 px monospace font */
#define SVG_NARROWEST 0.1 /* a frame that is still drawn */

enum {
    SVG_FIRST_WIDE_CHARACTER = 0x1100, /* from here on, a character may take two columns */
};

struct svg_graph {
    struct export_request request;
    struct flame flame;
    struct flame_layout layout;
    uint32_t *names; /* by label: its id among the page's names, or 0 if it is not written */
    bool shows_counts;
};

struct svg_page {
    struct svg_graph graphs[4]; /* the first is the one that was asked for, and is drawn */
    size_t graph_count;
    struct intern names;     /* whole, or cut if they are over the budget */
    struct map placed_names; /* the ids of those that a frame has */
    struct short_names briefs;
    uint32_t width;
    uint32_t height;
    int32_t root_y;
    int32_t row_step; /* negative if the stacks grow upwards */
};

enum svg_hue {
    HUE_OWN,
    HUE_INLINED,
    HUE_SCRIPT,
    HUE_LIBRARY,
    HUE_KERNEL,
    HUE_WAIT,
    HUE_MARKER,
    HUE_LESS, /* the last three are for comparisons */
    HUE_SAME,
    HUE_MORE,
    HUE_COUNT,
};

/* Ends at `end`, or at the terminator if that is NULL. */
static void write_escaped(FILE *out, const char *text, const char *end, bool for_json)
{
    static const char *const entities[] = {
        ['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['"'] = "&quot;"};
    while (*text && text != end) {
        const char *start = text;
        uint32_t character = text_next_character(&text);
        if (for_json && (character == '"' || character == '\\'))
            putc_unlocked('\\', out);
        if (!text_is_harmless(character))
            putc_unlocked('?', out);
        else if (character < COUNT_OF(entities) && entities[character])
            fputs(entities[character], out);
        else
            for (; start < text; start++)
                putc_unlocked(*start, out);
    }
}

/* Writes any text as harmless XML character data. */
static void svg_write_text(FILE *out, const char *text)
{
    write_escaped(out, text, NULL, false);
}

/* Writes a JSON string inside XML character data. */
static void svg_write_json_string(FILE *out, const char *text)
{
    fputc('"', out);
    write_escaped(out, text, NULL, true);
    fputc('"', out);
}

/* As svg_write_text(), but no more than fits in `width` pixels of the monospace font. */
static void svg_write_fitted(FILE *out, const char *text, double width)
{
    int room = (int)(width / SVG_COLUMN);
    int used = 0;
    const char *cut = text;
    for (const char *at = text; *at && used <= room;) {
        used += text_next_character(&at) >= SVG_FIRST_WIDE_CHARACTER ? 2 : 1;
        if (used <= room - 2)
            cut = at;
    }
    if (used <= room) {
        svg_write_text(out, text);
    } else if (room >= 3) {
        write_escaped(out, text, cut, false);
        fputs("..", out);
    }
}

/* How the script should print costs: "time", "bytes" or "number". */
static const char *svg_scale_kind(const struct flame *flame)
{
    if (weight_is_time(&flame->scale))
        return "time";
    return text_equal(flame->scale.unit, UNIT_BYTES) ? "bytes" : "number";
}

/* The word that follows a plain number, such as "cycles". */
static const char *svg_unit_word(const struct flame *flame)
{
    bool is_count = !*flame->scale.unit || text_equal(flame->scale.unit, UNIT_COUNT);
    return is_count ? flame->scale.name : flame->scale.unit;
}

/* Writes a cost with its unit. */
static void svg_write_amount(FILE *out, const struct flame *flame, uint64_t weight)
{
    if (!text_equal(svg_scale_kind(flame), "number")) {
        fputs(weight_text(&flame->scale, weight).text, out);
        return;
    }
    bool is_whole = flame->scale.decimals == 0;
    fprintf(out, "%s ",
            (is_whole ? units_count(weight) : weight_exact(&flame->scale, weight)).text);
    svg_write_fitted(out, svg_unit_word(flame), 40 * SVG_COLUMN);
}

/* Warm for the program and cool for the kernel, which colour-blind eyes tell apart too. */
static const struct {
    const char *name;
    uint32_t palest;
    uint32_t deepest;
} hues[HUE_COUNT] = {
    [HUE_OWN] = {"own", 0xfcbf5c, 0xf5925a},
    [HUE_INLINED] = {"own, inlined", 0xfde59a, 0xf9d56e},
    [HUE_SCRIPT] = {"script", 0xb4e09a, 0x6fc385},
    [HUE_LIBRARY] = {"library", 0xe6dccd, 0xcfbfa9},
    [HUE_KERNEL] = {"kernel", 0xa3d0f2, 0x6ca6e4},
    [HUE_WAIT] = {"waiting", 0xd3bdf0, 0xb99be6},
    [HUE_MARKER] = {"thread or marker", 0xdde0e5, 0xd0d4db},
    [HUE_LESS] = {"less than before", 0xdbe8fb, 0x5b97f0},
    [HUE_SAME] = {"no clear change", 0xdedede, 0xdedede},
    [HUE_MORE] = {"more than before", 0xfbdedb, 0xf2635a},
};

/* The kind of code that a label stands for. */
static enum svg_hue svg_label_hue(const struct flame_label *label)
{
    if (label->flags & FRAME_MARKER)
        return text_starts_with(label->name, MARKER_WAIT_PREFIX) ? HUE_WAIT : HUE_MARKER;
    if (label->flags & FRAME_KERNEL)
        return HUE_KERNEL;
    if (label->origin == ORIGIN_SCRIPT)
        return HUE_SCRIPT;
    if (label->origin == ORIGIN_OWN)
        return label->flags & FRAME_INLINED ? HUE_INLINED : HUE_OWN;
    return HUE_LIBRARY;
}

/*
 * The change that colours a frame: its own or, if that is noise, its function's. But a function
 * whose change lies mostly in frames that show it says nothing about its other frames.
 */
static struct flame_change telling_change(const struct svg_graph *graph,
                                          const struct flame_node *node)
{
    if (node->changed)
        return (struct flame_change){.cost[FLAME_NOW] = node->cost[FLAME_NOW].total,
                                     .cost[FLAME_BEFORE] = node->cost[FLAME_BEFORE].total,
                                     .is_clear = true};
    struct flame_change change = graph->flame.labels.items[node->label].change;
    double rise = (double)change.cost[FLAME_NOW] - (double)change.cost[FLAME_BEFORE];
    change.is_clear &= rise != 0 && graph->layout.reach[node->label].clear_rise / rise < 0.5;
    return change;
}

/* The colour family of a node: by its label or, in a comparison, by its change. */
static enum svg_hue svg_node_hue(const struct svg_graph *graph, const struct flame_node *node)
{
    if (!graph->flame.compares)
        return svg_label_hue(&graph->flame.labels.items[node->label]);
    struct flame_change change = telling_change(graph, node);
    if (!change.is_clear || change.cost[FLAME_NOW] == change.cost[FLAME_BEFORE])
        return HUE_SAME;
    return change.cost[FLAME_NOW] > change.cost[FLAME_BEFORE] ? HUE_MORE : HUE_LESS;
}

/* The word for a family in the legend. */
static const char *svg_hue_name(enum svg_hue hue)
{
    return hues[hue].name;
}

/* A shade of a family as 0xRRGGBB, from the palest at 0 to the deepest at 1. */
static uint32_t svg_shade(enum svg_hue hue, double depth)
{
    uint32_t colour = 0;
    for (unsigned shift = 0; shift < 24; shift += 8) {
        double palest = (hues[hue].palest >> shift) & 0xff;
        double deepest = (hues[hue].deepest >> shift) & 0xff;
        colour |= (uint32_t)(palest + (deepest - palest) * depth) << shift;
    }
    return colour;
}

/* By name, so that a function has one shade in every graph. */
static uint32_t svg_label_colour(const struct flame_label *label)
{
    uint64_t hash = hash_bytes(label->name, strlen(label->name));
    return svg_shade(svg_label_hue(label), (double)(hash % 256) / 255);
}

/* The colour of a node as 0xRRGGBB. */
static uint32_t svg_node_colour(const struct svg_graph *graph, const struct flame_node *node)
{
    if (!graph->flame.compares)
        return svg_label_colour(&graph->flame.labels.items[node->label]);
    struct flame_change change = telling_change(graph, node);
    uint64_t now = change.cost[FLAME_NOW];
    uint64_t before = change.cost[FLAME_BEFORE];
    /* A doubling or a halving gets the deepest shade. */
    double share = units_percent(MAX(now, before) - MIN(now, before), MAX(now, before)) / 100;
    return svg_shade(svg_node_hue(graph, node), MIN(2 * share, 1));
}

#define LEGEND_SHADE 0.6

/* The families that a graph uses, one bit each. */
static uint32_t used_hues(const struct svg_graph *graph)
{
    uint32_t used = 0;
    VEC_EACH (frame, &graph->layout.frames)
        used |= 1U << svg_node_hue(graph, &graph->flame.nodes.items[frame->node]);
    return used;
}

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

/* How the page's frames spell a name. */
static const char *brief_of(struct svg_page *page, uint32_t id)
{
    const char *name = intern_text(&page->names, id);
    return map_get(&page->placed_names, id, 0) ? short_names_get(&page->briefs, name) : name;
}

/* [whole name, as it is drawn, in its shortest form], without those that repeat the one before */
static void write_name(FILE *out, struct svg_page *page, uint32_t id)
{
    struct buffer shortest = {0};
    const char *name = intern_text(&page->names, id);
    short_name_add(&shortest, name, NAME_DETAIL_PATH);
    const char *forms[] = {name, brief_of(page, id), buffer_text(&shortest)};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (i > 0 && text_equal(forms[i], forms[i - 1]))
            continue;
        fputc(i > 0 ? ',' : '[', out);
        svg_write_json_string(out, forms[i]);
    }
    fputc(']', out);
    buffer_free(&shortest);
}

static void write_place(FILE *out, const struct flame_label *label)
{
    enum svg_hue hue = svg_label_hue(label);
    const char *kind = hue == HUE_MARKER ? "" : svg_hue_name(hue);
    bool is_inlined = hue != HUE_INLINED && (label->flags & FRAME_INLINED);
    char *place = xasprintf("%.64s%s%s%s", label->module, *label->module && *kind ? ", " : "", kind,
                            is_inlined ? ", inlined" : "");
    svg_write_json_string(out, place);
    free(place);
}

/*
 * [name, total, total and self in left-out frames], then if it is placed [module and kind, fill],
 * and in a comparison [the function's cost before, and now, is it clear, is it self]
 */
static void write_label(FILE *out, const struct svg_graph *graph, uint32_t id)
{
    const struct flame_label *label = &graph->flame.labels.items[id];
    const struct label_reach *reach = &graph->layout.reach[id];
    const struct flame_change *change = &label->change;
    fprintf(out, "[%" PRIu32 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64, graph->names[id] - 1,
            reach->total, reach->left_out, reach->left_out_self);
    if (reach->placed) {
        fputc(',', out);
        write_place(out, label);
        fprintf(out, ",\"%06" PRIx32 "\"", svg_label_colour(label));
    }
    if (reach->placed && graph->flame.compares)
        fprintf(out, ",%" PRIu64 ",%" PRIu64 ",%d,%d", change->cost[FLAME_BEFORE],
                change->cost[FLAME_NOW], change->is_clear, change->is_self);
    fputc(']', out);
}

/* [depth, label, total, self, samples], and in a comparison [total before, is it clear, fill] */
static void write_frame_data(FILE *out, const struct svg_graph *graph,
                             const struct placed_frame *frame, const uint32_t *positions)
{
    const struct flame_node *node = &graph->flame.nodes.items[frame->node];
    const struct flame_cost *cost = &node->cost[FLAME_NOW];
    fprintf(out, "[%" PRIu32 ",%" PRIu32 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64, frame->depth,
            positions[node->label], cost->total, cost->self, cost->samples);
    if (graph->flame.compares)
        fprintf(out, ",%" PRIu64 ",%d,\"%06" PRIx32 "\"", node->cost[FLAME_BEFORE].total,
                node->changed, svg_node_colour(graph, node));
    fputc(']', out);
}

static void write_legend_data(FILE *out, const struct svg_graph *graph)
{
    uint32_t used = used_hues(graph);
    const char *comma = "";
    for (enum svg_hue hue = 0; hue < HUE_COUNT; hue++) {
        if (!(used >> hue & 1))
            continue;
        fprintf(out, "%s[\"%s\",\"%06" PRIx32 "\"]", comma, svg_hue_name(hue),
                svg_shade(hue, LEGEND_SHADE));
        comma = ",";
    }
}

static void write_graph_data(FILE *out, const struct svg_graph *graph)
{
    fprintf(out, "{\"inverted\":%s,\"own\":%s,\"unsearchable\":%" PRIu64 ",\"legend\":[",
            truth(graph->request.inverted), truth(graph->request.query.only_own),
            graph->layout.unsearchable);
    write_legend_data(out, graph);
    fputs("],\n\"labels\":[", out);
    uint32_t *positions = xcalloc(graph->flame.labels.count, sizeof *positions);
    for (uint32_t id = 0, written = 0; id < graph->flame.labels.count; id++) {
        if (graph->names[id] == 0)
            continue;
        fputs(written > 0 ? ",\n" : "\n", out);
        write_label(out, graph, id);
        positions[id] = written++;
    }
    fputs("],\n\"frames\":[", out);
    VEC_EACH (frame, &graph->layout.frames) {
        fputs(frame->depth > 0 ? ",\n" : "\n", out);
        write_frame_data(out, graph, frame, positions);
    }
    fputs("]}", out);
    free(positions);
}

/* Writes the element from which the script learns every placed frame of every graph. */
static void svg_write_data(FILE *out, struct svg_page *page)
{
    const struct svg_graph *first = page->graphs;
    fprintf(out,
            "<metadata id=\"data\">{\"icicle\":%s,\"counts\":%s,\"compares\":%s,"
            "\"decimals\":%" PRIu32 ",\"scale\":\"%s\",\"unit\":",
            truth(first->request.icicle), truth(first->shows_counts), truth(first->flame.compares),
            first->flame.scale.decimals, svg_scale_kind(&first->flame));
    svg_write_json_string(out, svg_unit_word(&first->flame));
    fputs(",\n\"labels\":[", out);
    for (uint32_t id = 1; id <= intern_count(&page->names); id++) {
        fputs(id > 1 ? ",\n" : "\n", out);
        write_name(out, page, id);
    }
    fputs("],\n\"graphs\":[", out);
    for (size_t i = 0; i < page->graph_count; i++) {
        fputs(i > 0 ? ",\n" : "\n", out);
        write_graph_data(out, &page->graphs[i]);
    }
    fputs("]}</metadata>\n", out);
}

enum {
    USUAL_WIDTH = 1200,
    LEAST_WIDTH = 100,
    CUT_NAME_BYTES = 64, /* of a name that is over the budget */
    TOOLTIP_COLUMNS = 500,
    MOST_FRAMES = 40000,       /* that zooming can reveal */
    MOST_OTHER_FRAMES = 15000, /* in each graph but the first */
};

static const unsigned char script[] = {
#include "format/flame/svg_script.inc"
};

static const char style[] =
    "text { font: 12px ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace; "
    "fill: #16181d }\n"
    "#title { font: 600 17px system-ui, 'DejaVu Sans', sans-serif }\n"
    "#subtitle, #legend text { fill: #5b6270 }\n"
    "#frames rect { rx: 2px; stroke: #fff; stroke-opacity: 0.5; stroke-width: 0.3 }\n"
    "#frames g:hover rect { stroke: #16181d; stroke-opacity: 1; stroke-width: 1 }\n";

/* A function that is both called and inlined shows as two frames, in two colours. */
static void add_label(struct buffer *out, const char *name,
                      __attribute__((unused)) const struct function *function, uint32_t flags)
{
    buffer_add_uleb(out, flags & (FRAME_KERNEL | FRAME_INLINED | FRAME_JIT | FRAME_THREAD));
    buffer_add_text(out, name);
}

static uint32_t add_name(struct svg_page *page, const char *name, bool whole)
{
    if (whole || strlen(name) <= CUT_NAME_BYTES)
        return intern_add(&page->names, name, strlen(name));
    char cut[CUT_NAME_BYTES];
    memcpy(cut, name, sizeof cut - 2);
    memset(cut + sizeof cut - 2, '.', 2);
    return intern_add(&page->names, cut, sizeof cut);
}

static void choose_names(struct svg_page *page, struct svg_graph *graph)
{
    graph->names = xcalloc(graph->flame.labels.count, sizeof *graph->names);
    for (size_t id = 0; id < graph->flame.labels.count; id++) {
        const struct label_reach *reach = &graph->layout.reach[id];
        if (reach->placed || reach->whole)
            graph->names[id] = add_name(page, graph->flame.labels.items[id].name, reach->whole);
        if (reach->placed) {
            map_put(&page->placed_names, graph->names[id], 0, 1);
            short_names_add(&page->briefs, intern_text(&page->names, graph->names[id]));
        }
    }
}

static uint64_t whole_weight(const struct svg_graph *graph)
{
    return graph->flame.nodes.items[0].cost[FLAME_NOW].total;
}

static double drawing_width(const struct svg_page *page)
{
    return (double)page->width - 2 * SVG_MARGIN;
}

static bool add_graph(struct svg_page *page, struct export_request request, struct error *error)
{
    size_t most_frames = page->graph_count == 0 ? MOST_FRAMES : MOST_OTHER_FRAMES;
    struct svg_graph *graph = &page->graphs[page->graph_count++];
    const struct flame *flame = &graph->flame;
    graph->request = request;
    if (!flame_build(&graph->flame, &graph->request, add_label, error))
        return false;
    double least_drawn = (double)whole_weight(graph) * SVG_NARROWEST / drawing_width(page);
    flame_layout_build(&graph->layout, flame, most_frames, least_drawn);
    choose_names(page, graph);
    graph->shows_counts = (flame->totals.event.flags & EVENT_HAS_COUNTS) &&
                          !flame->counts_samples && !text_equal(svg_unit_word(flame), "samples");
    return true;
}

static bool add_both_ways(struct svg_page *page, struct export_request request, struct error *error)
{
    struct export_request opposite = request;
    opposite.inverted = !request.inverted;
    return add_graph(page, request, error) && add_graph(page, opposite, error);
}

static bool mixes_own_and_other_code(const struct flame *flame)
{
    bool has_own = false;
    bool has_other = false;
    VEC_EACH (label, &flame->labels) {
        has_own |= origin_is_own(label->origin);
        has_other |= label->origin == ORIGIN_LIBRARY || label->origin == ORIGIN_KERNEL;
    }
    return has_own && has_other;
}

static bool add_graphs(struct svg_page *page, struct export_request request, struct error *error)
{
    if (!add_both_ways(page, request, error))
        return false;
    if (request.query.only_own || !mixes_own_and_other_code(&page->graphs[0].flame))
        return true;
    request.query.only_own = request.baseline_query.only_own = true;
    return add_both_ways(page, request, error);
}

static void size_picture(struct svg_page *page)
{
    bool icicle = page->graphs[0].request.icicle;
    uint32_t rows = page->graphs[0].layout.drawn_rows * SVG_ROW;
    page->height = SVG_HEADER + rows + SVG_FOOTER;
    page->root_y = SVG_HEADER + (icicle ? 0 : (int32_t)rows - SVG_ROW);
    page->row_step = icicle ? SVG_ROW : -SVG_ROW;
}

static char *title_of(const struct svg_graph *graph)
{
    const char *kind = graph->flame.compares ? "Differential flame graph" : "Flame graph";
    if (graph->request.title)
        return xstrdup(graph->request.title);
    char *target = privacy_fact(graph->request.profile, META_TARGET, graph->request.disclosure);
    char *title = xasprintf("%s%s%s", kind, *target ? " of " : "", target);
    free(target);
    return title;
}

static void write_note(FILE *out, bool applies, const char *note)
{
    if (applies)
        fprintf(out, " · %s", note);
}

/*
 * The baseline's weight in stacks that are gone, and so have no width. A rare stack that is missing
 * from one run was most likely just not sampled, so only a clear loss counts.
 */
static uint64_t vanished_weight(const struct flame *flame)
{
    uint64_t weight = 0;
    bool *is_gone = xcalloc(flame->nodes.count, sizeof *is_gone);
    for (size_t id = 0; id < flame->nodes.count; id++) {
        const struct flame_node *node = &flame->nodes.items[id];
        const struct flame_change *function = &flame->labels.items[node->label].change;
        is_gone[id] = is_gone[node->parent] ||
                      (node->changed && node->cost[FLAME_NOW].total == 0) ||
                      (function->is_clear && !function->is_self && function->cost[FLAME_NOW] == 0);
        weight += is_gone[id] ? node->cost[FLAME_BEFORE].self : 0;
    }
    free(is_gone);
    return weight;
}

static void write_running_and_waiting(FILE *out, const struct totals *totals)
{
    uint64_t running = totals->weight - totals->wait_weight;
    fprintf(out, " · running %s (%.1f%%), waiting %s (%.1f%%)",
            weight_text(&totals->event, running).text, units_percent(running, totals->weight),
            weight_text(&totals->event, totals->wait_weight).text,
            units_percent(totals->wait_weight, totals->weight));
}

static void write_comparison_notes(FILE *out, const struct flame *flame)
{
    uint64_t before = flame->nodes.items[0].cost[FLAME_BEFORE].total;
    fputs(flame->per_second ? " per second, was " : ", was ", out);
    svg_write_amount(out, flame, before);
    if (vanished_weight(flame) > 0)
        fprintf(out, ", %.1f%% of it in stacks that are gone",
                units_percent(vanished_weight(flame), before));
}

/* Says what was measured, and everything that the picture leaves out. */
static void write_subtitle(FILE *out, const struct svg_graph *graph)
{
    const struct flame *flame = &graph->flame;
    const struct totals *totals = &flame->totals;
    const struct query *query = &graph->request.query;
    if (totals->event.id != 0 && !text_equal(svg_unit_word(flame), totals->event.name)) {
        svg_write_text(out, totals->event.name);
        fputs(": ", out);
    }
    svg_write_amount(out, flame, whole_weight(graph));
    if (flame->compares)
        write_comparison_notes(out, flame);
    if (totals->wait_weight > 0 && totals->wait_weight < totals->weight && !flame->per_second)
        write_running_and_waiting(out, totals);
    if (graph->shows_counts)
        fprintf(out, " · %s samples", units_count(totals->samples).text);
    if (totals->range.to > totals->range.from)
        fprintf(out, " · over %s", units_time(totals->range.to - totals->range.from).text);
    if (totals->lost > 0)
        fprintf(out, " · %s samples lost", units_count(totals->lost).text);
    write_note(out, graph->request.inverted, "inverted");
    write_note(out, query->only_own, "only own code");
    write_note(out, query->filter_count > 0, "filtered");
    write_note(out, query->hide_kernel, "kernel frames hidden");
    write_note(out, query->hide_user, "user frames hidden");
    write_note(out, totals->event.flags & EVENT_MISSES_KERNEL, "kernel time not sampled");
    write_note(out, totals->event.flags & EVENT_IS_APPROXIMATE, "approximate");
    write_note(out, totals->inferred, "stacks inferred from a call graph");
    if (graph->layout.left_out > 0)
        fprintf(out, " · %s frames too small or deep to keep",
                units_count(graph->layout.left_out).text);
}

static void write_header(FILE *out, const struct svg_page *page)
{
    char *title = title_of(page->graphs);
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%" PRIu32 "\" height=\"%" PRIu32
            "\" viewBox=\"0 0 %" PRIu32 " %" PRIu32 "\">\n<style>\n%s</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fdfcfa\"/>\n"
            "<text id=\"title\" x=\"%d\" y=\"26\">",
            page->width, page->height, page->width, page->height, style, SVG_MARGIN);
    svg_write_text(out, title);
    fprintf(out, "</text>\n<text id=\"subtitle\" x=\"%d\" y=\"46\">", SVG_MARGIN);
    write_subtitle(out, page->graphs);
    fputs("</text>\n<defs>\n", out);
    for (size_t i = 1; i < page->graph_count; i++) {
        fprintf(out, "<text id=\"subtitle%zu\">", i);
        write_subtitle(out, &page->graphs[i]);
        fputs("</text>\n", out);
    }
    fputs("</defs>\n", out);
    free(title);
}

static void write_figures(FILE *out, const struct svg_graph *graph, const struct flame_node *node)
{
    uint64_t now = node->cost[FLAME_NOW].total;
    uint64_t before = node->cost[FLAME_BEFORE].total;
    fputs(" (", out);
    svg_write_amount(out, &graph->flame, now);
    if (graph->shows_counts)
        fprintf(out, ", %s samples", units_count(node->cost[FLAME_NOW].samples).text);
    fprintf(out, ", %.2f%%", units_percent(now, whole_weight(graph)));
    if (graph->flame.compares && before == 0 && node->changed) {
        fputs("; new", out);
    } else if (graph->flame.compares) {
        fputs("; was ", out);
        svg_write_amount(out, &graph->flame, before);
        if (before > 0)
            fprintf(out, ", %+.2f%%", units_percent(now, before) - 100);
    }
    struct flame_change change = telling_change(graph, node);
    if (change.is_clear && !node->changed) {
        fprintf(out, "; %sin all stacks ", change.is_self ? "self " : "");
        svg_write_amount(out, &graph->flame, change.cost[FLAME_NOW]);
        fputs(", was ", out);
        svg_write_amount(out, &graph->flame, change.cost[FLAME_BEFORE]);
    }
    fputc(')', out);
}

static void write_frame(FILE *out, struct svg_page *page, const struct placed_frame *frame)
{
    const struct svg_graph *graph = page->graphs;
    const struct flame_node *node = &graph->flame.nodes.items[frame->node];
    double pixels = drawing_width(page) / (double)MAX(whole_weight(graph), 1);
    double x = SVG_MARGIN + (double)frame->start * pixels;
    double width = (double)MAX(node->cost[FLAME_NOW].total, 1) * pixels;
    int32_t y = page->root_y + (int32_t)frame->depth * page->row_step;
    fputs("<g><title>", out);
    svg_write_fitted(out, intern_text(&page->names, graph->names[node->label]),
                     TOOLTIP_COLUMNS * SVG_COLUMN);
    write_figures(out, graph, node);
    fprintf(out,
            "</title><rect x=\"%.2f\" y=\"%" PRId32 "\" width=\"%.2f\" height=\"%d\" "
            "fill=\"#%06" PRIx32 "\"/><text x=\"%.2f\" y=\"%" PRId32 "\">",
            x, y, width, SVG_ROW - 1, svg_node_colour(graph, node), x + SVG_INSET,
            y + SVG_BASELINE);
    svg_write_fitted(out, brief_of(page, graph->names[node->label]), width - 2 * SVG_INSET);
    fputs("</text></g>\n", out);
}

static void write_legend(FILE *out, const struct svg_page *page)
{
    uint32_t used = used_hues(page->graphs);
    double x = SVG_MARGIN;
    fprintf(out, "<g id=\"legend\" transform=\"translate(0 %" PRIu32 ")\">\n",
            page->height - SVG_FOOTER);
    for (enum svg_hue hue = 0; hue < HUE_COUNT; hue++) {
        if (!(used >> hue & 1))
            continue;
        fprintf(out,
                "<circle cx=\"%.0f\" cy=\"16\" r=\"5\" fill=\"#%06" PRIx32 "\"/>"
                "<text x=\"%.0f\" y=\"20\">%s</text>\n",
                x + 5, svg_shade(hue, LEGEND_SHADE), x + 14, svg_hue_name(hue));
        x += 30 + (double)strlen(svg_hue_name(hue)) * SVG_COLUMN;
    }
    fputs("</g>\n", out);
}

static void write_document(FILE *out, struct svg_page *page)
{
    size_picture(page);
    write_header(out, page);
    fputs("<g id=\"frames\">\n", out);
    VEC_EACH (frame, &page->graphs[0].layout.frames)
        if (frame->drawn)
            write_frame(out, page, frame);
    fputs("</g>\n", out);
    write_legend(out, page);
    svg_write_data(out, page);
    fputs("<script><![CDATA[\n", out);
    fwrite(script, 1, sizeof script, out);
    fputs("]]></script>\n</svg>\n", out);
}

static void page_free(struct svg_page *page)
{
    for (size_t i = 0; i < page->graph_count; i++) {
        free(page->graphs[i].names);
        flame_layout_free(&page->graphs[i].layout);
        flame_free(&page->graphs[i].flame);
    }
    short_names_free(&page->briefs);
    map_free(&page->placed_names);
    intern_free(&page->names);
}

static bool svg_write(const struct export_request *request, FILE *out, struct error *error)
{
    struct svg_page page = {.width = request->width > 0 ? MAX(request->width, LEAST_WIDTH)
                                                        : USUAL_WIDTH};
    bool done = add_graphs(&page, *request, error);
    if (done)
        write_document(out, &page);
    page_free(&page);
    return done;
}

const struct format svg_format = {
    .name = "svg",
    .description = "flame graph",
    .extension = ".svg",
    .compares = true,
    .write = svg_write,
};
