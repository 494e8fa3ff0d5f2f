/*
 * Exact counts of function calls and system calls. They go into the stream as
 * RECORD_CALLS, RECORD_CALL, and samples of the events that RECORD_CALLS names as its callers.
 */
#include "collect/collector.h"

#include "base/text.h"
#include "base/units.h"
#include "binary/elf/short_name.h"
#include "collect/calls/function_lookup.h"
#include "collect/calls/syscall_probe.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    MOST_PROBES = 128,
    EVENTS_PER_PROBE = 3, /* entries, exits and stacks */
    /* A probed call costs about 10 microseconds, so this rate takes a tenth of a CPU. */
    DEFAULT_CALLS_PER_SECOND = 10000,
};

struct tracer {
    struct attachment *attachment;
    const struct capture_config *config;
    struct probe_passage passage;
    struct tracefs tracefs;
    struct call_log log;
    VEC(struct probe *) probes;
    struct return_sites sites;
    struct syscall_probe *system_calls;
    bool told_of_loss;
};

static uint64_t calls_per_second(const struct tracer *tracer)
{
    return tracer->config->probe_limit ? tracer->config->probe_limit : DEFAULT_CALLS_PER_SECOND;
}

static void forget_thread(struct tracer *tracer, uint32_t tid, bool lives)
{
    VEC_EACH (probe, &tracer->probes)
        callers_forget_thread(&(*probe)->callers, tid, lives);
    if (tracer->system_calls)
        callers_forget_thread(&tracer->system_calls->callers, tid, lives);
    open_calls_forget_thread(&tracer->log.open, tid);
}

static void calls_see(void *state, const struct perf_record *record)
{
    struct tracer *tracer = state;
    if (record->type == PERF_RECORD_EXIT) {
        forget_thread(tracer, record->tid, false);
    } else if (perf_record_is_exec(record)) {
        forget_thread(tracer, record->tid, true);
    } else if (record->type == PERF_RECORD_LOST) {
        /* An exit after the gap may belong to another call than the entry before it. */
        call_log_distrust(&tracer->log, true);
    }
}

static struct return_point find_passage(struct probe_passage *passage, uint32_t tid)
{
    const struct tracer *tracer = CONTAINER_OF(passage, struct tracer, passage);
    const struct thread *task = tasks_known_thread(ingest_tasks(tracer->log.ingest), tid);
    const struct calling_thread *thread =
        task ? task_state(&task->states, &tracer->log.slot) : NULL;
    return thread ? (struct return_point){thread->probed_return_address, thread->probed_frame}
                  : (struct return_point){0};
}

static void see_visit(struct return_sites *sites, const struct site_visit *visit)
{
    struct tracer *tracer = CONTAINER_OF(sites, struct tracer, sites);
    VEC_EACH (probe, &tracer->probes)
        probe_see_visit(*probe, visit);
}

static bool start_probe(struct tracer *tracer, const struct probe_plan *plan, struct error *error)
{
    struct probe *probe = probe_open(plan, error);
    if (!probe)
        return false;
    /* This first record says since when it counts; no time means from the start. */
    probe_send(probe, tracer->attachment->is_started ? clock_now() : 0);
    VEC_PUSH(&tracer->probes, probe);
    return true;
}

/* The function's name in "kernel:NAME" or "[kernel]:NAME", else NULL. */
static const char *kernel_function(const char *text)
{
    struct image_query query = image_query_parse(text);
    return text_list_has("kernel,[kernel]", query.module) ? query.name : NULL;
}

static bool probe_kernel(struct tracer *tracer, const char *text, struct error *error)
{
    struct probe_plan plan = {.attachment = tracer->attachment,
                              .log = &tracer->log,
                              .tracefs = &tracer->tracefs,
                              .request = text,
                              .name = kernel_function(text),
                              .times_calls = true,
                              .calls_per_second = (double)calls_per_second(tracer),
                              .sharers = tracer->probes.count + 1};
    return tracefs_open(&tracer->tracefs, error) && start_probe(tracer, &plan, error);
}

