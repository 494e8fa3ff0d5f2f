#include "view/scene.h"

#include "base/clock.h"
#include "base/containers/intern.h"
#include "base/text.h"
#include "binary/elf/short_name.h"
#include "profile/model/weight.h"
#include "profile/query/name_match.h"
#include "profile/query/verdict.h"

#include <stdarg.h>
#include <string.h>

#define ATTACHED_WINDOW (30 * SECOND)

enum {
    MOST_INVERTED_NODES = 300000,
    MOST_FILTERS = QUERY_MOST_FILTERS - 2 /* leaves room for those that a snapshot of a zoom adds */
};

/* A scene, with what only this file may write. */
struct scene_owner {
    struct scene scene;
    struct scene_settings settings;
    struct scene_results results;
    bool is_answered;
    bool has_checked_names;
    struct intern step_texts; /* outlive their steps, since an analysis may still borrow them */
    struct buffer verdict;
    struct short_names short_names;
    uint32_t shortened; /* the functions that are in that set */
};

static struct analysis *new_analysis(struct profile *profile)
{
    struct analysis *analysis = analysis_new(profile);
    analysis_limit_inverted_tree(analysis, MOST_INVERTED_NODES);
    return analysis;
}

static struct scene_owner *owner(struct scene *scene)
{
    return CONTAINER_OF(scene, struct scene_owner, scene);
}

/* The way to every setting that the results depend on. */
static struct scene_settings *change(struct scene *scene)
{
    owner(scene)->is_answered = false;
    return &owner(scene)->settings;
}

struct scene *scene_new(const struct screen_config *config)
{
    const struct query *start = &config->start.query;
    struct scene_owner *own = xcalloc(1, sizeof *own);
    struct scene *scene = &own->scene;
    *scene = (struct scene){
        .config = *config,
        .profile = config->start.profile,
        .status = config->host->status(config->host),
        .settings = &own->settings,
        .results = &own->results,
    };
    own->results.analysis = new_analysis(scene->profile);
    own->settings = (struct scene_settings){
        .query = *start,
        .mode_chosen = start->mode != MODE_DEFAULT || start->event,
        .inverted = config->start.inverted,
        .by_total = config->start.baseline && !config->start.self_only,
    };
    own->settings.query.filter_count = 0;
    own->settings.query.range = (struct time_range){0};
    for (uint32_t i = 0; i < start->filter_count; i++)
        scene_add_filter(scene, start->filters[i], start->filters[i].text);
    if (start->range.from > 0 || start->range.to > 0)
        scene_select_range(scene, start->range);
    else if (scene->status.attached && start->window == 0)
        own->settings.query.window = ATTACHED_WINDOW;
    return scene;
}

void scene_free(struct scene *scene)
{
    struct scene_owner *own = owner(scene);
    comparison_free(own->results.comparison);
    analysis_free(own->results.baseline);
    analysis_free(own->results.analysis);
    VEC_EACH (step, &own->settings.steps)
        tree_path_free(&step->path);
    VEC_FREE(&own->settings.steps);
    intern_free(&own->step_texts);
    short_names_free(&own->short_names);
    buffer_free(&own->verdict);
    search_clear(&scene->search);
    buffer_free(&scene->message);
    free(own);
}

void scene_toggle(struct scene *scene, enum action action)
{
    if (action == ACTION_FULL_NAMES) { /* names are shortened only as they are drawn */
        owner(scene)->settings.full_names ^= true;
        return;
    }
    struct scene_settings *settings = change(scene);
    struct query *query = &settings->query;
    settings->by_total ^= action == ACTION_SORT;
    settings->inverted ^= action == ACTION_INVERT;
    query->thread_roots ^= action == ACTION_GROUP;
    query->only_own ^= action == ACTION_MINE;
    query->hide_inlined ^= action == ACTION_INLINE;
    query->show_runtime ^= action == ACTION_RUNTIME;
    if (action == ACTION_KERNEL) {
        query->hide_kernel = !query->hide_kernel;
        query->hide_user &= !query->hide_kernel;
    } else if (action == ACTION_USER) {
        query->hide_user = !query->hide_user;
        query->hide_kernel &= !query->hide_user;
    }
}

void scene_set_group(struct scene *scene, uint32_t group)
{
    change(scene)->query.group = group;
    scene->cursor_used = false;
}

void scene_choose_event(struct scene *scene, enum query_mode mode, const char *event)
{
    struct scene_settings *settings = change(scene);
    settings->query.mode = mode;
    settings->query.event = event;
    settings->mode_chosen = true;
    scene->cursor_used = false;
}

