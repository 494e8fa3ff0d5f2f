/* Follows the allocations of a running process, by probes on its allocator. */
#ifndef STACKTOP_COLLECT_HEAP_PROBES_H
#define STACKTOP_COLLECT_HEAP_PROBES_H

#include "collect/heap/ledger.h"
#include "perf/attachment.h"

enum {
    HEAP_PROBE_EVENTS = 3
};

struct heap_probes;

/* Defines and enables them. NULL on failure. */
struct heap_probes *heap_probes_open(struct attachment *attachment, struct ledger *ledger,
                                     bool wants_every_allocation, struct error *error);

/* Says what they cost the target, and ends them if that is too much. Call it at each tick. */
void heap_probes_review(struct heap_probes *probes);

/* Removes them. Accepts NULL. */
void heap_probes_close(struct heap_probes *probes);

#endif
