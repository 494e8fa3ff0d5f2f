#include "profile/annotate/sites.h"

#include "base/containers/map.h"
#include "base/text.h"
#include "binary/elf/short_name.h"
#include "profile/query/replay.h"

#include <string.h>

enum {
    STACK_UNSEEN = 0,
    STACK_ELSEWHERE = 1,
    FIRST_PASSAGE = 2,
};

struct collector {
    struct sites *sites;
    const struct profile *profile;
    function_id function;
    struct map site_ids;          /* to an index plus one */
    VEC(size_t) passage_of_stack; /* an index plus FIRST_PASSAGE, or one of the two above */
};

/* Rust and C++ write f::{closure#0} and f::{lambda()#1}, and Python f.<locals>.<genexpr>. */
static const char *next_closure(const char *name)
{
    const char *native = strstr(name, "::{");
    return native ? native : strstr(name, ".<locals>.<");
}

static size_t closure_depth(const char *name)
{
    size_t depth = 0;
    for (; (name = next_closure(name)); name++)
        depth++;
    return depth;
}

/* Rust numbers only the innermost closure of a name, so the outer ones are just counted. */
bool sites_is_closure_of(const char *name, const char *function)
{
    if (!next_closure(name))
        return false;
    struct buffer inner = {0}, outer = {0};
    short_name_add(&inner, name, NAME_DETAIL_PATH);
    short_name_add(&outer, function, NAME_DETAIL_PATH);
    name = buffer_text(&inner);
    function = buffer_text(&outer);
    bool is_within = closure_depth(name) > closure_depth(function);
    if (is_within) {
        size_t stem = (size_t)(next_closure(name) - name);
        is_within = strncmp(name, function, stem) == 0 && strchr("<:.@", function[stem]);
    }
    buffer_free(&inner);
    buffer_free(&outer);
    return is_within;
}

/* The innermost closure of the function at `at` that only other files' code has led to, or NULL. */
static const struct visible_frame *driven_closure(const struct collector *collector,
                                                  const struct visible_sample *sample, size_t at)
{
    const char *file = sample->frames[at].file;
    const char *name = profile_function(collector->profile, collector->function)->name;
    const struct visible_frame *closure = NULL;
    while (file && *file && ++at < sample->depth) {
        const struct visible_frame *frame = &sample->frames[at];
        if (!frame->file || !text_equal(frame->file, file))
            continue;
        if (!sites_is_closure_of(profile_function(collector->profile, frame->function)->name, name))
            break;
        closure = frame->line != 0 ? frame : closure;
    }
    return closure;
}

static uint32_t site_of(struct collector *collector, const struct visible_frame *frame,
                        const struct visible_frame *closure)
{
    /* Formats without addresses tell sites apart by line. */
    uint64_t key = hash_pair(hash_pair(frame->address, frame->line), (uintptr_t)frame->file);
    key = hash_pair(key, closure ? closure->line : 0);
    size_t at = map_index(&collector->site_ids, key, frame->module, collector->sites->list.count);
    if (at == collector->sites->list.count)
        VEC_PUSH(&collector->sites->list,
                 (struct code_site){.module = frame->module,
                                    .address = frame->address,
                                    .file = frame->file ? frame->file : "",
                                    .line = frame->line,
                                    .is_inlined = frame->flags & FRAME_INLINED,
                                    .closure = closure ? closure->function : 0,
                                    .closure_line = closure ? closure->line : 0});
    return (uint32_t)at;
}

/* The first frame of the place where the sample was taken. */
static size_t leaf_start(const struct visible_sample *sample)
{
    size_t start = sample->depth > 0 ? sample->depth - 1 : 0;
    while (start > 0 && (sample->frames[start].flags & FRAME_INLINED) &&
           sample->frames[start - 1].address == sample->frames[start].address)
        start--;
    return start;
}

static size_t learn_stack(struct collector *collector, const struct visible_sample *sample)
{
    struct sites *sites = collector->sites;
    struct passage passage = {.first_site = sites->visits.count};
    size_t leaf = leaf_start(sample);
    for (size_t i = 0; i < sample->depth && !passage.ends_here; i++) {
        if (sample->frames[i].function != collector->function)
            continue;
        const struct visible_frame *closure = driven_closure(collector, sample, i);
        struct visit visit = {site_of(collector, &sample->frames[i], closure),
                              i + 1 < sample->depth ? sample->frames[i + 1].function : 0};
        VEC_PUSH(&sites->visits, visit);
        passage.site_count++;
        passage.ends_here = i >= leaf;
    }
    if (passage.site_count == 0)
        return STACK_ELSEWHERE;
    VEC_PUSH(&sites->passages, passage);
    return sites->passages.count - 1 + FIRST_PASSAGE;
}

static bool take_sample(void *context, const struct visible_sample *sample)
{
    struct collector *collector = context;
    VEC_EXTEND(&collector->passage_of_stack, (size_t)sample->sample.stack + 1);
    size_t *known = &collector->passage_of_stack.items[sample->sample.stack];
    if (*known == STACK_UNSEEN)
        *known = learn_stack(collector, sample);
    if (*known >= FIRST_PASSAGE) {
        struct passage *passage = &collector->sites->passages.items[*known - FIRST_PASSAGE];
        passage->weight += sample->sample.weight;
        passage->samples += sample->sample.count;
    }
    return true;
}

static void add_passage(struct cost *cost, const struct passage *passage, bool is_self)
{
    *(is_self ? &cost->self : &cost->total) += passage->weight;
    *(is_self ? &cost->self_samples : &cost->total_samples) += passage->samples;
}

static void weigh_sites(struct sites *sites)
{
    VEC_EACH (passage, &sites->passages) {
        add_passage(&sites->cost, passage, false);
        if (passage->ends_here)
            add_passage(&sites->cost, passage, true);
        for (uint32_t i = 0; i < passage->site_count; i++) {
            struct visit visit = sites->visits.items[passage->first_site + i];
            struct code_site *site = &sites->list.items[visit.site];
            site->weight = MAX(site->weight, site->weight + passage->weight);
            if (visit.callee != 0 && passage->weight >= site->callee_weight) {
                site->callee = visit.callee;
                site->callee_weight = passage->weight;
            }
        }
    }
}

void sites_collect(struct sites *sites, struct profile *profile, const struct query *query,
                   function_id function)
{
    struct query with_inlines = *query;
    with_inlines.hide_inlined = false;
    struct collector collector = {.sites = sites, .profile = profile, .function = function};
    profile_each_sample(profile, &with_inlines, take_sample, &collector);
    weigh_sites(sites);
    map_free(&collector.site_ids);
    VEC_FREE(&collector.passage_of_stack);
}

void sites_sum(const struct sites *sites, const size_t *group_of, struct cost *costs,
               size_t group_count)
{
    const struct passage **counted = xcalloc(group_count + 1, sizeof *counted);
    VEC_EACH (passage, &sites->passages) {
        for (uint32_t i = 0; i < passage->site_count; i++) {
            size_t group = group_of[sites->visits.items[passage->first_site + i].site];
            if (group >= group_count)
                continue;
            if (counted[group] != passage)
                add_passage(&costs[group], passage, false);
            counted[group] = passage;
            if (passage->ends_here && i + 1 == passage->site_count)
                add_passage(&costs[group], passage, true);
        }
    }
    free((void *)counted);
}

void sites_free(struct sites *sites)
{
    VEC_FREE(&sites->list);
    VEC_FREE(&sites->passages);
    VEC_FREE(&sites->visits);
    sites->cost = (struct cost){0};
}
