#include "support/feeding.h"

#include "support/profiles.h"
#include "support/unit.h"

struct feeding feeding_start(size_t memory_cap)
{
    struct feeding feeding = {profile_new(memory_cap)};
    feeding.analysis = analysis_new(feeding.profile);
    feeding_next_stream(&feeding);
    return feeding;
}

void feeding_next_stream(struct feeding *feeding)
{
    emitter_free(&feeding->emitter);
    profile_feed_free(feeding->feed);
    feeding->feed = profile_feed_new(feeding->profile);
    feeding->emitter = (struct emitter){.sink = profile_feed_sink(feeding->feed)};
}

event_id feeding_time_event(struct feeding *feeding, enum event_kind kind)
{
    const char *name = kind == EVENT_WAIT ? EVENT_NAME_WAIT : "cpu-clock";
    return emit_event(&feeding->emitter,
                      (struct event_record){0, kind, EVENT_HAS_COUNTS, name, UNIT_NANOSECONDS});
}

location_id feeding_function(struct feeding *feeding, const char *name)
{
    return emit_named(&feeding->emitter, 0, 0, (struct frame_list){&(struct frame){name}, 1});
}

const struct totals *feeding_ask(struct feeding *feeding, struct query query)
{
    analysis_update(feeding->analysis, &query);
    return analysis_totals(feeding->analysis);
}

void feeding_expect(struct feeding *feeding, struct query query, const char *stacks)
{
    analysis_update(feeding->analysis, &query);
    char *text = test_tree_text(feeding->profile, analysis_tree(feeding->analysis));
    assert_string_equal(text, stacks);
    free(text);
}

void feeding_end(struct feeding *feeding)
{
    emitter_free(&feeding->emitter);
    analysis_free(feeding->analysis);
    profile_feed_free(feeding->feed);
    profile_free(feeding->profile);
}
