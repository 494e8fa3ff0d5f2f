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
static ALWAYS_INLINE void show(struct stack_filter *stack_filter, struct shape *shape,
                               const struct step *step)
{
    if (step->is_content)
        shape->traits |= TRAIT_SHOWS_FRAMES;
    if (step->is_code)
        shape->traits = (uint8_t)((shape->traits & ~TRAIT_ENDS_IN_MODULES) |
                                  (step->in_modules ? TRAIT_ENDS_IN_MODULES : 0));
    if (step->merges && shape->node != 0) {
        const struct trie_node *last = &stack_filter->paths.nodes.items[shape->node];
        function_label before = stack_filter_site(stack_filter, last->label).label;
        struct site site = stack_filter_site(stack_filter, step->label);
        if (label_function(before) == label_function(site.label)) {
            /* The merged frame takes the inner line, where the time is spent. */
            if (before == site.label && last->label != step->label)
                shape->node = trie_child(&stack_filter->paths, last->parent, step->label);
            return;
        }
    }
    shape->node = trie_child(&stack_filter->paths, shape->node, step->label);
}

static ALWAYS_INLINE void advance(struct stack_filter *stack_filter, struct shape *shape,
                                  const struct step *step)
{
    shape->traits = (uint8_t)((shape->traits & ~step->clears) | step->sets);
    bool is_focus = false;
    while (shape->focused < stack_filter->focus_count && (step->focuses >> shape->focused & 1)) {
        shape->focused++;
        is_focus = true;
    }
    if (step->hiding != NOT_HIDDEN && (!is_focus || step->hiding == LEFT_OUT))
        shape->hidden = step->hiding;
    else if (shape->focused == stack_filter->focus_count && !(shape->traits & TRAIT_DROPPED))
        show(stack_filter, shape, step);
}

static void pass_location(struct stack_filter *stack_filter, struct shape *shape, location_id id)
{
    struct location_table *table = &stack_filter->profile->detail.locations;
    const struct location *location = &table->locations.items[id];
    if (location->frame_count == 0) {
        location = locations_labelled(table, &stack_filter->profile->catalogue, id);
        VEC_EXTEND(&stack_filter->steps, table->frames.count);
    }
    for (uint32_t i = 0; i < location->frame_count; i++) {
        struct step *step = &stack_filter->steps.items[location->first_frame + i];
        if (!step->is_known) {
            const struct stored_frame *frame = &table->frames.items[location->first_frame + i];
            struct site site = {label_of(frame->function, frame->inlined), frame->line, frame->file,
                                id, i};
            *step = step_plan(stack_filter, site, location->module);
        }
        advance(stack_filter, shape, step);
    }
}

static struct shape walk(struct stack_filter *stack_filter, stack_id stack)
{
    const struct trie_node *stacks = stack_filter->profile->detail.stacks.nodes.items;
    struct shape *shapes = stack_filter->shapes.items;
    for (; !(shapes[stack].traits & TRAIT_KNOWN); stack = stacks[stack].parent)
        VEC_PUSH(&stack_filter->pending, stack);
    struct shape shape = shapes[stack];
    while (stack_filter->pending.count > 0) {
        stack = stack_filter->pending.items[--stack_filter->pending.count];
        pass_location(stack_filter, &shape, stacks[stack].label);
        shapes[stack] = shape;
    }
    return shape;
}

/* Gives a stack with nothing left to show a frame that says so, and keeps its weight in view. */
static void add_placeholder(struct stack_filter *stack_filter, struct shape *shape)
{
    static const char *const names[] = {
        [NOT_HIDDEN] = MARKER_NO_STACK,        [HIDDEN_AS_KERNEL] = MARKER_HIDDEN_KERNEL,
        [HIDDEN_AS_USER] = MARKER_HIDDEN_USER, [HIDDEN_AS_INLINED] = MARKER_LEFT_OUT,
        [LEFT_OUT] = MARKER_LEFT_OUT,
    };
    struct step *step = &stack_filter->placeholders.items[shape->hidden];
    if (!step->is_known) {
        struct function marker = {names[shape->hidden], "", "", FRAME_MARKER};
        function_id function = catalogue_function(&stack_filter->profile->catalogue, marker);
        *step = step_plan(stack_filter,
                          (struct site){.label = label_of(function, false), .file = ""}, 0);
        step->hiding = NOT_HIDDEN;
    }
    advance(stack_filter, shape, step);
}

/* How much of a list of names is matched after one more frame; SIZE_MAX once it cannot be. */
static size_t match_name(const struct stack_filter *stack_filter, const char *names, size_t matched,
                         uint32_t node)
{
    if (matched == SIZE_MAX || names[matched] == '\0')
        return matched;
    function_label label =
        stack_filter_site(stack_filter, stack_filter->paths.nodes.items[node].label).label;
    const char *name = profile_function(stack_filter->profile, label_function(label))->name;
    if (!text_starts_with(names + matched, name))
        return SIZE_MAX;
    matched += strlen(name);
    return names[matched] == '\n' ? matched + 1 : names[matched] == '\0' ? matched : SIZE_MAX;
}

