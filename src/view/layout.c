#include "view/layout.h"

#include "view/empty.h"
#include "view/header.h"
#include "view/notices.h"

#include <string.h>

/* The screen heights from which each part is drawn. Rows of the view matter most. */
enum {
    HEIGHT_FOR_TITLE = 3,
    HEIGHT_FOR_FOOTER = 5,
    HEIGHT_FOR_TABS = 7,
    HEIGHT_FOR_HEALTH = 9,
    HEIGHT_FOR_DETAILS = 11,
    HEIGHT_FOR_USAGE = 12,
    HEIGHT_FOR_VERDICT_LINE = 20,
    LINES_PER_NOTICE_LINE = 8,
};

static void add_button(struct layout *layout, struct pen before, struct pen after,
                       enum action action)
{
    VEC_PUSH(&layout->buttons, (struct button){before.x, after.x, before.y, action});
}

enum action layout_button_at(const struct layout *layout, int x, int y)
{
    VEC_EACH (button, &layout->buttons)
        if (y == button->y && x >= button->from && x < button->to)
            return button->action;
    return ACTION_NONE;
}

static int tabs_width(const struct deck *deck, const struct scene *scene)
{
    int width = 0;
    for (enum view_id view = 0; view < VIEW_COUNT; view++)
        if (deck_has_tab(deck, scene, view))
            width += (int)(strlen(scene_key(scene, deck_action(view)).text) +
                           strlen(deck_type(view)->title)) +
                     3;
    return width;
}

/* The way to the Health view, at the right of the tabs. */
static void draw_warning_count(struct layout *layout, const struct scene *scene, struct pen pen)
{
    size_t count = notices_warning_count(scene->profile);
    if (count == 0)
        return;
    struct short_text label;
    int length = snprintf(label.text, sizeof label.text, "%.12s %zu warning%s",
                          scene_key(scene, ACTION_HEALTH).text, count, count == 1 ? "" : "s");
    if (length > pen_room(&pen))
        length = (int)(strrchr(label.text, ' ') - label.text);
    struct pen corner = pen_take_right(&pen, length);
    struct pen start = corner;
    pen_clipped(&corner, ROLE_WARNING, label.text);
    add_button(layout, start, corner, ACTION_HEALTH);
}

/* Where the titles do not fit, all but the one in front shrink to their keys. */
static void draw_tabs(struct layout *layout, const struct deck *deck, const struct scene *scene,
                      struct pen pen)
{
    bool roomy = tabs_width(deck, scene) <= pen_room(&pen);
    for (enum view_id view = 0; view < VIEW_COUNT; view++) {
        if (!deck_has_tab(deck, scene, view))
            continue;
        struct pen start = pen;
        struct short_text key = scene_key(scene, deck_action(view));
        if (view == deck->front) {
            pen_printf(&pen, ROLE_SELECTED, "[%s %s]", key.text, deck_type(view)->title);
        } else {
            pen_printf(&pen, ROLE_KEY, " %s ", key.text);
            if (roomy)
                pen_printf(&pen, ROLE_TEXT, "%s ", deck_type(view)->title);
        }
        add_button(layout, start, pen, deck_action(view));
    }
    if (deck->front != VIEW_HEALTH)
        draw_warning_count(layout, scene, pen);
}

static void draw_header(struct layout *layout, const struct deck *deck, struct scene *scene,
                        struct pane *pane, int height)
{
    if (height >= HEIGHT_FOR_TITLE)
        header_draw_title(scene, pane_pen(pane_take_top(pane, 1), 0));
    if (height >= HEIGHT_FOR_USAGE && (scene->usage.span > 0 || scene->status.sampling)) {
        bool two_lines = pane->width < USAGE_ON_ONE_LINE && height >= HEIGHT_FOR_VERDICT_LINE;
        struct pane lines = pane_take_top(pane, two_lines ? 2 : 1);
        if (scene->usage.span > 0)
            header_draw_usage(scene, lines);
    }
    int health_line = pane->y;
    if (height >= HEIGHT_FOR_HEALTH)
        header_draw_health(scene, pane_pen(pane_take_top(pane, 1), 0));
    header_draw_notices(scene, pane, height / LINES_PER_NOTICE_LINE);
    for (int y = health_line; y < pane->y; y++)
        VEC_PUSH(&layout->buttons, (struct button){0, pane->width, y, ACTION_HEALTH});
    if (height >= HEIGHT_FOR_TABS)
        draw_tabs(layout, deck, scene, pane_pen(pane_take_top(pane, 1), 0));
    header_draw_filters(scene, pane, (height + 3) / LINES_PER_NOTICE_LINE, deck_type(deck->front));
}

