#include "profile/query/replay.h"

#include "profile/query/sample_selector.h"

struct visit {
    sample_visitor *visitor;
    void *context;
    stack_id stack; /* whose frames are held */
    VEC(struct visible_frame) frames;
};

static void list_frames(struct visit *visit, const struct sample_selector *selector, stack_id stack)
{
    size_t depth = 0;
    for (uint32_t node = stack; node != 0; node = selector_parent(selector, node))
        depth++;
    VEC_RESERVE(&visit->frames, depth);
    visit->frames.count = depth;
    visit->stack = stack;
    for (uint32_t node = stack; node != 0; node = selector_parent(selector, node)) {
        struct site site = selector_site(selector, node);
        visit->frames.items[--depth] = (struct visible_frame){
            .function = label_function(site.label),
            .module = selector_location(selector, site)->module,
            .address = selector_location(selector, site)->address,
            .file = site.file,
            .line = site.line,
            .flags = label_flags(selector->profile, site.label),
        };
    }
}

static bool visit_sample(void *context, struct sample_selector *selector,
                         struct sample_record sample)
{
    struct visit *visit = context;
    if (visit->stack != sample.stack)
        list_frames(visit, selector, sample.stack);
    struct visible_sample visible = {sample, visit->frames.items, visit->frames.count};
    return visit->visitor(visit->context, &visible);
}

bool profile_each_sample(struct profile *profile, const struct query *query, sample_visitor *visit,
                         void *context)
{
    struct sample_selector selector = {0};
    selector_aim(&selector, profile, query, BY_ADDRESS);
    bool *wanted = xcalloc(profile->events.count, sizeof *wanted);
    wanted[selector.parts[0]] = wanted[selector.parts[1]] = true;
    struct visit state = {visit, context};
    bool finished = selector_each_sample(&selector, wanted, visit_sample, &state);
    VEC_FREE(&state.frames);
    free(wanted);
    selector_free(&selector);
    return finished;
}
