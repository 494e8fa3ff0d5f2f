#include "profile/query/stack_filter.h"

#include "base/text.h"
#include "binary/elf/module_file.h"
#include "binary/elf/short_name.h"
#include "profile/query/idle.h"

#include <string.h>

#define MARKER_NOT_OWN "[no own code]"

enum hiding {
    NOT_HIDDEN,
    HIDDEN_AS_KERNEL,
    HIDDEN_AS_USER,
    HIDDEN_AS_INLINED,
    HIDDEN_AS_NOT_OWN,
    LEFT_OUT,
};

/* What a query does with one stored frame, wherever in a stack it stands. */
struct step {
    uint32_t label;
    uint32_t focuses; /* bit n: the function is that of the nth FILTER_FOCUS */
    uint8_t clears;   /* traits */
    uint8_t sets;
    uint8_t hiding;
    bool is_known : 1;
    bool merges : 1;     /* with the frame before it, if that shows the same function */
    bool is_content : 1; /* a stack of nothing else would be a stack */
    bool is_code : 1;    /* decides whether a stack that ends here passes FILTER_MODULES */
    bool in_modules : 1;
    bool lacks_script : 1;
};

/* Without a module to single one out, "parse" also means "parse@lexer.c" and its namesakes. */
static bool names_function(const struct filter *filter, enum name_fit best,
                           const struct function *function)
{
    if (!filter_names_function(filter))
        return false;
    if (text_equal(filter->text, function->name))
        return !filter->module || text_equal(filter->module, function->module);
    if (filter->module ||
        (best == NAME_FIT_WHOLE && !text_starts_with(function->name, filter->text)))
        return false;
    return short_name_fit(filter->text, function->name) >= MAX(best, NAME_FIT_TAIL);
}

/* The function that stands for all of a module. */
static function_id whole_module(struct profile *profile, const struct function *member)
{
    const char *module = *member->module                ? member->module
                         : member->flags & FRAME_KERNEL ? "[kernel]"
                                                        : "[unknown]";
    char *name = *module == '[' ? xstrdup(module) : xasprintf("[%s]", module);
    struct function whole = {name, member->module, "", member->flags & (FRAME_KERNEL | FRAME_JIT)};
    function_id id = catalogue_function(&profile->catalogue, whole);
    free(name);
    return id;
}

static bool folds_module(const struct query *query, const struct function *function,
                         const struct module_record *module)
{
    for (uint32_t i = 0; i < query->filter_count && !(function->flags & FRAME_MARKER); i++) {
        if (query->filters[i].kind == FILTER_FOLD_MODULE &&
            name_match_module(&query->filters[i], function, module->path))
            return true;
    }
    return false;
}

static uint32_t site_label(struct stack_filter *state, struct site site)
{
    if (state->precision == BY_FUNCTION)
        return site.label;
    if (state->precision == BY_LINE)
        site.location = site.index = 0;
    if (site.location == 0) {
        /* Files are interned, so two steps of one table of ids identify (file, line, function). */
        struct map *ids = &state->site_of_line;
        uint64_t place = map_index(ids, (uintptr_t)site.file, site.line + 1, ids->count);
        size_t at = map_index(ids, place << 32 | site.label, 0, state->sites.count);
        if (at < state->sites.count)
            return (uint32_t)at;
    }
    VEC_PUSH(&state->sites, site);
    return (uint32_t)state->sites.count - 1;
}

