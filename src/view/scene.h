/* What all views share: the question that the user has put, its answer, and the selection. */
#ifndef STACKTOP_VIEW_SCENE_H
#define STACKTOP_VIEW_SCENE_H

#include "view/action.h"
#include "view/grid.h"
#include "view/host.h"
#include "view/search.h"
#include "view/steps.h"

/* Borrowed for the life of the screen. */
struct screen_config {
    struct export_request start; /* the profile, any baseline, and the query to start with */
    struct host *host;
    const struct keymap *keymap;
    const char *annotate;        /* open on this function's annotation, or NULL */
    const char *symfs;           /* or NULL */
    struct word_list source_map; /* each FROM=TO, for the paths of source files */
};

/* What the cursor is on. Whatever it does not say is 0 or NULL. */
struct selection {
    function_id function;
    const char *module;
    uint32_t pid;
    uint32_t tid;
};

struct scene {
    struct screen_config config;
    struct profile *profile;
    struct session_status status;

    /* The question. Whoever changes it sets `stale`. */
    struct query wanted; /* before the steps and freezing are applied */
    struct steps steps;
    struct search search;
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
    uint64_t revision; /* of the profile, when it was answered */

    struct selection selection; /* the view in front keeps it up to date */
    bool cursor_used;           /* until then, the cursor stays on the first row */
    struct buffer message;
    enum role message_role;

    VEC(const char *) short_names; /* by function id, once needed */
    struct arena name_storage;
};

/* Starts a scene, with no answer yet. */
void scene_init(struct scene *scene, const struct screen_config *config);

/* Releases what the scene holds. */
void scene_free(struct scene *scene);

/* Answers the question on the profile as it is now. Only trees can start at their threads. */
void scene_answer(struct scene *scene, bool for_tree);

/* Whether more samples may come. */
bool scene_is_live(const struct scene *scene);

/* Tells the user something, until the next key. */
PRINTF_LIKE(2, 3) void scene_say(struct scene *scene, const char *format, ...);

/* As scene_say(), for something that went wrong: "cause; cure". */
PRINTF_LIKE(2, 3) void scene_warn(struct scene *scene, const char *format, ...);

/* The name of the key for an action, for use in messages. */
struct short_text scene_key(const struct scene *scene, enum action action);

/* Selects a function, or nothing for 0. */
void scene_select(struct scene *scene, function_id function);

/* A function's name, short or full as the user chose; "all" for 0. Lasts as long as the scene. */
const char *scene_name(struct scene *scene, function_id function);

/* Whether the search in force matches a function. */
bool scene_matches(struct scene *scene, function_id function);

/* A weight in the unit of the event that is shown: "12.8 ms", "1.50 MiB", "26.1k". */
struct short_text scene_amount(const struct scene *scene, uint64_t weight);

/* A weight as a share of everything that is shown: "49.1%". */
struct short_text scene_percent(const struct scene *scene, uint64_t weight);

/* A weight as a share, from 0 to 1, of everything that is shown. */
double scene_share(const struct scene *scene, uint64_t weight);

#endif
