/* The Table: one row per function, or per whatever the user groups by. */
#include "base/text.h"
#include "binary/elf/short_name.h"
#include "format/report/diff.h"
#include "format/report/report.h"
#include "profile/query/own_changes.h"
#include "view/display_actions.h"
#include "view/figures.h"
#include "view/view.h"

#include <math.h>
#include <string.h>

enum {
    GROUP_CODE = GROUP_FUNCTION | GROUP_LINE,
    BAR_WIDTH = 12,
    WHO_WIDTH = 24,
    MODULELESS_SCREEN = 64,
    MODULE_COLUMN = 130, /* on a very wide screen, the eye would lose the row on its way further */
    CHILDREN_WIDTH = 9,
};

/* What a click on a heading sorts by. */
enum heading {
    HEADING_SELF,
    HEADING_CHILDREN,
    HEADING_BEFORE,
    HEADING_AFTER,
    HEADING_CHANGE,
    HEADING_NAME,
    HEADING_MODULE,
    HEADING_COUNT,
};

struct ranked {
    size_t lead; /* the place of a row that comes before all costs, or SIZE_MAX */
    const char *text;
    double cost;
    size_t row;
};

struct table_state {
    struct compared_table data;
    VEC(struct ranked) order; /* the rows that are shown, if `is_reordered` */
    bool is_reordered;        /* else they all are, in their own order */
    struct list list;
    uint64_t key; /* of the row under the cursor */
    uint32_t group;
    enum heading sorted_by;            /* the first two both leave it to the scene's setting */
    int heading_starts[HEADING_COUNT]; /* as last drawn; 0 for those that are not there */
    uint64_t heaviest;                 /* the cost that fills a bar */
    const char *search;                /* that the rows were chosen under, or NULL */
    bool shows_unmatched;
    size_t unmatched; /* rows that the search keeps out */
};

static size_t index_at(const struct table_state *table, size_t place)
{
    return table->is_reordered ? table->order.items[place].row : place;
}

static size_t row_count(const struct table_state *table)
{
    return table->is_reordered ? table->order.count : table->data.table.count;
}

static const struct table_row *row_at(const struct table_state *table, size_t place)
{
    return &table->data.table.rows[index_at(table, place)];
}

static int compare_ranks(const void *first, const void *second)
{
    const struct ranked *a = first;
    const struct ranked *b = second;
    int order = a->lead != b->lead ? COMPARE(a->lead, b->lead) : strcasecmp(a->text, b->text);
    if (order != 0)
        return order;
    return a->cost != b->cost ? COMPARE(b->cost, a->cost) : COMPARE(a->row, b->row);
}

static bool reaches_limit(struct compared_table data, const struct scene *scene, size_t row)
{
    const struct export_request *request = &scene->config.start;
    return data.changes ? diff_shows(request, scene->results->comparison, &data.changes[row])
                        : report_shows(request, &scene->results->totals, &data.table.rows[row]);
}

static uint64_t sorted_cost(const struct scene *scene, const struct table_row *row)
{
    return scene->settings->by_total ? row->cost.total : row->cost.self;
}

static struct ranked rank(const struct table_state *table, struct scene *scene, size_t index)
{
    const struct table_row *row = &table->data.table.rows[index];
    struct ranked ranked = {SIZE_MAX, "", (double)sorted_cost(scene, row), index};
    if (table->sorted_by == HEADING_NAME)
        ranked.text = row->function                     ? scene_name(scene, row->function)
                      : table->group & GROUP_BY_THREADS ? row->thread_name
                                                        : row->module;
    else if (table->sorted_by == HEADING_MODULE)
        ranked.text = row->module;
    if (table->data.changes) {
        const struct cost_change *both = &table->data.changes[index];
        const struct change *change = scene->settings->by_total ? &both->total : &both->self;
        ranked.cost = table->sorted_by == HEADING_BEFORE  ? (double)change->before
                      : table->sorted_by == HEADING_AFTER ? (double)change->after
                                                          : fabs(change_amount(change));
    }
    return ranked;
}

static void lead_with_own_changes(struct table_state *table, const struct scene *scene)
{
    size_t count = 0;
    size_t *order = own_changes_first(scene->results->comparison, scene->results->analysis, &count);
    struct map places = {0};
    for (uint32_t place = 0; place < count; place++)
        map_put(&places, order[place], 0, place + 1);
    VEC_EACH (ranked, &table->order) {
        uint32_t place = map_get(&places, ranked->row, 0);
        ranked->lead = place ? place : SIZE_MAX;
    }
    map_free(&places);
    free(order);
}

