#include "cli/keeping.h"

#include "base/clock.h"
#include "cli/clashes.h"
#include "format/io/destination.h"
#include "format/io/rotation.h"
#include "profile/model/calls.h"
#include "profile/query/analysis.h"

/* A busy machine or a cold disk stretches a failure, but adds few samples to it. */
#define AT_ONCE (100 * MILLISECOND)
#define AT_ONCE_WITH_FEW_SAMPLES SECOND

enum {
    FEW_SAMPLES = 100,
    BARE_RECORDING_BYTES = 64, /* room for its header and its end, and for no record */
};

struct kept_recording {
    struct rotation rotation;
    struct kept_recording *next;
};

enum run_worth keeping_judge_command(uint32_t status, uint64_t duration, uint64_t samples)
{
    uint64_t limit = samples < FEW_SAMPLES ? AT_ONCE_WITH_FEW_SAMPLES : AT_ONCE;
    return status != 0 && duration < limit ? RUN_FAILED_AT_ONCE : RUN_GOOD;
}

/* Counts no further than it matters. A traced call is as good as a sample. */
static uint64_t count_samples(struct profile *profile)
{
    uint64_t samples = 0;
    for (size_t i = 0; i < profile_traced_count(profile); i++)
        samples = MAX(samples, profile_traced(profile, i).count);
    struct analysis *analysis = analysis_new(profile);
    for (event_id id = 1; id <= profile_event_count(profile) && samples < FEW_SAMPLES; id++) {
        analysis_update(analysis, &(struct query){.event = profile_event(profile, id)->name});
        const struct totals *totals = analysis_totals(analysis);
        samples = MAX(samples, MAX(totals->samples, totals->weight > 0 ? 1U : 0U));
    }
    analysis_free(analysis);
    return samples;
}

enum run_worth keeping_judge(struct profile *profile)
{
    uint64_t samples = count_samples(profile);
    const struct end_record *end = profile_end(profile);
    if (samples == 0)
        return RUN_EMPTY;
    if (!end || end->cause != END_COMMAND_EXITED)
        return RUN_GOOD;
    return keeping_judge_command(end->status, profile_duration(profile), samples);
}

void keeping_begin(struct settings *settings, const char *path)
{
    struct kept_recording *kept = arena_alloc(&settings->storage, sizeof *kept);
    kept->next = settings->kept;
    if (rotation_begin(&kept->rotation, path))
        settings->kept = kept;
}

/* NULL if there is nothing to put aside, or the name is that of an input or another output. */
static char *name_aside(const struct settings *settings, const char *path, enum run_worth worth)
{
    char *aside = xasprintf("%s.failed", path);
    if (worth == RUN_FAILED_AT_ONCE && clashes_check_derived(settings, aside, &(struct error){0}))
        return aside;
    free(aside);
    return NULL;
}

/* Even under --quiet, or the earlier file would be taken for that of this run. */
static void say_kept(const char *path, const char *aside, enum run_worth worth)
{
    command_say("%s, so %s is left as it was%s%s",
                worth == RUN_EMPTY ? "the run took no samples" : "the command failed at once", path,
                aside ? "; this run is in " : "", aside ? aside : "");
}

char *keeping_choose_path(const struct settings *settings, const char *path, enum run_worth worth)
{
    if (worth == RUN_GOOD || !destination_holds_data(path))
        return xstrdup(path);
    char *aside = name_aside(settings, path, worth);
    say_kept(path, aside, worth);
    return aside;
}

void keeping_settle(const struct settings *settings, enum run_worth worth)
{
    for (struct kept_recording *kept = settings->kept; kept && worth != RUN_GOOD;
         kept = kept->next) {
        char *aside = name_aside(settings, kept->rotation.path, worth);
        if (rotation_undo(&kept->rotation, aside))
            say_kept(kept->rotation.path, aside, worth);
        free(aside);
    }
}

void keeping_end(struct settings *settings)
{
    for (; settings->kept; settings->kept = settings->kept->next) {
        struct rotation *rotation = &settings->kept->rotation;
        struct stat status;
        if (stat(rotation->path, &status) != 0 || status.st_size < BARE_RECORDING_BYTES)
            rotation_undo(rotation, NULL);
        rotation_end(rotation);
    }
}
