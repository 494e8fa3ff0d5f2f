#include "profile/query/stack_filter.h"

#include "base/text.h"
#include "profile/query/step.h"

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
    for (uint32_t i = 0; i < query->filter_count; i++) {
        if (filter_is_about_threads(&query->filters[i]))
            continue;
        buffer_add_char(out, (char)query->filters[i].kind);
        sign_text(out, query->filters[i].text);
        sign_text(out, query->filters[i].module);
    }
}

/* This and advance() run for every frame at each change of filter, with the shape in registers. */
static ALWAYS_INLINE void show(struct shaper *shaper, struct shape *shape, const struct step *step)
{
    if (step->is_content)
        shape->traits |= TRAIT_SHOWS_FRAMES;
    if (step->is_code)
        shape->traits = (uint8_t)((shape->traits & ~TRAIT_ENDS_IN_MODULES) |
                                  (step->in_modules ? TRAIT_ENDS_IN_MODULES : 0));
    if (step->merges && shape->node != 0) {
        const struct trie_node *last = &shaper->paths.nodes.items[shape->node];
        function_label before = shaper_site(shaper, last->label).label;
        struct site site = shaper_site(shaper, step->label);
        if (label_function(before) == label_function(site.label)) {
            /* The merged frame takes the inner line, where the time is spent. */
            if (before == site.label && last->label != step->label)
                shape->node = trie_child(&shaper->paths, last->parent, step->label);
            return;
        }
    }
    shape->node = trie_child(&shaper->paths, shape->node, step->label);
}

static ALWAYS_INLINE void advance(struct shaper *shaper, struct shape *shape,
                                  const struct step *step)
{
    shape->traits = (uint8_t)((shape->traits & ~step->clears) | step->sets);
    bool is_focus = false;
    while (shape->focused < shaper->focus_count && (step->focuses >> shape->focused & 1)) {
        shape->focused++;
        is_focus = true;
    }
    if (step->hiding != NOT_HIDDEN && (!is_focus || step->hiding == LEFT_OUT))
        shape->hidden = step->hiding;
    else if (shape->focused == shaper->focus_count && !(shape->traits & TRAIT_DROPPED))
        show(shaper, shape, step);
}

static void pass_location(struct shaper *shaper, struct shape *shape, location_id id)
{
    struct location_table *table = &shaper->profile->detail.locations;
    const struct location *location = &table->locations.items[id];
    if (location->frame_count == 0) {
        location = locations_labelled(table, &shaper->profile->catalogue, id);
        VEC_EXTEND(&shaper->steps, table->frames.count);
    }
    for (uint32_t i = 0; i < location->frame_count; i++) {
        struct step *step = &shaper->steps.items[location->first_frame + i];
        if (!step->is_known) {
            const struct stored_frame *frame = &table->frames.items[location->first_frame + i];
            struct site site = {label_of(frame->function, frame->inlined), frame->line, frame->file,
                                id, i};
            *step = step_plan(shaper, site, location->module);
        }
        advance(shaper, shape, step);
    }
}

static struct shape walk(struct shaper *shaper, stack_id stack)
{
    const struct trie_node *stacks = shaper->profile->detail.stacks.nodes.items;
    struct shape *shapes = shaper->shapes.items;
    for (; !(shapes[stack].traits & TRAIT_KNOWN); stack = stacks[stack].parent)
        VEC_PUSH(&shaper->pending, stack);
    struct shape shape = shapes[stack];
    while (shaper->pending.count > 0) {
        stack = shaper->pending.items[--shaper->pending.count];
        pass_location(shaper, &shape, stacks[stack].label);
        shapes[stack] = shape;
    }
    return shape;
}

/* Gives a stack with nothing left to show a frame that says so, and keeps its weight in view. */
static void add_placeholder(struct shaper *shaper, struct shape *shape)
{
    static const char *const names[] = {
        [NOT_HIDDEN] = MARKER_NO_STACK,        [HIDDEN_AS_KERNEL] = MARKER_HIDDEN_KERNEL,
        [HIDDEN_AS_USER] = MARKER_HIDDEN_USER, [HIDDEN_AS_INLINED] = MARKER_LEFT_OUT,
        [LEFT_OUT] = MARKER_LEFT_OUT,
    };
    struct step *step = &shaper->placeholders.items[shape->hidden];
    if (!step->is_known) {
        struct function marker = {names[shape->hidden], "", "", FRAME_MARKER};
        function_id function = catalogue_function(&shaper->profile->catalogue, marker);
        *step = step_plan(shaper, (struct site){.label = label_of(function, false), .file = ""}, 0);
        step->hiding = NOT_HIDDEN;
    }
    advance(shaper, shape, step);
}

/* How much of a list of names is matched after one more frame; SIZE_MAX once it cannot be. */
static size_t match_name(const struct shaper *shaper, const char *names, size_t matched,
                         uint32_t node)
{
    if (matched == SIZE_MAX || names[matched] == '\0')
        return matched;
    function_label label = shaper_site(shaper, shaper->paths.nodes.items[node].label).label;
    const char *name = profile_function(shaper->profile, label_function(label))->name;
    if (!text_starts_with(names + matched, name))
        return SIZE_MAX;
    matched += strlen(name);
    return names[matched] == '\n' ? matched + 1 : names[matched] == '\0' ? matched : SIZE_MAX;
}