/* A search filters the rows only until the next step, whose effect the user will want to see. */
static const char *latest_search(const struct scene *scene)
{
    const struct view_step *step = scene_step(scene, STEP_SEARCH);
    return step && step == &VEC_LAST(&scene->settings->steps) ? step->label : NULL;
}

static void keep_matches(struct table_state *table, struct scene *scene)
{
    size_t kept = 0;
    VEC_EACH (ranked, &table->order)
        if (scene_matches(scene, table->data.table.rows[ranked->row].function))
            table->order.items[kept++] = *ranked;
    if (kept > 0) {
        table->unmatched = table->order.count - kept;
        table->order.count = kept;
    }
}

static void choose_rows(struct table_state *table, struct scene *scene)
{
    struct compared_table data = table->data;
    bool is_by_setting = table->sorted_by <= HEADING_CHILDREN;
    bool is_sorted = scene->settings->by_total || !is_by_setting;
    table->shows_unmatched &= table->search == latest_search(scene);
    table->search = latest_search(scene);
    table->is_reordered = is_sorted || table->search || scene->config.start.percent_limit > 0;
    table->order.count = table->unmatched = table->heaviest = 0;
    for (size_t i = 0; i < data.table.count; i++) {
        table->heaviest = MAX(table->heaviest, sorted_cost(scene, &data.table.rows[i]));
        if (table->is_reordered && reaches_limit(data, scene, i))
            VEC_PUSH(&table->order, rank(table, scene, i));
    }
    if (table->search && !table->shows_unmatched)
        keep_matches(table, scene);
    if (data.changes && scene->settings->by_total && is_by_setting)
        lead_with_own_changes(table, scene);
    if (is_sorted)
        VEC_SORT(&table->order, compare_ranks);
}

static void select_row(struct table_state *table, struct scene *scene)
{
    if (table->list.count == 0)
        return;
    const struct table_row *row = row_at(table, table->list.cursor);
    table->key = row->key;
    scene->selection = (struct scene_selection){row->function, *row->module ? row->module : NULL,
                                                row->pid, row->tid};
}

/* The place of the row with this key, or else of one with this function, or else `fallback`. */
static size_t find_place(const struct table_state *table, const uint64_t *key, function_id function,
                         size_t fallback)
{
    size_t alike = SIZE_MAX;
    for (size_t place = 0; place < row_count(table); place++) {
        const struct table_row *row = row_at(table, place);
        if (key && row->key == *key)
            return place;
        if (alike == SIZE_MAX && function != 0 && row->function == function)
            alike = place;
    }
    return alike == SIZE_MAX ? fallback : alike;
}

/* The kernel's mark says as much as its module would. */
static bool has_modules(struct table table)
{
    for (size_t i = 0; i < table.count; i++)
        if (*table.rows[i].module && !(table.rows[i].flags & FRAME_KERNEL))
            return true;
    return false;
}

static void update(void *view, struct scene *scene)
{
    struct table_state *table = view;
    table->data = scene_table(scene);
    table->group = query_group(&scene->results->query);
    if ((table->group & GROUP_CODE) && !has_modules(table->data.table))
        table->group &= ~(uint32_t)GROUP_MODULE;
    choose_rows(table, scene);
    size_t place = scene->cursor_used ? find_place(table, &table->key, scene->selection.function,
                                                   table->list.cursor)
                                      : 0;
    list_replace(&table->list, row_count(table), place);
    select_row(table, scene);
}

static void arrive(void *view, struct scene *scene)
{
    struct table_state *table = view;
    struct scene_selection wanted = scene->selection;
    if (table->search != latest_search(scene))
        update(table, scene);
    scene->selection = wanted;
    if (table->search && !scene_matches(scene, wanted.function)) {
        table->shows_unmatched = true; /* or the function could not stay selected */
        update(table, scene);
        scene->selection = wanted;
    }
    if (table->list.count > 0 &&
        row_at(table, table->list.cursor)->function != scene->selection.function)
        list_jump(&table->list,
                  find_place(table, NULL, scene->selection.function, table->list.cursor));
    select_row(table, scene);
}

static int module_width(const struct pen *pen)
{
    return pen->grid->width < MODULELESS_SCREEN ? 0 : pen->grid->width < WIDE_SCREEN ? 14 : 24;
}

/* The names come first, and a long one takes the place of its module. */
static struct pen module_field(struct pen pen)
{
    struct pen field = pen;
    field.x = MIN(MAX(pen.end - module_width(&pen), 0), MODULE_COLUMN);
    field.end = field.x > pen.x ? pen.end : field.x;
    return field;
}

