/* How the BPF program knows a process: by where exec put its code and stack, as /proc shows too. */
#ifndef STACKTOP_COLLECT_SCRIPTS_PROGRAM_KEY_H
#define STACKTOP_COLLECT_SCRIPTS_PROGRAM_KEY_H

#include <linux/types.h>

/* Unlike a pid, it is the same in every namespace, passes to a forked child, and ends at exec. */
struct program_key {
    __u64 start_code;
    __u64 end_code;
    __u64 start_stack;
};

#endif
