/* A symbolizer on a thread of its own. */
#ifndef STACKTOP_PIPELINE_NAMER_H
#define STACKTOP_PIPELINE_NAMER_H

#include "base/containers/vec.h"
#include "binary/symbolize/symbolizer.h"
#include "pipeline/worker.h"

typedef VEC(struct name_request) name_request_vec;

/* Starts zeroed. Until it is started, and after it is finished, requests are ignored. */
struct namer {
    struct worker worker;
    struct symbolizer_options options;
    atomic_bool cancelled;
    uint64_t asked; /* addresses; the outbox's progress is how many have been looked at */
    name_request_vec unposted;

    pthread_mutex_t lock; /* over what follows */
    pthread_cond_t has_news;
    name_request_vec posted;
    bool is_closed;
};

/* Starts the thread. */
bool namer_start(struct namer *namer, struct symbolizer_options options, int poller,
                 struct error *error);

/* Tells of a module, passing duplicates of its descriptors. */
void namer_add_module(struct namer *namer, const struct module_record *module);

/* Asks for the names at an address. */
void namer_ask(struct namer *namer, module_id module, uint64_t address);

/* Says that nothing more will be asked. The thread ends when it has answered. */
void namer_finish(struct namer *namer);

/* Makes the thread skip whatever it has not done yet. */
void namer_cancel(struct namer *namer);

/* Sends what was asked, and hands a batch of answers to `sink`. Joins a thread that has ended. */
void namer_pump(struct namer *namer, struct sink *sink);

/* Whether some address has not been looked at yet. */
bool namer_is_behind(const struct namer *namer);

/* Cancels the thread and waits for it. */
void namer_join(struct namer *namer);

#endif
