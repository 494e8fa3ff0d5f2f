/* A profile with an emitter that feeds it, for tests that need more than lines of text can say. */
#ifndef STACKTOP_TESTS_SUPPORT_FEEDING_H
#define STACKTOP_TESTS_SUPPORT_FEEDING_H

#include "profile/query/analysis.h"
#include "stream/emitter.h"

struct feeding {
    struct profile *profile;
    struct profile_feed *feed;
    struct emitter emitter;
    struct analysis *analysis;
};

/* An empty profile under a memory cap (0: none). */
struct feeding feeding_start(size_t memory_cap);

/* Ends the stream and starts another into the same profile. */
void feeding_next_stream(struct feeding *feeding);

/* Defines an event of nanoseconds with real counts: cpu-clock or off-cpu. */
event_id feeding_time_event(struct feeding *feeding, enum event_kind kind);

/* The location of a function with no module. */
location_id feeding_function(struct feeding *feeding, const char *name);

/* Updates the analysis, and returns its totals. */
const struct totals *feeding_ask(struct feeding *feeding, struct query query);

/* Fails the test unless the query shows these stacks, as test_tree_text() writes them. */
void feeding_expect(struct feeding *feeding, struct query query, const char *stacks);

/* Releases everything. */
void feeding_end(struct feeding *feeding);

#endif
