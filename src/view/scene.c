#include "view/scene.h"

#include "base/clock.h"
#include "profile/model/weight.h"
#include "profile/query/verdict.h"
#include "view/narrow.h"
#include "view/widgets/figures.h"

#include <stdarg.h>

#define ATTACHED_WINDOW (30 * SECOND)

enum {
    MOST_INVERTED_NODES = 300000
};

static struct analysis *new_analysis(struct profile *profile)
{
    struct analysis *analysis = analysis_new(profile);
    analysis_limit_inverted_tree(analysis, MOST_INVERTED_NODES);
    return analysis;
}

void scene_init(struct scene *scene, const struct screen_config *config)
{
    const struct query *start = &config->start.query;
    *scene = (struct scene){
        .config = *config,
        .profile = config->start.profile,
        .status = config->host->status(config->host),
        .wanted = *start,
        .mode_chosen = start->mode != MODE_DEFAULT || start->event,
        .inverted = config->start.inverted,
        .stale = true,
        .analysis = new_analysis(config->start.profile),
    };
    scene->wanted.filter_count = 0;
    scene->wanted.range = (struct time_range){0};
    for (uint32_t i = 0; i < start->filter_count; i++)
        narrow_by_filter(scene, start->filters[i], start->filters[i].text);
    if (start->range.from > 0 || start->range.to > 0)
        scene_select_range(scene, start->range);
    else if (scene->status.attached && start->window == 0)
        scene->wanted.window = ATTACHED_WINDOW;
}

void scene_free(struct scene *scene)
{
    comparison_free(scene->comparison);
    analysis_free(scene->baseline);
    analysis_free(scene->analysis);
    steps_free(&scene->steps);
    search_clear(&scene->search);
    short_names_free(&scene->short_names);
    buffer_free(&scene->verdict);
    buffer_free(&scene->message);
}

static struct query effective_query(const struct scene *scene, bool for_tree)
{
    struct query query = scene->wanted;
    query.thread_roots &= for_tree;
    VEC_EACH (step, &scene->steps.list) {
        if (step->kind == STEP_FILTER)
            query_add_filter(&query, step->filter);
        if (step->kind == STEP_RANGE || step->kind == STEP_BASELINE)
            query.range = step->range;
    }
    if (query.range.to > 0)
        query.window = 0;
    else if (scene->frozen)
        query.range.to = scene->frozen_at ? scene->frozen_at + 1 : 0; /* with the last sample */
    return query;
}

static void compare(struct scene *scene)
{
    const struct step *step = steps_latest(&scene->steps, STEP_BASELINE);
    const struct export_request *start = &scene->config.start;
    scene->comparison_error = (struct error){0};
    if (!start->baseline && !step) {
        analysis_free(scene->baseline);
        scene->baseline = NULL;
        return;
    }
    if (!scene->baseline)
        scene->baseline = new_analysis(start->baseline ? start->baseline : scene->profile);
    scene->baseline_query = scene->query;
    scene->baseline_query.range = step ? step->baseline : start->baseline_query.range;
    scene->baseline_query.window = 0;
    analysis_update(scene->baseline, &scene->baseline_query);
    /* A part of one run against all of another would look like a gain. */
    struct time_range range = scene->query.range;
    bool narrowed = scene->query.window > 0 || range.from != start->query.range.from ||
                    range.to != start->query.range.to;
    scene->comparison =
        comparison_new(scene->baseline, scene->analysis, step || narrowed || start->per_second,
                       &scene->comparison_error);
}

/* Per second; negative if unknown. */
static double counter_rate(const struct scene *scene, const char *name, struct time_range range)
{
    struct counter_sum sum = profile_counter_named(scene->profile, name, range);
    return sum.span > 0 ? (double)sum.value * (double)SECOND / (double)sum.span : -1;
}

static void measure_usage(struct scene *scene)
{
    struct time_range range = query_range(&scene->query, scene->profile);
    scene->usage = range.to > range.from ? profile_usage(scene->profile, range) : (struct usage){0};
    if (scene->usage.span > 0)
        profile_usage_buckets(scene->profile, range, scene->trend, TREND_POINTS);
    double cycles = counter_rate(scene, "cycles", range);
    scene->instructions_per_cycle =
        cycles > 0 ? counter_rate(scene, "instructions", range) / cycles : -1;
    scene->faults_per_second = counter_rate(scene, "page-faults", range);
    scene->verdict.size = 0;
    verdict_describe(&scene->verdict, &scene->usage, scene->analysis);
    if (scene->usage.span > 0 && verdict_of(&scene->usage) == VERDICT_WAITING &&
        scene->totals.event.kind == EVENT_CPU)
        buffer_printf(&scene->verdict, "; %s shows where",
                      scene_is_sampling(scene) || scene_event_of_kind(scene, EVENT_WAIT)
                          ? scene_key(scene, ACTION_MODE).text
                          : "--mode wall");
}

void scene_answer(struct scene *scene, bool for_tree)
{
    comparison_free(scene->comparison);
    scene->comparison = NULL;
    scene->query = effective_query(scene, for_tree);
    analysis_update(scene->analysis, &scene->query);
    scene->totals = *analysis_totals(scene->analysis);
    compare(scene);
    measure_usage(scene);
    if (scene->search.pattern)
        search_measure(&scene->search, scene->profile, analysis_tree(scene->analysis));
    scene->revision = profile_revision(scene->profile);
    scene->answered_until = scene->frozen ? scene->frozen_at : profile_duration(scene->profile);
    scene->stale = false;
}

