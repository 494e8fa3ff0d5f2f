/* What all views share: the question that the user has put, its answer, and the selection. */
#ifndef STACKTOP_VIEW_SCENE_H
#define STACKTOP_VIEW_SCENE_H

#include "binary/elf/short_name.h"
#include "profile/query/compare.h"
#include "profile/query/usage.h"
#include "view/action.h"
#include "view/host.h"
#include "view/search.h"
#include "view/steps.h"
#include "view/widgets/grid.h"
#include "view/widgets/list.h"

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
struct selection {
    function_id function;
    const char *module;
    uint32_t pid;
    uint32_t tid;
    const char *thread_name; /* on the root of a thread in a tree */
};

enum {
    TREND_POINTS = 10
};

struct scene {
    struct screen_config config;
    struct profile *profile;
    struct session_status status;

    /* The question. Whoever changes it sets `stale`. */
    struct query wanted; /* before the steps and freezing are applied */
    struct steps steps;
    struct search search;
    bool mode_chosen; /* by the user; otherwise it follows what the target does */
    bool frozen;
    uint64_t frozen_at;
    bool inverted;
    bool by_total; /* sort by children rather than self */
    bool full_names;
    bool stale;

    /* The answer. */
    struct query query; /* exactly what is shown */
    struct analysis *analysis;
    struct totals totals;
    struct usage usage;
    struct usage trend[TREND_POINTS]; /* through the range */
    struct buffer verdict;
    double instructions_per_cycle; /* negative if unknown, as is the next */
    double faults_per_second;
    uint64_t revision;             /* of the profile, when it was answered */
    uint64_t answered_until;       /* and its duration then, or `frozen_at` */
    struct comparison *comparison; /* NULL without a baseline */
    struct query baseline_query;
    struct analysis *baseline;
    struct error comparison_error; /* why a baseline gave no comparison */

    uint64_t reply_due; /* the time of the run by which the sampler will have answered, or 0 */
    uint32_t asked_frequency; /* until the sampler has answered; otherwise 0 */

    struct selection selection; /* the view in front keeps it up to date */
    bool cursor_used;           /* until then, the cursor stays on the first row */
    struct buffer message;
    enum role message_role;
    uint64_t warnings_read; /* notices_digest() when the user last looked at them */

    struct short_names short_names;
    uint32_t shortened; /* the functions that are in that set */
};

/* Starts a scene, with no answer yet. */
void scene_init(struct scene *scene, const struct screen_config *config);

/* Releases what the scene holds. */
void scene_free(struct scene *scene);

/* Answers the question on the profile as it is now. Only trees can start at their threads. */
void scene_answer(struct scene *scene, bool for_tree);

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

/* Narrows every view to a range of time, in place of any that was selected before. */
void scene_select_range(struct scene *scene, struct time_range range);

/* The first event of a kind, or NULL. Valid until the next record. */
const struct event_record *scene_event_of_kind(const struct scene *scene, enum event_kind kind);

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
