/* The JSON that svg_script.js reads. It is written by hand, since SVG needs no optional library. */
#include "base/text.h"
#include "format/flame/svg_graph.h"

#include <inttypes.h>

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
static void write_frame(FILE *out, const struct flame *flame, const struct placed_frame *frame,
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

void svg_write_data(FILE *out, const struct svg_graph *graph)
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
        write_frame(out, &graph->flame, frame, positions);
    }
    fputs("]}</metadata>\n", out);
    free(positions);
}