static void classify(struct step *step, const struct query *query, const struct function *function,
                     bool inlined)
{
    bool is_cut = function->flags == FRAME_MARKER && text_equal(function->name, MARKER_TRUNCATED);
    bool in_kernel = function->flags & FRAME_KERNEL;
    step->is_content = !is_cut;
    enum wait_object object = function_wait_object(function);
    step->is_code = !function_is_wait(function) && object == OBJECT_NONE;
    if (query->hide_private && object >= OBJECT_FILE)
        step->hiding = LEFT_OUT;
    if (is_cut) {
        step->sets = TRAIT_TRUNCATED;
        step->hiding = query->hide_user ? HIDDEN_AS_USER : NOT_HIDDEN;
    }
    if (function->flags & FRAME_MARKER)
        return;
    /* Hidden kernel addresses all have one name, and a column of it would say nothing. */
    step->merges |= in_kernel && (function->flags & FRAME_UNNAMED);
    step->clears = TRAIT_ENDS_IN_KERNEL | TRAIT_ENDS_UNNAMED;
    step->sets = (in_kernel ? TRAIT_ENDS_IN_KERNEL : TRAIT_HAS_USER_FRAMES) |
                 (function->flags & FRAME_UNNAMED ? TRAIT_ENDS_UNNAMED : 0);
    if (in_kernel ? query->hide_kernel : query->hide_user)
        step->hiding = in_kernel ? HIDDEN_AS_KERNEL : HIDDEN_AS_USER;
    else if (inlined && query->hide_inlined)
        step->hiding = HIDDEN_AS_INLINED;
}

/* A filter may name a frame as it is stored, or as a folded module shows it. */
static void apply_filters(struct step *step, const struct stack_filter *state,
                          const struct function *stored, const struct function *shown,
                          const struct module_record *module)
{
    const struct query *query = state->query;
    const struct name_match *match = state->names;
    uint32_t focus = 0;
    for (uint32_t i = 0; i < query->filter_count; i++) {
        const struct filter *filter = &query->filters[i];
        enum name_fit best = filter_names_function(filter) ? match++->best : NAME_FIT_NONE;
        bool named = names_function(filter, best, stored) ||
                     (shown->name != stored->name && names_function(filter, best, shown));
        if (filter->kind == FILTER_FOCUS)
            step->focuses |= (uint32_t)named << focus++;
        else if (filter->kind == FILTER_LEAVE_OUT && named)
            step->hiding = LEFT_OUT;
        else if (filter->kind == FILTER_DROP && named)
            step->sets |= TRAIT_DROPPED;
        else if (filter->kind == FILTER_MODULES && !name_match_module(filter, stored, module->path))
            step->in_modules = false;
    }
}

/* Works out the step for a frame of a module, under the stack filter's query. */
static struct step plan_step(struct stack_filter *state, struct site site, module_id in_module)
{
    struct profile *profile = state->profile;
    struct function stored = *profile_function(profile, label_function(site.label));
    const struct module_record *module = profile_module(profile, in_module);
    struct step step = {.is_known = true, .merges = state->folds_recursion, .in_modules = true};
    classify(&step, state->query, &stored, site.label & 1);
    if (state->query->only_own && !(stored.flags & FRAME_MARKER) &&
        !origin_is_own(origins_get(&state->origins, label_function(site.label))))
        step.hiding = HIDDEN_AS_NOT_OWN;
    step.lacks_script = (stored.flags & FRAME_MARKER) && text_equal(stored.name, MARKER_NO_SCRIPT);
    if ((module->flags & MODULE_IS_RUNTIME) && !state->query->show_runtime) {
        /* The script function stands for it, also in the share of samples that have names. */
        step.sets &= (uint8_t)~TRAIT_ENDS_UNNAMED;
        step.hiding = step.hiding == NOT_HIDDEN ? LEFT_OUT : step.hiding;
    }
    if (folds_module(state->query, &stored, module)) {
        site = (struct site){.label = label_of(whole_module(profile, &stored), false), .file = ""};
        step.merges = true;
    }
    apply_filters(&step, state, &stored, profile_function(profile, label_function(site.label)),
                  module);
    step.label = site_label(state, site);
    return step;
}

static void sign_text(struct buffer *out, const char *text)
{
    buffer_add_char(out, (char)(text != NULL));
    if (text)
        buffer_add(out, text, strlen(text) + 1);
}

