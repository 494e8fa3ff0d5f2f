#include "view/widgets/phrases.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    GAP = 2
};

void phrases_add(struct phrases *phrases, int rank, enum role role, const char *format, ...)
{
    if (phrases->count == MOST_PHRASES)
        return;
    struct phrase *phrase = &phrases->items[phrases->count];
    *phrase = (struct phrase){.role = role, .rank = rank};
    va_list arguments;
    va_start(arguments, format);
    phrases->count += vsnprintf(phrase->text, sizeof phrase->text, format, arguments) > 0;
    va_end(arguments);
}

static int measure(const struct phrases *phrases, const struct grid *grid, int gap)
{
    int width = -gap;
    for (size_t i = 0; i < phrases->count; i++)
        width += gap + grid_measure(grid, phrases->items[i].text);
    return width;
}

static bool drop_one(struct phrases *phrases)
{
    size_t worst = 0;
    for (size_t i = 1; i < phrases->count; i++)
        if (phrases->items[i].rank >= phrases->items[worst].rank)
            worst = i;
    if (phrases->count == 0 || phrases->items[worst].rank == 0)
        return false;
    phrases->count--;
    memmove(&phrases->items[worst], &phrases->items[worst + 1],
            (phrases->count - worst) * sizeof *phrases->items);
    return true;
}

void phrases_draw(struct phrases *phrases, struct pen *pen)
{
    int gap = measure(phrases, pen->grid, GAP + 1) <= pen_room(pen) ? GAP + 1 : GAP;
    while (measure(phrases, pen->grid, gap) > pen_room(pen) && drop_one(phrases))
        continue;
    for (size_t i = 0; i < phrases->count; i++) {
        pen_blank(pen, i > 0 ? gap : 0);
        pen_text(pen, phrases->items[i].role, phrases->items[i].text);
    }
}
