#include "profile/query/replay.h"

#include "profile/query/sample_selector.h"

struct visit {
    sample_visitor *visitor;
    void *context;
    stack_id stack; /* whose frames are held */
    VEC(struct visible_frame) frames;
};

static void list_frames(struct visit *visit, const struct lens *lens, stack_id stack)
{
    size_t depth = 0;
    for (uint32_t node = stack; node != 0; node = lens_parent(lens, node))
        depth++;
    VEC_RESERVE(&visit->frames, depth);
    visit->frames.count = depth;
    visit->stack = stack;
    for (uint32_t node = stack; node != 0; node = lens_parent(lens, node)) {
        struct site site = lens_site(lens, node);
        visit->frames.items[--depth] = (struct visible_frame){
            .function = label_function(site.label),
            .module = lens_location(lens, site)->module,
            .address = lens_location(lens, site)->address,
            .file = site.file,
            .line = site.line,
            .flags = label_flags(lens->profile, site.label),
        };
    }
}

static bool visit_sample(void *context, struct lens *lens, struct sample_record sample)
{
    struct visit *visit = context;
    if (visit->stack != sample.stack)
        list_frames(visit, lens, sample.stack);
    struct visible_sample visible = {sample, visit->frames.items, visit->frames.count};
    return visit->visitor(visit->context, &visible);
}

bool profile_each_sample(struct profile *profile, const struct query *query, sample_visitor *visit,
                         void *context)
{
    struct lens lens = {0};
    lens_aim(&lens, profile, query, BY_ADDRESS);
    bool *wanted = xcalloc(profile->events.count, sizeof *wanted);
    wanted[lens.parts[0]] = wanted[lens.parts[1]] = true;
    struct visit state = {visit, context};
    bool finished = lens_each_sample(&lens, wanted, visit_sample, &state);
    VEC_FREE(&state.frames);
    free(wanted);
    lens_free(&lens);
    return finished;
}
