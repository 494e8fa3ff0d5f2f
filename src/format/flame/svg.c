/* A flame graph in one self-contained file. It is a whole picture even where scripts do not run. */
#include "base/text.h"
#include "binary/elf/short_name.h"
#include "format/flame/svg_graph.h"

#include <inttypes.h>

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
