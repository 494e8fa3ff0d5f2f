/* The names of system calls, as strace spells them. */
#ifndef STACKTOP_COLLECT_CALLS_SYSCALL_NAMES_H
#define STACKTOP_COLLECT_CALLS_SYSCALL_NAMES_H

#include "base/units.h"

enum syscall_abi {
    SYSCALLS_UNKNOWN,
    SYSCALLS_X86_64,
    SYSCALLS_I386,
    SYSCALLS_AARCH64,
};

/* "openat", or "syscall_999" for a number without a name. */
struct short_text syscall_name(enum syscall_abi abi, uint32_t number);

#endif
