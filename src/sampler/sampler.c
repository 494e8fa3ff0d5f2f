/* Setting a sampler up, and taking it down. */
#include "sampler/sampler_parts.h"

#include "os/priority.h"
#include "perf/events/watchpoint.h"
#include "sampler/launch_load.h"
#include "sampler/run_facts.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    REQUEST_RING_BYTES = 64 * 1024,
    FEWEST_DESCRIPTORS = 8,
    EVENTS_FOR_WAITS = 2, /* switches and stacks */
    EVENTS_PER_PROBE = 3, /* entries, exits and stacks */
};

static bool keep_early(struct sink *sink, const struct record *record)
{
    struct early_records *early = CONTAINER_OF(sink, struct early_records, sink);
    codec_encode(&early->codec, record, &early->bytes);
    return true;
}

void sampler_connect(struct sampler *sampler, struct sink *sink)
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
    const struct target_spec *spec = &sampler->config.target;
    /* The command is forked first, so that it keeps the limit that the user set. */
    if (spec->command && spec->command[0] &&
        !launch_hold(&sampler->launch, spec, sampler->config.duration != 0, error))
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
    if (sampler->target.kind != TARGET_COMMAND ||
        (sampler->config.functions.count == 0 && !event_list_has_symbols(&sampler->sampling.specs)))
        return true;
    if (!launch_load(&sampler->launch, error))
        return false;
    sampler->is_loaded = true;
    sampler->attachment.awaits_exec = false;
    return true;
}

static bool attach(struct sampler *sampler, struct error *error)
{
    const struct capture_config *config = &sampler->config;
    struct attachment *attachment = &sampler->attachment;
    size_t planned = sampler->sampling.specs.count +
                     (config->mode != CAPTURE_CPU ? EVENTS_FOR_WAITS : 0) +
                     EVENTS_PER_PROBE * (config->functions.count + config->system_calls);
    if (!config->ring_pages && (config->trace_only || sampling_expects_bursts(&sampler->sampling)))
        sampler->config.ring_pages = rings_pages_for_bursts(sampler->target.cpus.numbers.count,
                                                            machine_inspect().lockable_bytes);
    if (!attachment_open(attachment, &sampler->target, &sampler->emitter, config, planned, error))
        return false;
    emit_run_facts(attachment, &config->target);
    if (attachment->awaits_exec)
        sampler->usage = usage_open(&sampler->target);
    sampler->tracer = tracer_open(attachment, config, error);
    if (!sampler->tracer || !load_if_needed(sampler, error) ||
        !sampling_open(&sampler->sampling, attachment, config, error) ||
        !tracer_probe_configured(sampler->tracer, error))
        return false;
    sampler->waits =
        wait_watch_new(attachment, config->mode, sampling_clock_event(&sampler->sampling));
    if (config->mode != CAPTURE_CPU && !wait_watch_start(sampler->waits, true, error))
        return false;
    /* This comes last where it can, since it does without descriptors. */
    if (!sampler->usage)
        sampler->usage = usage_open(&sampler->target);
    return true;
}

struct sampler *sampler_open(const struct capture_config *config, struct error *error)
{
    struct sampler *sampler = xcalloc(1, sizeof *sampler);
    sampler->config = *config;
    sampler->early = (struct early_records){.sink.put = keep_early, .codec.in_process = true};
    sampler->emitter.sink = &sampler->early.sink;
    sampler->requests = ring_new(REQUEST_RING_BYTES, error);
    if (sampler->requests && priority_check(config->realtime_priority, error) &&
        sampling_plan(&sampler->sampling, config, error) && find_target(sampler, error) &&
        attach(sampler, error))
        return sampler;
    sampler_close(sampler, NULL);
    return NULL;
}

bool sampler_ask(struct sampler *sampler, const struct sampler_request *request)
{
    return ring_write_whole(sampler->requests, request, sizeof *request);
}

void sampler_detach(struct sampler *sampler)
{
    wait_watch_free(sampler->waits);
    sampler->waits = NULL;
    live_counters_close(sampler->counters);
    sampler->counters = NULL;
    tracer_close(sampler->tracer);
    sampler->tracer = NULL;
    sampling_close(&sampler->sampling);
    usage_close(sampler->usage);
    sampler->usage = NULL;
    attachment_close(&sampler->attachment);
}

void sampler_close(struct sampler *sampler, struct launch *command)
{
    if (!sampler)
        return;
    struct sink nowhere = {.put = sink_discard};
    sampler_connect(sampler, &nowhere);
    sampler_detach(sampler);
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
