#include "sampler/sampler.h"

#include "base/clock.h"
#include "base/containers/ring.h"
#include "base/sums.h"
#include "base/text.h"
#include "collect/collector.h"
#include "os/priority.h"
#include "sampler/launch.h"
#include "sampler/run_facts.h"
#include "stream/codec.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#define FIRST_DRAIN (8 * MILLISECOND) /* the pause doubles from here, so that rows come at once */
#define USUAL_DRAIN (125 * MILLISECOND)
#define FIRST_TICK (100 * MILLISECOND)
#define USUAL_TICK (250 * MILLISECOND)
#define IDLE_TICK (500 * MILLISECOND)
#define IDLE_AFTER (2 * SECOND)

enum {
    WAKER_REQUESTS,
    WAKER_COMMAND,
    WAKER_TARGET,
    WAKER_COLLECTORS, /* one for each, and then the rings */
};

enum {
    REQUEST_RING_BYTES = 64 * 1024,
    FEWEST_DESCRIPTORS = 8,
};

/* Keeps the records of the set-up until there is a sink for them. */
struct early_records {
    struct sink sink;
    struct codec codec;
    struct buffer bytes;
};

struct active_collector {
    const struct collector *kind;
    void *state;
};

struct sampler {
    struct ring *requests;
    struct early_records early;
    struct emitter emitter;

    struct launch launch; /* its pid is 0 if there is no command */
    bool is_loaded;       /* the command has exec'd, and is stopped */
    struct target target;
    struct collection collection;
    VEC(struct active_collector) collectors;
    struct record_watcher watcher;
};

static bool keep_early(struct sink *sink, const struct record *record)
{
    struct early_records *early = CONTAINER_OF(sink, struct early_records, sink);
    codec_encode(&early->codec, record, &early->bytes);
    return true;
}

/* Sends the early records to `sink`, and all later ones straight there. */
static void sampler_connect(struct sampler *sampler, struct sink *sink)
{
    struct early_records *early = &sampler->early;
    sampler->emitter.sink = sink;
    struct codec decoder = {.in_process = true};
    struct cursor bytes = cursor_over(early->bytes.bytes, early->bytes.size);
    struct record record;
    while (codec_decode(&decoder, &bytes, &record) == DECODE_RECORD)
        emit_record(&sampler->emitter, &record);
    codec_free(&decoder);
    codec_free(&early->codec);
    buffer_free(&early->bytes);
}

static bool find_target(struct sampler *sampler, struct error *error)
{
    const struct target_spec *spec = &sampler->collection.config.target;
    /* The command is forked first, so that it keeps the limit that the user set. */
    if (spec->command && spec->command[0] && !launch_hold(&sampler->launch, spec, error))
        return false;
    uint64_t limit = machine_raise_descriptor_limit();
    if (access("/proc/self", F_OK) != 0)
        return FAIL(error, "/proc is not mounted; run `mount -t proc proc /proc`");
    if (machine_free_descriptors() < FEWEST_DESCRIPTORS)
        return FAIL(error,
                    "too many open files (the limit is %" PRIu64 "); raise it with `ulimit -n`",
                    limit);
    return target_resolve(&sampler->target, spec, sampler->launch.pid, error);
}

/* Probes and watchpoints need addresses, which a command has only once it is loaded. */
static bool load_if_needed(struct sampler *sampler, struct error *error)
{
    if (sampler->target.kind != TARGET_COMMAND || !sampler->collection.needs.symbols)
        return true;
    if (!launch_load(&sampler->launch, error))
        return false;
    sampler->is_loaded = true;
    sampler->collection.attachment.awaits_exec = false;
    return true;
}

static bool plan(struct sampler *sampler, struct error *error)
{
    for (const struct collector *const *kind = collectors; *kind; kind++) {
        void *state = (*kind)->plan(&sampler->collection, error);
        if (!state)
            return false;
        VEC_PUSH(&sampler->collectors, (struct active_collector){*kind, state});
    }
    return true;
}

static void show_record(struct record_watcher *watcher, const struct perf_record *record)
{
    VEC_EACH (each, &CONTAINER_OF(watcher, struct sampler, watcher)->collectors)
        if (each->kind->see)
            each->kind->see(each->state, record);
}