void scene_set_mode(struct scene *scene, enum query_mode mode)
{
    change(scene)->query.mode = mode;
}

void scene_set_window(struct scene *scene, uint64_t window)
{
    change(scene)->query.window = window;
    for (const struct view_step *step;
         (step = scene_step(scene, STEP_RANGE)) && step->range.to > 0;)
        scene_undo(scene, step);
}

void scene_set_frozen(struct scene *scene, bool frozen)
{
    change(scene)->frozen = frozen;
    change(scene)->frozen_at = scene->results->until;
}

/* A zoom or a search only picks from the results, which therefore stand. */
static struct scene_settings *change_steps(struct scene *scene, enum view_step_kind kind)
{
    return kind == STEP_ZOOM || kind == STEP_SEARCH ? &owner(scene)->settings : change(scene);
}

static const char *keep_text(struct scene *scene, const char *text)
{
    return text ? intern_string(&owner(scene)->step_texts, text) : NULL;
}

void scene_add_step(struct scene *scene, struct view_step step)
{
    step.label = keep_text(scene, step.label);
    step.filter.text = keep_text(scene, step.filter.text);
    step.filter.module = keep_text(scene, step.filter.module);
    struct scene_settings *settings = change_steps(scene, step.kind);
    VEC_PUSH(&settings->steps, step);
}

static const char *filter_words(enum filter_kind kind)
{
    static const char *const words[] = {
        [FILTER_TIDS] = "only thread",
        [FILTER_PIDS] = "only process",
        [FILTER_THREAD_NAMES] = "only thread",
        [FILTER_MODULES] = "only module",
        [FILTER_FOCUS] = "focus",
        [FILTER_LEAVE_OUT] = "leave out",
        [FILTER_DROP] = "drop",
        [FILTER_FOLD_RECURSION] = "recursion folded",
        [FILTER_FOLD_MODULE] = "fold module",
        [FILTER_HIDE_IDLE] = "idle threads left out",
    };
    return kind < COUNT_OF(words) && words[kind] ? words[kind] : "filter";
}

void scene_add_filter(struct scene *scene, struct filter filter, const char *subject)
{
    size_t count = 0;
    VEC_EACH (step, &scene->settings->steps)
        count += step->kind == STEP_FILTER;
    if (count >= MOST_FILTERS) {
        scene_warn(scene, "no room for more filters; %s undoes one",
                   scene_key(scene, ACTION_BACK).text);
        return;
    }
    const char *words = filter_words(filter.kind);
    char *label = subject ? xasprintf("%s: %s", words, subject) : xstrdup(words);
    scene_add_step(scene, (struct view_step){STEP_FILTER, label, filter});
    free(label);
}

void scene_select_range(struct scene *scene, struct time_range range)
{
    const struct view_step *last =
        scene->settings->steps.count ? &VEC_LAST(&scene->settings->steps) : NULL;
    if (last && last->kind == STEP_RANGE && (last->range.to > 0) == (range.to > 0))
        scene_undo(scene, last);
    scene_add_step(scene, (struct view_step){STEP_RANGE, .range = range});
    scene->cursor_used = false;
}

static void remove_step(struct scene_settings *settings, const struct view_step *step)
{
    size_t index = (size_t)(step - settings->steps.items);
    struct view_step *place = &settings->steps.items[index];
    tree_path_free(&place->path);
    settings->steps.count--;
    memmove(place, place + 1, (settings->steps.count - index) * sizeof *place);
}

void scene_undo(struct scene *scene, const struct view_step *step)
{
    if (step->kind == STEP_SEARCH)
        search_clear(&scene->search);
    remove_step(change(scene), step);
}

void scene_undo_all(struct scene *scene, enum view_step_kind kind)
{
    for (const struct view_step *step; (step = scene_step(scene, kind));)
        remove_step(change_steps(scene, kind), step);
}

const struct view_step *scene_step(const struct scene *scene, enum view_step_kind kind)
{
    for (size_t i = scene->settings->steps.count; i-- > 0;) {
        const struct view_step *step = &scene->settings->steps.items[i];
        if (step->kind == kind)
            return step;
    }
    return NULL;
}

