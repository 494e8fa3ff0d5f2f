/* What all views share: what the user has asked to see, the results of that, and the selection. */
#ifndef STACKTOP_VIEW_SCENE_H
#define STACKTOP_VIEW_SCENE_H

#include "pipeline/session.h"
#include "profile/query/compare.h"
#include "profile/query/usage.h"
#include "view/search.h"
#include "view/tree_path.h"
#include "view/widgets/action.h"
#include "view/widgets/list.h"

/*
 * What the screen needs from the run behind it; tests supply their own. Embed it in a larger
 * struct. Each operation is the session_*() function of the same name.
 */
struct host {
    struct session_status (*status)(struct host *host);
    bool (*ask)(struct host *host, const struct sampler_request *request);
    int (*open_module)(struct host *host, const struct module_record *module);
};

/* Borrowed for the life of the screen. */
struct screen_config {
    struct export_request start; /* the profile, any baseline, and the query to start with */
    struct host *host;
    const struct keymap *keymap;
    const char *annotate; /* open on this function's annotation, or NULL */
    const char *source;   /* the file, for the title of a profile that names no target; or NULL */
    const char *symfs;    /* or NULL */
    struct word_list source_map; /* each FROM=TO, for the paths of source files */
};

/* What the cursor is on. Whatever it does not say is 0 or NULL. */
struct scene_selection {
    function_id function;
    const char *module;
    uint32_t pid;
    uint32_t tid;
    const char *thread_name; /* on the root of a thread in a tree */
};

enum view_step_kind {
    STEP_FILTER,
    STEP_RANGE,
    STEP_ZOOM, /* of the tree and the icicle */
    STEP_SEARCH,
    STEP_BASELINE,
};

/* One way in which the user has narrowed the profile, and which Esc undoes. */
struct view_step {
    enum view_step_kind kind;
    const char *label;          /* what the screen says; NULL for a range or a baseline */
    struct filter filter;       /* STEP_FILTER */
    struct time_range range;    /* STEP_RANGE and STEP_BASELINE: what to show; `to` 0 is open */
    struct time_range baseline; /* STEP_BASELINE: what to compare it with */
    struct tree_path path;      /* STEP_ZOOM */
};

/* What the user has asked to see. */
struct scene_settings {
    struct query query;          /* before the steps and freezing are applied */
    VEC(struct view_step) steps; /* the oldest first */
    bool mode_chosen;            /* by the user; otherwise it follows what the target does */
    bool frozen;
    uint64_t frozen_at;
    bool inverted;
    bool by_total; /* sort by children rather than self */
    bool full_names;
};

enum {
    TREND_POINTS = 10
};

/* What the profile gave for those settings. */
struct scene_results {
    struct query query; /* exactly what is shown */
    struct analysis *analysis;
    struct totals totals;
    struct usage usage;
    struct usage trend[TREND_POINTS]; /* through the range */
    const char *verdict;
    double instructions_per_cycle; /* negative if unknown, as is the next */
    bool memory_grows;
    double faults_per_second;
    uint64_t revision;             /* of the profile, when it was answered */
    uint64_t until;                /* and its duration then, or `frozen_at` */
    struct comparison *comparison; /* NULL without a baseline */
    struct query baseline_query;
    struct analysis *baseline;
    struct error comparison_error; /* why a baseline gave no comparison */
};

struct scene {
    struct screen_config config;
    struct profile *profile;
    struct session_status status;
    const struct scene_settings *settings; /* changed by the setters below */
    const struct scene_results *results;   /* changed by scene_answer() */
    struct search search;

    uint64_t reply_due; /* the time of the run by which the sampler will have answered, or 0 */
    uint32_t asked_frequency; /* until the sampler has answered; otherwise 0 */

    struct scene_selection selection; /* the view in front keeps it up to date */
    bool cursor_used;                 /* until then, the cursor stays on the first row */
    struct buffer message;
    enum role message_role;
    uint64_t warnings_read; /* notices_digest() when the user last looked at them */
};

/* A scene with no results yet. */
struct scene *scene_new(const struct screen_config *config);

/* Releases a scene. */
void scene_free(struct scene *scene);

/* Brings the results up to date; false if they were. Only trees can start at their threads. */
bool scene_answer(struct scene *scene, bool for_tree);

/* Makes the next answer take in what has been added to the profile. */
void scene_catch_up(struct scene *scene);

/* Flips an action's setting: hidden frames, sorting, inverting, full names or thread roots. */
void scene_toggle(struct scene *scene, enum action action);

