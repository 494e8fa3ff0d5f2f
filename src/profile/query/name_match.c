#include "profile/query/name_match.h"

#include "base/nearest.h"
#include "base/span.h"
#include "base/text.h"
#include "profile/query/origin.h"

#include <fnmatch.h>

bool name_match_update(struct name_match *match, const struct profile *profile, const char *typed)
{
    enum name_fit before = match->best;
    /* The screen's filters have whole names, which this finds without shortening any. */
    for (function_id id = match->seen + 1; id <= profile_function_count(profile); id++)
        if (text_equal(typed, profile_function(profile, id)->name))
            match->best = NAME_FIT_WHOLE;
    while (match->best != NAME_FIT_WHOLE && match->seen < profile_function_count(profile)) {
        enum name_fit fit = short_name_fit(typed, profile_function(profile, ++match->seen)->name);
        match->best = MAX(match->best, fit);
    }
    match->seen = profile_function_count(profile);
    return match->best != before;
}

static bool is_module(const char *typed, const struct function *function, const char *path)
{
    bool is_core_kernel = (function->flags & FRAME_KERNEL) &&
                          (!*function->module || text_starts_with(function->module, "[kernel"));
    return short_name_matches_module(typed, function->module) ||
           (*path && text_equal(typed, path)) ||
           (strchr(typed, '/') && fnmatch(typed, path, 0) == 0) ||
           (is_core_kernel && text_list_has("[kernel],[kernel.kallsyms]", typed));
}

bool name_match_module(const struct filter *filter, const struct function *function,
                       const char *path)
{
    bool found = filter_lists(filter, function->module) || (*path && filter_lists(filter, path));
    struct buffer word = {0};
    for (struct span rest = span_of(filter->text ? filter->text : ""); rest.size > 0 && !found;)
        found = *span_copy(span_take_until(&rest, ','), &word) &&
                is_module(buffer_text(&word), function, path);
    buffer_free(&word);
    return found;
}

void name_match_advise(struct buffer *out, const struct profile *profile, const char *typed)
{
    struct nearest whole = {.typed = typed};
    struct nearest last = {.typed = short_name_tail(typed, 1)};
    struct buffer name = {0};
    for (function_id id = 1; id <= profile_function_count(profile); id++) {
        name.size = 0;
        short_name_add(&name, profile_function(profile, id)->name, NAME_DETAIL_PATH);
        if (text_equal(buffer_text(&name), typed)) /* it is known, but was filtered out */
            continue;
        nearest_offer(&whole, buffer_text(&name));
        nearest_offer(&last, short_name_tail(buffer_text(&name), 1));
    }
    buffer_add_text(out,
                    nearest_advice(whole.count > 0 ? &whole : &last,
                                   "`stacktop report` shows the names, and * matches any text"));
    buffer_free(&name);
}

typedef bool presence_test(const char *typed, const struct profile *profile);

static bool has_function(const char *typed, const struct profile *profile)
{
    struct name_match match = {0};
    return name_match_update(&match, profile, typed);
}

static bool has_module(const char *typed, const struct profile *profile)
{
    for (module_id id = 1; id <= profile_module_count(profile); id++) {
        const char *path = profile_module(profile, id)->path;
        if (is_module(typed, &(struct function){.module = text_base_name(path)}, path))
            return true;
    }
    for (function_id id = 1; id <= profile_function_count(profile); id++)
        if (is_module(typed, profile_function(profile, id), ""))
            return true;
    return false;
}

static bool has_own_code(const char *typed, const struct profile *profile)
{
    for (module_id id = 1; id <= profile_module_count(profile); id++)
        if (origin_pattern_fits(typed, &(struct function){"", "", ""},
                                profile_module(profile, id)->path))
            return true;
    for (function_id id = 1; id <= profile_function_count(profile); id++)
        if (origin_pattern_fits(typed, profile_function(profile, id), ""))
            return true;
    return false;
}

struct search_ground {
    const struct profile *profile;
    const struct profile *other;
};

static bool is_missing(struct search_ground ground, presence_test *has, const char *typed)
{
    return *typed && !has(typed, ground.profile) && !(ground.other && has(typed, ground.other));
}

static void advise_on_modules(struct buffer *out, const struct profile *profile, const char *typed,
                              const char *otherwise)
{
    struct nearest nearest = {.typed = typed};
    struct buffer stem = {0};
    for (module_id id = 1; id <= profile_module_count(profile); id++) {
        const char *name = text_base_name(profile_module(profile, id)->path);
        const char *ending = strstr(name, ".so");
        nearest_offer(&nearest, ending && !strstr(typed, ".so")
                                    ? span_copy(span_between(name, ending), &stem)
                                    : name);
    }
    buffer_printf(out, "%s\n", nearest_advice(&nearest, otherwise));
    buffer_free(&stem);
}

static void explain_modules(struct buffer *out, struct search_ground ground, const char *list)
{
    struct buffer word = {0};
    bool is_one_name = strchr(list, ',') && !is_missing(ground, has_module, list);
    for (struct span rest = span_of(list); rest.size > 0 && !is_one_name;) {
        const char *typed = span_copy(span_take_until(&rest, ','), &word);
        if (!is_missing(ground, has_module, typed))
            continue;
        buffer_printf(out, "no module matches '%.100s'; ", typed);
        advise_on_modules(out, ground.profile, typed, "`stacktop report -s dso` lists them");
    }
    buffer_free(&word);
}

static void explain_own(struct buffer *out, struct search_ground ground, const char *list)
{
    struct buffer word = {0};
    for (struct span rest = span_of(list); rest.size > 0;) {
        const char *typed = span_copy(span_take_until(&rest, ','), &word);
        typed += *typed == '!';
        if (!is_missing(ground, has_own_code, typed))
            continue;
        buffer_printf(out, "--own '%.100s' matches nothing; ", typed);
        advise_on_modules(out, ground.profile, typed,
                          "give a module, a source path or a namespace");
    }
    buffer_free(&word);
}

void name_match_explain_misses(struct buffer *out, const struct query *query,
                               const struct profile *profile, const struct profile *other)
{
    struct search_ground ground = {profile, other};
    for (uint32_t i = 0; i < query->filter_count; i++) {
        const struct filter *filter = &query->filters[i];
        if (filter->kind == FILTER_MODULES || filter->kind == FILTER_FOLD_MODULE) {
            explain_modules(out, ground, filter->text);
        } else if (filter_names_function(filter) &&
                   is_missing(ground, has_function, filter->text)) {
            buffer_printf(out, "no function matches '%.100s'; ", filter->text);
            name_match_advise(out, profile, filter->text);
            buffer_add_char(out, '\n');
        }
    }
    explain_own(out, ground, query->own ? query->own : "");
}
