/* The sampler thread: sleeps, drains the rings, answers requests, and watches for the end. */
#include "sampler/sampler_parts.h"

#include "base/clock.h"
#include "base/text.h"
#include "os/priority.h"

#include <poll.h>
#include <signal.h>

#define FIRST_DRAIN (8 * MILLISECOND) /* the pause doubles from here, so that rows come at once */
#define USUAL_DRAIN (125 * MILLISECOND)
#define FIRST_TICK (100 * MILLISECOND)
#define USUAL_TICK (250 * MILLISECOND)
#define IDLE_TICK (500 * MILLISECOND)
#define IDLE_AFTER (2 * SECOND)
#define QUIET_ENOUGH (300 * MILLISECOND)

/* A target that uses or wants less than this part of one CPU is mostly waiting, or asleep. */
enum {
    QUIET_FRACTION = 5,
    ASLEEP_FRACTION = 50
};

enum {
    WAKER_REQUESTS,
    WAKER_COMMAND,
    WAKER_TARGET, /* the rings follow */
};

struct run {
    struct sampler *sampler;
    VEC(struct pollfd) wakers;
    uint64_t starts_at;
    uint64_t ends_at;
    uint64_t next_drain;
    uint64_t drain_pause;
    uint64_t next_tick;
    uint64_t next_look;   /* at sleeping threads */
    uint64_t quiet_for;   /* how long the target has mostly waited */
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

static void start_collecting(struct run *run)
{
    struct sampler *sampler = run->sampler;
    if (!sampler->config.trace_only)
        sampler->counters = live_counters_open(&sampler->target, sampler->attachment.awaits_exec);
    usage_read(sampler->usage);
    uint64_t now = clock_now();
    emit_tick(sampler, now);
    attachment_start(&sampler->attachment);
    emitter_flush(&sampler->emitter);
    run->starts_at = NEVER;
    if (sampler->config.duration)
        run->ends_at = now + MIN(sampler->config.duration, NEVER - now);
    expect_news(run, FIRST_TICK);
}

static bool release_command(struct sampler *sampler, struct error *error)
{
    if (sampler->is_loaded)
        launch_signal(&sampler->launch, SIGCONT);
    else if (sampler->launch.pid && !launch_release(&sampler->launch, error))
        return false;
    sampler->attachment.awaits_exec = false;
    return true;
}

static bool set_waits(struct run *run, bool on, struct error *error)
{
    if (!on) {
        if (wait_watch_stop(run->sampler->waits))
            emit_notice(&run->sampler->emitter, NOTICE_WARNING, TOPIC_WAITS,
                        "waits are no longer collected, so wall time lacks them from here on");
        return true;
    }
    bool started = wait_watch_start(run->sampler->waits, true, error);
    expect_news(run, FIRST_TICK / 2);
    return started;
}

static bool obey(struct run *run, const struct sampler_request *request, struct error *error)
{
    struct sampler *sampler = run->sampler;
    switch (request->kind) {
    case REQUEST_STOP:
        end_run(run, END_STOPPED);
        return true;
    case REQUEST_FREQUENCY:
        return sampling_set_frequency(&sampler->sampling, request->number, error);
    case REQUEST_WAITS:
        return set_waits(run, request->number != 0, error);
    case REQUEST_PROBE:
        return tracer_toggle_probe(sampler->tracer, request->text, error);
    case REQUEST_SYSTEM_CALLS:
        return tracer_toggle_system_calls(sampler->tracer, error);
    case REQUEST_SIGNAL_COMMAND:
    case REQUEST_CTRL_C:
        launch_pass_on(&sampler->launch, (int)request->number, request->kind == REQUEST_CTRL_C);
        return true;
    case REQUEST_KILL_COMMAND:
        launch_kill(&sampler->launch);
        return true;
    }
    return true;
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

/* Says how the target has spent the time up to now. */
static struct usage_record report(struct run *run)
{
    struct sampler *sampler = run->sampler;
    struct usage_record usage = usage_read(sampler->usage);
    tracer_tick(sampler->tracer, sampler->attachment.horizon);
    emit_record(&sampler->emitter, &(struct record){RECORD_USAGE, .usage = usage});
    live_counters_report(sampler->counters, &sampler->emitter);
    wait_watch_tick(sampler->waits);
    emit_tick(sampler, usage.time);
    return usage;
}

/* A screen on a target that hardly runs would stay empty, so its waits are collected unasked. */
static void watch_for_quiet(struct run *run, struct usage_record usage)
{
    struct sampler *sampler = run->sampler;
    if (!sampler->config.waits_when_idle || wait_watch_was_started(sampler->waits) ||
        sampler->target.kind == TARGET_CPUS || sampler->target.has_cpu_filter)
        return;
    uint64_t wanted = usage.user + usage.kernel + usage.runnable;
    run->quiet_for = wanted < usage.span / QUIET_FRACTION ? run->quiet_for + usage.span : 0;
    bool was_asleep_at_once = usage.time - sampler->attachment.started < USUAL_TICK &&
                              wanted < usage.span / ASLEEP_FRACTION;
    if (run->quiet_for < QUIET_ENOUGH && !was_asleep_at_once)
        return;
    struct error error;
    if (wait_watch_start(sampler->waits, false, &error))
        expect_news(run, FIRST_TICK / 2);
    else
        emit_notice(&sampler->emitter, NOTICE_WARNING, TOPIC_WAITS, "waits cannot be shown: %s",
                    error.text);
}

static void tick(struct run *run, uint64_t now)
{
    struct sampler *sampler = run->sampler;
    run->next_tick = now + (now - run->last_record > IDLE_AFTER ? IDLE_TICK : USUAL_TICK);
    check_for_end(run);
    if (sampler->attachment.is_started && !run->is_over)
        watch_for_quiet(run, report(run));
    attachment_maintain(&sampler->attachment);
}

static void collect(struct run *run)
{
    struct sampler *sampler = run->sampler;
    size_t records = attachment_drain(&sampler->attachment);
    uint64_t now = sampler->attachment.horizon;
    if (records > 0)
        run->last_record = now;
    bool is_due = now >= MIN(run->next_drain, run->next_tick);
    if (now >= run->next_tick)
        tick(run, now);
    run->next_look = wait_watch_poll(sampler->waits);
    /* A ring that is filling wakes us far more often than the consumer should be woken. */
    if (!is_due)
        return;
    emitter_flush(&sampler->emitter);
    run->drain_pause = MIN(2 * run->drain_pause, USUAL_DRAIN);
    run->next_drain = now - run->last_record > USUAL_TICK ? NEVER : now + run->drain_pause;
}

static void sleep_until_needed(struct run *run)
{
    struct sampler *sampler = run->sampler;
    uint64_t deadline =
        MIN(MIN(run->starts_at, run->ends_at), MIN(run->next_drain, run->next_tick));
    deadline = MIN(deadline, run->next_look);
    if (attachment_is_settling(&sampler->attachment))
        deadline = MIN(deadline, clock_now() + FIRST_DRAIN);
    run->wakers.items[WAKER_TARGET].fd = sampler->target.exit_descriptor;
    uint64_t pause = deadline - MIN(deadline, clock_now());
    struct timespec timeout = {(time_t)(pause / SECOND), (long)(pause % SECOND)};
    ppoll(run->wakers.items, run->wakers.count, &timeout, NULL);
}

static void add_waker(struct run *run, int descriptor)
{
    VEC_PUSH(&run->wakers, (struct pollfd){.fd = descriptor, .events = POLLIN});
}

static void loop(struct run *run)
{
    struct sampler *sampler = run->sampler;
    add_waker(run, ring_data_descriptor(sampler->requests));
    add_waker(run, sampler->launch.pid ? sampler->launch.exit_descriptor : -1);
    add_waker(run, -1);
    VEC_EACH (ring, &sampler->attachment.rings.each)
        add_waker(run, ring->descriptor);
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
           text_equal(text_base_name(sampler->config.target.command[0]), "sleep");
}

static void finish(struct run *run)
{
    struct sampler *sampler = run->sampler;
    sampling_stop(&sampler->sampling);
    wait_watch_stop(sampler->waits);
    attachment_drain(&sampler->attachment);
    struct end_record end = {.time = clock_now(), .cause = run->cause};
    if (sampler->attachment.is_started)
        report(run);
    /* The kernel takes tens of milliseconds to close a tracepoint; names can be found meanwhile. */
    emitter_flush(&sampler->emitter);
    sampler_detach(sampler);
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
    const struct capture_config *config = &sampler->config;
    sampler_connect(sampler, sink);
    if (!priority_take(config->realtime_priority, error))
        return false;
    uint64_t now = clock_now();
    struct run run = {.sampler = sampler,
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