static bool attach(struct sampler *sampler, struct error *error)
{
    struct collection *collection = &sampler->collection;
    struct capture_config *config = &collection->config;
    if (!config->ring_pages && collection->needs.large_rings)
        config->ring_pages = rings_pages_for_bursts(sampler->target.cpus.numbers.count,
                                                    machine_inspect().lockable_bytes);
    if (!attachment_open(&collection->attachment, &sampler->target, &sampler->emitter, config,
                         collection->needs.events, error))
        return false;
    emit_run_facts(&collection->attachment, &config->target);
    collection->attachment.watcher = &sampler->watcher;
    VEC_EACH (each, &sampler->collectors)
        if (each->kind->prepare && !each->kind->prepare(each->state, error))
            return false;
    if (!load_if_needed(sampler, error))
        return false;
    VEC_EACH (each, &sampler->collectors)
        if (each->kind->open && !each->kind->open(each->state, error))
            return false;
    return true;
}

struct sampler *sampler_open(const struct capture_config *config, struct error *error)
{
    struct sampler *sampler = xcalloc(1, sizeof *sampler);
    sampler->collection.config = *config;
    sampler->watcher.see = show_record;
    sampler->early = (struct early_records){.sink.put = keep_early, .codec.in_process = true};
    sampler->emitter.sink = &sampler->early.sink;
    sampler->requests = ring_new(REQUEST_RING_BYTES, error);
    if (sampler->requests && priority_check(config->realtime_priority, error) &&
        plan(sampler, error) && find_target(sampler, error) && attach(sampler, error))
        return sampler;
    sampler_close(sampler, NULL);
    return NULL;
}

bool sampler_ask(struct sampler *sampler, const struct sampler_request *request)
{
    return ring_write_whole(sampler->requests, request, sizeof *request);
}

/* Closes every event, delivering its last records. */
static void detach(struct sampler *sampler)
{
    /* A collector may drain the rings as it closes, so it stays in the list until it is done. */
    for (; sampler->collectors.count > 0; sampler->collectors.count--)
        VEC_LAST(&sampler->collectors).kind->close(VEC_LAST(&sampler->collectors).state);
    VEC_FREE(&sampler->collectors);
    attachment_close(&sampler->collection.attachment);
}

void sampler_close(struct sampler *sampler, struct launch *command)
{
    if (!sampler)
        return;
    struct sink nowhere = {.put = sink_discard};
    sampler_connect(sampler, &nowhere);
    detach(sampler);
    launch_ask_to_end(&sampler->launch);
    if (command)
        *command = sampler->launch;
    else
        launch_close(&sampler->launch);
    target_free(&sampler->target);
    emitter_free(&sampler->emitter);
    ring_free(sampler->requests);
    free(sampler);
}

/* The sampler thread: sleeps, drains the rings, answers requests, and watches for the end. */
struct run {
    struct sampler *sampler;
    struct attachment *attachment;
    VEC(struct pollfd) wakers;
    uint64_t starts_at;
    uint64_t ends_at;
    uint64_t next_drain;
    uint64_t drain_pause;
    uint64_t next_tick;
    uint64_t next_poll;   /* the earliest that a collector asked for */
    uint64_t last_record; /* when the rings last held anything */
    bool shows_refusal;
    bool is_over;
    enum end_cause cause;
};

static void end_run(struct run *run, enum end_cause cause)
{
    if (!run->is_over)
        run->cause = cause;
    run->is_over = true;
}

static void emit_tick(struct sampler *sampler, uint64_t time)
{
    emit_record(&sampler->emitter, &(struct record){RECORD_TICK, .tick = {time}});
}

/* Something new is being collected, and should show at once. */
static void expect_news(struct run *run, uint64_t until_tick)
{
    uint64_t now = clock_now();
    run->drain_pause = FIRST_DRAIN;
    run->next_drain = now + FIRST_DRAIN;
    run->next_tick = now + until_tick;
    run->last_record = now;
}

static void heed_news(struct run *run)
{
    if (run->sampler->collection.has_news)
        expect_news(run, FIRST_TICK / 2);
    run->sampler->collection.has_news = false;
}

static void start_collecting(struct run *run)
{
    struct sampler *sampler = run->sampler;
    VEC_EACH (each, &sampler->collectors)
        if (each->kind->start)
            each->kind->start(each->state);
    uint64_t now = clock_now();
    emit_tick(sampler, now);
    attachment_start(run->attachment);
    emitter_flush(&sampler->emitter);
    run->starts_at = NEVER;
    if (sampler->collection.config.duration)
        run->ends_at = now + MIN(sampler->collection.config.duration, NEVER - now);
    expect_news(run, FIRST_TICK);
}