static bool is_probed(const struct tracer *tracer, const struct image_symbol *function)
{
    VEC_EACH (probe, &tracer->probes)
        if ((*probe)->address == function->symbol.address &&
            (*probe)->inode == function->image->inode &&
            (*probe)->device == function->image->device)
            return true;
    return false;
}

static bool may_define_uprobes(struct tracer *tracer)
{
    struct error ignored = {0};
    return tracefs_open(&tracer->tracefs, &ignored) &&
           faccessat(tracer->tracefs.root, "uprobe_events", W_OK, AT_EACCESS) == 0;
}

/* `plan` lacks only the name, the points, and whether to time the calls. */
static bool probe_function(struct tracer *tracer, struct probe_plan plan, struct error *error)
{
    struct buffer name = {0};
    symbol_table_add_name(module_symbols(plan.function->image->module), &plan.function->symbol,
                          &name);
    plan.name = buffer_text(&name);
    struct function_exits points = {0};
    struct error why_not = {0};
    plan.points = &points;
    plan.times_calls = function_exits_find(module_exits(plan.function->image->module),
                                           &plan.function->symbol, &points, &why_not) &&
                       plan.tracefs;
    bool started = plan.times_calls && start_probe(tracer, &plan, &why_not);
    if (!started) {
        if (plan.times_calls && machine_predates(5, 4))
            FAIL(&why_not, "probes on its exits need Linux 5.4");
        plan.times_calls = false;
        started = start_probe(tracer, &plan, error);
    }
    VEC_FREE(&points.each);
    if (started && plan.tracefs && !plan.times_calls)
        emit_notice(tracer->log.emitter, NOTICE_WARNING, plan.name,
                    "%s is counted but not timed: %s", short_name_brief(plan.name).text,
                    why_not.text);
    else if (started && !plan.tracefs)
        emit_notice(tracer->log.emitter, NOTICE_WARNING, "breakpoints",
                    "calls are counted by hardware breakpoints, which cannot time them; latencies "
                    "need uprobes, so run with sudo");
    buffer_free(&name);
    return started;
}

/* The symbol of an indirect function is its resolver, which runs only once. */
static bool follow_choice(struct tracer *tracer, struct image_symbol *function)
{
    const char *name = function->symbol.name;
    bool is_known = image_symbol_follow_choice(function);
    emit_notice(tracer->log.emitter, NOTICE_WARNING, name,
                "%s is an indirect function, and %s; %s@plt counts the program's own calls of it",
                name,
                is_known ? "other names may share the code that is probed for it"
                         : "is not probed since its code could not be found",
                name);
    return is_known;
}

static void warn_of_wrapper(struct tracer *tracer, const struct function_lookup *lookup,
                            size_t index)
{
    emit_notice(tracer->log.emitter, NOTICE_WARNING, "wrapper",
                "%s is probed in %s, and may be missed in the programs that %s runs; %s",
                lookup->requests.items[index],
                text_base_name(lookup->functions.items[index].image->path), lookup->wrapper,
                function_lookup_cure(lookup));
}

static void foresee_sites(struct tracer *tracer, const struct target_image *image,
                          size_t first_probe)
{
    address_list functions = {0};
    for (size_t i = first_probe; i < tracer->probes.count; i++) {
        const struct probe *probe = tracer->probes.items[i];
        if (probe->sites && probe->device == image->device && probe->inode == image->inode)
            VEC_PUSH(&functions, probe->address);
    }
    if (functions.count > 0)
        return_sites_foresee(&tracer->sites, image->module, &functions);
    VEC_FREE(&functions);
}