static bool starts_with_branch(struct stack_filter *stack_filter, uint32_t node)
{
    VEC_EXTEND(&stack_filter->branch_matched, 1);
    for (uint32_t next = (uint32_t)stack_filter->branch_matched.count; next <= node; next++) {
        size_t above =
            stack_filter->branch_matched.items[stack_filter->paths.nodes.items[next].parent];
        VEC_PUSH(&stack_filter->branch_matched,
                 match_name(stack_filter, stack_filter->branch, above, next));
    }
    size_t matched = stack_filter->branch_matched.items[node];
    return matched != SIZE_MAX && stack_filter->branch[matched] == '\0';
}

static bool ends_with_branch(const struct stack_filter *stack_filter, uint32_t node)
{
    size_t matched = 0;
    while (matched != SIZE_MAX && stack_filter->leaf_branch[matched] != '\0') {
        matched = node != 0 ? match_name(stack_filter, stack_filter->leaf_branch, matched, node)
                            : SIZE_MAX;
        node = stack_filter->paths.nodes.items[node].parent;
    }
    return matched != SIZE_MAX;
}

struct shape stack_filter_shape(struct stack_filter *stack_filter, stack_id stack)
{
    struct shape shape = walk(stack_filter, stack);
    if (!(shape.traits & TRAIT_SHOWS_FRAMES) && (shape.node == 0 || shape.hidden != NOT_HIDDEN))
        add_placeholder(stack_filter, &shape);
    if (shape.focused < stack_filter->focus_count ||
        (stack_filter->filters_modules && !(shape.traits & TRAIT_ENDS_IN_MODULES)) ||
        (stack_filter->branch && !starts_with_branch(stack_filter, shape.node)) ||
        (stack_filter->leaf_branch && !ends_with_branch(stack_filter, shape.node)))
        shape.traits |= TRAIT_DROPPED;
    return shape;
}

static void start_over(struct stack_filter *stack_filter)
{
    trie_reset(&stack_filter->paths);
    map_clear(&stack_filter->site_of_line);
    stack_filter->shapes.count = stack_filter->steps.count = stack_filter->placeholders.count = 0;
    stack_filter->sites.count = stack_filter->branch_matched.count = 0;
    VEC_EXTEND(&stack_filter->placeholders, LEFT_OUT + 1);
    VEC_PUSH(&stack_filter->shapes, (struct shape){.traits = TRAIT_KNOWN});
}

static void read_filters(struct stack_filter *stack_filter)
{
    stack_filter->focus_count = 0;
    stack_filter->branch = stack_filter->leaf_branch = NULL;
    stack_filter->folds_recursion = stack_filter->filters_modules = false;
    for (uint32_t i = 0; i < stack_filter->query->filter_count; i++) {
        enum filter_kind kind = stack_filter->query->filters[i].kind;
        if (kind == FILTER_FOCUS)
            stack_filter->focus_count++;
        else if (kind == FILTER_BRANCH)
            stack_filter->branch = stack_filter->query->filters[i].text;
        else if (kind == FILTER_LEAF_BRANCH)
            stack_filter->leaf_branch = stack_filter->query->filters[i].text;
        stack_filter->folds_recursion |= kind == FILTER_FOLD_RECURSION;
        stack_filter->filters_modules |= kind == FILTER_MODULES;
    }
}

static void forget_relabelled(struct stack_filter *stack_filter)
{
    const struct detail *detail = &stack_filter->profile->detail;
    struct shape *shapes = stack_filter->shapes.items;
    for (size_t stack = 1; stack < stack_filter->shapes.count; stack++) {
        const struct trie_node *node = &detail->stacks.nodes.items[stack];
        if (!(shapes[node->parent].traits & TRAIT_KNOWN) ||
            detail->locations.locations.items[node->label].relabelled_at > stack_filter->relabels)
            shapes[stack].traits = 0;
    }
}

void stack_filter_prepare(struct stack_filter *stack_filter, struct profile *profile,
                          const struct query *query, enum precision precision)
{
    struct buffer signature = {0};
    buffer_add_char(&signature, (char)precision);
    query_frame_signature(query, &signature);
    bool is_same = stack_filter->generation == profile->generation &&
                   signature.size == stack_filter->signature.size &&
                   memcmp(signature.bytes, stack_filter->signature.bytes, signature.size) == 0;
    buffer_free(&stack_filter->signature);
    stack_filter->signature = signature;
    stack_filter->profile = profile;
    stack_filter->query = query;
    stack_filter->precision = precision;
    read_filters(stack_filter);
    if (!is_same)
        start_over(stack_filter);
    else if (stack_filter->relabels != profile->detail.locations.relabels)
        forget_relabelled(stack_filter);
    stack_filter->generation = profile->generation;
    stack_filter->relabels = profile->detail.locations.relabels;
    VEC_EXTEND(&stack_filter->shapes, profile->detail.stacks.nodes.count);
    VEC_EXTEND(&stack_filter->steps, profile->detail.locations.frames.count);
}

void stack_filter_free(struct stack_filter *stack_filter)
{
    trie_free(&stack_filter->paths);
    buffer_free(&stack_filter->signature);
    VEC_FREE(&stack_filter->shapes);
    VEC_FREE(&stack_filter->steps);
    VEC_FREE(&stack_filter->branch_matched);
    VEC_FREE(&stack_filter->placeholders);
    VEC_FREE(&stack_filter->sites);
    map_free(&stack_filter->site_of_line);
    VEC_FREE(&stack_filter->pending);
}
