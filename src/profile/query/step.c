#include "profile/query/step.h"

#include "base/text.h"
#include "binary/elf/namesakes.h"

#include <string.h>

/* Without a module to single one out, "parse" also means "parse@lexer.c" and its namesakes. */
static bool names_function(const struct filter *filter, const struct function *function)
{
    if (text_equal(filter->text, function->name))
        return !filter->module || text_equal(filter->module, function->module);
    return !filter->module && filter->text && text_starts_with(function->name, filter->text) &&
           strlen(filter->text) == namesakes_bare_length(function->name);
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

static uint32_t site_label(struct stack_filter *stack_filter, struct site site)
{
    if (stack_filter->precision == BY_FUNCTION)
        return site.label;
    if (stack_filter->precision == BY_LINE)
        site.location = site.index = 0;
    if (site.location == 0) {
        /* Files are interned, so two steps of one table of ids identify (file, line, function). */
        uint32_t place = map_get(&stack_filter->site_of_line, (uintptr_t)site.file, site.line + 1);
        if (place == 0) {
            place = (uint32_t)stack_filter->site_of_line.count + 1;
            map_put(&stack_filter->site_of_line, (uintptr_t)site.file, site.line + 1, place);
        }
        uint64_t key = (uint64_t)place << 32 | site.label;
        uint32_t known = map_get(&stack_filter->site_of_line, key, 0);
        if (known != 0)
            return known - 1;
        map_put(&stack_filter->site_of_line, key, 0, (uint32_t)stack_filter->sites.count + 1);
    }
    VEC_PUSH(&stack_filter->sites, site);
    return (uint32_t)stack_filter->sites.count - 1;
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

struct step step_plan(struct stack_filter *stack_filter, struct site site, module_id in_module)
{
    struct profile *profile = stack_filter->profile;
    struct function stored = *profile_function(profile, label_function(site.label));
    const struct module_record *module = profile_module(profile, in_module);
    struct step step = {
        .is_known = true, .merges = stack_filter->folds_recursion, .in_modules = true};
    classify(&step, stack_filter->query, &stored, site.label & 1);
    if (folds_module(stack_filter->query, &stored, module)) {
        site = (struct site){.label = label_of(whole_module(profile, &stored), false), .file = ""};
        step.merges = true;
    }
    apply_filters(&step, stack_filter->query, &stored,
                  profile_function(profile, label_function(site.label)), module);
    step.label = site_label(stack_filter, site);
    return step;
}
