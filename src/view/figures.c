#include "view/figures.h"

#include "base/clock.h"
#include "base/text.h"
#include "binary/elf/short_name.h"
#include "profile/model/weight.h"
#include "profile/query/usage.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#define HOT_SHARE 0.20
#define WARM_SHARE 0.05

enum {
    LEAST_NAME_WIDTH = 10
};

static struct short_text seconds(uint64_t time, int decimals)
{
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%.*f s", decimals, (double)time / (double)SECOND);
    return out;
}

struct short_text figure_moment(uint64_t time)
{
    return seconds(time, 2);
}

struct short_text figure_seconds(uint64_t time)
{
    const unsigned nanosecond_places = 9;
    return units_decimal(time, nanosecond_places);
}

struct short_text figure_range(struct time_range range)
{
    int decimals = range.to > 0 && range.to - range.from < 100 * MILLISECOND ? 4 : 2;
    struct short_text out;
    if (range.to == 0)
        snprintf(out.text, sizeof out.text, "from %.20s", seconds(range.from, decimals).text);
    else
        snprintf(out.text, sizeof out.text, "%.20s to %.20s", seconds(range.from, decimals).text,
                 seconds(range.to, decimals).text);
    return out;
}

struct short_text figure_change(const struct change *change)
{
    if (change->before == change->after)
        return (struct short_text){"0%"};
    if (change->before == 0 || change->after == 0)
        return change->before == 0 ? (struct short_text){"new"} : (struct short_text){"gone"};
    double percent = change_percent(change);
    percent = fmax(percent, -99); /* what is left must not round to nothing */
    struct short_text out;
    if (percent < 1000)
        snprintf(out.text, sizeof out.text, "%+.*f%%", fabs(percent) < 9.95 ? 1 : 0, percent);
    else
        snprintf(out.text, sizeof out.text, "x%.0f", percent / 100 + 1);
    return out;
}

/* Dim within noise, and plain if the significance is unknown. */
static enum role change_role(const struct change *change)
{
    if (change->significance != CHANGE_SIGNIFICANT)
        return change->significance == CHANGE_NOISE ? ROLE_DIM : ROLE_TEXT;
    return change->after > change->before ? ROLE_SLOWER : ROLE_FASTER;
}

const char *figure_name_tail(const char *name, int width)
{
    size_t room = (size_t)MAX(width, 1);
    const char *tail = short_name_tail(name, room);
    const char *path_end = tail + strcspn(tail, " (<[");
    for (const char *at = tail; at + 1 < path_end && strlen(tail) > room; at++)
        if (*at == '/' || (*at == '.' && isupper((unsigned char)at[1]))) /* Go's or Java's */
            tail = at + 1;
    const char *offset = strstr(tail, "+0x"); /* all that tells unnamed functions apart */
    return offset && strlen(tail) > room ? offset : tail;
}

const char *figure_name_cut(const char *name, int width)
{
    const char *tail = figure_name_tail(name, width);
    if (tail == name || tail[-1] != ':' || strstr(tail, "::") ||
        (int)strlen(tail) + LEAST_NAME_WIDTH > width)
        return tail;
    const char *start = name + strlen(name) - MIN(strlen(name), (size_t)width);
    while (start < tail && !isalpha((unsigned char)*start))
        start++;
    return start;
}

void draw_name(struct pen *pen, enum role role, const char *name)
{
    int room = pen_room(pen);
    if (room > 1 && grid_measure(pen->grid, name) > room) {
        const char *tail = figure_name_cut(name, room - 1);
        pen_symbol(pen, role, tail != name, '~', "…");
        name = tail;
    }
    pen_text(pen, role, name);
}

void draw_kind(struct pen *pen, uint32_t flags)
{
    if (flags & FRAME_KERNEL)
        pen_text(pen, ROLE_KERNEL, "[k] ");
    else if (flags & FRAME_MARKER)
        pen_blank(pen, 4);
    else
        pen_text(pen, ROLE_DIM,
                 flags & FRAME_INLINED ? "[i] "
                 : flags & FRAME_JIT   ? "[j] "
                                       : "[.] ");
}

