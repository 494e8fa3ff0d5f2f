#include "view/views/page.h"

#include <stdarg.h>

enum {
    LABEL_WIDTH = 18
};

static void clamp_top(struct page *page)
{
    page->top = MAX(0, MIN(page->top, page->lines - page->pane.height));
}

void page_begin(struct page *page, struct pane pane)
{
    page->pane = pane;
    clamp_top(page);
    page->lines = 0;
}

struct pen page_line(struct page *page, int indent)
{
    struct pen pen = pane_pen(page->pane, page->lines++ - page->top);
    pen_take(&pen, indent);
    return pen;
}

void page_heading(struct page *page, const char *title)
{
    page->lines += page->lines > 0;
    struct pen pen = page_line(page, 0);
    pen_text(&pen, ROLE_KEY, title);
}

void page_paragraph(struct page *page, int indent, enum role role, const char *text)
{
    struct pane pane = page->pane;
    indent = MIN(indent, pane.width / 2);
    pane.x += indent;
    pane.width -= indent;
    int lines = pane_wrap(pane, page->lines - page->top, role, text);
    page->lines += MAX(lines, 1);
}

void page_item(struct page *page, const char *label, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct pen pen = pane_pen(page->pane, page->lines - page->top);
    pen_take(&pen, 2);
    pen_left(&pen, ROLE_DIM, MIN(LABEL_WIDTH + 2, page->pane.width / 2) - 3, label);
    page_paragraph(page, LABEL_WIDTH + 2, ROLE_TEXT, text);
}

bool page_act(void *view, struct scene *scene, enum action action)
{
    (void)scene;
    struct page *page = view;
    if (action == ACTION_UP || action == ACTION_DOWN)
        page->top += action == ACTION_UP ? -1 : 1;
    else if (action == ACTION_PAGE_UP || action == ACTION_PAGE_DOWN)
        page->top += action == ACTION_PAGE_UP ? -page->pane.height : page->pane.height;
    else if (action == ACTION_HOME || action == ACTION_END)
        page->top = action == ACTION_HOME ? 0 : page->lines;
    else
        return false;
    clamp_top(page);
    return true;
}

void page_describe(void *view, struct scene *scene, struct pen *pen)
{
    const struct page *page = view;
    int below = page->lines - page->top - page->pane.height;
    if (below > 0)
        pen_printf(pen, ROLE_DIM, "%d more line%s: %s or %s", below, below == 1 ? "" : "s",
                   scene_key(scene, ACTION_DOWN).text, scene_key(scene, ACTION_PAGE_DOWN).text);
}
