/* Knows the return addresses that return probes have replaced with the kernel's trampoline. */
#ifndef STACKTOP_UNWIND_RETURN_RESTORER_H
#define STACKTOP_UNWIND_RETURN_RESTORER_H

#include <stdint.h>

/* Where a call returns to, and the stack pointer there. */
struct return_point {
    uint64_t pc;
    uint64_t cfa;
};

struct return_restorer {
    /* The true one of a thread's frame whose caller has this stack pointer, or 0. */
    uint64_t (*find)(struct return_restorer *restorer, uint32_t tid, uint64_t cfa);
    /* That of the call which a thread in the kernel's page for probes begins or ends, or zeros. */
    struct return_point (*find_passage)(struct return_restorer *restorer, uint32_t tid,
                                        uint64_t sp);
};

#endif
