#include "profile/query/analysis_internal.h"

#include "base/text.h"

/* The C library enters the kernel through these, whichever call the program made. */
static bool is_system_call_glue(const char *name)
{
    return name[0] == '_' && (text_starts_with(name, "__syscall_cancel") ||
                              text_equal(name, "__internal_syscall_cancel"));
}

/* For each path: its last user function or, if it has none, its last function. */
static function_id *blame_paths(const struct analysis *analysis)
{
    const struct sample_selector *selector = &analysis->selector;
    function_id *blamed = xcalloc(analysis->self.count, sizeof *blamed);
    for (uint32_t node = 1; node < analysis->self.count; node++) {
        function_id id = label_function(selector_site(selector, node).label);
        function_id above = blamed[selector_parent(selector, node)];
        const struct function *functions = analysis->profile->catalogue.functions.items;
        bool is_below_user = !(functions[above].flags & (FRAME_KERNEL | FRAME_MARKER));
        bool defers = (functions[id].flags & FRAME_MARKER) ||
                      (is_below_user && ((functions[id].flags & FRAME_KERNEL) ||
                                         is_system_call_glue(functions[id].name)));
        blamed[node] = above != 0 && defers ? above : id;
    }
    return blamed;
}

static const char *wait_kind(struct profile *profile, const struct function *leaf)
{
    if (!function_is_wait(leaf))
        return "";
    const char *start = leaf->name + strlen(MARKER_WAIT_PREFIX);
    char *kind = xstrndup(start, strcspn(start, "]"));
    const char *lasting = catalogue_string(&profile->catalogue, kind);
    free(kind);
    return lasting;
}

static enum activity_kind activity_of(const struct analysis *analysis, const struct function *leaf)
{
    if (analysis->totals.event.kind == EVENT_WAIT || function_is_wait(leaf))
        return ACTIVITY_WAITING;
    return leaf->flags & FRAME_KERNEL ? ACTIVITY_KERNEL : ACTIVITY_USER;
}

static int compare_causes(const void *first, const void *second)
{
    const struct cause *a = first;
    const struct cause *b = second;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight)
                                  : COMPARE(a->function, b->function);
}

void analysis_causes(const struct analysis *analysis, enum activity_kind kind, cause_vec *causes)
{
    function_id *blamed = blame_paths(analysis);
    struct map numbers = {0};
    for (uint32_t node = 1; node < analysis->self.count; node++) {
        if (analysis->self.items[node].weight == 0)
            continue;
        function_id leaf = label_function(selector_site(&analysis->selector, node).label);
        const struct function *function = profile_function(analysis->profile, leaf);
        if (activity_of(analysis, function) != kind)
            continue;
        function_id wait = function_is_wait(function) && leaf != blamed[node] ? leaf : 0;
        if (map_get(&numbers, blamed[node], wait) == 0) {
            VEC_PUSH(causes, (struct cause){blamed[node],
                                            wait ? wait_kind(analysis->profile, function) : ""});
            map_put(&numbers, blamed[node], wait, (uint32_t)causes->count);
        }
        causes->items[map_get(&numbers, blamed[node], wait) - 1].weight +=
            analysis->self.items[node].weight;
    }
    map_free(&numbers);
    free(blamed);
    VEC_SORT(causes, compare_causes);
}