static bool probe_functions(struct tracer *tracer, struct function_lookup *lookup,
                            struct error *error)
{
    struct probe_plan plan = {.attachment = tracer->attachment,
                              .log = &tracer->log,
                              .tracefs = lookup->reaches_later ? &tracer->tracefs : NULL,
                              .sites = &tracer->sites,
                              .calls_per_second = (double)calls_per_second(tracer),
                              .sharers = tracer->probes.count + lookup->functions.count};
    if (plan.sharers > MOST_PROBES)
        return FAIL(error, "%zu functions match, and %d can be probed; use a narrower pattern",
                    plan.sharers, MOST_PROBES);
    size_t first_probe = tracer->probes.count;
    for (size_t i = 0; i < lookup->functions.count; i++) {
        struct image_symbol *function = &lookup->functions.items[i];
        if (function->symbol.kind == SYMBOL_INDIRECT && !follow_choice(tracer, function))
            continue;
        if (function_lookup_is_doubtful(lookup, i))
            warn_of_wrapper(tracer, lookup, i);
        plan.function = function;
        plan.request = lookup->requests.items[i];
        if (!is_probed(tracer, plan.function) && !probe_function(tracer, plan, error))
            return false;
    }
    VEC_EACH (image, &lookup->images.each)
        foresee_sites(tracer, *image, first_probe);
    return true;
}

static bool probe_all(struct tracer *tracer, struct word_list texts, struct error *error)
{
    struct target *target = tracer->attachment->target;
    struct function_lookup lookup = {
        .target = target,
        .command = target->kind == TARGET_COMMAND ? tracer->config->target.command : NULL,
        .reaches_later = texts.count > 0 && may_define_uprobes(tracer)};
    bool done = true;
    for (size_t i = 0; i < texts.count && done; i++)
        done = kernel_function(texts.items[i])
                   ? probe_kernel(tracer, texts.items[i], error)
                   : function_lookup_add(&lookup, texts.items[i], error);
    done = done && (lookup.functions.count == 0 || probe_functions(tracer, &lookup, error));
    function_lookup_free(&lookup);
    return done;
}

/* Closing drains the rings, so the probe stays in the list until it is closed. */
static void remove_probe(struct tracer *tracer, size_t index, uint64_t stopped_at)
{
    struct probe *probe = tracer->probes.items[index];
    probe_check_loss(probe);
    event_set_close(probe->set);
    probe->set = NULL;
    /* The other probes ask again for the sites that they need. */
    if (probe->sites)
        return_sites_clear(probe->sites);
    tracer->probes.items[index] = tracer->probes.items[--tracer->probes.count];
    probe_close(probe, stopped_at);
}

/* Returns whether there were any. */
static bool remove_requested(struct tracer *tracer, const char *text)
{
    size_t before = tracer->probes.count;
    for (size_t i = before; i-- > 0;)
        if (text_equal(tracer->probes.items[i]->request, text))
            remove_probe(tracer, i, clock_now());
    return tracer->probes.count < before;
}

/* Probes the functions that `text` matches, or removes the probes that the same text put there. */
static bool toggle_probe(struct tracer *tracer, const char *text, struct error *error)
{
    size_t before = tracer->probes.count;
    if (remove_requested(tracer, text))
        return true;
    if (probe_all(tracer, (struct word_list){&text, 1}, error))
        return tracer->probes.count > before ||
               FAIL(error, "%s got no new probe; it may have one already", text);
    remove_requested(tracer, text);
    return false;
}

static bool toggle_system_calls(struct tracer *tracer, struct error *error)
{
    if (!tracer->system_calls) {
        tracer->system_calls =
            syscall_probe_open(tracer->attachment, &tracer->log, &tracer->tracefs, error);
        return tracer->system_calls &&
               syscall_probe_choose(tracer->system_calls, tracer->config->system_call_names, error);
    }
    syscall_probe_check_loss(tracer->system_calls);
    syscall_probe_close(tracer->system_calls, clock_now());
    tracer->system_calls = NULL;
    return true;
}

static void remove_fast_probes(struct tracer *tracer)
{
    for (size_t i = tracer->probes.count; i-- > 0;) {
        struct probe *probe = tracer->probes.items[i];
        if (!probe->is_too_fast)
            continue;
        probe->tally.flags |= CALLS_ARE_LOWER_BOUND;
        emit_notice(tracer->log.emitter, NOTICE_WARNING, probe->tally.name,
                    "the probe on %s fired too fast (over %s calls a second) and switched itself "
                    "off, so its count is a lower bound; probe a caller, or raise --probe-limit",
                    short_name_brief(probe->tally.name).text,
                    units_count(calls_per_second(tracer)).text);
        remove_probe(tracer, i, clock_now());
    }
}

