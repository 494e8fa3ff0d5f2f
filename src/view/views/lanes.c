#include "view/views/lanes.h"

#include "profile/model/weight.h"
#include "view/widgets/figures.h"

#include <string.h>

#define LIGHT_LOAD 0.4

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

void lanes_draw_axis(const struct timeline *timeline, struct pen pen)
{
    struct time_range range = timeline->range;
    uint64_t step = round_step(weight_share(range.to - range.from, COLUMNS_PER_TICK,
                                            MAX(timeline->bucket_count, COLUMNS_PER_TICK)));
    int origin = pen.x;
    for (uint64_t tick = range.from / step + (range.from % step > 0); tick <= range.to / step;
         tick++) {
        struct short_text label = figure_seconds(tick * step);
        int column = origin + (int)leaders_bucket_at(timeline, tick * step);
        if (column < pen.x || column + (int)strlen(label.text) + 2 > pen.end)
            continue;
        pen.x = column;
        pen_printf(&pen, ROLE_HEADING, "|%ss", label.text);
    }
}

/* What fills a column: one CPU for a thread, and otherwise the busiest bucket. */
static uint64_t full_height(const struct timeline *timeline, const struct lane *lane)
{
    bool is_time = weight_is_time(&timeline->event);
    const struct lane *measure = is_time ? lane : &timeline->all;
    uint64_t full = is_time ? timeline->bucket_span : 0;
    for (size_t i = 0; i < timeline->bucket_count && (!is_time || lane == &timeline->all); i++)
        full = MAX(full, measure->buckets[i].user + measure->buckets[i].kernel);
    return MAX(full, 1);
}

/* Without block characters, the letter tells the kind and its case the load. */
static void draw_bucket(struct pen *pen, struct activity activity, uint64_t full)
{
    uint64_t running = activity.user + activity.kernel;
    bool in_kernel = activity.kernel > activity.user;
    enum role role = in_kernel ? ROLE_KERNEL : ROLE_USER;
    double share = (double)running / (double)full;
    if (running == 0)
        pen_symbol(pen, ROLE_WAIT, 1, activity.waiting ? '.' : ' ', activity.waiting ? "·" : " ");
    else if (!pen->grid->unicode)
        pen_text(pen, role,
                 in_kernel            ? share < LIGHT_LOAD ? "k" : "K"
                 : share < LIGHT_LOAD ? "+"
                                      : "#");
    else if (in_kernel && share >= 0.75)
        pen_text(pen, role, "▒");
    else
        pen_level(pen, role, share * 7 / 8); /* the top eighth keeps lanes apart */
}

void lanes_draw_activity(const struct timeline *timeline, const struct lane *lane, struct pen pen)
{
    uint64_t full = full_height(timeline, lane);
    for (size_t i = 0; i < timeline->bucket_count; i++)
        draw_bucket(&pen, lane->buckets[i], full);
}

void lanes_draw_leaders(struct scene *scene, const struct leaders *leaders, struct pen pen)
{
    const function_id *functions = leaders->functions.items;
    if (leaders->functions.count == 0)
        pen_printf(&pen, ROLE_DIM, "too many samples; %s magnifies",
                   scene_key(scene, ACTION_EXPAND).text);
    for (size_t from = 0, to = 0; from < leaders->functions.count; from = to) {
        to = leaders_phase_end(leaders, from, true) + 1;
        struct pen box = pen_take(&pen, (int)(to - from));
        if (functions[from] == LEADERS_VARIOUS)
            pen_clipped(&box, ROLE_DIM, "|various");
        if (functions[from] == 0 || functions[from] == LEADERS_VARIOUS)
            continue;
        enum role role = (enum role)(ROLE_BOX_USER + functions[from] % 3);
        if (profile_function(scene->profile, functions[from])->flags & FRAME_KERNEL)
            role = ROLE_BOX_KERNEL;
        pen_paint(box, role);
        pen_text(&box, role, "|");
        pen_clipped(&box, role,
                    figure_name_tail(scene_name(scene, functions[from]), pen_room(&box)));
    }
}

void lanes_draw_legend(const struct timeline *timeline, struct pen *pen)
{
    pen_symbol(pen, ROLE_USER, 1, '#', "▇");
    pen_text(pen, ROLE_DIM, " running  ");
    if (timeline->event.flags & EVENT_MISSES_KERNEL) {
        pen_text(pen, ROLE_WARNING, "kernel time is not in the lanes");
        return;
    }
    pen_symbol(pen, ROLE_KERNEL, 1, 'K', "▒");
    pen_text(pen, ROLE_DIM, " kernel  ");
    pen_symbol(pen, ROLE_WAIT, timeline->has_waits, '.', "·");
    pen_text(pen, ROLE_DIM, timeline->has_waits ? " waiting" : "blank: no samples");
}