/* The last column that a grouping has gets all the room that is left. */
static struct pen column(struct pen *pen, int width, bool last)
{
    struct pen field = pen_take(pen, last ? pen_room(pen) : width);
    pen_take_right(&field, last ? 0 : 1);
    return field;
}

static bool shows_children(const struct scene *scene)
{
    return scene->settings->by_total || !scene->config.start.self_only;
}

/* Unless the screen is wide, the names have better use for the room of a second amount. */
static bool has_lean_children(const struct pen *pen)
{
    return pen->grid->width >= NARROW_SCREEN && pen->grid->width < WIDE_SCREEN;
}

static void draw_children_title(struct pen *pen, bool sorted)
{
    if (!has_lean_children(pen)) {
        draw_cost_title(pen, figure_children_title(pen->grid), sorted);
        return;
    }
    pen_right(pen, ROLE_HEADING, CHILDREN_WIDTH, figure_children_title(pen->grid));
    struct pen mark = *pen;
    pen_take(&mark, 1);
    pen_symbol(&mark, ROLE_HEADING, sorted, 'v', "▾");
}

static void draw_sort_mark(const struct table_state *table, struct pen *pen, enum heading heading)
{
    pen_blank(pen, table->sorted_by == heading);
    pen_symbol(pen, ROLE_HEADING, table->sorted_by == heading, 'v', "▾");
}

static void draw_compared_titles(struct table_state *table, struct pen *pen)
{
    int *starts = table->heading_starts;
    bool has_amounts = pen->grid->width >= NARROW_SCREEN;
    starts[HEADING_BEFORE] = has_amounts ? pen->x : 0;
    starts[HEADING_AFTER] = has_amounts ? pen->x + AMOUNT_WIDTH : 0;
    starts[HEADING_CHANGE] = pen->x + (has_amounts ? 2 * AMOUNT_WIDTH : 0);
    struct pen mark = *pen;
    draw_change_titles(pen);
    if (table->sorted_by <= HEADING_CHANGE && starts[table->sorted_by] > 0) {
        pen_take(&mark, starts[table->sorted_by] - mark.x + 1);
        pen_symbol(&mark, ROLE_HEADING, 1, 'v', "▾");
    }
}

static void draw_titles(struct table_state *table, const struct scene *scene, struct pen pen)
{
    uint32_t group = table->group;
    int *starts = memset(table->heading_starts, 0, sizeof table->heading_starts);
    if (table->data.changes) {
        draw_compared_titles(table, &pen);
    } else {
        bool by_cost = table->sorted_by < HEADING_NAME;
        starts[HEADING_SELF] = pen.x;
        draw_cost_title(&pen, "Self", by_cost && !scene->settings->by_total);
        if (shows_children(scene)) {
            starts[HEADING_CHILDREN] = pen.x;
            draw_children_title(&pen, by_cost && scene->settings->by_total);
        }
        pen_take(&pen, pen.grid->width >= WIDE_SCREEN ? BAR_WIDTH + 2 : 0);
    }
    pen_take(&pen, 2);
    starts[HEADING_NAME] = pen.x;
    if (group & GROUP_BY_THREADS) {
        struct pen field = column(&pen, WHO_WIDTH, !(group & (GROUP_MODULE | GROUP_CODE)));
        pen_text(&field, ROLE_HEADING,
                 (group & GROUP_BY_THREADS) == GROUP_PROCESS ? "Process" : "Thread");
    }
    if ((group & GROUP_MODULE) && !(group & GROUP_CODE))
        pen_text(&pen, ROLE_HEADING, "Module");
    if (group & GROUP_CODE)
        pen_text(&pen, ROLE_HEADING, group & GROUP_LINE ? "    Source line" : "    Function");
    if (table->data.changes)
        pen_text(&pen, ROLE_HEADING, scene->settings->by_total ? " (children)" : " (self)");
    draw_sort_mark(table, &pen, HEADING_NAME);
    struct pen module = module_field(pen);
    if ((group & GROUP_MODULE) && (group & GROUP_CODE) && pen_room(&module) > 0) {
        starts[HEADING_MODULE] = module.x;
        pen_text(&module, ROLE_HEADING, "Module");
        draw_sort_mark(table, &module, HEADING_MODULE);
    }
}

static void draw_who(struct pen pen, const struct table_row *row, uint32_t group)
{
    uint32_t number = group & GROUP_THREAD ? row->tid : group & GROUP_PROCESS ? row->pid : 0;
    pen_text(&pen, ROLE_TEXT, *row->thread_name ? row->thread_name : "[unknown]");
    if (number)
        pen_printf(&pen, ROLE_DIM, " %u", number);
}