static bool starts_with_branch(struct shaper *shaper, uint32_t node)
{
    VEC_EXTEND(&shaper->branch_matched, 1);
    for (uint32_t next = (uint32_t)shaper->branch_matched.count; next <= node; next++) {
        size_t above = shaper->branch_matched.items[shaper->paths.nodes.items[next].parent];
        VEC_PUSH(&shaper->branch_matched, match_name(shaper, shaper->branch, above, next));
    }
    size_t matched = shaper->branch_matched.items[node];
    return matched != SIZE_MAX && shaper->branch[matched] == '\0';
}

static bool ends_with_branch(const struct shaper *shaper, uint32_t node)
{
    size_t matched = 0;
    while (matched != SIZE_MAX && shaper->leaf_branch[matched] != '\0') {
        matched = node != 0 ? match_name(shaper, shaper->leaf_branch, matched, node) : SIZE_MAX;
        node = shaper->paths.nodes.items[node].parent;
    }
    return matched != SIZE_MAX;
}

struct shape shaper_shape(struct shaper *shaper, stack_id stack)
{
    struct shape shape = walk(shaper, stack);
    if (!(shape.traits & TRAIT_SHOWS_FRAMES) && (shape.node == 0 || shape.hidden != NOT_HIDDEN))
        add_placeholder(shaper, &shape);
    if (shape.focused < shaper->focus_count ||
        (shaper->filters_modules && !(shape.traits & TRAIT_ENDS_IN_MODULES)) ||
        (shaper->branch && !starts_with_branch(shaper, shape.node)) ||
        (shaper->leaf_branch && !ends_with_branch(shaper, shape.node)))
        shape.traits |= TRAIT_DROPPED;
    return shape;
}

static void start_over(struct shaper *shaper)
{
    trie_reset(&shaper->paths);
    map_clear(&shaper->site_of_line);
    shaper->shapes.count = shaper->steps.count = shaper->placeholders.count = 0;
    shaper->sites.count = shaper->branch_matched.count = 0;
    VEC_EXTEND(&shaper->placeholders, LEFT_OUT + 1);
    VEC_PUSH(&shaper->shapes, (struct shape){.traits = TRAIT_KNOWN});
}

static void read_filters(struct shaper *shaper)
{
    shaper->focus_count = 0;
    shaper->branch = shaper->leaf_branch = NULL;
    shaper->folds_recursion = shaper->filters_modules = false;
    for (uint32_t i = 0; i < shaper->query->filter_count; i++) {
        enum filter_kind kind = shaper->query->filters[i].kind;
        if (kind == FILTER_FOCUS)
            shaper->focus_count++;
        else if (kind == FILTER_BRANCH)
            shaper->branch = shaper->query->filters[i].text;
        else if (kind == FILTER_LEAF_BRANCH)
            shaper->leaf_branch = shaper->query->filters[i].text;
        shaper->folds_recursion |= kind == FILTER_FOLD_RECURSION;
        shaper->filters_modules |= kind == FILTER_MODULES;
    }
}

static void forget_relabelled(struct shaper *shaper)
{
    const struct detail *detail = &shaper->profile->detail;
    struct shape *shapes = shaper->shapes.items;
    for (size_t stack = 1; stack < shaper->shapes.count; stack++) {
        const struct trie_node *node = &detail->stacks.nodes.items[stack];
        if (!(shapes[node->parent].traits & TRAIT_KNOWN) ||
            detail->locations.locations.items[node->label].relabelled_at > shaper->relabels)
            shapes[stack].traits = 0;
    }
}

void shaper_prepare(struct shaper *shaper, struct profile *profile, const struct query *query,
                    enum precision precision)
{
    struct buffer signature = {0};
    buffer_add_char(&signature, (char)precision);
    query_frame_signature(query, &signature);
    bool is_same = shaper->generation == profile->generation &&
                   signature.size == shaper->signature.size &&
                   memcmp(signature.bytes, shaper->signature.bytes, signature.size) == 0;
    buffer_free(&shaper->signature);
    shaper->signature = signature;
    shaper->profile = profile;
    shaper->query = query;
    shaper->precision = precision;
    read_filters(shaper);
    if (!is_same)
        start_over(shaper);
    else if (shaper->relabels != profile->detail.locations.relabels)
        forget_relabelled(shaper);
    shaper->generation = profile->generation;
    shaper->relabels = profile->detail.locations.relabels;
    VEC_EXTEND(&shaper->shapes, profile->detail.stacks.nodes.count);
    VEC_EXTEND(&shaper->steps, profile->detail.locations.frames.count);
}

void shaper_free(struct shaper *shaper)
{
    trie_free(&shaper->paths);
    buffer_free(&shaper->signature);
    VEC_FREE(&shaper->shapes);
    VEC_FREE(&shaper->steps);
    VEC_FREE(&shaper->branch_matched);
    VEC_FREE(&shaper->placeholders);
    VEC_FREE(&shaper->sites);
    map_free(&shaper->site_of_line);
    VEC_FREE(&shaper->pending);
}