/* Sets what tells the Table's rows apart: enum group_key, or 0. */
void scene_set_group(struct scene *scene, uint32_t group);

/* Shows a mode or, with MODE_DEFAULT, an event, which the user has chosen. */
void scene_choose_event(struct scene *scene, enum query_mode mode, const char *event);

/* Shows a mode without taking it for the user's choice. */
void scene_set_mode(struct scene *scene, enum query_mode mode);

/* Shows the last `window` of the run, or all of it for 0, in place of any range that has an end. */
void scene_set_window(struct scene *scene, uint64_t window);

/* Holds the results at the time that they have reached, or lets them go on. */
void scene_set_frozen(struct scene *scene, bool frozen);

/* Appends a step. Copies its strings and takes over its path. */
void scene_add_step(struct scene *scene, struct view_step step);

/* Adds a filter, which the screen will describe as applying to `subject` (or NULL). */
void scene_add_filter(struct scene *scene, struct filter filter, const char *subject);

/* Narrows every view to a range of time, in place of any that was selected before. */
void scene_select_range(struct scene *scene, struct time_range range);

/* Undoes one of the steps. */
void scene_undo(struct scene *scene, const struct view_step *step);

/* Undoes every step of a kind. */
void scene_undo_all(struct scene *scene, enum view_step_kind kind);

/* The latest step of a kind, or NULL. Valid until the steps change. */
const struct view_step *scene_step(const struct scene *scene, enum view_step_kind kind);

/* The latest filter of a kind, or NULL. With `text`, only one that has this text. */
const struct view_step *scene_filter(const struct scene *scene, enum filter_kind kind,
                                     const char *text);

/* What the scene shows, as a request to export it. */
struct export_request scene_request(const struct scene *scene);

/* The table. Its `changes` are NULL without a comparison. */
struct compared_table scene_table(struct scene *scene);

/* The tree, inverted if the user chose so. Its `changes` are NULL without a comparison. */
struct compared_tree scene_tree(struct scene *scene);

/* The node of that tree that the user has zoomed in on, or its root. */
node_id scene_zoom(const struct scene *scene, struct tree tree);

/* Zooms the tree and the icicle in on a node. */
void scene_zoom_in(struct scene *scene, struct tree tree, node_id node);

/* Undoes the latest zoom, if there is one. */
void scene_zoom_out(struct scene *scene);

/* The first event of a kind, or NULL. Valid until the next record. */
const struct event_record *scene_event_of_kind(const struct scene *scene, enum event_kind kind);

/* The sampling frequency in force, or 0. */
uint32_t scene_frequency(const struct scene *scene);

/* Whether files are still being read. */
bool scene_is_loading(const struct scene *scene);

/* Whether more samples may come. */
bool scene_is_live(const struct scene *scene);

/* Whether they come from our own sampler, which takes requests. */
bool scene_is_sampling(const struct scene *scene);

/* Tells the user something, until the next key. */
PRINTF_LIKE(2, 3) void scene_say(struct scene *scene, const char *format, ...);

/* As scene_say(), for something that went wrong: "cause; cure". */
PRINTF_LIKE(2, 3) void scene_warn(struct scene *scene, const char *format, ...);

/* Warns that the action needs a function under the cursor. */
void scene_warn_no_function(struct scene *scene);

/* The name of the key for an action, for use in messages. */
struct short_text scene_key(const struct scene *scene, enum action action);

/* Selects a function, or nothing for 0. */
void scene_select(struct scene *scene, function_id function);

/* A whole name as the user chose to see names: short, or as it is. */
const char *scene_shorten(struct scene *scene, const char *name);

/* A function's name, short or full as the user chose; "all" for 0. Lasts as long as the scene. */
const char *scene_name(struct scene *scene, function_id function);

/* Whether the search in force matches a function. */
bool scene_matches(struct scene *scene, function_id function);

/* Moves a list's cursor to the next or previous match. False for any other action. */
bool scene_find_match(struct scene *scene, struct list *list, enum action action,
                      function_id (*function_of_row)(const void *view, size_t row),
                      const void *view);

/* A weight in the unit of the event that is shown: "12.8 ms", "1.50 MiB", "26.1k". */
struct short_text scene_amount(const struct scene *scene, uint64_t weight);

/* A weight as a share of everything that is shown: "49.1%". */
struct short_text scene_percent(const struct scene *scene, uint64_t weight);

/* A weight as a share, from 0 to 1, of everything that is shown. */
double scene_share(const struct scene *scene, uint64_t weight);

#endif
