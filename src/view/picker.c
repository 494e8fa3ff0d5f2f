#include "view/picker.h"

#include "view/empty.h"
#include "view/widgets/prompt.h"

#include <string.h>

enum {
    PID_WIDTH = 7,
    USER_WIDTH = 10,
    CPU_WIDTH = 6,
    THREADS_WIDTH = 5,
    MEMORY_WIDTH = 10,
    NAME_WIDTH = 16,
    ROOMY_SCREEN = 70,
};

static bool passes(const struct process_entry *entry, const char *filter)
{
    return strcasestr(entry->name, filter) || strcasestr(entry->command, filter) ||
           strcasestr(entry->user, filter) ||
           strstr(units_decimal((uint64_t)entry->pid, 0).text, filter);
}

static void add_rows(struct picker *picker, bool permitted, size_t *cursor)
{
    VEC_EACH (entry, &picker->processes->entries) {
        if (entry->is_permitted != permitted || !passes(entry, buffer_text(&picker->filter)))
            continue;
        if (entry->pid == picker->selected)
            *cursor = picker->rows.count;
        VEC_PUSH(&picker->rows, entry);
    }
}

void picker_update(struct picker *picker, const struct process_list *processes)
{
    size_t cursor = picker->selected ? picker->list.cursor : 0;
    picker->processes = processes;
    picker->rows.count = 0;
    add_rows(picker, true, &cursor);
    add_rows(picker, false, &cursor);
    list_replace(&picker->list, picker->rows.count, cursor);
}

static void choose(struct picker *picker)
{
    if (picker->rows.count == 0)
        return;
    const struct process_entry *entry = picker->rows.items[picker->list.cursor];
    picker->refused = !entry->is_permitted;
    picker->done = entry->is_permitted;
    picker->chosen = entry->is_permitted ? (uint32_t)entry->pid : 0;
}

static void type_filter(struct picker *picker, key_code key)
{
    enum prompt_state state = prompt_press(&picker->filter, key);
    picker->typing = state == PROMPT_EDITING;
    if (state == PROMPT_ACCEPTED) {
        choose(picker);
        return;
    }
    if (state == PROMPT_CANCELLED)
        picker->filter.size = 0;
    picker->selected = 0;
    picker_update(picker, picker->processes);
}

static enum action action_of(struct picker *picker, struct keystroke stroke)
{
    size_t before = picker->list.cursor;
    if (stroke.key == PRESS_WHEEL_UP || stroke.key == PRESS_WHEEL_DOWN)
        return stroke.key == PRESS_WHEEL_UP ? ACTION_UP : ACTION_DOWN;
    if (list_point(&picker->list, stroke))
        return picker->list.cursor == before ? ACTION_ENTER : ACTION_MARK;
    return keymap_action(picker->keymap, stroke.key);
}

void picker_press(struct picker *picker, struct keystroke stroke)
{
    picker->refused &= stroke.key == PRESS_RELEASE;
    if (picker->typing && stroke.key < PRESS_UP) {
        type_filter(picker, stroke.key);
        return;
    }
    enum action action = action_of(picker, stroke);
    if (action == ACTION_ENTER)
        choose(picker);
    else if (action == ACTION_SEARCH)
        picker->typing = true;
    else if (action == ACTION_BACK && picker->filter.size > 0)
        type_filter(picker, PRESS_ESCAPE);
    else if (action == ACTION_QUIT || stroke.key == PRESS_ESCAPE)
        picker->done = true;
    else if ((action == ACTION_MARK || list_act(&picker->list, action)) && picker->rows.count > 0)
        picker->selected = picker->rows.items[picker->list.cursor]->pid;
}

static void draw_columns(struct pen *pen, enum role role, const char *const columns[static 7])
{
    bool roomy = pen->grid->width >= ROOMY_SCREEN;
    pen_right(pen, role, PID_WIDTH, columns[0]);
    pen_take(pen, 1);
    pen_left(pen, role, roomy ? USER_WIDTH : 0, columns[1]);
    pen_right(pen, role, CPU_WIDTH, columns[2]);
    pen_right(pen, role, roomy ? THREADS_WIDTH : 0, columns[3]);
    pen_right(pen, role, roomy ? MEMORY_WIDTH : 0, columns[4]);
    pen_take(pen, 2);
    pen_left(pen, role == ROLE_TEXT ? ROLE_STRONG : role, NAME_WIDTH, columns[5]);
    pen_text(pen, role, columns[6]);
}

static void draw_row(struct pen pen, const struct process_entry *entry)
{
    struct short_text pid = units_decimal((uint64_t)entry->pid, 0);
    struct short_text threads = units_decimal(entry->threads, 0);
    struct short_text memory = units_bytes(entry->resident_bytes);
    struct short_text cpu;
    snprintf(cpu.text, sizeof cpu.text, "%.1f", entry->cpu_percent);
    draw_columns(&pen, entry->is_permitted ? ROLE_TEXT : ROLE_DIM,
                 (const char *[]){pid.text, entry->user, cpu.text, threads.text, memory.text,
                                  entry->name, entry->command});
}

static void draw_footer(struct picker *picker, struct pen pen)
{
    static const struct {
        enum action action;
        const char *label;
    } hints[] = {{ACTION_ENTER, "profile"}, {ACTION_SEARCH, "filter"}, {ACTION_QUIT, "quit"}};
    if (picker->refused) {
        pen_text(&pen, ROLE_WARNING, "that process belongs to another user; run stacktop as root");
        return;
    }
    if (picker->typing) {
        prompt_draw(pen, "filter: ", &picker->filter);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(hints); i++) {
        pen_text(&pen, ROLE_KEY, keymap_key(picker->keymap, hints[i].action).text);
        pen_printf(&pen, ROLE_TEXT, " %s  ", hints[i].label);
    }
}

void picker_draw(struct picker *picker, struct pane pane)
{
    int spare = pane.height > 4 ? 1 : 0;
    struct pen title = pane_pen(pane_take_top(&pane, spare), 0);
    pen_text(&title, ROLE_KEY, "stacktop  ");
    pen_text(&title, ROLE_STRONG, "Choose a process to profile");
    draw_footer(picker, pane_pen(pane_take_bottom(&pane, spare), 0));
    struct pen titles = list_heading(&picker->list, &pane);
    picker->list.heading = pane.y;
    draw_columns(&titles, ROLE_HEADING,
                 (const char *[]){"PID", "User", "CPU%", "Thr", "Memory", "Name", "Command"});
    size_t end = list_fit(&picker->list, pane.height);
    for (size_t row = picker->list.top; row < end; row++)
        draw_row(list_pen(&picker->list, pane, row), picker->rows.items[row]);
    list_highlight(&picker->list, pane);
    if (picker->rows.count == 0)
        empty_explain(pane, picker->filter.size > 0 ? "No process matches the filter."
                                                    : "No processes can be seen in /proc.");
}

void picker_free(struct picker *picker)
{
    VEC_FREE(&picker->rows);
    buffer_free(&picker->filter);
}
