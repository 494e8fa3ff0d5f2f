/* Java frames, from the memory of a HotSpot VM that was started with no flags. */
#ifndef STACKTOP_RUNTIME_HOTSPOT_HOTSPOT_H
#define STACKTOP_RUNTIME_HOTSPOT_HOTSPOT_H

#include "runtime/hotspot/vm.h"

extern const struct runtime hotspot_runtime;

/* The runtime's state for a VM whose exports are at these addresses. */
NEVER_NULL void *hotspot_open(const struct runtime_host *host,
                              const uint64_t exports[EXPORT_COUNT]);

#endif
