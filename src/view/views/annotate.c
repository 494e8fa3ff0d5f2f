/* Annotate: a function's source above its instructions, each side following the other's cursor. */
#include "base/text.h"
#include "profile/annotate/annotation.h"
#include "view/figures.h"
#include "view/view.h"

#include <inttypes.h>
#include <string.h>

enum annotate_side {
    SIDE_SOURCE,
    SIDE_CODE,
    SIDE_COUNT,
};

/* A place of the cursor, in terms that outlast an update. */
struct annotate_place {
    function_id function;
    enum annotate_side side;
    uint64_t file_hash;
    uint32_t line;
    uint64_t address;
};

struct annotate_state {
    struct annotation annotation;
    struct list lists[SIDE_COUNT];
    int first_lines[SIDE_COUNT]; /* of the panes last drawn, for the mouse */
    enum annotate_side side;     /* where the keys act */
    bool is_placed;              /* the cursor has had something to go to */
    bool needs_centring;
    VEC(struct annotate_place) trail; /* where each followed call or jump was */
};

/* The rows of one side. */
static const listing *rows_of(const struct annotate_state *state, enum annotate_side side)
{
    return side == SIDE_SOURCE ? &state->annotation.source : &state->annotation.code;
}

/* The row under the cursor of one side, or NULL. */
static const struct listing_row *cursor_row(const struct annotate_state *state,
                                            enum annotate_side side)
{
    const listing *rows = rows_of(state, side);
    return state->lists[side].cursor < rows->count ? &rows->items[state->lists[side].cursor] : NULL;
}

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
           (painter->scene->results->totals.event.flags & EVENT_HAS_COUNTS);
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
    const struct listing_row *line = cursor_row(painter->state, SIDE_SOURCE);
    const struct listing_row *cursor = cursor_row(painter->state, SIDE_CODE);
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
                 &rows_of(state, side)->items[row]);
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

static void draw(void *view, struct scene *scene, struct pane pane)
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
        if (rows_of(state, side)->count > 0)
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

