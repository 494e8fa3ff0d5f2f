/* What one instruction of x86-64 or aarch64 does to the flow of control, and to a probe on it. */
#ifndef STACKTOP_BINARY_CODE_FLOW_STEP_H
#define STACKTOP_BINARY_CODE_FLOW_STEP_H

#include "base/cursor.h"

enum step_kind {
    STEP_UNKNOWN,
    STEP_ONWARD,
    STEP_PADDING, /* goes onward too */
    STEP_PUSH,    /* as does this */
    STEP_CALL,
    STEP_JUMP,
    STEP_BRANCH, /* a conditional jump */
    STEP_COMPUTED_JUMP,
    STEP_RETURN,
    STEP_TRAP, /* nothing runs after it */
};

enum step_probing {
    PROBING_WORKS,
    PROBING_NEXT, /* not here, but the next instruction has the same stack pointer */
    PROBING_FAILS,
};

struct flow_step {
    uint64_t address;
    uint64_t target; /* of a direct call, jump or branch */
    uint64_t data;   /* an address that it reads or computes, or 0 */
    uint32_t size;
    enum step_kind kind;
    enum step_probing probing;
    uint32_t untaken_when; /* a bit for each flow_flags_state(); 0 if flags do not decide */
    /* Sets of registers, by number. A switch adds an offset to a base and jumps to the sum. */
    uint32_t sums;
    uint32_t overwrites; /* at least with a copy or a load */
    uint32_t jumps_to;
};

/* Describes the instruction at `address`, which `code` starts with. */
struct flow_step flow_step_read(uint16_t machine, struct cursor code, uint64_t address);

/* The flags that branches test, out of RFLAGS or PSTATE, as a number below 32. */
unsigned flow_flags_state(uint16_t machine, uint64_t flags);

#endif
