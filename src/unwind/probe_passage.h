/*
 * The kernel runs a probed instruction in a page of its own, which has no unwind rules. Probes are
 * at the edges of calls, so whoever placed them knows the caller of a thread in that page.
 */
#ifndef STACKTOP_UNWIND_PROBE_PASSAGE_H
#define STACKTOP_UNWIND_PROBE_PASSAGE_H

#include <stdint.h>

/* Where a call returns to, and the stack pointer there. */
struct return_point {
    uint64_t pc;
    uint64_t cfa;
};

struct probe_passage {
    /* That of the call whose probe a thread hit last, or zeros. */
    struct return_point (*find)(struct probe_passage *passage, uint32_t tid);
};

#endif
