/* The facts about a run that head its stream. */
#ifndef STACKTOP_SAMPLER_RUN_FACTS_H
#define STACKTOP_SAMPLER_RUN_FACTS_H

#include "perf/attachment.h"

/* Emits the META_ records on the target, the machine and the way of sampling, and their caveat. */
void emit_run_facts(const struct attachment *attachment, const struct target_spec *spec);

#endif