enum role figure_function_role(struct scene *scene, function_id function, uint32_t flags)
{
    static const enum role roles[] = {
        [ORIGIN_NONE] = ROLE_TEXT,     [ORIGIN_OWN] = ROLE_OWN,
        [ORIGIN_SCRIPT] = ROLE_SCRIPT, [ORIGIN_LIBRARY] = ROLE_LIBRARY,
        [ORIGIN_KERNEL] = ROLE_KERNEL,
    };
    if (scene_matches(scene, function))
        return ROLE_MATCH;
    if (flags & FRAME_THREAD)
        return ROLE_STRONG;
    if (flags & FRAME_MARKER)
        return text_starts_with(scene_name(scene, function), MARKER_WAIT_PREFIX) ? ROLE_WAIT
                                                                                 : ROLE_DIM;
    return roles[analysis_origin(scene->results->analysis, function)];
}

void draw_function(struct pen *pen, struct scene *scene, function_id function, uint32_t flags)
{
    draw_name(pen, figure_function_role(scene, function, flags), scene_name(scene, function));
}

void draw_named_caller(struct pen *pen, struct scene *scene, function_id function)
{
    struct owner caller = analysis_named_caller(scene->results->analysis, function);
    const char *words = owner_place_words(caller);
    if (caller.function == 0 || pen_room(pen) < (int)strlen(words) + LEAST_NAME_WIDTH)
        return;
    pen_printf(pen, ROLE_DIM, " (%s ", words);
    struct pen name = *pen;
    pen_take_right(&name, 1);
    draw_name(&name, ROLE_DIM, scene_name(scene, caller.function));
    pen->x = name.x;
    pen_text(pen, ROLE_DIM, ")");
}

static bool has_amounts(const struct pen *pen)
{
    return pen->grid->width >= NARROW_SCREEN;
}

void draw_percent(struct pen *pen, const struct scene *scene, int width, uint64_t weight,
                  bool emphasis)
{
    double share = emphasis ? scene_share(scene, weight) : 0;
    enum role role = share >= HOT_SHARE ? ROLE_HOT : share >= WARM_SHARE ? ROLE_WARM : ROLE_TEXT;
    pen_right(pen, weight ? role : ROLE_DIM, width, scene_percent(scene, weight).text);
}

void draw_cost(struct pen *pen, const struct scene *scene, uint64_t weight, bool emphasis)
{
    draw_percent(pen, scene, PERCENT_WIDTH, weight, emphasis);
    if (has_amounts(pen))
        pen_right(pen, ROLE_DIM, AMOUNT_WIDTH, weight ? scene_amount(scene, weight).text : "");
}

const char *figure_children_title(const struct grid *grid)
{
    return grid->width >= NARROW_SCREEN ? "Children" : "Total";
}

void draw_cost_title(struct pen *pen, const char *title, bool sorted)
{
    struct pen field = pen_take(pen, PERCENT_WIDTH + (has_amounts(pen) ? AMOUNT_WIDTH : 0));
    pen_take(&field, MAX(PERCENT_WIDTH - (int)strlen(title), 1));
    pen_clipped(&field, ROLE_HEADING, title);
    pen_take(&field, 1);
    pen_symbol(&field, ROLE_HEADING, sorted, 'v', "▾");
}

static struct short_text compared_amount(const struct scene *scene, uint64_t weight)
{
    return weight_text(&comparison_totals(scene->results->comparison)->event, weight);
}

void draw_change(struct pen *pen, const struct scene *scene, const struct change *change)
{
    const struct event_record *event = &comparison_totals(scene->results->comparison)->event;
    enum role role = change_role(change);
    if (has_amounts(pen)) {
        enum role plain = role == ROLE_DIM ? ROLE_DIM : ROLE_TEXT;
        pen_right(pen, plain, AMOUNT_WIDTH, compared_amount(scene, change->before).text);
        pen_right(pen, plain, AMOUNT_WIDTH, compared_amount(scene, change->after).text);
    }
    pen_right(pen, role, AMOUNT_WIDTH + 1, weight_change_text(event, change_amount(change)).text);
    pen_right(pen, role, PERCENT_WIDTH, figure_change(change).text);
    pen_text(pen, role, change->significance == CHANGE_SIGNIFICANT ? "*" : " ");
}