struct export_request scene_request(const struct scene *scene)
{
    struct export_request request = scene->config.start;
    request.query = scene->query;
    request.baseline = scene->comparison ? analysis_profile(scene->baseline) : NULL;
    request.baseline_query = scene->baseline_query;
    request.per_second = scene->comparison && comparison_totals(scene->comparison)->per_second;
    return request;
}

struct compared_table scene_table(struct scene *scene)
{
    if (scene->comparison)
        return comparison_table(scene->comparison);
    return (struct compared_table){analysis_table(scene->analysis)};
}

struct compared_tree scene_tree(struct scene *scene)
{
    if (scene->comparison)
        return comparison_tree(scene->comparison, scene->inverted);
    return (struct compared_tree){scene->inverted ? analysis_inverted_tree(scene->analysis)
                                                  : analysis_tree(scene->analysis)};
}

node_id scene_zoom(const struct scene *scene, struct tree tree)
{
    const struct step *step = steps_latest(&scene->steps, STEP_ZOOM);
    return step ? tree_path_find(&step->path, tree) : 0;
}

void scene_zoom_in(struct scene *scene, struct tree tree, node_id node)
{
    if (node == scene_zoom(scene, tree))
        return;
    char *label = xasprintf("zoom: %s", scene_name(scene, tree.nodes[node].function));
    struct step step = {STEP_ZOOM, label};
    tree_path_set(&step.path, tree, node);
    steps_push(&scene->steps, step);
    free(label);
}

void scene_select_range(struct scene *scene, struct time_range range)
{
    const struct step *last = scene->steps.list.count ? &VEC_LAST(&scene->steps.list) : NULL;
    if (last && last->kind == STEP_RANGE && (last->range.to > 0) == (range.to > 0))
        steps_remove(&scene->steps, last);
    char *label = xasprintf("range: %s", figure_range(range).text);
    steps_push(&scene->steps, (struct step){STEP_RANGE, label, .range = range});
    free(label);
    scene->cursor_used = false;
    scene->stale = true;
}

const struct event_record *scene_event_of_kind(const struct scene *scene, enum event_kind kind)
{
    for (event_id id = 1; id <= profile_event_count(scene->profile); id++)
        if (profile_event(scene->profile, id)->kind == kind)
            return profile_event(scene->profile, id);
    return NULL;
}

bool scene_is_loading(const struct scene *scene)
{
    return scene->status.collecting && !scene_is_live(scene);
}

bool scene_is_live(const struct scene *scene)
{
    return scene->status.collecting && (scene->status.sampling || scene->status.streaming);
}

bool scene_is_sampling(const struct scene *scene)
{
    return scene->status.sampling && scene->status.collecting;
}

PRINTF_LIKE(3, 0)
static void set_message(struct scene *scene, enum role role, const char *format, va_list arguments)
{
    char text[sizeof(struct error)];
    vsnprintf(text, sizeof text, format, arguments);
    scene->message.size = 0;
    buffer_add_text(&scene->message, text);
    scene->message_role = role;
}

void scene_say(struct scene *scene, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_message(scene, ROLE_GOOD, format, arguments);
    va_end(arguments);
}

void scene_warn(struct scene *scene, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_message(scene, ROLE_WARNING, format, arguments);
    va_end(arguments);
}

void scene_warn_no_function(struct scene *scene)
{
    scene_warn(scene, "this is not a function; select one first");
}

struct short_text scene_key(const struct scene *scene, enum action action)
{
    return keymap_key(scene->config.keymap, action);
}

void scene_select(struct scene *scene, function_id function)
{
    scene->selection = (struct selection){function};
    if (function == 0)
        return;
    const struct function *known = profile_function(scene->profile, function);
    scene->selection.module = *known->module ? known->module : NULL;
    scene->selection.thread_name = known->flags & FRAME_THREAD ? known->name : NULL;
}

const char *scene_shorten(struct scene *scene, const char *name)
{
    if (scene->full_names)
        return name;
    while (scene->shortened < profile_function_count(scene->profile))
        short_names_add(&scene->short_names,
                        profile_function(scene->profile, ++scene->shortened)->name);
    return short_names_get(&scene->short_names, name);
}

const char *scene_name(struct scene *scene, function_id function)
{
    return function ? scene_shorten(scene, profile_function(scene->profile, function)->name)
                    : "all";
}

bool scene_matches(struct scene *scene, function_id function)
{
    return search_matches(&scene->search, scene->profile, function);
}

bool scene_find_match(struct scene *scene, struct list *list, enum action action,
                      function_id (*function_of_row)(const void *view, size_t row),
                      const void *view)
{
    bool forward = action == ACTION_NEXT_MATCH;
    if (!forward && action != ACTION_PREVIOUS_MATCH)
        return false;
    for (size_t step = 1; step <= list->count; step++) {
        size_t row = (list->cursor + (forward ? step : list->count - step)) % list->count;
        if (scene_matches(scene, function_of_row(view, row))) {
            list_jump(list, row);
            break;
        }
    }
    return true;
}

struct short_text scene_amount(const struct scene *scene, uint64_t weight)
{
    return weight_text(&scene->totals.event, weight);
}

struct short_text scene_percent(const struct scene *scene, uint64_t weight)
{
    return units_share(weight, scene->totals.weight);
}

double scene_share(const struct scene *scene, uint64_t weight)
{
    return units_percent(weight, scene->totals.weight) / 100;
}