static bool release_command(struct sampler *sampler, struct error *error)
{
    if (sampler->is_loaded)
        launch_signal(&sampler->launch, SIGCONT);
    else if (sampler->launch.pid && !launch_release(&sampler->launch, error))
        return false;
    sampler->collection.attachment.awaits_exec = false;
    return true;
}

static bool obey(struct run *run, const struct sampler_request *request, struct error *error)
{
    struct sampler *sampler = run->sampler;
    switch (request->kind) {
    case REQUEST_STOP:
        end_run(run, END_STOPPED);
        return true;
    case REQUEST_SIGNAL_COMMAND:
    case REQUEST_CTRL_C:
        launch_pass_on(&sampler->launch, (int)request->number, request->kind == REQUEST_CTRL_C);
        return true;
    case REQUEST_KILL_COMMAND:
        launch_kill(&sampler->launch);
        return true;
    default:
        VEC_EACH (each, &sampler->collectors)
            if (each->kind->request && !each->kind->request(each->state, request, error))
                return false;
        return true;
    }
}

static void answer_requests(struct run *run)
{
    struct sampler *sampler = run->sampler;
    struct sampler_request request;
    while (ring_read(sampler->requests, &request, sizeof request) == sizeof request) {
        request.text[sizeof request.text - 1] = '\0';
        struct error error = {0};
        bool was_refused = !obey(run, &request, &error);
        if (was_refused || run->shows_refusal)
            emit_notice(&sampler->emitter, NOTICE_WARNING, TOPIC_REQUEST, "%s",
                        was_refused ? error.text : "");
        run->shows_refusal = was_refused;
    }
    heed_news(run);
    emitter_flush(&sampler->emitter);
}

static void check_for_end(struct run *run)
{
    struct sampler *sampler = run->sampler;
    if (sampler->launch.pid && launch_is_over(&sampler->launch))
        end_run(run, END_COMMAND_EXITED);
    else if (sampler->target.kind != TARGET_COMMAND && target_is_gone(&sampler->target))
        end_run(run, END_TARGET_GONE);
}

static void report(struct sampler *sampler)
{
    sampler->collection.time = clock_now();
    for (size_t i = sampler->collectors.count; i-- > 0;) {
        const struct active_collector *each = &sampler->collectors.items[i];
        if (each->kind->tick)
            each->kind->tick(each->state);
    }
    emit_tick(sampler, sampler->collection.time);
}

static void tick(struct run *run, uint64_t now)
{
    struct sampler *sampler = run->sampler;
    run->next_tick = now + (now - run->last_record > IDLE_AFTER ? IDLE_TICK : USUAL_TICK);
    check_for_end(run);
    if (run->attachment->is_started && !run->is_over)
        report(sampler);
    attachment_maintain(run->attachment);
}

static void collect(struct run *run)
{
    struct sampler *sampler = run->sampler;
    size_t records = attachment_drain(run->attachment);
    uint64_t now = run->attachment->horizon;
    if (records > 0)
        run->last_record = now;
    bool is_due = now >= MIN(run->next_drain, run->next_tick);
    if (now >= run->next_tick)
        tick(run, now);
    run->next_poll = NEVER;
    VEC_EACH (each, &sampler->collectors) {
        uint64_t deadline = each->kind->poll ? each->kind->poll(each->state) : NEVER;
        run->next_poll = MIN(run->next_poll, deadline);
    }
    heed_news(run);
    /* A ring that is filling wakes us far more often than the consumer should be woken. */
    if (!is_due)
        return;
    emitter_flush(&sampler->emitter);
    run->drain_pause = MIN(2 * run->drain_pause, USUAL_DRAIN);
    run->next_drain = now - run->last_record > USUAL_TICK ? NEVER : now + run->drain_pause;
}

static void wait_for_wakers(struct run *run, uint64_t pause)
{
    struct timespec timeout = {(time_t)(pause / SECOND), (long)(pause % SECOND)};
    if (ppoll(run->wakers.items, run->wakers.count, &timeout, NULL) >= 0 || errno == EINTR)
        return;
    /* It refuses more wakers than the limit on open files, which may be lowered as we run. */
    nanosleep(&(struct timespec){.tv_nsec = (long)MIN(pause, FIRST_DRAIN)}, NULL);
    VEC_EACH (waker, &run->wakers)
        waker->revents = POLLIN;
}