void draw_change_titles(struct pen *pen)
{
    if (has_amounts(pen)) {
        pen_right(pen, ROLE_HEADING, AMOUNT_WIDTH, "Before");
        pen_right(pen, ROLE_HEADING, AMOUNT_WIDTH, "After");
    }
    pen_right(pen, ROLE_HEADING, AMOUNT_WIDTH + 1, "Change");
    pen_take(pen, PERCENT_WIDTH + 1);
}

static void add_change(struct buffer *out, const struct scene *scene, const char *label,
                       const struct change *change)
{
    buffer_printf(out, "  %s %s %s", label, compared_amount(scene, change->after).text,
                  figure_change(change).text);
    if (change->significance != CHANGE_UNKNOWN && change->before != change->after)
        buffer_add_text(out, change->significance == CHANGE_NOISE ? " (noise)" : "*");
}

/* "malloc  71% for app::parse". The costs are in the row too, so they give way. */
static void draw_owned(struct pen *pen, struct scene *scene, function_id function,
                       struct owner owner)
{
    const char *owner_name = scene_name(scene, owner.function);
    char *share = xasprintf("  %.0f%% for ", units_percent(owner.weight, owner.whole));
    struct pen name = *pen;
    pen_take_right(&name, MIN((int)strlen(share) + grid_measure(pen->grid, owner_name),
                              pen_room(pen) * 3 / 5));
    draw_name(&name, ROLE_STRONG, scene_name(scene, function));
    pen->x = name.x;
    pen_text(pen, ROLE_TEXT, share);
    draw_function(pen, scene, owner.function, 0);
    free(share);
}

void draw_details(struct pen *pen, struct scene *scene, function_id function,
                  const struct cost *cost, const struct cost_change *change, const char *remark)
{
    struct buffer costs = {0};
    if (change) {
        add_change(&costs, scene, "total", &change->total);
        add_change(&costs, scene, "self", &change->self);
    } else {
        buffer_printf(&costs, "  total %s %s  self %s%s%s", scene_percent(scene, cost->total).text,
                      scene_amount(scene, cost->total).text, scene_percent(scene, cost->self).text,
                      cost->self ? " " : "",
                      cost->self ? scene_amount(scene, cost->self).text : "");
    }
    struct owner owner =
        change ? (struct owner){0} : analysis_owner(scene->results->analysis, function);
    struct pen name = *pen;
    if (owner.function) {
        draw_owned(&name, scene, function, owner);
        if ((int)costs.size > pen_room(&name))
            costs.size = 0;
        pen_take_right(&name, (int)costs.size);
    } else {
        pen_take_right(&name, MIN((int)costs.size, pen_room(pen) * 2 / 3));
        draw_name(&name, ROLE_STRONG, scene_name(scene, function));
    }
    const struct function *known = function ? profile_function(scene->profile, function) : NULL;
    if (known && *known->module && grid_measure(pen->grid, known->module) + 2 <= pen_room(&name))
        pen_printf(&name, ROLE_TEXT, "  %s", known->module);
    pen->x = name.x;
    pen_text(pen, ROLE_TEXT, buffer_text(&costs));
    if ((int)strlen(remark) <= pen_room(pen))
        pen_text(pen, ROLE_DIM, remark);
    if (known && *known->file && grid_measure(pen->grid, known->file) + 2 <= pen_room(pen))
        pen_printf(pen, ROLE_DIM, "  %s", known->file);
    buffer_free(&costs);
}

void draw_left_out(struct pen pen, const struct scene *scene, size_t count)
{
    if (count > 0)
        pen_printf(&pen, ROLE_DIM, " %s more under --percent-limit %g", units_count(count).text,
                   scene->config.start.percent_limit);
}

void draw_resident(struct pen pen, const struct profile *profile, struct time_range range)
{
    size_t count = (size_t)MAX(pen_room(&pen), 1);
    struct usage *points = xcalloc(count, sizeof *points);
    profile_usage_buckets(profile, range, points, count);
    uint64_t highest = 1;
    for (size_t i = 0; i < count; i++)
        highest = MAX(highest, points[i].resident);
    for (size_t i = 0; i < count; i++)
        pen_level(&pen, ROLE_WAIT, (double)points[i].resident / (double)highest);
    free(points);
}
