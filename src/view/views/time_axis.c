#include "view/views/time_axis.h"

#include "profile/model/weight.h"
#include "view/figures.h"

#include <string.h>

enum {
    COLUMNS_PER_TICK = 10
};

/* The first of 1, 2, 5, 10, 20, ... that is at least `least`. */
static uint64_t round_step(uint64_t least)
{
    uint64_t power = 1;
    while (power < UINT64_MAX / 50 && 5 * power < least)
        power *= 10;
    return power >= least ? power : 2 * power >= least ? 2 * power : 5 * power;
}

void time_axis_draw(struct time_range range, struct pen pen)
{
    uint64_t columns = (uint64_t)MAX(pen_room(&pen), 1);
    uint64_t length = range.to - range.from;
    uint64_t step =
        round_step(weight_share(length, COLUMNS_PER_TICK, MAX(columns, COLUMNS_PER_TICK)));
    int origin = pen.x;
    for (uint64_t tick = range.from / step + (range.from % step > 0); tick <= range.to / step;
         tick++) {
        struct short_text label = figure_seconds(tick * step);
        int column = origin + (int)weight_share(columns, tick * step - range.from, length);
        if (column < pen.x || column + (int)strlen(label.text) + 2 > pen.end)
            continue;
        pen.x = column;
        pen_printf(&pen, ROLE_HEADING, "|%ss", label.text);
    }
}