/* Appends bytes that are equal for two queries only if they hide and filter frames alike. */
static void query_frame_signature(const struct query *query, struct buffer *out)
{
    buffer_add_char(out,
                    (char)(query->hide_kernel | query->hide_user << 1 | query->hide_inlined << 2));
    buffer_add_char(out, (char)query->only_own);
    buffer_add_char(out, (char)query->hide_private);
    buffer_add_char(out, (char)query->show_runtime);
    for (uint32_t i = 0; i < query->filter_count; i++) {
        if (filter_is_about_threads(&query->filters[i]))
            continue;
        buffer_add_char(out, (char)query->filters[i].kind);
        sign_text(out, query->filters[i].text);
        sign_text(out, query->filters[i].module);
    }
}

/* This and advance() run for every frame at each change of filter, with the shape in registers. */
static ALWAYS_INLINE void show(struct stack_filter *state, struct shape *shape,
                               const struct step *step)
{
    if (step->is_content)
        shape->traits |= TRAIT_SHOWS_FRAMES;
    if (step->is_code)
        shape->traits = (uint8_t)((shape->traits & ~TRAIT_ENDS_IN_MODULES) |
                                  (step->in_modules ? TRAIT_ENDS_IN_MODULES : 0));
    if (step->merges && shape->node != 0) {
        const struct trie_node *last = &state->paths.nodes.items[shape->node];
        function_label before = stack_filter_site(state, last->label).label;
        struct site site = stack_filter_site(state, step->label);
        if (label_function(before) == label_function(site.label)) {
            /* The merged frame takes the inner line, where the time is spent. */
            if (before == site.label && last->label != step->label)
                shape->node = trie_child(&state->paths, last->parent, step->label);
            return;
        }
    }
    shape->node = trie_child(&state->paths, shape->node, step->label);
}

static ALWAYS_INLINE void advance(struct stack_filter *state, struct shape *shape,
                                  const struct step *step)
{
    shape->traits = (uint8_t)((shape->traits & ~step->clears) | step->sets);
    shape->lacks_script |= step->lacks_script;
    bool is_focus = false;
    while (shape->focused < state->focus_count && (step->focuses >> shape->focused & 1)) {
        shape->focused++;
        is_focus = true;
    }
    if (step->hiding != NOT_HIDDEN && (!is_focus || step->hiding == LEFT_OUT))
        shape->hidden = step->hiding;
    else if (shape->focused == state->focus_count && !(shape->traits & TRAIT_DROPPED))
        show(state, shape, step);
}

static void pass_location(struct stack_filter *state, struct shape *shape, location_id id)
{
    struct location_table *table = &state->profile->detail.locations;
    const struct location *location = &table->locations.items[id];
    if (location->frame_count == 0)
        location = locations_labelled(table, &state->profile->catalogue, id);
    /* Others label locations too, between two of our calls. */
    VEC_EXTEND(&state->steps, table->frames.count);
    for (uint32_t i = 0; i < location->frame_count; i++) {
        struct step *step = &state->steps.items[location->first_frame + i];
        if (!step->is_known) {
            const struct stored_frame *frame = &table->frames.items[location->first_frame + i];
            struct site site = {label_of(frame->function, frame->inlined), frame->line, frame->file,
                                id, i};
            *step = plan_step(state, site, location->module);
        }
        advance(state, shape, step);
    }
}

static struct shape walk(struct stack_filter *state, stack_id stack)
{
    const struct trie_node *stacks = state->profile->detail.stacks.nodes.items;
    struct shape *shapes = state->shapes.items;
    for (; !(shapes[stack].traits & TRAIT_KNOWN); stack = stacks[stack].parent)
        VEC_PUSH(&state->pending, stack);
    struct shape shape = shapes[stack];
    while (state->pending.count > 0) {
        stack = state->pending.items[--state->pending.count];
        pass_location(state, &shape, stacks[stack].label);
        shapes[stack] = shape;
    }
    return shape;
}

