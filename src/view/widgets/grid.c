#include "view/widgets/grid.h"

#include "base/text.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <wchar.h>

enum {
    ELLIPSIS = 0x2026,
    FULL_BLOCK = 0x2588, /* the blocks before it are lower, and those after it narrower */
    EIGHTHS = 8,
};

struct glyph {
    uint32_t character;
    int width;
};

static int clamp(int value, int most)
{
    return MAX(0, MIN(value, most));
}

/* The terminal library measures with wcwidth() too, so the two always agree. */
static struct glyph next_glyph(const struct grid *grid, const char **text)
{
    uint32_t character = text_next_character(text);
    if (character >= ' ' && character <= '~')
        return (struct glyph){character, 1};
    bool shown = grid->unicode && text_is_harmless(character);
    int width = shown ? wcwidth((wchar_t)character) : -1;
    return width < 0 ? (struct glyph){'?', 1} : (struct glyph){character, width};
}

struct pane grid_reset(struct grid *grid, int width, int height)
{
    size_t count = (size_t)width * (size_t)height;
    if (!grid->cells || width != grid->width || height != grid->height)
        grid->cells = xreallocarray(grid->cells, count + 1, sizeof *grid->cells);
    grid->width = width;
    grid->height = height;
    for (size_t i = 0; i < count; i++)
        grid->cells[i] = (struct grid_cell){.character = ' '};
    return (struct pane){grid, 0, 0, width, height};
}

int grid_measure(const struct grid *grid, const char *text)
{
    int width = 0;
    while (*text)
        width += next_glyph(grid, &text).width;
    return width;
}

void grid_free(struct grid *grid)
{
    free(grid->cells);
    *grid = (struct grid){0};
}

struct pane pane_take_top(struct pane *pane, int lines)
{
    struct pane top = *pane;
    top.height = clamp(lines, pane->height);
    pane->y += top.height;
    pane->height -= top.height;
    return top;
}

struct pane pane_take_bottom(struct pane *pane, int lines)
{
    struct pane bottom = *pane;
    bottom.height = clamp(lines, pane->height);
    pane->height -= bottom.height;
    bottom.y += pane->height;
    return bottom;
}

struct pen pane_pen(struct pane pane, int line)
{
    if (line < 0 || line >= pane.height || pane.width <= 0)
        return (struct pen){.grid = pane.grid};
    return (struct pen){pane.grid, pane.x, pane.y + line, pane.x + pane.width};
}

/* The end of the first line of `text`: after at least one character, and at a space if possible. */
static const char *line_end(const struct grid *grid, const char *text, int width)
{
    const char *space = NULL;
    const char *at = text;
    for (int used = 0; *at;) {
        const char *before = at;
        if (*at == ' ' && at > text)
            space = at;
        used += next_glyph(grid, &at).width;
        if (used > width && before > text)
            return space ? space : before;
    }
    return at;
}

int pane_wrap(struct pane pane, int line, enum role role, const char *text)
{
    int count = 0;
    for (; *text; count++) {
        const char *end = line_end(pane.grid, text, pane.width);
        struct pen pen = pane_pen(pane, line + count);
        if (line + count == pane.height - 1)
            pen_text(&pen, role, text);
        else
            pen_printf(&pen, role, "%.*s", (int)(end - text), text);
        text = end + strspn(end, " ");
    }
    return count;
}

struct pen pen_take(struct pen *pen, int width)
{
    struct pen left = *pen;
    pen->x += clamp(width, pen_room(pen));
    left.end = pen->x;
    return left;
}

struct pen pen_take_right(struct pen *pen, int width)
{
    struct pen right = *pen;
    pen->end -= clamp(width, pen_room(pen));
    right.x = pen->end;
    return right;
}

/* Writing over half of a wide character blanks its other half. */
static void put(struct pen *pen, enum role role, struct glyph glyph)
{
    struct grid_cell *cells = grid_line(pen->grid, pen->y);
    int after = pen->x + glyph.width;
    if (cells[pen->x].character == 0)
        cells[pen->x - 1] = (struct grid_cell){' ', 0, cells[pen->x - 1].role};
    if (after < pen->grid->width && cells[after].character == 0)
        cells[after].character = ' ';
    cells[pen->x++] = (struct grid_cell){glyph.character, 0, role};
    while (pen->x < after)
        cells[pen->x++] = (struct grid_cell){0, 0, role};
}

/* False if some of the text did not fit. */
static bool put_text(struct pen *pen, enum role role, const char *text)
{
    struct grid_cell *last = NULL;
    while (*text) {
        struct glyph glyph = next_glyph(pen->grid, &text);
        if (glyph.width > pen_room(pen))
            return false;
        if (glyph.width > 0) {
            last = &grid_line(pen->grid, pen->y)[pen->x];
            put(pen, role, glyph);
        } else if (last) {
            last->accent = glyph.character;
        }
    }
    return true;
}

void pen_text(struct pen *pen, enum role role, const char *text)
{
    if (pen_room(pen) <= 0 || put_text(pen, role, text))
        return;
    pen->x = pen->end - 1;
    put(pen, role, (struct glyph){pen->grid->unicode ? ELLIPSIS : '~', 1});
}

void pen_clipped(struct pen *pen, enum role role, const char *text)
{
    put_text(pen, role, text);
}

void pen_printf(struct pen *pen, enum role role, const char *format, ...)
{
    if (pen_room(pen) <= 0)
        return;
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pen_text(pen, role, text);
}

void pen_left(struct pen *pen, enum role role, int width, const char *text)
{
    struct pen field = pen_take(pen, width);
    pen_text(&field, role, text);
}

void pen_right(struct pen *pen, enum role role, int width, const char *text)
{
    struct pen field = pen_take(pen, width);
    pen_take(&field, pen_room(&field) - grid_measure(pen->grid, text));
    pen_text(&field, role, text);
}

static void repeat(struct pen *pen, enum role role, int count, uint32_t character)
{
    for (count = clamp(count, pen_room(pen)); count > 0; count--)
        put(pen, role, (struct glyph){character, 1});
}

void pen_symbol(struct pen *pen, enum role role, int count, char plain, const char *fancy)
{
    repeat(pen, role, count, pen->grid->unicode ? text_next_character(&fancy) : (uint32_t)plain);
}

void pen_blank(struct pen *pen, int count)
{
    repeat(pen, ROLE_TEXT, count, ' ');
}

void pen_bar(struct pen *pen, enum role role, int width, double share)
{
    struct pen field = pen_take(pen, width);
    int eighths = (int)lround(fmin(fmax(share, 0), 1) * width * EIGHTHS);
    if (!pen->grid->unicode) {
        repeat(&field, role, (eighths + EIGHTHS / 2) / EIGHTHS, '#');
        return;
    }
    repeat(&field, role, eighths / EIGHTHS, FULL_BLOCK);
    if (eighths % EIGHTHS > 0)
        repeat(&field, role, 1, (uint32_t)(FULL_BLOCK + EIGHTHS - eighths % EIGHTHS));
}

void pen_level(struct pen *pen, enum role role, double share)
{
    static const char plain[] = " _.:-=+*#";
    int level = share > 0 ? MAX(1, (int)lround(fmin(share, 1) * EIGHTHS)) : 0;
    bool fancy = level > 0 && pen->grid->unicode;
    repeat(pen, role, 1, (uint32_t)(fancy ? FULL_BLOCK - EIGHTHS + level : plain[level]));
}

void pen_paint(struct pen pen, enum role role)
{
    for (; pen.x < pen.end; pen.x++)
        grid_line(pen.grid, pen.y)[pen.x].role = role;
}
