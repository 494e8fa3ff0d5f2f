/* What the harnesses share. */
#ifndef STACKTOP_TESTS_FUZZ_EXERCISE_H
#define STACKTOP_TESTS_FUZZ_EXERCISE_H

#include "profile/analysis.h"

#include <stdlib.h>

/* The entry that libFuzzer calls. Returning -1 keeps an input out of its collection. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Analyses the first few events of a profile, and aborts unless self weights add up. */
static inline void exercise_profile(struct profile *profile)
{
    enum {
        MOST_EVENTS = 3
    };
    struct analysis *analysis = analysis_new(profile);
    for (event_id id = 1; id <= profile_event_count(profile) && id <= MOST_EVENTS; id++) {
        analysis_update(analysis, &(struct query){.event = profile_event(profile, id)->name});
        struct table table = analysis_table(analysis);
        uint64_t sum = 0;
        for (size_t i = 0; i < table.count; i++)
            sum += table.rows[i].cost.self;
        if (sum != analysis_totals(analysis)->weight)
            abort();
        analysis_tree(analysis);
    }
    analysis_free(analysis);
}

#endif