/* Gives a stack with nothing left to show a frame that says so, and keeps its weight in view. */
static void add_placeholder(struct stack_filter *state, struct shape *shape)
{
    static const char *const names[] = {
        [NOT_HIDDEN] = MARKER_NO_STACK,        [HIDDEN_AS_KERNEL] = MARKER_HIDDEN_KERNEL,
        [HIDDEN_AS_USER] = MARKER_HIDDEN_USER, [HIDDEN_AS_INLINED] = MARKER_LEFT_OUT,
        [HIDDEN_AS_NOT_OWN] = MARKER_NOT_OWN,  [LEFT_OUT] = MARKER_LEFT_OUT,
    };
    struct step *step = &state->placeholders.items[shape->hidden];
    if (!step->is_known) {
        struct function marker = {names[shape->hidden], "", "", FRAME_MARKER};
        function_id function = catalogue_function(&state->profile->catalogue, marker);
        *step = plan_step(state, (struct site){.label = label_of(function, false), .file = ""}, 0);
        step->hiding = NOT_HIDDEN;
    }
    advance(state, shape, step);
}

/* How much of a list of names is matched after one more frame; SIZE_MAX once it cannot be. */
static size_t match_name(const struct stack_filter *state, const char *names, size_t matched,
                         uint32_t node)
{
    if (matched == SIZE_MAX || names[matched] == '\0')
        return matched;
    function_label label = stack_filter_site(state, state->paths.nodes.items[node].label).label;
    const char *name = profile_function(state->profile, label_function(label))->name;
    if (!text_starts_with(names + matched, name))
        return SIZE_MAX;
    matched += strlen(name);
    return names[matched] == '\n' ? matched + 1 : names[matched] == '\0' ? matched : SIZE_MAX;
}

static bool starts_with_branch(struct stack_filter *state, uint32_t node)
{
    VEC_EXTEND(&state->branch_matched, 1);
    for (uint32_t next = (uint32_t)state->branch_matched.count; next <= node; next++) {
        size_t above = state->branch_matched.items[state->paths.nodes.items[next].parent];
        VEC_PUSH(&state->branch_matched, match_name(state, state->branch, above, next));
    }
    size_t matched = state->branch_matched.items[node];
    return matched != SIZE_MAX && state->branch[matched] == '\0';
}

static bool ends_with_branch(const struct stack_filter *state, uint32_t node)
{
    size_t matched = 0;
    while (matched != SIZE_MAX && state->leaf_branch[matched] != '\0') {
        matched = node != 0 ? match_name(state, state->leaf_branch, matched, node) : SIZE_MAX;
        node = state->paths.nodes.items[node].parent;
    }
    return matched != SIZE_MAX;
}

struct shape stack_filter_shape(struct stack_filter *state, stack_id stack)
{
    struct shape shape = walk(state, stack);
    if (!(shape.traits & TRAIT_SHOWS_FRAMES) && (shape.node == 0 || shape.hidden != NOT_HIDDEN))
        add_placeholder(state, &shape);
    if (shape.focused < state->focus_count ||
        (state->filters_modules && !(shape.traits & TRAIT_ENDS_IN_MODULES)) ||
        (state->branch && !starts_with_branch(state, shape.node)) ||
        (state->leaf_branch && !ends_with_branch(state, shape.node)))
        shape.traits |= TRAIT_DROPPED;
    return shape;
}

enum waiter_rank {
    RANK_MARKER,
    RANK_KERNEL,
    RANK_PLUMBING, /* libc, and code without a name */
    RANK_LIBRARY,
    RANK_OWN,
};

static enum waiter_rank rank_of(struct stack_filter *state, function_id id)
{
    enum origin origin = origins_get(&state->origins, id);
    if (origin != ORIGIN_LIBRARY)
        return origin_is_own(origin)     ? RANK_OWN
               : origin == ORIGIN_KERNEL ? RANK_KERNEL
                                         : RANK_MARKER;
    const struct function *function = profile_function(state->profile, id);
    return path_is_libc(function->module) || (function->flags & FRAME_UNNAMED) ? RANK_PLUMBING
                                                                               : RANK_LIBRARY;
}

