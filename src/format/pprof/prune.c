#include "format/pprof/prune.h"

#include "base/clock.h"
#include "format/pprof/pattern.h"

#ifdef HAVE_PROTOBUF

/* Real patterns take a microsecond a name, but one can be built to take milliseconds. */
#define MOST_MATCHING_TIME SECOND

/* Whether each function, by position, is to be dropped; free() it. NULL if that takes too long. */
static bool *match_functions(const struct pprof_tables *tables, const regex_t *drop,
                             const regex_t *keep)
{
    uint64_t deadline = clock_read(CLOCK_THREAD_CPUTIME_ID) + MOST_MATCHING_TIME;
    bool *dropped = xcalloc(tables->functions.messages.count + 1, sizeof *dropped);
    for (size_t i = 0; i < tables->functions.messages.count; i++) {
        if (clock_read(CLOCK_THREAD_CPUTIME_ID) > deadline) {
            free(dropped);
            return NULL;
        }
        struct arena scratch = {0};
        const char *name =
            pprof_function_name(tables, tables->functions.messages.items[i], &scratch);
        dropped[i + 1] =
            pprof_pattern_matches(drop, name) && !(keep && pprof_pattern_matches(keep, name));
        arena_free(&scratch);
    }
    return dropped;
}

/* As match_functions(), and NULL if a pattern cannot be used. */
static bool *find_dropped(const struct pprof_tables *tables, const char *drop_pattern)
{
    const char *keep_pattern = pprof_string(tables, (int64_t)tables->numbers[PPROF_KEEP_FRAMES]);
    regex_t drop;
    regex_t keep;
    if (!pprof_pattern_compile(&drop, drop_pattern))
        return NULL;
    bool *dropped = NULL;
    if (!*keep_pattern) {
        dropped = match_functions(tables, &drop, NULL);
    } else if (pprof_pattern_compile(&keep, keep_pattern)) {
        dropped = match_functions(tables, &drop, &keep);
        regfree(&keep);
    }
    regfree(&drop);
    return dropped;
}

void pprof_prune_locations(struct pprof_tables *tables)
{
    const char *pattern = pprof_string(tables, (int64_t)tables->numbers[PPROF_DROP_FRAMES]);
    if (!*pattern)
        return;
    bool *dropped = find_dropped(tables, pattern);
    if (!dropped) {
        emit_notice(tables->emitter, NOTICE_WARNING, "dropped frames",
                    "the profile's drop_frames or keep_frames is too complex, so frames that pprof "
                    "would hide are shown; save it again with `pprof -proto`");
        return;
    }
    VEC_EACH (message, &tables->locations.messages) {
        const Pprof__Location *location = *message;
        size_t count = location->n_line;
        while (count > 0 && !dropped[map_get(&tables->functions.positions,
                                             location->line[count - 1]->function_id, 0)])
            count--;
        VEC_PUSH(&tables->dropped_lines, count);
    }
    free(dropped);
}

size_t pprof_pruned_depth(const struct pprof_tables *tables, const Pprof__Sample *sample)
{
    /* As in pprof, nothing goes before one frame has stayed, so that no stack is left empty. */
    bool has_root = false;
    for (size_t i = sample->n_location_id; tables->dropped_lines.count > 0 && i-- > 0;) {
        uint32_t position = map_get(&tables->locations.positions, sample->location_id[i], 0);
        size_t dropped = position ? tables->dropped_lines.items[position - 1] : 0;
        if (dropped > 0 && has_root) {
            const Pprof__Location *location = tables->locations.messages.items[position - 1];
            return dropped == location->n_line ? i + 1 : i;
        }
        has_root |= dropped == 0;
    }
    return 0;
}

#endif
