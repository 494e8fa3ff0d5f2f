/* Numbers and names, drawn the same way in every view. */
#ifndef STACKTOP_VIEW_FIGURES_H
#define STACKTOP_VIEW_FIGURES_H

#include "profile/query/owners.h"
#include "view/scene.h"

enum {
    PERCENT_WIDTH = 7,
    AMOUNT_WIDTH = 9,
    NARROW_SCREEN = 60, /* below this many columns, amounts are left out */
    WIDE_SCREEN = 110,  /* from this many, there is room for bars */
};

/* A moment of the run: "12.35 s". */
struct short_text figure_moment(uint64_t time);

/* Seconds without a unit, and no more places than they need: "30", "0.25". */
struct short_text figure_seconds(uint64_t time);

/* "1.20 s to 1.75 s", or "from 1.20 s" if it is open. */
struct short_text figure_range(struct time_range range);

/* A change in proportion to what was before: "+28%", "new", "gone". */
struct short_text figure_change(const struct change *change);

/* Where to start a name of which only `width` columns fit: past scopes, packages or module. */
const char *figure_name_tail(const char *name, int width);

/* As figure_name_tail(), but with the end of a scope where the method alone says too little. */
const char *figure_name_cut(const char *name, int width);

/* Writes a name. If it is too long, its outer scopes go first. */
void draw_name(struct pen *pen, enum role role, const char *name);

/* Writes the mark of a frame's kind, such as "[k] " for the kernel. */
void draw_kind(struct pen *pen, uint32_t flags);

/* The colour of a function's name: by its origin, or as a match of the search. */
enum role figure_function_role(struct scene *scene, function_id function, uint32_t flags);

/* Writes a function's name in that colour. */
void draw_function(struct pen *pen, struct scene *scene, function_id function, uint32_t flags);

/* Writes " (in deflate)" after an unnamed function, as far as there is room. */
void draw_named_caller(struct pen *pen, struct scene *scene, function_id function);

/* Writes a weight's share, in a colour for its size if it has `emphasis`. */
void draw_percent(struct pen *pen, const struct scene *scene, int width, uint64_t weight,
                  bool emphasis);

/* Writes the columns of one weight: its share and, unless the screen is narrow, its amount. */
void draw_cost(struct pen *pen, const struct scene *scene, uint64_t weight, bool emphasis);

/* "Children", or a shorter word where the columns are narrow. */
const char *figure_children_title(const struct grid *grid);

/* Writes the title above those columns. */
void draw_cost_title(struct pen *pen, const char *title, bool sorted);

/* Writes the columns of one change: before, after, the difference, and * if it is significant. */
void draw_change(struct pen *pen, const struct scene *scene, const struct change *change);

/* Writes the titles above those columns. */
void draw_change_titles(struct pen *pen);

/* Says below a list that --percent-limit has kept `count` rows out of it, if it has. */
void draw_left_out(struct pen pen, const struct scene *scene, size_t count);

/* Fills the detail line for a function. `change` may be NULL, and `remark` shows if it fits. */
void draw_details(struct pen *pen, struct scene *scene, function_id function,
                  const struct cost *cost, const struct cost_change *change, const char *remark);

/* Fills the pen's room with the level of resident memory over a range. */
void draw_resident(struct pen pen, const struct profile *profile, struct time_range range);

#endif
