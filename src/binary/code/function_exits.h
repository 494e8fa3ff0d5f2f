/*
 * Where to probe a function so that its calls can be timed without touching a return address.
 * Every address is certainly the start of an instruction, and at each of them the stack pointer
 * is the one that the function was called with.
 */
#ifndef STACKTOP_BINARY_CODE_FUNCTION_EXITS_H
#define STACKTOP_BINARY_CODE_FUNCTION_EXITS_H

#include "base/error.h"
#include "binary/elf/symbol_table.h"

enum exit_kind {
    EXIT_RETURN,
    EXIT_TAIL_JUMP, /* to another function, which returns in this one's place */
    EXIT_RESTART,   /* a jump back to `entry`: the call goes on, and the next hit is no new one */
};

struct function_exit {
    uint64_t address; /* ELF */
    enum exit_kind kind;
    uint32_t untaken_when; /* 0 unless the jump is conditional; for function_exit_is_taken() */
};

struct function_exits {
    uint64_t entry;                 /* ELF; an exit may have the same address */
    VEC(struct function_exit) each; /* by address */
};

struct exit_finder;

/* A finder for one file and its symbols, which must outlive it. It keeps what functions share. */
struct exit_finder *exit_finder_new(const struct elf_file *file, const struct symbol_table *table);

/* Releases a finder. Accepts NULL. */
void exit_finder_free(struct exit_finder *finder);

/*
 * Fills `out`; VEC_FREE its `each`. False, with the reason and no exits, if they cannot all be
 * found for sure or there are none. `entry` is set even then, so that calls can be counted.
 */
bool function_exits_find(struct exit_finder *finder, const struct symbol *function,
                         struct function_exits *out, struct error *why_not);

/* Where to probe a call in its caller. The stack pointer is the same at both ELF addresses. */
struct call_points {
    uint64_t address;
    uint64_t after; /* the first instruction after it that the kernel can probe */
    bool is_shared; /* jumps lead to `after` too */
};

/* Finds the call that returns to an ELF address. False unless it is certain and can be probed. */
bool function_call_find(struct exit_finder *finder, uint64_t return_address,
                        struct call_points *out);

/* Whether a hit of an exit leads out, given RFLAGS on x86-64 or PSTATE on aarch64. */
bool function_exit_is_taken(const struct function_exit *exit, uint16_t machine, uint64_t flags);

#endif
