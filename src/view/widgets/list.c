#include "view/widgets/list.h"

static size_t last_row(const struct list *list)
{
    return list->count > 0 ? list->count - 1 : 0;
}

static size_t page_rows(const struct list *list)
{
    return (size_t)MAX(list->height, 1);
}

static size_t back(size_t row, size_t steps)
{
    return row > steps ? row - steps : 0;
}

void list_replace(struct list *list, size_t count, size_t cursor)
{
    size_t line = back(list->cursor, list->top);
    list->count = count;
    list->cursor = MIN(cursor, last_row(list));
    if (list->top > 0)
        list->top = back(list->cursor, line);
}

void list_jump(struct list *list, size_t row)
{
    list->cursor = MIN(row, last_row(list));
    if (list->height == 0 || list->cursor < page_rows(list))
        list->top = 0;
    else if (list->cursor < list->top || list->cursor >= list->top + page_rows(list))
        list->top = back(list->cursor, page_rows(list) / 2);
}

bool list_act(struct list *list, enum action action)
{
    switch (action) {
    case ACTION_UP:
        list->cursor = back(list->cursor, 1);
        break;
    case ACTION_DOWN:
        list->cursor++;
        break;
    case ACTION_PAGE_UP:
        list->cursor = back(list->cursor, page_rows(list));
        list->top = back(list->top, page_rows(list));
        break;
    case ACTION_PAGE_DOWN:
        list->cursor += page_rows(list);
        list->top += page_rows(list);
        break;
    case ACTION_HOME:
        list->cursor = 0;
        break;
    case ACTION_END:
        list->cursor = list->count;
        break;
    default:
        return false;
    }
    list->cursor = MIN(list->cursor, last_row(list));
    list_fit(list, list->height);
    return true;
}

bool list_click(struct list *list, int line)
{
    if (line < 0 || line >= list->height || list->top + (size_t)line >= list->count)
        return false;
    list->cursor = list->top + (size_t)line;
    return true;
}

bool list_point(struct list *list, struct keystroke mouse)
{
    return mouse.key == PRESS_CLICK && list_click(list, mouse.y - list->heading);
}

struct pen list_heading(struct list *list, struct pane *pane)
{
    list->heading = pane->height > 2 ? 1 : 0;
    struct pen pen = pane_pen(pane_take_top(pane, list->heading), 0);
    pen_paint(pen, ROLE_HEADING);
    pen_take(&pen, 1);
    return pen;
}

size_t list_fit(struct list *list, int height)
{
    list->height = MAX(height, 0);
    list->top = MIN(list->top, back(list->count, page_rows(list)));
    list->top = MIN(list->top, list->cursor);
    list->top = MAX(list->top, back(list->cursor + 1, page_rows(list)));
    return MIN(list->count, list->top + (size_t)list->height);
}

struct pen list_pen(const struct list *list, struct pane pane, size_t row)
{
    struct pen pen = pane_pen(pane, (int)(row - list->top));
    pen_text(&pen, ROLE_TEXT, row == list->cursor ? ">" : " ");
    return pen;
}

void list_highlight(const struct list *list, struct pane pane)
{
    if (list->count > 0)
        pen_paint(pane_pen(pane, (int)(list->cursor - list->top)), ROLE_SELECTED);
}
