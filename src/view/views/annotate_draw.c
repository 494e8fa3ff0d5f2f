#include "view/views/annotate_state.h"

#include "base/text.h"
#include "view/widgets/figures.h"

#include <inttypes.h>

enum {
    SAMPLES_WIDTH = 9,
    LINE_WIDTH = 6,
    LEAST_HEIGHT_FOR_BOTH = 10,
    MOST_NOTE_LINES = 3,
};

struct painter {
    struct annotate_state *state;
    struct scene *scene;
    int address_width;
};

static void draw_share(const struct painter *painter, struct pen *pen, uint64_t weight)
{
    uint64_t whole = painter->state->annotation.cost.total;
    enum role role = weight >= whole / 5 ? ROLE_HOT : weight >= whole / 50 ? ROLE_WARM : ROLE_TEXT;
    pen_right(pen, role, PERCENT_WIDTH, weight > 0 ? units_share(weight, whole).text : "");
}

static bool shows_samples(const struct painter *painter, const struct pen *pen)
{
    return pen->grid->width >= WIDE_SCREEN &&
           (painter->scene->totals.event.flags & EVENT_HAS_COUNTS);
}

static void draw_costs(const struct painter *painter, struct pen *pen, const struct cost *cost)
{
    draw_share(painter, pen, cost->self);
    draw_share(painter, pen, cost->total);
    if (shows_samples(painter, pen))
        pen_right(pen, ROLE_DIM, SAMPLES_WIDTH,
                  cost->self_samples > 0 ? units_count(cost->self_samples).text : "");
    pen_blank(pen, 1);
}

static enum role text_role(const struct painter *painter, const struct listing_row *row)
{
    if (search_matches_text(&painter->scene->search, row->text))
        return ROLE_MATCH;
    return row->cost.total > 0 ? ROLE_STRONG : ROLE_TEXT;
}

static void draw_instruction(const struct painter *painter, struct pen *pen,
                             const struct listing_row *row)
{
    const struct listing_row *line = annotate_row(painter->state, SIDE_SOURCE);
    const struct listing_row *cursor = annotate_row(painter->state, SIDE_CODE);
    bool is_of_line = line && row->line != 0 && row->line == line->line && row->file == line->file;
    bool is_aimed_at = cursor && cursor->jump == row->address;
    if (line) {
        struct pen field = pen_take(pen, LINE_WIDTH + 1);
        if (row->line != 0)
            pen_printf(&field, is_of_line ? ROLE_KEY : ROLE_DIM, "%*u", LINE_WIDTH, row->line);
    }
    pen_symbol(pen, is_aimed_at ? ROLE_MATCH : ROLE_KEY, 1, row->is_jump_target ? '>' : ' ',
               row->is_jump_target ? "›" : " ");
    pen_printf(pen, is_aimed_at ? ROLE_MATCH : ROLE_DIM, "%*" PRIx64 " ", painter->address_width,
               row->address);
    if (row->jump == 0)
        pen_blank(pen, 1);
    else if (row->jump > row->address)
        pen_symbol(pen, ROLE_KEY, 1, 'v', "↓");
    else
        pen_symbol(pen, ROLE_KEY, 1, '^', "↑");
    pen_blank(pen, 1);
    int start = pen->x;
    pen_text(pen, text_role(painter, row), row->text);
    pen_blank(pen, MAX(2, pen->grid->width / 3 - (pen->x - start)));
    if (row->inlined[0])
        pen_printf(pen, ROLE_DIM, "[i] %s", row->inlined);
}

static void draw_row(const struct painter *painter, struct pen pen, const struct listing_row *row)
{
    draw_costs(painter, &pen, &row->cost);
    if (row->kind == LISTING_INSTRUCTION) {
        draw_instruction(painter, &pen, row);
    } else if (row->kind == LISTING_LINE && row->line != 0) {
        pen_printf(&pen, ROLE_DIM, "%*u  ", LINE_WIDTH, row->line);
        pen_text(&pen, text_role(painter, row), row->text);
    } else {
        pen_blank(&pen, LINE_WIDTH + 2);
        pen_text(&pen, row->kind == LISTING_HEADING ? ROLE_KEY : ROLE_DIM, row->text);
    }
}

static void draw_titles(const struct painter *painter, struct pen pen, enum annotate_side side)
{
    const struct annotate_state *state = painter->state;
    pen_paint(pen, ROLE_HEADING);
    pen_take(&pen, 1);
    pen_right(&pen, ROLE_HEADING, PERCENT_WIDTH, "Self");
    pen_right(&pen, ROLE_HEADING, PERCENT_WIDTH, "Total");
    if (shows_samples(painter, &pen))
        pen_right(&pen, ROLE_HEADING, SAMPLES_WIDTH, "Samples");
    pen_right(&pen, ROLE_HEADING, LINE_WIDTH + 3,
              state->annotation.source.count > 0 ? "Line  " : "");
    pen_text(&pen, ROLE_HEADING, side == SIDE_SOURCE ? "Source of " : "Instructions of ");
    draw_name(&pen, ROLE_HEADING, scene_name(painter->scene, state->annotation.function));
}