const struct view_step *scene_filter(const struct scene *scene, enum filter_kind kind,
                                     const char *text)
{
    for (size_t i = scene->settings->steps.count; i-- > 0;) {
        const struct view_step *step = &scene->settings->steps.items[i];
        if (step->kind == STEP_FILTER && step->filter.kind == kind &&
            (!text || text_equal(step->filter.text, text)))
            return step;
    }
    return NULL;
}

static struct query effective_query(const struct scene *scene, bool for_tree)
{
    struct query query = scene->settings->query;
    query.thread_roots &= for_tree;
    query.charges_waiters = true;
    VEC_EACH (step, &scene->settings->steps) {
        if (step->kind == STEP_FILTER)
            query_add_filter(&query, step->filter);
        if (step->kind == STEP_RANGE || step->kind == STEP_BASELINE)
            query.range = step->range;
    }
    if (query.range.to > 0)
        query.window = 0;
    else if (scene->settings->frozen)
        query.range.to = scene->settings->frozen_at ? scene->settings->frozen_at + 1
                                                    : 0; /* with the last sample */
    return query;
}

static void compare(struct scene *scene)
{
    struct scene_results *results = &owner(scene)->results;
    const struct view_step *step = scene_step(scene, STEP_BASELINE);
    const struct export_request *start = &scene->config.start;
    results->comparison_error = (struct error){0};
    if (!start->baseline && !step) {
        analysis_free(results->baseline);
        results->baseline = NULL;
        return;
    }
    if (!results->baseline)
        results->baseline = new_analysis(start->baseline ? start->baseline : scene->profile);
    results->baseline_query = results->query;
    results->baseline_query.range = step ? step->baseline : start->baseline_query.range;
    results->baseline_query.window = 0;
    analysis_update(results->baseline, &results->baseline_query);
    /* A part of one run against all of another would look like a gain. */
    struct time_range range = results->query.range;
    bool narrowed = results->query.window > 0 || range.from != start->query.range.from ||
                    range.to != start->query.range.to;
    results->comparison =
        comparison_new(results->baseline, results->analysis, step || narrowed || start->per_second,
                       &results->comparison_error);
}

/* Per second; negative if unknown. */
static double counter_rate(const struct scene *scene, const char *name, struct time_range range)
{
    struct counter_sum sum = profile_counter_named(scene->profile, name, range);
    return sum.span > 0 ? (double)sum.value * (double)SECOND / (double)sum.span : -1;
}

static void measure_usage(struct scene *scene)
{
    struct scene_results *results = &owner(scene)->results;
    struct time_range range = query_range(&results->query, scene->profile);
    results->usage =
        range.to > range.from ? profile_usage(scene->profile, range) : (struct usage){0};
    if (results->usage.span > 0)
        profile_usage_buckets(scene->profile, range, results->trend, TREND_POINTS);
    double cycles = counter_rate(scene, "cycles", range);
    results->instructions_per_cycle =
        cycles > 0 ? counter_rate(scene, "instructions", range) / cycles : -1;
    results->faults_per_second = counter_rate(scene, "page-faults", range);
    struct buffer *verdict = &owner(scene)->verdict;
    verdict->size = 0;
    struct locks locks = {0};
    locks_find(&locks, scene->profile, &results->query);
    verdict_describe(verdict, &results->usage, results->analysis, &locks);
    locks_free(&locks);
    size_t without_growth = verdict->size;
    verdict_add_growth(verdict, scene->profile, range);
    results->memory_grows = verdict->size > without_growth;
    if (results->usage.span > 0 && verdict_of(&results->usage) == VERDICT_WAITING &&
        results->totals.event.kind == EVENT_CPU && !results->memory_grows)
        buffer_printf(verdict, "; %s shows where",
                      scene_is_sampling(scene) || scene_event_of_kind(scene, EVENT_WAIT)
                          ? scene_key(scene, ACTION_MODE).text
                          : "--mode wall");
    results->verdict = buffer_text(verdict);
}

/* Until the profile is complete, a name that the command line gave may yet turn up. */
static void warn_of_misses(struct scene *scene)
{
    if (scene->status.collecting || owner(scene)->has_checked_names)
        return;
    owner(scene)->has_checked_names = true;
    struct buffer misses = {0};
    const struct export_request *start = &scene->config.start;
    name_match_explain_misses(&misses, &start->query, scene->profile, start->baseline);
    if (misses.size > 0)
        scene_warn(scene, "%.*s", (int)strcspn(buffer_text(&misses), "\n"), buffer_text(&misses));
    buffer_free(&misses);
}

