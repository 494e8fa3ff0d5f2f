#include "pipeline/namer.h"

#include "base/clock.h"

#define REFRESH_INTERVAL (250 * MILLISECOND)

/* The thread's own state: a sink for requests. */
struct desk {
    struct sink sink;
    struct namer *namer;
    struct symbolizer *symbolizer;
    uint64_t refresh_due; /* 0 while nothing can change */
};

static bool take_request(struct sink *sink, const struct record *record)
{
    struct desk *desk = CONTAINER_OF(sink, struct desk, sink);
    if (record->kind == RECORD_MODULE)
        symbolizer_add_module(desk->symbolizer, &record->module);
    else if (record->kind == RECORD_TICK)
        sink_put(channel_sink(desk->namer->worker.outbox), record);
    else if (!atomic_load(&desk->namer->cancelled))
        symbolizer_name(desk->symbolizer, record->location.module, record->location.address);
    if (desk->refresh_due == 0)
        desk->refresh_due = clock_now() + REFRESH_INTERVAL;
    return true;
}

static void *answer_requests(void *argument)
{
    struct namer *namer = argument;
    struct sink *answers = channel_sink(namer->worker.outbox);
    struct desk desk = {{take_request, NULL}, namer, symbolizer_new(&namer->options, answers), 0};
    while (channel_drain(namer->worker.inbox, &desk.sink) == CHANNEL_OPEN) {
        if (desk.refresh_due != 0 && clock_now() >= desk.refresh_due) {
            bool may_change = symbolizer_refresh(desk.symbolizer, false);
            desk.refresh_due = may_change ? clock_now() + REFRESH_INTERVAL : 0;
        }
        sink_flush(answers);
        worker_wait(&namer->worker, desk.refresh_due);
    }
    if (!atomic_load(&namer->cancelled))
        symbolizer_refresh(desk.symbolizer, true);
    symbolizer_free(desk.symbolizer);
    channel_close(namer->worker.outbox, true);
    return NULL;
}

bool namer_start(struct namer *namer, struct symbolizer_options options, int poller,
                 struct error *error)
{
    struct worker *worker = &namer->worker;
    namer->options = options;
    namer->options.cancel = &namer->cancelled;
    worker->inbox = channel_new(CHANNEL_QUEUES, error);
    worker->outbox = channel_new(CHANNEL_WAITS, error);
    const char *name = options.depth == SYMBOLIZE_QUICKLY ? "symbols" : "debug-info";
    return worker->inbox && worker->outbox &&
           worker_start(worker, name, answer_requests, namer, poller, error);
}

void namer_add_module(struct namer *namer, const struct module_record *module)
{
    if (!namer->worker.running)
        return;
    struct record record = {.kind = RECORD_MODULE, .module = *module};
    record.module.file = record_copy_descriptor(module->file);
    record.module.root = record_copy_descriptor(module->root);
    sink_put(channel_sink(namer->worker.inbox), &record);
}

void namer_ask(struct namer *namer, module_id module, uint64_t address)
{
    if (!namer->worker.running)
        return;
    struct record record = {.kind = RECORD_LOCATION,
                            .location = {.module = module, .address = address}};
    sink_put(channel_sink(namer->worker.inbox), &record);
    namer->asked++;
}

/* A tick goes in behind the requests, and comes back behind their answers. */
static void send_requests(struct namer *namer)
{
    struct sink *requests = channel_sink(namer->worker.inbox);
    if (namer->marked != namer->asked)
        sink_put(requests, &(struct record){.kind = RECORD_TICK, .tick = {namer->asked}});
    namer->marked = namer->asked;
    sink_flush(requests);
}

void namer_finish(struct namer *namer)
{
    if (!namer->worker.running)
        return;
    send_requests(namer);
    channel_close(namer->worker.inbox, false);
}

void namer_cancel(struct namer *namer)
{
    atomic_store(&namer->cancelled, true);
}

struct answer_filter {
    struct sink sink;
    struct namer *namer;
    struct sink *next;
};

static bool take_answer(struct sink *sink, const struct record *record)
{
    struct answer_filter *filter = CONTAINER_OF(sink, struct answer_filter, sink);
    if (record->kind != RECORD_TICK)
        return sink_put(filter->next, record);
    filter->namer->answered = record->tick.time;
    return true;
}

void namer_pump(struct namer *namer, struct sink *sink)
{
    if (!namer->worker.running)
        return;
    send_requests(namer);
    struct answer_filter filter = {{take_answer, NULL}, namer, sink};
    if (channel_drain(namer->worker.outbox, &filter.sink) != CHANNEL_OPEN)
        namer_join(namer);
}

bool namer_is_behind(const struct namer *namer)
{
    return namer->worker.running && namer->answered != namer->asked;
}

void namer_join(struct namer *namer)
{
    namer_cancel(namer);
    worker_join(&namer->worker);
}
