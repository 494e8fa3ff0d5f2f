/* What the parts of the SVG writer share: the graph, its measurements, colours and words. */
#ifndef STACKTOP_FORMAT_FLAME_SVG_GRAPH_H
#define STACKTOP_FORMAT_FLAME_SVG_GRAPH_H

#include "base/units.h"
#include "format/flame/flame_layout.h"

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

/* The kind of code that a label stands for. */
enum svg_hue svg_label_hue(const struct flame_label *label);

/* The colour family of a node: by its label or, in a comparison, by its change. */
enum svg_hue svg_node_hue(const struct flame *flame, const struct flame_node *node);

/* The word for a family in the legend. */
const char *svg_hue_name(enum svg_hue hue);

/* A shade of a family as 0xRRGGBB, from the palest at 0 to the deepest at 1. */
uint32_t svg_shade(enum svg_hue hue, double depth);

/* The colour of a node as 0xRRGGBB. */
uint32_t svg_node_colour(const struct flame *flame, const struct flame_node *node);

/* Writes any text as harmless XML character data. */
void svg_write_text(FILE *out, const char *text);

/* As svg_write_text(), but no more than fits in `width` pixels of the monospace font. */
void svg_write_fitted(FILE *out, const char *text, double width);

/* Writes a JSON string inside XML character data. */
void svg_write_json_string(FILE *out, const char *text);

/* How the script should print costs: "time", "bytes" or "number". */
const char *svg_scale_kind(const struct flame *flame);

/* The word that follows a plain number, such as "cycles". */
const char *svg_unit_word(const struct flame *flame);

/* Writes a cost with its unit. */
void svg_write_amount(FILE *out, const struct flame *flame, uint64_t weight);

/* Writes the element from which the script learns every placed frame. */
void svg_write_data(FILE *out, const struct svg_graph *graph);

#endif