static int hint_width(const struct scene *scene, struct hint hint)
{
    return (int)(strlen(scene_key(scene, hint.action).text) + strlen(hint.label)) + 3;
}

/* Draws a hint if it fits with `reserve` columns to spare. */
static void draw_hint(struct layout *layout, const struct scene *scene, struct pen *pen,
                      struct hint hint, int reserve)
{
    struct short_text key = scene_key(scene, hint.action);
    if (!key.text[0] || hint_width(scene, hint) - 2 + reserve > pen_room(pen))
        return;
    struct pen start = *pen;
    pen_text(pen, ROLE_KEY, key.text);
    pen_printf(pen, ROLE_TEXT, " %s", hint.label);
    add_button(layout, start, *pen, hint.action);
    pen_blank(pen, 2);
}

/* Threads that only wait, as in a pool, outweigh all else in wall time. */
static bool may_show_idle_threads(const struct scene *scene)
{
    enum event_kind kind = scene->totals.event.kind;
    return (kind == EVENT_WALL || kind == EVENT_WAIT) && scene->usage.threads > 1 &&
           !steps_filter(&scene->steps, FILTER_HIDE_IDLE, NULL);
}

static void draw_footer(struct layout *layout, const struct deck *deck, const struct scene *scene,
                        struct pen pen)
{
    const struct hint help = {ACTION_HELP, "help"};
    const char *quitting = scene->status.runs_command ? "quit, end command" : "quit";
    const struct hint quit = {ACTION_QUIT, deck->front == VIEW_HELP ? "close" : quitting};
    const struct view_type *type = deck_type(deck->front);
    int reserve = hint_width(scene, help) + hint_width(scene, quit);
    if (type->opens_on_top || scene->steps.list.count > 0)
        draw_hint(layout, scene, &pen, (struct hint){ACTION_BACK, "back"}, reserve);
    if (type->lists_functions) {
        draw_hint(layout, scene, &pen, (struct hint){ACTION_SNAPSHOT, "snapshot"}, reserve);
        draw_hint(layout, scene, &pen, (struct hint){ACTION_KERNEL, "kernel"}, reserve);
        if (may_show_idle_threads(scene))
            draw_hint(layout, scene, &pen, (struct hint){ACTION_HIDE_IDLE, "hide idle"}, reserve);
    }
    if (deck->front == VIEW_TABLE && scene_is_sampling(scene) &&
        pen_room(&pen) > reserve + hint_width(scene, (struct hint){ACTION_FASTER, "rate"})) {
        pen_text(&pen, ROLE_KEY, scene_key(scene, ACTION_SLOWER).text);
        draw_hint(layout, scene, &pen, (struct hint){ACTION_FASTER, "rate"}, 0);
    }
    bool has_modes = scene_is_sampling(scene) || scene_event_of_kind(scene, EVENT_WAIT);
    for (size_t i = 0; i < MOST_HINTS && type->hints[i].label; i++)
        if (type->hints[i].action != ACTION_MODE || has_modes)
            draw_hint(layout, scene, &pen, type->hints[i], reserve);
    draw_hint(layout, scene, &pen, help, 0);
    draw_hint(layout, scene, &pen, quit, 0);
}

/* A message covers the detail line and the view's last rows, so that no row moves for it. */
static void draw_message(struct scene *scene, struct pane pane)
{
    const char *text = buffer_text(&scene->message);
    int needed = pane_wrap((struct pane){pane.grid, .width = pane.width}, 0, ROLE_TEXT, text);
    struct pane room = pane_take_bottom(&pane, MIN(needed, (pane.height + 1) / 2));
    for (int line = 0; line < room.height; line++) {
        struct pen pen = pane_pen(room, line);
        pen_blank(&pen, room.width);
    }
    pane_wrap(room, 0, scene->message_role, text);
}

struct pen layout_draw(struct layout *layout, struct deck *deck, struct scene *scene,
                       struct pane pane, bool prompting)
{
    const struct view_type *type = deck_type(deck->front);
    int height = pane.height;
    layout->buttons.count = 0;
    struct pen last =
        pane_pen(pane_take_bottom(&pane, prompting || height >= HEIGHT_FOR_FOOTER), 0);
    if (!prompting)
        draw_footer(layout, deck, scene, last);
    if (!type->whole_screen)
        draw_header(layout, deck, scene, &pane, height);
    layout->body = pane;
    struct pen details = pane_pen(pane_take_bottom(&layout->body, height >= HEIGHT_FOR_DETAILS), 0);
    if (deck_is_usable(deck, scene)) {
        type->draw(deck->states[deck->front], scene, layout->body);
        if (type->describe)
            type->describe(deck->states[deck->front], scene, &details);
    } else {
        empty_draw(scene, layout->body);
    }
    draw_message(scene, pane);
    return last;
}