/* Whether another row on the screen would read the same, once both names are cut to fit. */
static bool has_lookalike(const struct table_state *table, struct scene *scene,
                          const struct table_row *row, int room, size_t end)
{
    const char *name = scene_name(scene, row->function);
    if (room < 3 || (int)strlen(name) <= room)
        return false;
    const char *shown = figure_name_cut(name, room - 1);
    for (size_t place = table->list.top; place < end; place++) {
        const char *other = scene_name(scene, row_at(table, place)->function);
        if (!text_equal(other, name) && (int)strlen(other) > room &&
            strncmp(figure_name_cut(other, room - 1), shown, (size_t)room - 2) == 0)
            return true;
    }
    return false;
}

static void draw_tagged(struct pen *pen, struct scene *scene, const struct table_row *row)
{
    struct buffer tag = {0};
    short_name_add_tag(&tag, row->name);
    const char *name = scene_name(scene, row->function);
    size_t length = strlen(name) - (text_ends_with(name, buffer_text(&tag)) ? tag.size : 0);
    char *untagged = xstrndup(name, length);
    struct pen field = *pen;
    pen_take_right(&field, (int)tag.size);
    draw_name(&field, figure_function_role(scene, row->function, row->flags), untagged);
    pen->x = field.x;
    pen_text(pen, ROLE_DIM, buffer_text(&tag));
    free(untagged);
    buffer_free(&tag);
}

static void draw_labels(struct pen *pen, const struct table_state *table, struct scene *scene,
                        const struct table_row *row, size_t end)
{
    uint32_t group = table->group;
    if (group & GROUP_BY_THREADS)
        draw_who(column(pen, WHO_WIDTH, !(group & (GROUP_MODULE | GROUP_CODE))), row, group);
    if ((group & GROUP_MODULE) && !(group & GROUP_CODE))
        pen_text(pen, ROLE_TEXT, *row->module ? row->module : "[none]");
    if (group & GROUP_CODE)
        draw_kind(pen, row->flags);
    if ((group & GROUP_LINE) && row->line > 0)
        pen_printf(pen, ROLE_STRONG, "%s:%u  ", text_base_name(row->file), row->line);
    if (row->function && has_lookalike(table, scene, row, pen_room(pen), end))
        draw_tagged(pen, scene, row);
    else if (row->function)
        draw_function(pen, scene, row->function, row->flags);
    draw_named_caller(pen, scene, row->function);
    if ((group & GROUP_LINE) && row->line == 0 && !(row->flags & FRAME_MARKER))
        pen_text(pen, ROLE_DIM, " (no line)");
    struct pen module = module_field(*pen);
    if ((group & GROUP_MODULE) && (group & GROUP_CODE))
        pen_text(&module, ROLE_DIM, row->module);
}

static void draw_row(const struct table_state *table, struct scene *scene, struct pen pen,
                     size_t place, size_t end)
{
    const struct table_row *row = row_at(table, place);
    if (table->data.changes) {
        const struct cost_change *change = &table->data.changes[index_at(table, place)];
        draw_change(&pen, scene, scene->settings->by_total ? &change->total : &change->self);
    } else {
        draw_cost(&pen, scene, row->cost.self, !scene->settings->by_total);
        if (shows_children(scene) && has_lean_children(&pen))
            draw_percent(&pen, scene, CHILDREN_WIDTH, row->cost.total, scene->settings->by_total);
        else if (shows_children(scene))
            draw_cost(&pen, scene, row->cost.total, scene->settings->by_total);
        if (pen.grid->width >= WIDE_SCREEN) {
            pen_blank(&pen, 2);
            pen_bar(&pen, row->flags & FRAME_KERNEL ? ROLE_KERNEL : ROLE_USER, BAR_WIDTH,
                    units_percent(sorted_cost(scene, row), table->heaviest) / 100);
        }
    }
    pen_text(&pen, ROLE_MATCH, scene_matches(scene, row->function) ? " /" : "  ");
    draw_labels(&pen, table, scene, row, end);
}

