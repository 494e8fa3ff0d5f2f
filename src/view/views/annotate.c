/* Annotate: a function's source above its instructions, each side following the other's cursor. */
#include "view/views/annotate_state.h"

#include <string.h>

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
    const struct listing_row *line = annotate_row(state, SIDE_SOURCE);
    const struct listing_row *instruction = annotate_row(state, SIDE_CODE);
    return (struct annotate_place){state->annotation.function, state->side,
                                   line ? hash_of_file(line) : 0, line ? line->line : 0,
                                   instruction && instruction->size ? instruction->address : 0};
}

/* The row of a place on one side, or where the cursor is if that has gone. */
static size_t row_of(const struct annotate_state *state, enum annotate_side side,
                     const struct annotate_place *place)
{
    const listing *rows = annotate_rows(state, side);
    size_t found = side == SIDE_CODE ? listing_find_address(rows, place->address) : SIZE_MAX;
    for (size_t i = 0; side == SIDE_SOURCE && place->line != 0 && i < rows->count; i++)
        if (rows->items[i].line == place->line && hash_of_file(&rows->items[i]) == place->file_hash)
            found = i;
    return found != SIZE_MAX ? found : state->lists[side].cursor;
}

static void follow_cursor(struct annotate_state *state)
{
    const struct listing_row *row = annotate_row(state, state->side);
    size_t match = row ? listing_find_line(annotate_rows(state, other_side(state)), row) : SIZE_MAX;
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
    return go_to_row(state,
                     listing_next_hottest(annotate_rows(state, state->side), SIZE_MAX, false));
}

/* Lists the function of a place afresh, with the cursor there. */
static void list_place(struct annotate_state *state, struct scene *scene,
                       struct annotate_place place)
{
    const struct screen_config *config = &scene->config;
    struct annotation_options options = {
        .sources = {config->source_map.items, config->source_map.count, config->symfs},
        .must_be_quick = true,
        .open_module = open_module,
        .context = config->host,
    };
    annotation_update(&state->annotation, scene->profile, &scene->query, place.function, &options);
    for (enum annotate_side side = 0; side < SIDE_COUNT; side++)
        list_replace(&state->lists[side], annotate_rows(state, side)->count,
                     row_of(state, side, &place));
    state->side = place.side;
    if (annotate_rows(state, state->side)->count == 0)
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
    const struct listing_row *row = annotate_row(state, state->side);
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
    const listing *rows = annotate_rows(state, state->side);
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
    const listing *rows = annotate_rows(state, state->side);
    if (!go_to_row(state, listing_next_hottest(rows, state->lists[state->side].cursor, backwards)))
        go_to_hottest(state);
}

static bool switch_side(struct annotate_state *state)
{
    if (annotate_rows(state, other_side(state))->count == 0)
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
    .draw = annotate_draw,
    .describe = annotate_describe,
    .act = act,
    .point = point,
    .release = release,
};
