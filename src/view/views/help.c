/* The help: the action table, with the keys that are in force. */
#include "base/text.h"
#include "view/view.h"
#include "view/views/page.h"

#include <string.h>

struct section {
    const char *title;
    enum action actions[ACTION_COUNT];
    int count;
    int keys_width;
    int width;
};

/* Nobody looks up what Up does, unless other keys have been bound to it. */
static bool goes_without_saying(const struct scene *scene, enum action action)
{
    static const enum action obvious[] = {
        ACTION_UP,        ACTION_DOWN, ACTION_LEFT, ACTION_RIGHT,  ACTION_PAGE_UP,
        ACTION_PAGE_DOWN, ACTION_HOME, ACTION_END,  ACTION_REDRAW, ACTION_HELP};
    for (size_t i = 0; i < COUNT_OF(obvious); i++)
        if (obvious[i] == action)
            return text_equal(keymap_keys(scene->config.keymap, action).text,
                              keymap_keys(&(struct keymap){0}, action).text);
    return false;
}

static struct section measure_section(const struct scene *scene, enum action first)
{
    struct section section = {action_info(first)->section};
    int help_width = 0;
    enum action action = first;
    do {
        if (goes_without_saying(scene, action))
            continue;
        int keys = (int)strlen(keymap_keys(scene->config.keymap, action).text);
        section.keys_width = MAX(section.keys_width, keys + 2);
        help_width = MAX(help_width, (int)strlen(action_info(action)->help));
        section.actions[section.count++] = action;
    } while (++action < ACTION_COUNT && !action_info(action)->section);
    section.width = 2 + section.keys_width + help_width;
    return section;
}

static void draw_section(struct page *page, const struct scene *scene, struct section section)
{
    enum {
        MOST_COLUMNS = 3
    };
    int columns = MAX(1, MIN(page->pane.width / section.width, MOST_COLUMNS));
    int rows = (section.count + columns - 1) / columns;
    struct pen heading = page_line(page, 0);
    pen_paint(heading, ROLE_HEADING);
    pen_text(&heading, ROLE_HEADING, section.title);
    for (int row = 0; row < rows; row++) {
        struct pen line = page_line(page, 0);
        for (int i = row; i < section.count; i += rows) {
            enum action action = section.actions[i];
            struct pen pen = pen_take(&line, page->pane.width / columns);
            pen_take(&pen, 2);
            pen_left(&pen, ROLE_KEY, section.keys_width,
                     keymap_keys(scene->config.keymap, action).text);
            pen_text(&pen, ROLE_TEXT, action_info(action)->help);
        }
    }
}

static void draw(void *view, struct scene *scene, struct pane pane)
{
    struct page *page = view;
    page_begin(page, pane);
    struct pen title = page_line(page, 0);
    pen_text(&title, ROLE_STRONG, "stacktop help: keys");
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
        if (action_info(action)->section)
            draw_section(page, scene, measure_section(scene, action));
    page_heading(page, "In Annotate");
    page_item(page, scene_key(scene, ACTION_NEXT_MATCH).text, "the next hottest line");
    page_item(page, scene_key(scene, ACTION_NEXT_VIEW).text, "source or instructions");
    page_item(page, scene_key(scene, ACTION_ENTER).text, "follow a call, a jump or inlined code");
    page_heading(page, "Marks");
    page_item(page, "[.] [k] [i] [j]", "user, kernel, inlined and JIT code");
    page_item(page, "[user] {kernel}", "boxes of the Icicle; >selected<, /matched/, ... too thin");
    page_item(page, "+28%*", "a change that is significant; those within noise are grey");
    page_item(page, "Self, Children", "the cost in a function itself, and with all that it calls");
    page_item(page, "Mouse",
              "click selects, again opens or zooms; right click backs out; drag "
              "selects time in the Timeline; hold Shift to copy text");
}

const struct view_type help_view = {
    .title = "Help",
    .size = sizeof(struct page),
    .opens_on_top = true,
    .whole_screen = true,
    .draw = draw,
    .describe = page_describe,
    .act = page_act,
};
