#include "view/widgets/action.h"

#include "base/nearest.h"
#include "base/text.h"

#include <string.h>

static const struct action_info actions[ACTION_COUNT] = {
    [ACTION_NONE] = {"none", {0}, ""},

    [ACTION_MINE] = {"mine", {'M'}, "only my code, with its library time", "Showing"},
    [ACTION_KERNEL] = {"kernel", {'k', 'K'}, "hide or show kernel frames"},
    [ACTION_USER] = {"user", {'U'}, "hide or show user frames"},
    [ACTION_SORT] = {"sort", {'c'}, "sort by self or children"},
    [ACTION_GROUP] = {"group", {'g'}, "group by module, thread, line"},
    [ACTION_INVERT] = {"invert", {'i'}, "invert the tree: leaves first"},
    [ACTION_INLINE] = {"inline", {'I'}, "hide or show inlined frames"},
    [ACTION_RUNTIME] = {"runtime", {'R'}, "an interpreter's own frames"},
    [ACTION_FULL_NAMES] = {"full-names", {'V'}, "full or short names"},
    [ACTION_MODE] = {"mode", {'o'}, "CPU, off-CPU or wall time"},
    [ACTION_EVENT] = {"event", {'e'}, "next event"},
    [ACTION_SEARCH] = {"search", {'/'}, "search by regular expression"},

    [ACTION_SNAPSHOT] = {"snapshot", {'s'}, "snapshot to .folded and .svg", "Collecting"},
    [ACTION_SAVE] = {"save", {'S'}, "save as, in any format"},
    [ACTION_FASTER] = {"faster", {'>'}, "raise the sampling frequency"},
    [ACTION_SLOWER] = {"slower", {'<'}, "lower the sampling frequency"},
    [ACTION_FREQUENCY] = {"frequency", {'F'}, "type a sampling frequency"},
    [ACTION_PROBE] = {"probe", {'p'}, "probe this function's calls"},
    [ACTION_SYSTEM_CALLS] = {"system-calls", {'y'}, "count system calls"},

    [ACTION_FREEZE] = {"freeze", {'f', ' '}, "freeze; sampling goes on", "Time"},
    [ACTION_ZERO] = {"zero", {'z'}, "zero: count from now"},
    [ACTION_WINDOW] = {"window", {'w'}, "next time window"},
    [ACTION_BASELINE] = {"baseline", {'b'}, "set a baseline and compare"},

    [ACTION_THREAD] = {"only-thread", {'t'}, "only this thread", "Filtering"},
    [ACTION_MODULE] = {"only-module", {'d'}, "only this module"},
    [ACTION_FOCUS] = {"focus", {'Z'}, "focus on this function"},
    [ACTION_LEAVE_OUT] = {"leave-out", {'x'}, "leave out this function"},
    [ACTION_DROP] = {"drop", {'X'}, "drop stacks through this function"},
    [ACTION_FOLD_RECURSION] = {"fold-recursion", {'r'}, "fold recursion"},
    [ACTION_FOLD_MODULE] = {"fold-module", {'m'}, "fold this module into one frame"},
    [ACTION_HIDE_IDLE] = {"hide-idle", {'T'}, "leave out idle threads"},

    [ACTION_TABLE] = {"table", {'1'}, "Table: the cost of each function", "Views"},
    [ACTION_TREE] = {"tree", {'2'}, "Tree: callers above callees"},
    [ACTION_ICICLE] = {"icicle", {'3'}, "Icicle: a flame graph, root at the top"},
    [ACTION_CALLERS] = {"callers", {'4'}, "Callers and callees of this function"},
    [ACTION_TIMELINE] = {"timeline", {'5'}, "Timeline: each thread over time"},
    [ACTION_SUMMARY] = {"summary", {'6'}, "Summary of the run"},
    [ACTION_CALLS] = {"calls", {'7'}, "Calls: probed functions, system calls"},
    [ACTION_LONGEST] = {"longest", {'8'}, "Longest: single waits and calls"},
    [ACTION_CHART] = {"chart", {'9'}, "Chart: a thread's stacks over time"},
    [ACTION_NEXT_VIEW] = {"next-view", {PRESS_TAB}, "next view"},
    [ACTION_PREVIOUS_VIEW] = {"previous-view", {PRESS_SHIFT_TAB}, "previous view"},
    [ACTION_ANNOTATE] = {"annotate", {'a'}, "annotate: source and instructions"},
    [ACTION_HEALTH] = {"health", {'!'}, "health: what is missing, and the cure"},
    [ACTION_REDRAW] = {"redraw", {PRESS_CONTROL('L')}, "redraw the screen"},
    [ACTION_HELP] = {"help", {'?', 'h', PRESS_F1}, "help"},
    [ACTION_QUIT] = {"quit", {'q'}, "quit"},

    [ACTION_UP] = {"up", {PRESS_UP}, "move up", "Moving"},
    [ACTION_DOWN] = {"down", {PRESS_DOWN}, "move down"},
    [ACTION_LEFT] = {"left", {PRESS_LEFT}, "move left, or towards the root"},
    [ACTION_RIGHT] = {"right", {PRESS_RIGHT}, "move right, or towards the leaves"},
    [ACTION_PAGE_UP] = {"page-up", {PRESS_PAGE_UP}, "move up a page"},
    [ACTION_PAGE_DOWN] = {"page-down", {PRESS_PAGE_DOWN}, "move down a page"},
    [ACTION_HOME] = {"home", {PRESS_HOME}, "move to the start"},
    [ACTION_END] = {"end", {PRESS_END}, "move to the end"},
    [ACTION_ENTER] = {"zoom", {PRESS_ENTER}, "zoom in; in the Timeline, select"},
    [ACTION_BACK] = {"back", {PRESS_ESCAPE, PRESS_BACKSPACE}, "back out: undo a zoom or filter"},
    [ACTION_EXPAND] = {"expand", {'+', '='}, "expand; in the Timeline, magnify"},
    [ACTION_COLLAPSE] = {"collapse", {'-'}, "collapse; in the Timeline, shrink"},
    [ACTION_EXPAND_ALL] = {"expand-all", {'E'}, "expand all"},
    [ACTION_COLLAPSE_ALL] = {"collapse-all", {'C'}, "collapse all"},
    [ACTION_HOTTEST] = {"hottest", {'*'}, "open the hottest path"},
    [ACTION_NEXT_MATCH] = {"next-match", {'n'}, "next match; in the Timeline, next phase"},
    [ACTION_PREVIOUS_MATCH] = {"previous-match", {'N'}, "previous match or phase"},
    [ACTION_MARK] = {"mark", {'v'}, "Timeline: start or end a range"},
    [ACTION_EXTEND_LEFT] = {"extend-left", {PRESS_SHIFT_LEFT}, "Timeline: select leftwards"},
    [ACTION_EXTEND_RIGHT] = {"extend-right", {PRESS_SHIFT_RIGHT}, "Timeline: select rightwards"},
};

