/* The one table of actions, behind the keys, the help, the footer and the man page. */
#ifndef STACKTOP_VIEW_WIDGETS_ACTION_H
#define STACKTOP_VIEW_WIDGETS_ACTION_H

#include "base/containers/vec.h"
#include "base/error.h"
#include "view/widgets/key.h"

/* In the order of the help. */
enum action {
    ACTION_NONE,
    ACTION_MINE,
    ACTION_KERNEL,
    ACTION_USER,
    ACTION_SORT,
    ACTION_GROUP,
    ACTION_INVERT,
    ACTION_INLINE,
    ACTION_RUNTIME,
    ACTION_FULL_NAMES,
    ACTION_MODE,
    ACTION_EVENT,
    ACTION_SEARCH,

    ACTION_SNAPSHOT,
    ACTION_SAVE,
    ACTION_FASTER,
    ACTION_SLOWER,
    ACTION_FREQUENCY,
    ACTION_PROBE,
    ACTION_SYSTEM_CALLS,

    ACTION_FREEZE,
    ACTION_ZERO,
    ACTION_WINDOW,
    ACTION_BASELINE,

    ACTION_THREAD,
    ACTION_MODULE,
    ACTION_FOCUS,
    ACTION_LEAVE_OUT,
    ACTION_DROP,
    ACTION_FOLD_RECURSION,
    ACTION_FOLD_MODULE,
    ACTION_HIDE_IDLE,

    ACTION_TABLE,
    ACTION_TREE,
    ACTION_ICICLE,
    ACTION_CALLERS,
    ACTION_TIMELINE,
    ACTION_SUMMARY,
    ACTION_CALLS,
    ACTION_LONGEST,
    ACTION_CHART,
    ACTION_NEXT_VIEW,
    ACTION_PREVIOUS_VIEW,
    ACTION_ANNOTATE,
    ACTION_HEALTH,
    ACTION_REDRAW,
    ACTION_HELP,
    ACTION_QUIT,

    ACTION_UP,
    ACTION_DOWN,
    ACTION_LEFT,
    ACTION_RIGHT,
    ACTION_PAGE_UP,
    ACTION_PAGE_DOWN,
    ACTION_HOME,
    ACTION_END,
    ACTION_ENTER,
    ACTION_BACK,
    ACTION_EXPAND,
    ACTION_COLLAPSE,
    ACTION_EXPAND_ALL,
    ACTION_COLLAPSE_ALL,
    ACTION_HOTTEST,
    ACTION_NEXT_MATCH,
    ACTION_PREVIOUS_MATCH,
    ACTION_MARK,
    ACTION_EXTEND_LEFT,
    ACTION_EXTEND_RIGHT,
    ACTION_COUNT,
};

struct action_info {
    const char *name; /* for key bindings */
    key_code keys[3]; /* the default ones; unused places are PRESS_NONE */
    const char *help;
    const char *section; /* the heading that starts at this action, or NULL */
};

struct binding {
    key_code key;
    enum action action;
};

/* Changes to the default keys. A zeroed keymap has none. */
struct keymap {
    VEC(struct binding) bindings;
};

/* Describes an action from ACTION_NONE + 1 up to ACTION_COUNT - 1. */
const struct action_info *action_info(enum action action);

/* Makes h, j, k and l move. */
void keymap_use_vi(struct keymap *keymap);

/* Applies KEY=ACTION. The action "none" frees the key. */
bool keymap_bind(struct keymap *keymap, const char *binding, struct error *error);

/* What a key does. */
enum action keymap_action(const struct keymap *keymap, key_code key);

/* The main key of an action, by name; "" if it has none. */
struct short_text keymap_key(const struct keymap *keymap, enum action action);

/* All the keys of an action, by name, with spaces between them: "f Space". */
struct short_text keymap_keys(const struct keymap *keymap, enum action action);

/* Releases the bindings. */
void keymap_free(struct keymap *keymap);

#endif