uint32_t stack_filter_waiter(struct stack_filter *state, const struct trie *trie, uint32_t node)
{
    uint32_t best = node;
    enum waiter_rank best_rank = RANK_MARKER;
    for (; node != 0 && best_rank < RANK_OWN; node = trie->nodes.items[node].parent) {
        struct site site = stack_filter_site(state, trie->nodes.items[node].label);
        enum waiter_rank rank = rank_of(state, label_function(site.label));
        if (rank > best_rank) {
            best = node;
            best_rank = rank;
        }
    }
    return best;
}

static void start_over(struct stack_filter *state)
{
    trie_reset(&state->paths);
    map_clear(&state->site_of_line);
    state->shapes.count = state->steps.count = state->placeholders.count = 0;
    state->sites.count = state->branch_matched.count = 0;
    VEC_EXTEND(&state->placeholders, LEFT_OUT + 1);
    VEC_PUSH(&state->shapes, (struct shape){.traits = TRAIT_KNOWN});
}

static void read_filters(struct stack_filter *state)
{
    state->focus_count = 0;
    state->branch = state->leaf_branch = NULL;
    state->folds_recursion = state->filters_modules = false;
    for (uint32_t i = 0; i < state->query->filter_count; i++) {
        enum filter_kind kind = state->query->filters[i].kind;
        if (kind == FILTER_FOCUS)
            state->focus_count++;
        else if (kind == FILTER_BRANCH)
            state->branch = state->query->filters[i].text;
        else if (kind == FILTER_LEAF_BRANCH)
            state->leaf_branch = state->query->filters[i].text;
        state->folds_recursion |= kind == FILTER_FOLD_RECURSION;
        state->filters_modules |= kind == FILTER_MODULES;
    }
}

static void forget_relabelled(struct stack_filter *state)
{
    const struct detail *detail = &state->profile->detail;
    struct shape *shapes = state->shapes.items;
    for (size_t stack = 1; stack < state->shapes.count; stack++) {
        const struct trie_node *node = &detail->stacks.nodes.items[stack];
        if (!(shapes[node->parent].traits & TRAIT_KNOWN) ||
            detail->locations.locations.items[node->label].relabelled_at > state->relabels)
            shapes[stack].traits = 0;
    }
}

/* Whether news in the profile has changed what the query's names mean, or whose code is whose. */
static bool take_in_news(struct stack_filter *state)
{
    const struct query *query = state->query;
    origins_update(&state->origins, state->profile, query->own);
    bool has_changed = query->only_own && state->origins_revision != state->origins.revision;
    state->origins_revision = state->origins.revision;
    struct name_match *match = state->names;
    for (uint32_t i = 0; i < query->filter_count; i++)
        if (filter_names_function(&query->filters[i]))
            has_changed |= name_match_update(match++, state->profile, query->filters[i].text);
    return has_changed;
}

void stack_filter_prepare(struct stack_filter *state, struct profile *profile,
                          const struct query *query, enum precision precision)
{
    struct buffer signature = {0};
    buffer_add_char(&signature, (char)precision);
    query_frame_signature(query, &signature);
    bool is_same = state->generation == profile->generation &&
                   signature.size == state->signature.size &&
                   memcmp(signature.bytes, state->signature.bytes, signature.size) == 0;
    buffer_free(&state->signature);
    state->signature = signature;
    state->profile = profile;
    state->query = query;
    state->precision = precision;
    read_filters(state);
    if (!is_same)
        memset(state->names, 0, sizeof state->names);
    if (take_in_news(state) || !is_same)
        start_over(state);
    else if (state->relabels != profile->detail.locations.relabels)
        forget_relabelled(state);
    state->generation = profile->generation;
    state->relabels = profile->detail.locations.relabels;
    VEC_EXTEND(&state->shapes, profile->detail.stacks.nodes.count);
}

void stack_filter_free(struct stack_filter *state)
{
    trie_free(&state->paths);
    origins_free(&state->origins);
    buffer_free(&state->signature);
    VEC_FREE(&state->shapes);
    VEC_FREE(&state->steps);
    VEC_FREE(&state->branch_matched);
    VEC_FREE(&state->placeholders);
    VEC_FREE(&state->sites);
    map_free(&state->site_of_line);
    VEC_FREE(&state->pending);
}
