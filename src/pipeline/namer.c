#include "pipeline/namer.h"

#include "base/clock.h"

#define REFRESH_INTERVAL (250 * MILLISECOND)

enum {
    REQUESTS_PER_BATCH = 4096
};

/* A module to learn of, or else an address to name. */
struct name_request {
    struct module_record *new_module; /* owns its path and its descriptors */
    module_id module;
    uint64_t address;
};

/*
 * Waits for requests until a time on the monotonic clock (0: for ever), and swaps them for the
 * empty `requests`. False once there will be no more.
 */
static bool receive(struct namer *namer, name_request_vec *requests, uint64_t deadline)
{
    struct timespec until = {(time_t)(deadline / SECOND), (long)(deadline % SECOND)};
    pthread_mutex_lock(&namer->lock);
    for (int failure = 0; failure == 0 && namer->posted.count == 0 && !namer->is_closed;)
        failure = deadline ? pthread_cond_timedwait(&namer->has_news, &namer->lock, &until)
                           : pthread_cond_wait(&namer->has_news, &namer->lock);
    name_request_vec received = namer->posted;
    namer->posted = *requests;
    *requests = received;
    bool is_open = !namer->is_closed || received.count > 0;
    pthread_mutex_unlock(&namer->lock);
    return is_open;
}

static void serve(struct namer *namer, struct symbolizer *symbolizer, struct name_request request)
{
    if (request.new_module) {
        symbolizer_add_module(symbolizer, request.new_module);
        free((char *)request.new_module->path);
        free(request.new_module);
    } else if (!atomic_load(&namer->cancelled)) {
        symbolizer_name(symbolizer, request.module, request.address);
    }
}

static void *serve_requests(void *argument)
{
    struct namer *namer = argument;
    struct channel *outbox = namer->worker.outbox;
    struct symbolizer *symbolizer = symbolizer_new(&namer->options, channel_sink(outbox));
    name_request_vec requests = {0};
    size_t next = 0;
    uint64_t addresses = 0;
    uint64_t refresh_due = 0; /* 0 while nothing can change */
    while (next < requests.count || receive(namer, &requests, refresh_due)) {
        for (size_t end = MIN(next + REQUESTS_PER_BATCH, requests.count); next < end; next++) {
            addresses += !requests.items[next].new_module;
            serve(namer, symbolizer, requests.items[next]);
            refresh_due = refresh_due ? refresh_due : clock_now() + REFRESH_INTERVAL;
        }
        if (next == requests.count)
            next = requests.count = 0;
        if (refresh_due != 0 && clock_now() >= refresh_due) {
            bool may_change = symbolizer_refresh(symbolizer, false);
            refresh_due = may_change ? clock_now() + REFRESH_INTERVAL : 0;
        }
        channel_report_progress(outbox, addresses);
    }
    if (!atomic_load(&namer->cancelled))
        symbolizer_refresh(symbolizer, true);
    symbolizer_free(symbolizer);
    VEC_FREE(&requests);
    channel_close(outbox, true);
    return NULL;
}

bool namer_start(struct namer *namer, struct symbolizer_options options, int poller,
                 struct error *error)
{
    namer->options = options;
    namer->options.cancel = &namer->cancelled;
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&namer->has_news, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&namer->lock, NULL);
    namer->worker.outbox = channel_new(CHANNEL_WAITS, error);
    const char *name = options.depth == SYMBOLIZE_QUICKLY ? "symbols" : "debug-info";
    return namer->worker.outbox &&
           worker_start(&namer->worker, name, serve_requests, namer, poller, error);
}

static bool takes_requests(const struct namer *namer)
{
    return namer->worker.running && !namer->is_closed;
}

void namer_add_module(struct namer *namer, const struct module_record *module)
{
    if (!takes_requests(namer))
        return;
    struct module_record *copy = xmalloc(sizeof *copy);
    *copy = *module;
    copy->path = xstrdup(module->path ? module->path : "");
    copy->file = record_copy_descriptor(module->file);
    copy->root = record_copy_descriptor(module->root);
    VEC_PUSH(&namer->unposted, (struct name_request){.new_module = copy});
}

void namer_ask(struct namer *namer, module_id module, uint64_t address)
{
    if (!takes_requests(namer))
        return;
    VEC_PUSH(&namer->unposted, (struct name_request){NULL, module, address});
    namer->asked++;
}

static void post(struct namer *namer, bool are_last)
{
    if (!takes_requests(namer) || (namer->unposted.count == 0 && !are_last))
        return;
    pthread_mutex_lock(&namer->lock);
    VEC_EACH (request, &namer->unposted)
        VEC_PUSH(&namer->posted, *request);
    namer->is_closed = are_last;
    pthread_mutex_unlock(&namer->lock);
    pthread_cond_signal(&namer->has_news);
    VEC_FREE(&namer->unposted);
}

void namer_finish(struct namer *namer)
{
    post(namer, true);
}

void namer_cancel(struct namer *namer)
{
    atomic_store(&namer->cancelled, true);
}

void namer_pump(struct namer *namer, struct sink *sink)
{
    post(namer, false);
    if (namer->worker.running && channel_drain(namer->worker.outbox, sink) != CHANNEL_OPEN)
        namer_join(namer);
}

bool namer_is_behind(const struct namer *namer)
{
    return namer->worker.running && channel_progress(namer->worker.outbox) != namer->asked;
}

void namer_join(struct namer *namer)
{
    namer_cancel(namer);
    namer_finish(namer);
    worker_join(&namer->worker);
    VEC_FREE(&namer->posted);
}
