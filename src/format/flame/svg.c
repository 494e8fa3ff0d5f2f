/* A flame graph in one self-contained file. It is a whole picture even where scripts do not run. */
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
    SVG_FOOTER = 46,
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
    const struct export_request *request;
    struct flame flame;
    struct flame_layout layout;
    const char **names;  /* by label: whole, or cut if it is over the budget */
    const char **briefs; /* by label, if it is placed: shortened to fit in frames */
    uint32_t width;
    uint32_t height;
    int32_t root_y;
    int32_t row_step; /* negative if the stacks grow upwards */
    bool shows_counts;
};

enum svg_hue {
    HUE_USER,
    HUE_INLINED,
    HUE_UNNAMED,
    HUE_JIT,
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

/* The kind of code that a label stands for. */
static enum svg_hue svg_label_hue(const struct flame_label *label)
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

/* The colour family of a node: by its label or, in a comparison, by its change. */
static enum svg_hue svg_node_hue(const struct flame *flame, const struct flame_node *node)
{
    uint64_t now = node->cost[FLAME_NOW].total;
    uint64_t before = node->cost[FLAME_BEFORE].total;
    if (!flame->compares)
        return svg_label_hue(&flame->labels.items[node->label]);
    if (!node->changed || now == before)
        return HUE_SAME;
    return now > before ? HUE_MORE : HUE_LESS;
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

/* The colour of a node as 0xRRGGBB. */
static uint32_t svg_node_colour(const struct flame *flame, const struct flame_node *node)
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

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

static void write_settings(FILE *out, const struct svg_graph *graph)
{
    const struct flame *flame = &graph->flame;
    fprintf(out,
            "\"width\":%" PRIu32 ",\"margin\":%d,\"footer\":%d,\"baseline\":%d,\"inset\":%d,"
            "\"column\":%g,\"narrowest\":%g,\"firstWide\":%d,\"rootY\":%" PRId32
            ",\"rowStep\":%" PRId32 ",\"rows\":%" PRIu32 ",\n",
            graph->width, SVG_MARGIN, SVG_FOOTER, SVG_BASELINE, SVG_INSET, SVG_COLUMN,
            SVG_NARROWEST, SVG_FIRST_WIDE_CHARACTER, graph->root_y, graph->row_step,
            graph->layout.drawn_rows);
    fprintf(out,
            "\"counts\":%s,\"compares\":%s,\"inverted\":%s,\"unsearchable\":%" PRIu64
            ",\"decimals\":%" PRIu32 ",\"scale\":\"%s\",\"unit\":",
            truth(graph->shows_counts), truth(flame->compares), truth(graph->request->inverted),
            graph->layout.unsearchable, flame->scale.decimals, svg_scale_kind(flame));
    svg_write_json_string(out, svg_unit_word(flame));
}

/* [name, brief name or "", module and kind, total, total and self in left-out frames] */
static void write_label(FILE *out, const struct svg_graph *graph, uint32_t id)
{
    const struct flame_label *label = &graph->flame.labels.items[id];
    const struct label_reach *reach = &graph->layout.reach[id];
    enum svg_hue hue = svg_label_hue(label);
    const char *kind = hue == HUE_USER || hue == HUE_MARKER ? "" : svg_hue_name(hue);
    char *place = xasprintf("%.64s%s%s", label->module, *label->module && *kind ? ", " : "", kind);
    bool has_brief = reach->placed && !text_equal(graph->briefs[id], graph->names[id]);
    fputc('[', out);
    svg_write_json_string(out, graph->names[id]);
    fputc(',', out);
    svg_write_json_string(out, has_brief ? graph->briefs[id] : "");
    fputc(',', out);
    svg_write_json_string(out, reach->placed ? place : "");
    fprintf(out, ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]", reach->total, reach->left_out,
            reach->left_out_self);
    free(place);
}

/* [depth, label, start, total, self, samples, fill, total before] */
static void write_frame_data(FILE *out, const struct flame *flame, const struct placed_frame *frame,
                             const uint32_t *positions)
{
    const struct flame_node *node = &flame->nodes.items[frame->node];
    const struct flame_cost *cost = &node->cost[FLAME_NOW];
    fprintf(out,
            "[%" PRIu32 ",%" PRIu32 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",\"%06" PRIx32
            "\",%" PRIu64 "]",
            frame->depth, positions[node->label], frame->start, cost->total, cost->self,
            cost->samples, svg_node_colour(flame, node), node->cost[FLAME_BEFORE].total);
}

/* Writes the element from which the script learns every placed frame. */
static void svg_write_data(FILE *out, const struct svg_graph *graph)
{
    const struct flame_layout *layout = &graph->layout;
    fputs("<metadata id=\"data\">{", out);
    write_settings(out, graph);
    fputs(",\n\"labels\":[", out);
    uint32_t *positions = xcalloc(graph->flame.labels.count, sizeof *positions);
    for (uint32_t id = 0, written = 0; id < graph->flame.labels.count; id++) {
        if (!layout->reach[id].placed && !layout->reach[id].whole)
            continue;
        fputs(written > 0 ? ",\n" : "\n", out);
        write_label(out, graph, id);
        positions[id] = written++;
    }
    fputs("],\n\"frames\":[", out);
    VEC_EACH (frame, &layout->frames) {
        fputs(frame->depth > 0 ? ",\n" : "\n", out);
        write_frame_data(out, &graph->flame, frame, positions);
    }
    fputs("]}</metadata>\n", out);
    free(positions);
}

enum {
    USUAL_WIDTH = 1200,
    LEAST_WIDTH = 100,
    CUT_NAME_BYTES = 64, /* of a name that is over the budget */
    TOOLTIP_COLUMNS = 500,
};

static const unsigned char script[] = {
#include "format/flame/svg_script.inc"
};

static const char style[] =
    "text { font: 12px ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace; "
    "fill: #16181d }\n"
    "#title { font: 600 17px system-ui, 'DejaVu Sans', sans-serif }\n"
    "#subtitle, #legend text { fill: #5b6270 }\n"
    "#controls text { fill: #1f5fbf; text-anchor: end; cursor: pointer; user-select: none }\n"
    "#controls text:hover { text-decoration: underline }\n"
    "#controls .on, #matched { fill: #b0189b; font-weight: bold; text-anchor: end }\n"
    "#frames { cursor: pointer }\n"
    "#frames rect { rx: 2px; stroke: #fff; stroke-opacity: 0.5; stroke-width: 0.3 }\n"
    "#frames g:hover rect { stroke: #16181d; stroke-opacity: 1; stroke-width: 1 }\n"
    "#frames .match rect { fill: #f062dc }\n"
    "#footer { pointer-events: none }\n"
    ".caller { opacity: 0.55 }\n"
    ".hidden { display: none }\n";

/* A function that is both called and inlined shows as two frames, in two colours. */
static void add_label(struct buffer *out, const char *name, uint32_t flags)
{
    buffer_add_uleb(out, flags & (FRAME_KERNEL | FRAME_INLINED | FRAME_JIT | FRAME_THREAD));
    buffer_add_text(out, name);
}

static const char *cut_name(struct arena *storage, const char *name)
{
    char *cut = arena_copy(storage, name, CUT_NAME_BYTES);
    memset(cut + CUT_NAME_BYTES - 2, '.', 2);
    return cut;
}

static void choose_names(struct svg_graph *graph, struct arena *storage, struct short_names *briefs)
{
    size_t count = graph->flame.labels.count;
    graph->names = arena_alloc(storage, count * sizeof *graph->names);
    graph->briefs = arena_alloc(storage, count * sizeof *graph->briefs);
    for (size_t id = 0; id < count; id++) {
        const struct label_reach *reach = &graph->layout.reach[id];
        const char *name = graph->flame.labels.items[id].name;
        if (reach->placed && reach->whole)
            short_names_add(briefs, name);
        else if (reach->placed && strlen(name) > CUT_NAME_BYTES)
            name = cut_name(storage, name);
        graph->names[id] = graph->briefs[id] = name;
    }
    for (size_t id = 0; id < count; id++)
        if (graph->layout.reach[id].placed && graph->layout.reach[id].whole)
            graph->briefs[id] = short_names_get(briefs, graph->names[id]);
}

static uint64_t whole_weight(const struct svg_graph *graph)
{
    return graph->flame.nodes.items[0].cost[FLAME_NOW].total;
}

static double drawing_width(const struct svg_graph *graph)
{
    return (double)graph->width - 2 * SVG_MARGIN;
}

static void lay_out(struct svg_graph *graph)
{
    const struct export_request *request = graph->request;
    const struct flame *flame = &graph->flame;
    graph->width = request->width > 0 ? MAX(request->width, LEAST_WIDTH) : USUAL_WIDTH;
    double least_drawn = (double)whole_weight(graph) * SVG_NARROWEST / drawing_width(graph);
    flame_layout_build(&graph->layout, flame, least_drawn);
    uint32_t rows = graph->layout.drawn_rows * SVG_ROW;
    graph->height = SVG_HEADER + rows + SVG_FOOTER;
    graph->root_y = SVG_HEADER + (request->icicle ? 0 : (int32_t)rows - SVG_ROW);
    graph->row_step = request->icicle ? SVG_ROW : -SVG_ROW;
    graph->shows_counts = (flame->totals.event.flags & EVENT_HAS_COUNTS) &&
                          !flame->counts_samples && !text_equal(svg_unit_word(flame), "samples");
}

static char *title_of(const struct svg_graph *graph)
{
    const char *kind = graph->flame.compares ? "Differential flame graph" : "Flame graph";
    if (graph->request->title)
        return xstrdup(graph->request->title);
    char *target = privacy_fact(graph->request->profile, META_TARGET, graph->request->disclosure);
    char *title = xasprintf("%s%s%s", kind, *target ? " of " : "", target);
    free(target);
    return title;
}

static void write_note(FILE *out, bool applies, const char *note)
{
    if (applies)
        fprintf(out, " · %s", note);
}

/* The baseline's weight in stacks that are gone, and so have no width. */
static uint64_t vanished_weight(const struct flame *flame)
{
    uint64_t weight = 0;
    VEC_EACH (node, &flame->nodes)
        weight += node->cost[FLAME_NOW].total == 0 ? node->cost[FLAME_BEFORE].self : 0;
    return weight;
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
    const struct query *query = &graph->request->query;
    if (totals->event.id != 0 && !text_equal(svg_unit_word(flame), totals->event.name)) {
        svg_write_text(out, totals->event.name);
        fputs(": ", out);
    }
    svg_write_amount(out, flame, whole_weight(graph));
    if (flame->compares)
        write_comparison_notes(out, flame);
    if (graph->shows_counts)
        fprintf(out, " · %s samples", units_count(totals->samples).text);
    if (totals->range.to > totals->range.from)
        fprintf(out, " · over %s", units_time(totals->range.to - totals->range.from).text);
    if (totals->lost > 0)
        fprintf(out, " · %s samples lost", units_count(totals->lost).text);
    write_note(out, graph->request->inverted, "inverted");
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

static void write_header(FILE *out, const struct svg_graph *graph)
{
    uint32_t right = graph->width - SVG_MARGIN;
    char *title = title_of(graph);
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%" PRIu32 "\" height=\"%" PRIu32
            "\" viewBox=\"0 0 %" PRIu32 " %" PRIu32 "\">\n<style>\n%s</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fdfcfa\"/>\n"
            "<text id=\"title\" x=\"%d\" y=\"26\">",
            graph->width, graph->height, graph->width, graph->height, style, SVG_MARGIN);
    svg_write_text(out, title);
    fprintf(out, "</text>\n<text id=\"subtitle\" x=\"%d\" y=\"46\">", SVG_MARGIN);
    write_subtitle(out, graph);
    fprintf(out,
            "</text>\n<g id=\"controls\" class=\"hidden\" transform=\"translate(%" PRIu32
            " 25)\">\n"
            "<text id=\"unzoom\" class=\"hidden\" x=\"-166\">Reset Zoom</text>\n"
            "<text id=\"search\" x=\"-102\">Search</text>\n"
            "<text id=\"case\">Ignore Case</text>\n</g>\n",
            right);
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
    if (graph->flame.compares && before == 0) {
        fputs("; new", out);
    } else if (graph->flame.compares) {
        fputs("; was ", out);
        svg_write_amount(out, &graph->flame, before);
        fprintf(out, ", %+.2f%%", units_percent(now, before) - 100);
    }
    fputc(')', out);
}

static void write_frame(FILE *out, const struct svg_graph *graph, const struct placed_frame *frame)
{
    const struct flame_node *node = &graph->flame.nodes.items[frame->node];
    double pixels = drawing_width(graph) / (double)MAX(whole_weight(graph), 1);
    double x = SVG_MARGIN + (double)frame->start * pixels;
    double width = (double)MAX(node->cost[FLAME_NOW].total, 1) * pixels;
    int32_t y = graph->root_y + (int32_t)frame->depth * graph->row_step;
    fprintf(out, "<g data-frame=\"%td\"><title>", frame - graph->layout.frames.items);
    svg_write_fitted(out, graph->names[node->label], TOOLTIP_COLUMNS * SVG_COLUMN);
    write_figures(out, graph, node);
    fprintf(out,
            "</title><rect x=\"%.2f\" y=\"%" PRId32 "\" width=\"%.2f\" height=\"%d\" "
            "fill=\"#%06" PRIx32 "\"/><text x=\"%.2f\" y=\"%" PRId32 "\">",
            x, y, width, SVG_ROW - 1, svg_node_colour(&graph->flame, node), x + SVG_INSET,
            y + SVG_BASELINE);
    svg_write_fitted(out, graph->briefs[node->label], width - 2 * SVG_INSET);
    fputs("</text></g>\n", out);
}

static void write_legend(FILE *out, const struct svg_graph *graph)
{
    bool used[HUE_COUNT] = {0};
    VEC_EACH (frame, &graph->layout.frames)
        used[svg_node_hue(&graph->flame, &graph->flame.nodes.items[frame->node])] = true;
    double x = SVG_MARGIN;
    fputs("<g id=\"legend\">\n", out);
    for (enum svg_hue hue = 0; hue < HUE_COUNT; hue++) {
        if (!used[hue])
            continue;
        fprintf(out,
                "<circle cx=\"%.0f\" cy=\"33\" r=\"5\" fill=\"#%06" PRIx32 "\"/>"
                "<text x=\"%.0f\" y=\"37\">%s</text>\n",
                x + 5, svg_shade(hue, 0.6), x + 14, svg_hue_name(hue));
        x += 30 + (double)strlen(svg_hue_name(hue)) * SVG_COLUMN;
    }
    fputs("</g>\n", out);
}

static void write_footer(FILE *out, const struct svg_graph *graph)
{
    fprintf(out,
            "<g id=\"footer\" transform=\"translate(0 %" PRIu32 ")\">\n"
            "<rect y=\"2\" width=\"100%%\" height=\"%d\" fill=\"#fdfcfa\"/>\n"
            "<text id=\"details\" x=\"%d\" y=\"18\"></text>\n"
            "<text id=\"matched\" x=\"%" PRIu32 "\" y=\"37\"></text>\n",
            graph->height - SVG_FOOTER, SVG_FOOTER, SVG_MARGIN, graph->width - SVG_MARGIN);
    write_legend(out, graph);
    fputs("</g>\n", out);
}

static void write_document(FILE *out, const struct svg_graph *graph)
{
    write_header(out, graph);
    fputs("<g id=\"frames\">\n", out);
    VEC_EACH (frame, &graph->layout.frames)
        if (frame->drawn)
            write_frame(out, graph, frame);
    fputs("</g>\n", out);
    write_footer(out, graph);
    svg_write_data(out, graph);
    fputs("<script><![CDATA[\n", out);
    fwrite(script, 1, sizeof script, out);
    fputs("]]></script>\n</svg>\n", out);
}

static bool svg_write(const struct export_request *request, FILE *out, struct error *error)
{
    struct svg_graph graph = {.request = request};
    bool done = flame_build(&graph.flame, request, add_label, error);
    if (done) {
        struct arena storage = {0};
        struct short_names briefs = {0};
        lay_out(&graph);
        choose_names(&graph, &storage, &briefs);
        write_document(out, &graph);
        short_names_free(&briefs);
        arena_free(&storage);
        flame_layout_free(&graph.layout);
    }
    flame_free(&graph.flame);
    return done;
}

const struct format svg_format = {
    .name = "svg",
    .description = "flame graph",
    .extension = ".svg",
    .compares = true,
    .write = svg_write,
};
