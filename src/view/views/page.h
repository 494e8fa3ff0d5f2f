/* A page of text that scrolls. A view writes all of it each time, and only what fits is drawn. */
#ifndef STACKTOP_VIEW_VIEWS_PAGE_H
#define STACKTOP_VIEW_VIEWS_PAGE_H

#include "view/scene.h"

/* Starts zeroed. */
struct page {
    struct pane pane;
    int top;   /* the first line on the screen */
    int lines; /* written so far */
};

/* Starts writing from the first line. */
void page_begin(struct page *page, struct pane pane);

/* A pen for the next line, after `indent` columns. It has no room if the line is out of sight. */
struct pen page_line(struct page *page, int indent);

/* Starts a section, with an empty line before all but the first. */
void page_heading(struct page *page, const char *title);

/* Writes a paragraph. */
void page_paragraph(struct page *page, int indent, enum role role, const char *text);

/* Writes a label and a formatted paragraph beside it. */
PRINTF_LIKE(3, 4) void page_item(struct page *page, const char *label, const char *format, ...);

/* The `act` operation of a view whose state starts with a page: scrolls it. */
bool page_act(void *view, struct scene *scene, enum action action);

/* The `describe` operation of such a view: says whether there is more. */
void page_describe(void *view, struct scene *scene, struct pen *pen);

#endif