bool scene_answer(struct scene *scene, bool for_tree)
{
    struct scene_results *results = &owner(scene)->results;
    const struct scene_settings *settings = scene->settings;
    if (owner(scene)->is_answered &&
        results->query.thread_roots == (settings->query.thread_roots && for_tree))
        return false;
    comparison_free(results->comparison);
    results->comparison = NULL;
    results->query = effective_query(scene, for_tree);
    analysis_update(results->analysis, &results->query);
    results->totals = *analysis_totals(results->analysis);
    compare(scene);
    measure_usage(scene);
    if (scene->search.pattern)
        search_measure(&scene->search, scene->profile, analysis_tree(results->analysis));
    warn_of_misses(scene);
    results->revision = profile_revision(scene->profile);
    results->until = settings->frozen ? settings->frozen_at : profile_duration(scene->profile);
    owner(scene)->is_answered = true;
    return true;
}

void scene_catch_up(struct scene *scene)
{
    owner(scene)->is_answered &= profile_revision(scene->profile) == scene->results->revision;
    warn_of_misses(scene);
}

struct export_request scene_request(const struct scene *scene)
{
    struct export_request request = scene->config.start;
    request.query = scene->results->query;
    request.baseline =
        scene->results->comparison ? analysis_profile(scene->results->baseline) : NULL;
    request.baseline_query = scene->results->baseline_query;
    request.per_second =
        scene->results->comparison && comparison_totals(scene->results->comparison)->per_second;
    return request;
}

struct compared_table scene_table(struct scene *scene)
{
    if (scene->results->comparison)
        return comparison_table(scene->results->comparison);
    return (struct compared_table){analysis_table(scene->results->analysis)};
}

struct compared_tree scene_tree(struct scene *scene)
{
    if (scene->results->comparison)
        return comparison_tree(scene->results->comparison, scene->settings->inverted);
    return (struct compared_tree){scene->settings->inverted
                                      ? analysis_inverted_tree(scene->results->analysis)
                                      : analysis_tree(scene->results->analysis)};
}

node_id scene_zoom(const struct scene *scene, struct tree tree)
{
    const struct view_step *step = scene_step(scene, STEP_ZOOM);
    return step ? tree_path_find(&step->path, tree) : 0;
}

void scene_zoom_in(struct scene *scene, struct tree tree, node_id node)
{
    if (node == scene_zoom(scene, tree))
        return;
    char *label = xasprintf("zoom: %s", scene_name(scene, tree.nodes[node].function));
    struct view_step step = {STEP_ZOOM, label};
    tree_path_set(&step.path, tree, node);
    scene_add_step(scene, step);
    free(label);
}

void scene_zoom_out(struct scene *scene)
{
    const struct view_step *zoom = scene_step(scene, STEP_ZOOM);
    if (zoom)
        remove_step(change_steps(scene, STEP_ZOOM), zoom);
}

const struct event_record *scene_event_of_kind(const struct scene *scene, enum event_kind kind)
{
    for (event_id id = 1; id <= profile_event_count(scene->profile); id++)
        if (profile_event(scene->profile, id)->kind == kind)
            return profile_event(scene->profile, id);
    return NULL;
}

uint32_t scene_frequency(const struct scene *scene)
{
    event_id shown = scene->results->totals.event.id;
    const struct event_record *event = shown ? profile_event(scene->profile, shown) : NULL;
    if (!event || event->kind == EVENT_WAIT || event->kind == EVENT_WALL)
        event = scene_event_of_kind(scene, EVENT_CPU);
    return event ? event->frequency : 0;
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
    scene->selection = (struct scene_selection){function};
    if (function == 0)
        return;
    const struct function *known = profile_function(scene->profile, function);
    scene->selection.module = *known->module ? known->module : NULL;
    scene->selection.thread_name = known->flags & FRAME_THREAD ? known->name : NULL;
}

const char *scene_shorten(struct scene *scene, const char *name)
{
    if (scene->settings->full_names)
        return name;
    struct scene_owner *own = owner(scene);
    while (own->shortened < profile_function_count(scene->profile))
        short_names_add(&own->short_names,
                        profile_function(scene->profile, ++own->shortened)->name);
    return short_names_get(&own->short_names, name);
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
    return weight_text(&scene->results->totals.event, weight);
}

struct short_text scene_percent(const struct scene *scene, uint64_t weight)
{
    return units_share(weight, scene->results->totals.weight);
}

double scene_share(const struct scene *scene, uint64_t weight)
{
    return units_percent(weight, scene->results->totals.weight) / 100;
}
