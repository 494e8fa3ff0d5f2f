#include "profile/annotate/sites.h"

#include "base/containers/map.h"
#include "profile/query/replay.h"

enum {
    STACK_UNSEEN = 0,
    STACK_ELSEWHERE = 1,
    FIRST_PASSAGE = 2,
};

struct collector {
    struct sites *sites;
    function_id function;
    struct map site_ids;          /* to an index plus one */
    VEC(size_t) passage_of_stack; /* an index plus FIRST_PASSAGE, or one of the two above */
};

static uint32_t site_of(struct collector *collector, const struct visible_frame *frame)
{
    /* Formats without addresses tell sites apart by line. */
    uint64_t key = hash_pair(hash_pair(frame->address, frame->line), (uintptr_t)frame->file);
    size_t at = map_index(&collector->site_ids, key, frame->module, collector->sites->list.count);
    if (at == collector->sites->list.count)
        VEC_PUSH(&collector->sites->list,
                 (struct code_site){.module = frame->module,
                                    .address = frame->address,
                                    .file = frame->file ? frame->file : "",
                                    .line = frame->line,
                                    .is_inlined = frame->flags & FRAME_INLINED});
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
        struct visit visit = {site_of(collector, &sample->frames[i]),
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
    struct collector collector = {.sites = sites, .function = function};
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