static void draw(void *view, struct scene *scene, struct pane pane)
{
    struct table_state *table = view;
    if (table->search != latest_search(scene))
        update(table, scene);
    draw_titles(table, scene, list_heading(&table->list, &pane));
    size_t end = list_fit(&table->list, pane.height);
    for (size_t place = table->list.top; place < end; place++)
        draw_row(table, scene, list_pen(&table->list, pane, place), place, end);
    list_highlight(&table->list, pane);
    int line = (int)(end - table->list.top);
    if (table->unmatched > 0) {
        struct pen pen = pane_pen(pane, line++);
        pen_printf(&pen, ROLE_DIM, " %s shows the other rows (%s)",
                   scene_key(scene, ACTION_EXPAND).text, units_count(table->unmatched).text);
    }
    draw_left_out(pane_pen(pane, line), scene,
                  table->data.table.count - row_count(table) - table->unmatched);
}

static void describe(void *view, struct scene *scene, struct pen *pen)
{
    const struct table_state *table = view;
    if (table->list.count == 0)
        return;
    size_t index = index_at(table, table->list.cursor);
    const struct table_row *row = &table->data.table.rows[index];
    if (row->function)
        draw_details(pen, scene, row->function, &row->cost,
                     table->data.changes ? &table->data.changes[index] : NULL, "");
    else
        pen_printf(pen, ROLE_DIM, "row %zu of %zu; %s shows its functions", table->list.cursor + 1,
                   table->list.count, scene_key(scene, ACTION_ENTER).text);
}

static function_id function_of_row(const void *view, size_t place)
{
    return row_at(view, place)->function;
}

/* Zooming in on a function focuses on it, and on any other group shows the functions in it. */
static void zoom_in(const struct table_state *table, struct scene *scene)
{
    const struct table_row *row = row_at(table, table->list.cursor);
    if (row->function) {
        display_actions_apply(scene, ACTION_FOCUS, false);
        return;
    }
    if (row->tid || row->pid)
        display_actions_narrow_to_thread(scene);
    else if (table->group & GROUP_BY_THREADS)
        scene_add_filter(scene, (struct filter){FILTER_THREAD_NAMES, row->thread_name},
                         row->thread_name);
    else
        scene_add_filter(scene, (struct filter){FILTER_MODULES, row->module},
                         *row->module ? row->module : "[none]");
    scene_set_group(scene, 0);
}

static bool act(void *view, struct scene *scene, enum action action)
{
    struct table_state *table = view;
    if (table->list.count == 0)
        return false;
    if (action == ACTION_SORT)
        table->sorted_by = HEADING_SELF;
    if (table->search && (action == ACTION_EXPAND || action == ACTION_COLLAPSE)) {
        table->shows_unmatched = action == ACTION_EXPAND;
        update(table, scene);
        return true;
    }
    if (action == ACTION_ENTER) {
        zoom_in(table, scene);
        return true;
    }
    if (!list_act(&table->list, action == ACTION_HOTTEST ? ACTION_HOME : action) &&
        !scene_find_match(scene, &table->list, action, function_of_row, table))
        return false;
    select_row(table, scene);
    return true;
}

static void sort_by_heading(struct table_state *table, struct scene *scene, int column)
{
    enum heading clicked = HEADING_SELF;
    for (enum heading heading = 0; heading < HEADING_COUNT; heading++)
        if (table->heading_starts[heading] > 0 && table->heading_starts[heading] <= column)
            clicked = heading;
    table->sorted_by = clicked;
    scene->cursor_used = false; /* so that the new first rows show */
    if (clicked <= HEADING_CHILDREN && scene->settings->by_total != (clicked == HEADING_CHILDREN))
        scene_toggle(scene, ACTION_SORT);
    update(table, scene);
}

static void point(void *view, struct scene *scene, struct keystroke mouse)
{
    struct table_state *table = view;
    if (mouse.key == PRESS_CLICK && mouse.y < table->list.heading)
        sort_by_heading(table, scene, mouse.x);
    else if (list_point(&table->list, mouse))
        select_row(table, scene);
}

static void release(void *view)
{
    VEC_FREE(&((struct table_state *)view)->order);
}

const struct view_type table_view = {
    .title = "Table",
    .size = sizeof(struct table_state),
    .needs_samples = true,
    .lists_functions = true,
    .shows_changes = true,
    .hints = {{ACTION_SEARCH, "search"},
              {ACTION_MINE, "mine"},
              {ACTION_MODE, "waits"},
              {ACTION_SORT, "sort"},
              {ACTION_GROUP, "group"},
              {ACTION_ENTER, "focus"},
              {ACTION_ANNOTATE, "annotate"},
              {ACTION_FREEZE, "freeze"},
              {ACTION_BASELINE, "baseline"}},
    .update = update,
    .arrive = arrive,
    .draw = draw,
    .describe = describe,
    .act = act,
    .point = point,
    .release = release,
};