static void report(struct tracer *tracer, uint64_t now)
{
    bool lost = false;
    VEC_EACH (probe, &tracer->probes) {
        lost |= probe_check_loss(*probe);
        probe_send(*probe, now);
    }
    if (tracer->system_calls) {
        lost |= syscall_probe_check_loss(tracer->system_calls);
        syscall_probe_send(tracer->system_calls, now);
    }
    if (lost && !tracer->told_of_loss)
        emit_notice(tracer->log.emitter, NOTICE_WARNING, "lost calls",
                    "the kernel's rings overflowed, so some counts are lower bounds; enlarge the "
                    "rings with -m PAGES, or trace less");
    tracer->told_of_loss |= lost;
}

static void *calls_plan(struct collection *collection, __attribute__((unused)) struct error *error)
{
    const struct capture_config *config = &collection->config;
    collection->needs.events += EVENTS_PER_PROBE * (config->functions.count + config->system_calls);
    collection->needs.large_rings |= config->trace_only;
    collection->needs.symbols |= config->functions.count > 0;
    struct tracer *tracer = xmalloc(sizeof *tracer);
    *tracer = (struct tracer){
        .attachment = &collection->attachment, .config = config, .passage = {find_passage}};
    return tracer;
}

static bool calls_prepare(void *state, struct error *error)
{
    struct tracer *tracer = state;
    tracer->log = call_log_make(tracer->attachment->ingest, tracer->attachment->emitter);
    tracer->sites =
        (struct return_sites){tracer->attachment, &tracer->log, &tracer->tracefs, see_visit};
    tracer->log.time_filter = tracer->config->time_filter;
    ingest_set_probe_passage(tracer->log.ingest, &tracer->passage);
    return !tracer->config->system_calls || toggle_system_calls(tracer, error);
}

static bool calls_open(void *state, struct error *error)
{
    struct tracer *tracer = state;
    return probe_all(tracer, tracer->config->functions, error);
}

static void calls_tick(void *state)
{
    struct tracer *tracer = state;
    uint64_t now = tracer->attachment->horizon;
    remove_fast_probes(tracer);
    return_sites_update(&tracer->sites);
    report(tracer, now);
}

static bool calls_request(void *state, const struct sampler_request *request, struct error *error)
{
    if (request->kind == REQUEST_PROBE)
        return toggle_probe(state, request->text, error);
    return request->kind != REQUEST_SYSTEM_CALLS || toggle_system_calls(state, error);
}

static void remove_all(struct tracer *tracer)
{
    /* All counts end together, since the kernel takes its time to remove each probe. */
    VEC_EACH (probe, &tracer->probes)
        event_set_disable((*probe)->set);
    return_sites_disable(&tracer->sites);
    if (tracer->system_calls)
        event_set_disable(tracer->system_calls->set);
    uint64_t stopped_at = clock_now();
    attachment_drain(tracer->attachment);
    report(tracer, stopped_at);
    while (tracer->probes.count > 0)
        remove_probe(tracer, tracer->probes.count - 1, stopped_at);
    syscall_probe_close(tracer->system_calls, stopped_at);
}

static void calls_close(void *state)
{
    struct tracer *tracer = state;
    if (tracer->log.ingest) { /* it was prepared */
        remove_all(tracer);
        ingest_set_probe_passage(tracer->log.ingest, NULL);
        call_log_free(&tracer->log);
    }
    VEC_FREE(&tracer->probes);
    tracefs_close(&tracer->tracefs);
    free(tracer);
}

const struct collector calls_collector = {.plan = calls_plan,
                                          .prepare = calls_prepare,
                                          .open = calls_open,
                                          .see = calls_see,
                                          .tick = calls_tick,
                                          .request = calls_request,
                                          .close = calls_close};