static void describe(void *view, struct scene *scene, struct pen *pen)
{
    const struct annotate_state *state = view;
    const struct listing_row *row = cursor_row(state, state->side);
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

static int open_module(void *context, const struct module_record *module)
{
    struct host *host = context;
    return host->open_module ? host->open_module(host, module) : -1;
}

static enum annotate_side other_side(const struct annotate_state *state)
{
    return state->side == SIDE_SOURCE ? SIDE_CODE : SIDE_SOURCE;
}

static uint64_t hash_of_file(const struct listing_row *row)
{
    return hash_bytes(row->file, strlen(row->file));
}

static struct annotate_place place_of(const struct annotate_state *state)
{
    const struct listing_row *line = cursor_row(state, SIDE_SOURCE);
    const struct listing_row *instruction = cursor_row(state, SIDE_CODE);
    return (struct annotate_place){state->annotation.function, state->side,
                                   line ? hash_of_file(line) : 0, line ? line->line : 0,
                                   instruction && instruction->size ? instruction->address : 0};
}

/* The row of a place on one side, or where the cursor is if that has gone. */
static size_t row_of(const struct annotate_state *state, enum annotate_side side,
                     const struct annotate_place *place)
{
    const listing *rows = rows_of(state, side);
    size_t found = side == SIDE_CODE ? listing_find_address(rows, place->address) : SIZE_MAX;
    for (size_t i = 0; side == SIDE_SOURCE && place->line != 0 && i < rows->count; i++)
        if (rows->items[i].line == place->line && hash_of_file(&rows->items[i]) == place->file_hash)
            found = i;
    return found != SIZE_MAX ? found : state->lists[side].cursor;
}

static void follow_cursor(struct annotate_state *state)
{
    const struct listing_row *row = cursor_row(state, state->side);
    size_t match = row ? listing_find_line(rows_of(state, other_side(state)), row) : SIZE_MAX;
    if (match != SIZE_MAX)
        list_jump(&state->lists[other_side(state)], match);
}

static bool go_to_row(struct annotate_state *state, size_t row)
{
    if (row == SIZE_MAX)
        return false;
    list_jump(&state->lists[state->side], row);
    follow_cursor(state);
    return true;
}

static bool go_to_hottest(struct annotate_state *state)
{
    return go_to_row(state, listing_next_hottest(rows_of(state, state->side), SIZE_MAX, false));
}

/* Lists the function of a place afresh, with the cursor there. */
static void list_place(struct annotate_state *state, struct scene *scene,
                       struct annotate_place place)
{
    const struct screen_config *config = &scene->config;
    struct annotation_options options = {
        .sources = {config->source_map.items, config->source_map.count, config->symfs},
        .must_be_quick = true,
        .intel_syntax = config->start.intel_syntax,
        .open_module = open_module,
        .context = config->host,
    };
    annotation_update(&state->annotation, scene->profile, &scene->results->query, place.function,
                      &options);
    for (enum annotate_side side = 0; side < SIDE_COUNT; side++)
        list_replace(&state->lists[side], rows_of(state, side)->count, row_of(state, side, &place));
    state->side = place.side;
    if (rows_of(state, state->side)->count == 0)
        state->side = state->annotation.source.count > 0 ? SIDE_SOURCE : SIDE_CODE;
    if (!state->is_placed)
        state->needs_centring = state->is_placed = go_to_hottest(state);
}

static void open_function(struct annotate_state *state, struct scene *scene, function_id function)
{
    memset(state->lists, 0, sizeof state->lists);
    state->is_placed = false;
    list_place(state, scene, (struct annotate_place){function, state->side});
    scene_select(scene, function);
}

static void update(void *view, struct scene *scene)
{
    struct annotate_state *state = view;
    /* With another function selected, the view is about to arrive there. */
    if (state->annotation.function != 0 && state->annotation.function == scene->selection.function)
        list_place(state, scene, place_of(state));
}

static void arrive(void *view, struct scene *scene)
{
    struct annotate_state *state = view;
    state->trail.count = 0;
    state->side = SIDE_SOURCE;
    if (scene->selection.function != 0) {
        open_function(state, scene, scene->selection.function);
    } else {
        annotation_free(&state->annotation);
        memset(state->lists, 0, sizeof state->lists);
    }
}

static void follow(struct annotate_state *state, struct scene *scene)
{
    const struct listing_row *row = cursor_row(state, state->side);
    bool calls = row && row->callee != 0 &&
                 !(profile_function(scene->profile, row->callee)->flags & FRAME_MARKER);
    if (!row || (row->jump == 0 && !calls)) {
        scene_say(scene, "no jump here, and no call that was sampled");
        return;
    }
    struct annotate_place here = place_of(state);
    VEC_PUSH(&state->trail, here);
    if (row->jump != 0)
        go_to_row(state, listing_find_address(&state->annotation.code, row->jump));
    else
        open_function(state, scene, row->callee);
}

static bool go_back(struct annotate_state *state, struct scene *scene)
{
    if (state->trail.count == 0)
        return false;
    struct annotate_place place = state->trail.items[--state->trail.count];
    state->is_placed = state->needs_centring = true;
    list_place(state, scene, place);
    scene_select(scene, place.function);
    return true;
}

/* The next row in a direction that the search matches, going round. SIZE_MAX if none does. */
static size_t next_match(const struct annotate_state *state, const struct scene *scene,
                         bool backwards)
{
    const listing *rows = rows_of(state, state->side);
    size_t row = state->lists[state->side].cursor;
    for (size_t step = 0; scene->search.pattern && step < rows->count; step++) {
        row = (row + (backwards ? rows->count - 1 : 1)) % rows->count;
        if (search_matches_text(&scene->search, rows->items[row].text))
            return row;
    }
    return SIZE_MAX;
}

static void go_to_next(struct annotate_state *state, struct scene *scene, bool backwards)
{
    if (go_to_row(state, next_match(state, scene, backwards)))
        return;
    const listing *rows = rows_of(state, state->side);
    if (!go_to_row(state, listing_next_hottest(rows, state->lists[state->side].cursor, backwards)))
        go_to_hottest(state);
}

static bool switch_side(struct annotate_state *state)
{
    if (rows_of(state, other_side(state))->count == 0)
        return false;
    state->side = other_side(state);
    return true;
}

static bool act(void *view, struct scene *scene, enum action action)
{
    struct annotate_state *state = view;
    switch (action) {
    case ACTION_NEXT_VIEW:
    case ACTION_PREVIOUS_VIEW:
        return switch_side(state);
    case ACTION_NEXT_MATCH:
    case ACTION_PREVIOUS_MATCH:
        go_to_next(state, scene, action == ACTION_PREVIOUS_MATCH);
        return true;
    case ACTION_HOTTEST:
        go_to_hottest(state);
        return true;
    case ACTION_ENTER:
    case ACTION_RIGHT:
        follow(state, scene);
        return true;
    case ACTION_BACK:
    case ACTION_LEFT:
        return go_back(state, scene);
    default:
        if (!list_act(&state->lists[state->side], action))
            return false;
        follow_cursor(state);
        return true;
    }
}

static void point(void *view, struct scene *scene, struct keystroke mouse)
{
    (void)scene;
    struct annotate_state *state = view;
    for (enum annotate_side side = 0; side < SIDE_COUNT; side++) {
        int line = mouse.y - state->first_lines[side];
        if (line >= 0 && line < state->lists[side].height &&
            list_click(&state->lists[side], line)) {
            state->side = side;
            follow_cursor(state);
        }
    }
}

static void release(void *view)
{
    struct annotate_state *state = view;
    annotation_free(&state->annotation);
    VEC_FREE(&state->trail);
}

const struct view_type annotate_view = {
    .title = "Annotate",
    .size = sizeof(struct annotate_state),
    .needs_samples = true,
    .opens_on_top = true,
    .hints = {{ACTION_NEXT_MATCH, "next hottest"},
              {ACTION_NEXT_VIEW, "source/code"},
              {ACTION_ENTER, "follow"},
              {ACTION_HOTTEST, "hottest"}},
    .update = update,
    .arrive = arrive,
    .draw = draw,
    .describe = describe,
    .act = act,
    .point = point,
    .release = release,
};
