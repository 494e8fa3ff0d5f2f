/* The live source: samples a target through perf events and turns that into records. */
#ifndef STACKTOP_SAMPLER_SAMPLER_H
#define STACKTOP_SAMPLER_SAMPLER_H

#include "base/error.h"
#include "perf/config.h"
#include "stream/record.h"

struct launch;
struct sampler;

enum sampler_request_kind {
    REQUEST_STOP,           /* send what is left and RECORD_END, then return */
    REQUEST_FREQUENCY,      /* `number` hertz */
    REQUEST_WAITS,          /* `number` 1 starts collecting waits, 0 stops */
    REQUEST_PROBE,          /* toggle a probe on `text`, as in capture_config.functions */
    REQUEST_SYSTEM_CALLS,   /* start counting them, or stop */
    REQUEST_SIGNAL_COMMAND, /* pass the signal `number` on to the launched command */
    REQUEST_CTRL_C,         /* ... or SIGINT, which it may have from the terminal */
    REQUEST_KILL_COMMAND,
};

/* The outcome of a request comes back in the stream; a refusal is a notice on this topic. */
#define TOPIC_REQUEST "request"

struct sampler_request {
    enum sampler_request_kind kind;
    uint32_t number;
    char text[1024];
};

/*
 * Attaches to the target, or forks the command and holds it before its exec. Call it before other
 * threads exist. Every refusal comes from here, as NULL with the cause and the cure.
 */
struct sampler *sampler_open(const struct capture_config *config, struct error *error);

/*
 * The body of the sampler thread: lets the command go, and produces records until the target
 * ends, the duration is over, it is asked to stop or the sink refuses. It flushes the sink at
 * least four times a second while there is data, and sooner at the start.
 */
bool sampler_run(struct sampler *sampler, struct sink *sink, struct error *error);

/* For one other thread: queues a request. False if too many are waiting. */
bool sampler_ask(struct sampler *sampler, const struct sampler_request *request);

/*
 * Detaches and releases everything. A launched command that still runs is asked to end; an attached
 * target never is. The launch moves to `*command`, or is closed if that is NULL. Accepts NULL.
 */
void sampler_close(struct sampler *sampler, struct launch *command);

#endif
