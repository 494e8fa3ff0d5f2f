/* Knows the return addresses that return probes have replaced with the kernel's trampoline. */
#ifndef STACKTOP_UNWIND_RETURN_RESTORER_H
#define STACKTOP_UNWIND_RETURN_RESTORER_H

#include <stdint.h>

struct return_restorer {
    /* The true one of a thread's frame whose caller has this stack pointer, or 0. */
    uint64_t (*find)(struct return_restorer *restorer, uint32_t tid, uint64_t cfa);
};

#endif
