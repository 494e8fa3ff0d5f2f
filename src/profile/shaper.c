#include "profile/shaper.h"

#include "base/text.h"

enum hiding {
    NOT_HIDDEN,
    HIDDEN_AS_KERNEL,
    HIDDEN_AS_USER,
    HIDDEN_AS_INLINED,
    LEFT_OUT,
};

/* What the query does with one stored frame, wherever in a stack it stands. */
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
};

bool filter_is_about_threads(const struct filter *filter)
{
    return filter->kind == FILTER_TIDS || filter->kind == FILTER_PIDS ||
           filter->kind == FILTER_THREAD_NAMES || filter->kind == FILTER_HIDE_IDLE;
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
    for (uint32_t i = 0; i < query->filter_count; i++) {
        if (filter_is_about_threads(&query->filters[i]))
            continue;
        buffer_add_char(out, (char)query->filters[i].kind);
        sign_text(out, query->filters[i].text);
        sign_text(out, query->filters[i].module);
    }
}

bool filter_lists(const struct filter *filter, const char *item)
{
    const char *list = filter->text ? filter->text : "";
    return text_equal(list, item) || (*item && text_list_has(list, item));
}

static bool names_function(const struct filter *filter, const struct function *function)
{
    return text_equal(filter->text, function->name) &&
           (!filter->module || text_equal(filter->module, function->module));
}

static bool names_module(const struct filter *filter, const struct function *function,
                         const struct module_record *module)
{
    bool is_core_kernel = (function->flags & FRAME_KERNEL) &&
                          (!*function->module || text_starts_with(function->module, "[kernel"));
    return filter_lists(filter, function->module) ||
           (*module->path && filter_lists(filter, module->path)) ||
           (is_core_kernel &&
            (filter_lists(filter, "[kernel]") || filter_lists(filter, "[kernel.kallsyms]")));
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
            names_module(&query->filters[i], function, module))
            return true;
    }
    return false;
}

static uint32_t site_label(struct shaper *shaper, struct site site)
{
    if (shaper->precision == BY_FUNCTION)
        return site.label;
    if (shaper->precision == BY_LINE)
        site.location = site.index = 0;
    if (site.location == 0) {
        /* Files are interned, so two steps of one table of ids identify (file, line, function). */
        uint32_t place = map_get(&shaper->site_of_line, (uintptr_t)site.file, site.line + 1);
        if (place == 0) {
            place = (uint32_t)shaper->site_of_line.count + 1;
            map_put(&shaper->site_of_line, (uintptr_t)site.file, site.line + 1, place);
        }
        uint64_t key = (uint64_t)place << 32 | site.label;
        uint32_t known = map_get(&shaper->site_of_line, key, 0);
        if (known != 0)
            return known - 1;
        map_put(&shaper->site_of_line, key, 0, (uint32_t)shaper->sites.count + 1);
    }
    VEC_PUSH(&shaper->sites, site);
    return (uint32_t)shaper->sites.count - 1;
}

static void classify(struct step *step, const struct query *query, const struct function *function,
                     bool inlined)
{
    bool is_cut = function->flags == FRAME_MARKER && text_equal(function->name, MARKER_TRUNCATED);
    bool in_kernel = function->flags & FRAME_KERNEL;
    step->is_content = !is_cut;
    step->is_code = !function_is_wait(function);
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
static void apply_filters(struct step *step, const struct query *query,
                          const struct function *stored, const struct function *shown,
                          const struct module_record *module)
{
    uint32_t focus = 0;
    for (uint32_t i = 0; i < query->filter_count; i++) {
        const struct filter *filter = &query->filters[i];
        bool named = names_function(filter, stored) || names_function(filter, shown);
        if (filter->kind == FILTER_FOCUS)
            step->focuses |= (uint32_t)named << focus++;
        else if (filter->kind == FILTER_LEAVE_OUT && named)
            step->hiding = LEFT_OUT;
        else if (filter->kind == FILTER_DROP && named)
            step->sets |= TRAIT_DROPPED;
        else if (filter->kind == FILTER_MODULES && !names_module(filter, stored, module))
            step->in_modules = false;
    }
}

static struct step plan_step(struct shaper *shaper, struct site site, module_id in_module)
{
    struct profile *profile = shaper->profile;
    struct function stored = *profile_function(profile, label_function(site.label));
    const struct module_record *module = profile_module(profile, in_module);
    struct step step = {.is_known = true, .merges = shaper->folds_recursion, .in_modules = true};
    classify(&step, shaper->query, &stored, site.label & 1);
    if (folds_module(shaper->query, &stored, module)) {
        site = (struct site){.label = label_of(whole_module(profile, &stored), false), .file = ""};
        step.merges = true;
    }
    apply_filters(&step, shaper->query, &stored,
                  profile_function(profile, label_function(site.label)), module);
    step.label = site_label(shaper, site);
    return step;
}

static void show(struct shaper *shaper, struct shape *shape, const struct step *step)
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

static void advance(struct shaper *shaper, struct shape *shape, const struct step *step)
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
            *step = plan_step(shaper, site, location->module);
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
        *step = plan_step(shaper, (struct site){.label = label_of(function, false), .file = ""}, 0);
        step->hiding = NOT_HIDDEN;
    }
    advance(shaper, shape, step);
}

struct shape shaper_shape(struct shaper *shaper, stack_id stack)
{
    struct shape shape = walk(shaper, stack);
    if (!(shape.traits & TRAIT_SHOWS_FRAMES) && (shape.node == 0 || shape.hidden != NOT_HIDDEN))
        add_placeholder(shaper, &shape);
    if (shape.focused < shaper->focus_count ||
        (shaper->filters_modules && !(shape.traits & TRAIT_ENDS_IN_MODULES)))
        shape.traits |= TRAIT_DROPPED;
    return shape;
}

static void start_over(struct shaper *shaper)
{
    trie_reset(&shaper->paths);
    map_clear(&shaper->site_of_line);
    shaper->shapes.count = shaper->steps.count = shaper->placeholders.count = 0;
    shaper->sites.count = 0;
    VEC_EXTEND(&shaper->placeholders, LEFT_OUT + 1);
    VEC_PUSH(&shaper->shapes, (struct shape){.traits = TRAIT_KNOWN});
    shaper->focus_count = 0;
    shaper->folds_recursion = shaper->filters_modules = false;
    for (uint32_t i = 0; i < shaper->query->filter_count; i++) {
        enum filter_kind kind = shaper->query->filters[i].kind;
        if (kind == FILTER_FOCUS)
            shaper->focus_count++;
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
    VEC_FREE(&shaper->placeholders);
    VEC_FREE(&shaper->sites);
    map_free(&shaper->site_of_line);
    VEC_FREE(&shaper->pending);
}