static void add_waker(struct run *run, int descriptor)
{
    VEC_PUSH(&run->wakers, (struct pollfd){.fd = descriptor, .events = POLLIN});
}

static void sleep_until_needed(struct run *run)
{
    struct sampler *sampler = run->sampler;
    uint64_t deadline =
        MIN(MIN(run->starts_at, run->ends_at), MIN(run->next_drain, run->next_tick));
    deadline = MIN(deadline, run->next_poll);
    if (attachment_is_settling(run->attachment))
        deadline = MIN(deadline, clock_now() + FIRST_DRAIN);
    run->wakers.items[WAKER_TARGET].fd = sampler->target.exit_descriptor;
    struct pollfd *waker = &run->wakers.items[WAKER_COLLECTORS];
    VEC_EACH (each, &sampler->collectors)
        waker++->fd = each->kind->waker ? each->kind->waker(each->state) : -1;
    run->wakers.count = WAKER_COLLECTORS + sampler->collectors.count;
    VEC_EACH (ring, &run->attachment->rings.each)
        if (!run->attachment->wakes_at_samples)
            add_waker(run, ring->descriptor);
    wait_for_wakers(run, saturating_rise(clock_now(), deadline));
}

static void loop(struct run *run)
{
    struct sampler *sampler = run->sampler;
    add_waker(run, ring_data_descriptor(sampler->requests));
    add_waker(run, sampler->launch.pid ? sampler->launch.exit_descriptor : -1);
    while (run->wakers.count < WAKER_COLLECTORS + sampler->collectors.count)
        add_waker(run, -1);
    check_for_end(run);
    while (!run->is_over && !sampler->emitter.refused) {
        sleep_until_needed(run);
        collect(run);
        const struct pollfd *wakers = run->wakers.items;
        if (wakers[WAKER_COMMAND].revents || wakers[WAKER_TARGET].revents)
            check_for_end(run);
        if (wakers[WAKER_REQUESTS].revents)
            answer_requests(run);
        if (clock_now() >= run->starts_at)
            start_collecting(run);
        if (clock_now() >= run->ends_at)
            end_run(run, END_STOPPED);
    }
    VEC_FREE(&run->wakers);
}

/* As in `-p PID -- sleep 20`, where the user has chosen the length of the run. */
static bool was_timed_by_sleep(const struct sampler *sampler)
{
    return sampler->target.kind != TARGET_COMMAND && sampler->launch.status == 0 &&
           text_equal(text_base_name(sampler->collection.config.target.command[0]), "sleep");
}

static void finish(struct run *run)
{
    struct sampler *sampler = run->sampler;
    VEC_EACH (each, &sampler->collectors)
        if (each->kind->stop)
            each->kind->stop(each->state);
    attachment_drain(run->attachment);
    struct end_record end = {.time = clock_now(), .cause = run->cause};
    if (run->attachment->is_started)
        report(sampler);
    /* The kernel takes tens of milliseconds to close a tracepoint; names can be found meanwhile. */
    emitter_flush(&sampler->emitter);
    detach(sampler);
    if (run->cause == END_COMMAND_EXITED) {
        launch_reap(&sampler->launch);
        end.status = (uint32_t)sampler->launch.status;
        if (was_timed_by_sleep(sampler))
            end.cause = END_STOPPED;
    }
    emit_record(&sampler->emitter, &(struct record){RECORD_END, .end = end});
    emitter_flush(&sampler->emitter);
}

bool sampler_run(struct sampler *sampler, struct sink *sink, struct error *error)
{
    const struct capture_config *config = &sampler->collection.config;
    sampler_connect(sampler, sink);
    if (!priority_take(config->realtime_priority, error))
        return false;
    uint64_t now = clock_now();
    struct run run = {.sampler = sampler,
                      .attachment = &sampler->collection.attachment,
                      .starts_at = now + MIN(config->delay, NEVER - now),
                      .ends_at = NEVER,
                      .next_drain = NEVER,
                      .drain_pause = USUAL_DRAIN,
                      .next_tick = now + USUAL_TICK};
    if (config->delay == 0)
        start_collecting(&run);
    else
        emitter_flush(&sampler->emitter);
    if (!release_command(sampler, error))
        return false;
    loop(&run);
    finish(&run);
    return true;
}
