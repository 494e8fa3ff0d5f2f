#include "profile/model/renaming.h"

#include "base/text.h"
#include "profile/model/model_internal.h"
#include "profile/query/replay.h"

#include <string.h>

struct renamer {
    struct sink sink;
    struct sink *next;
    const struct profile *profile;
    name_cutter *cut;
};

static bool put_renamed(struct sink *sink, const struct record *record)
{
    const struct renamer *renamer = CONTAINER_OF(sink, struct renamer, sink);
    if (record->kind != RECORD_THREAD || !record->thread.process)
        return sink_put(renamer->next, record);
    const char *process = record->thread.process;
    char *name = xstrndup(process, renamer->cut(renamer->profile, process));
    struct record renamed = *record;
    renamed.thread.process = name;
    if (text_equal(record->thread.name, process))
        renamed.thread.name = name;
    bool taken = sink_put(renamer->next, &renamed);
    free(name);
    return taken;
}

static bool changes_any(const struct profile *profile, name_cutter *cut)
{
    VEC_EACH (thread, &profile->detail.threads.threads) {
        if (thread->process[cut(profile, thread->process)] != '\0')
            return true;
    }
    return false;
}

struct profile *profile_with_cut_names(struct profile *profile, name_cutter *cut)
{
    if (!changes_any(profile, cut))
        return NULL;
    struct profile *copy = profile_new(0);
    struct profile_feed *feed = profile_feed_new(copy);
    struct renamer renamer = {{put_renamed}, profile_feed_sink(feed), profile, cut};
    profile_replay(profile, &(struct query){0}, &renamer.sink);
    profile_feed_free(feed);
    return copy;
}
