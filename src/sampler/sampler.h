/* The live source: samples a target through perf events and turns that into records. */
#ifndef STACKTOP_SAMPLER_SAMPLER_H
#define STACKTOP_SAMPLER_SAMPLER_H

#include "base/error.h"
#include "perf/config.h"
#include "stream/record.h"

struct launch;
struct sampler;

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