const struct action_info *action_info(enum action action)
{
    return &actions[action];
}

static void set_binding(struct keymap *keymap, key_code key, enum action action)
{
    VEC_EACH (binding, &keymap->bindings) {
        if (binding->key == key) {
            binding->action = action;
            return;
        }
    }
    VEC_PUSH(&keymap->bindings, (struct binding){key, action});
}

void keymap_use_vi(struct keymap *keymap)
{
    set_binding(keymap, 'h', ACTION_LEFT);
    set_binding(keymap, 'j', ACTION_DOWN);
    set_binding(keymap, 'k', ACTION_UP);
    set_binding(keymap, 'l', ACTION_RIGHT);
}

bool keymap_bind(struct keymap *keymap, const char *binding, struct error *error)
{
    const char *equals = strrchr(binding, '=');
    if (!equals)
        return FAIL_USAGE(error, "'%s' is not a key binding; write KEY=ACTION", binding);
    char *name = xstrndup(binding, (size_t)(equals - binding));
    key_code key = key_from_name(name);
    free(name);
    if (!key)
        return FAIL_USAGE(
            error, "unknown key in '%s'; use a character, or a name like Space, F2 or Ctrl-A",
            binding);
    struct nearest nearest = {.typed = equals + 1};
    for (enum action action = 0; action < ACTION_COUNT; action++) {
        if (text_equal(actions[action].name, nearest.typed)) {
            set_binding(keymap, key, action);
            return true;
        }
        nearest_offer(&nearest, actions[action].name);
    }
    return FAIL_USAGE(error, "unknown action in '%s'; %s", binding,
                      nearest_advice(&nearest, "see `stacktop help keys`"));
}

static bool is_default_key(enum action action, key_code key)
{
    for (size_t i = 0; i < COUNT_OF(actions[action].keys); i++)
        if (actions[action].keys[i] == key)
            return true;
    return false;
}

enum action keymap_action(const struct keymap *keymap, key_code key)
{
    VEC_EACH (binding, &keymap->bindings)
        if (binding->key == key)
            return binding->action;
    for (enum action action = 0; action < ACTION_COUNT; action++)
        if (is_default_key(action, key))
            return action;
    return ACTION_NONE;
}

static void add_name(struct short_text *names, key_code key)
{
    size_t used = strlen(names->text);
    struct short_text name = key_name(key);
    if (used + 1 + strlen(name.text) >= sizeof names->text)
        return;
    if (used > 0)
        names->text[used++] = ' ';
    memcpy(names->text + used, name.text, strlen(name.text));
}

struct short_text keymap_keys(const struct keymap *keymap, enum action action)
{
    struct short_text names = {0};
    for (size_t i = 0; i < COUNT_OF(actions[action].keys); i++) {
        key_code key = actions[action].keys[i];
        if (key && keymap_action(keymap, key) == action)
            add_name(&names, key);
    }
    VEC_EACH (binding, &keymap->bindings)
        if (binding->action == action && !is_default_key(action, binding->key))
            add_name(&names, binding->key);
    return names;
}

struct short_text keymap_key(const struct keymap *keymap, enum action action)
{
    struct short_text names = keymap_keys(keymap, action);
    names.text[strcspn(names.text, " ")] = '\0';
    return names;
}

void keymap_free(struct keymap *keymap)
{
    VEC_FREE(&keymap->bindings);
}
