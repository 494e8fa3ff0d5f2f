/* Gets names for the addresses of one stream: plain ones at once, and debug info behind them. */
#ifndef STACKTOP_PIPELINE_NAMING_H
#define STACKTOP_PIPELINE_NAMING_H

#include "base/containers/map.h"
#include "pipeline/namer.h"

/* Starts zeroed. */
struct naming {
    bool started;
    bool fill_in_only;
    struct namer quick;
    struct namer deep;
    struct namer kernel; /* the kernel takes a tenth of a second to list its symbols */
    int poller;
    struct map kernel_modules;
    struct map qualities; /* for filling in: (address, module) to enum name_quality + 1 */
    size_t stand_ins;     /* how many of those are NAME_STAND_IN */
};

/*
 * Starts the threads. With `fill_in_only` the stream brings its own names, and those that it lacks
 * are looked for when it has ended.
 */
bool naming_start(struct naming *naming, const char *symfs, bool fill_in_only, int poller,
                  struct error *error);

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
