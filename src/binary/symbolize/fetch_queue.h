/*
 * The modules whose debug files are being downloaded from the servers in DEBUGINFOD_URLS, with the
 * addresses that wait for each. A download runs on a thread of its own and only fills debuginfod's
 * cache, where the usual search for files then finds what came.
 */
#ifndef STACKTOP_BINARY_SYMBOLIZE_FETCH_QUEUE_H
#define STACKTOP_BINARY_SYMBOLIZE_FETCH_QUEUE_H

#include "base/containers/vec.h"
#include "binary/symbolize/name_sink.h"

struct fetch {
    const struct module_record *module;
    struct build_id id;
    bool with_executable;
    struct download *download; /* NULL until its turn comes */
    VEC(uint64_t) addresses;
};

/* Starts as `{.out = out}`. */
struct fetch_queue {
    struct name_sink *out;
    VEC(struct fetch) fetches;
    bool has_given_up; /* no server answers, so the rest would only wait as long */
    bool shows_progress;
};

/* Queues a download for a module, whose record must outlive the queue. */
void fetch_queue_add(struct fetch_queue *queue, const struct module_record *module,
                     const struct build_id *id, bool with_executable);

/* Notes an address to name again. False if no download is under way for its module. */
bool fetch_queue_wait(struct fetch_queue *queue, module_id module, uint64_t address);

/*
 * Starts what is due and reports progress. If a download has ended, in whatever way, moves it to
 * `ended`, whose addresses the caller frees, and returns true.
 */
bool fetch_queue_poll(struct fetch_queue *queue, struct fetch *ended);

/* Abandons the downloads. */
void fetch_queue_free(struct fetch_queue *queue);

#endif