static void draw_side(const struct painter *painter, struct pane pane, enum annotate_side side)
{
    struct annotate_state *state = painter->state;
    struct list *list = &state->lists[side];
    draw_titles(painter, list_heading(list, &pane), side);
    state->first_lines[side] += list->heading;
    if (state->needs_centring) {
        size_t height = (size_t)MAX(pane.height, 0);
        list->top = MIN(list->cursor - MIN(list->cursor, height / 2),
                        list->count - MIN(list->count, height));
    }
    size_t end = list_fit(list, pane.height);
    for (size_t row = list->top; row < end; row++) {
        struct pen pen = pane_pen(pane, (int)(row - list->top));
        pen_text(&pen, ROLE_DIM, row == list->cursor ? "-" : " ");
        draw_row(painter, side == state->side ? list_pen(list, pane, row) : pen,
                 &annotate_rows(state, side)->items[row]);
    }
    if (side == state->side)
        list_highlight(list, pane);
}

static void draw_notes(const struct annotation *annotation, struct pane *pane)
{
    bool alone = annotation->source.count == 0 && annotation->code.count == 0;
    struct pane rest = *pane;
    struct pane room =
        pane_take_top(&rest, alone ? pane->height : MIN(pane->height / 4, MOST_NOTE_LINES));
    int lines = 0;
    VEC_EACH (note, &annotation->notes)
        lines += pane_wrap(room, lines, ROLE_WARNING, *note);
    if (alone && lines == 0)
        pane_wrap(room, 0, ROLE_DIM,
                  annotation->function == 0 ? "Select a function in another view to annotate it."
                                            : "This function has no samples in what is shown.");
    pane_take_top(pane, MIN(lines, room.height));
}

static int address_width(const listing *code)
{
    int digits = 1;
    for (uint64_t highest = code->count > 0 ? VEC_LAST(code).address : 0; highest >>= 4;)
        digits++;
    return digits;
}

void annotate_draw(void *view, struct scene *scene, struct pane pane)
{
    struct annotate_state *state = view;
    const struct annotation *annotation = &state->annotation;
    struct painter painter = {state, scene, address_width(&annotation->code)};
    int top = pane.y;
    draw_notes(annotation, &pane);
    /* The source gets half, or what the instructions leave; a low screen shows one side. */
    size_t height = (size_t)MAX(pane.height, 0);
    size_t for_code = annotation->code.count > 0 ? MIN(annotation->code.count + 1, height / 2) : 0;
    size_t for_source =
        annotation->source.count > 0 ? MIN(annotation->source.count + 1, height - for_code) : 0;
    if (height < LEAST_HEIGHT_FOR_BOTH)
        for_source = state->side == SIDE_SOURCE ? height : 0;
    for (enum annotate_side side = 0; side < SIDE_COUNT; side++) {
        struct pane part =
            pane_take_top(&pane, side == SIDE_SOURCE ? (int)for_source : pane.height);
        state->first_lines[side] = part.y - top;
        if (annotate_rows(state, side)->count > 0)
            draw_side(&painter, part, side);
    }
    state->needs_centring = false;
}

/* An interrupt can land on any instruction, and then looks like a rare call into the kernel. */
static bool is_interrupt(const struct scene *scene, const struct listing_row *row)
{
    return (profile_function(scene->profile, row->callee)->flags & FRAME_KERNEL) &&
           row->cost.total - row->cost.self < row->cost.self / 10;
}

void annotate_describe(void *view, struct scene *scene, struct pen *pen)
{
    const struct annotate_state *state = view;
    const struct listing_row *row = annotate_row(state, state->side);
    if (!row)
        return;
    if (row->line != 0)
        pen_printf(pen, ROLE_STRONG, "%s:%u  ", text_base_name(row->file), row->line);
    if (row->cost.total > 0)
        pen_printf(pen, ROLE_TEXT, "total %s (%s of all)  self %s  ",
                   scene_amount(scene, row->cost.total).text,
                   scene_percent(scene, row->cost.total).text,
                   scene_amount(scene, row->cost.self).text);
    if (row->inlined[0]) {
        pen_printf(pen, ROLE_DIM, "inlined %s", row->inlined);
    } else if (row->callee != 0 && !is_interrupt(scene, row)) {
        pen_text(pen, ROLE_DIM, "in ");
        draw_name(pen, ROLE_DIM, scene_name(scene, row->callee));
    }
}
