/* Gets names for the addresses of one stream: plain ones at once, and debug info behind them. */
#ifndef STACKTOP_PIPELINE_NAMING_H
#define STACKTOP_PIPELINE_NAMING_H

#include "base/containers/map.h"
#include "pipeline/namer.h"

/* When a stream's addresses are named, and which answers count. */
struct naming_policy;

/* For a live run or a perf.data: every address, as it comes. */
extern const struct naming_policy naming_of_all;

/* For a recording, which may come from another machine: at its end, only the names that it lacks.
 */
extern const struct naming_policy naming_of_gaps;

/* Starts zeroed. */
struct naming {
    bool started;
    const struct naming_policy *policy;
    struct namer quick;
    struct namer deep;
    struct namer kernel; /* the kernel takes a tenth of a second to list its symbols */
    int poller;
    struct map kernel_modules;
    struct map qualities; /* for gaps: (address, module) to enum name_quality + 1 */
    size_t stand_ins;     /* how many of those are NAME_STAND_IN */
};

/* Starts the threads. */
bool naming_start(struct naming *naming, const struct naming_policy *policy, const char *symfs,
                  int poller, struct error *error);

/* Takes note of a record of the stream, which keeps its descriptors. */
void naming_observe(struct naming *naming, const struct record *record);

/* Says that the stream has ended. */
void naming_finish(struct naming *naming);

/* Hands a batch of names and notices to `sink`. */
void naming_pump(struct naming *naming, struct sink *sink);

/* Whether some addresses still wait for their first names. */
bool naming_is_behind(const struct naming *naming);

/* Whether names may still come. */
bool naming_is_running(const struct naming *naming);

/* Ends the threads and releases everything. */
void naming_free(struct naming *naming);

#endif
