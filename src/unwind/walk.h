/* From registers and a copy of the stack, or from the kernel's callchain, to the callers. */
#ifndef STACKTOP_UNWIND_WALK_H
#define STACKTOP_UNWIND_WALK_H

#include "unwind/code.h"
#include "unwind/probe_passage.h"

struct walked_frame {
    uint64_t address;                 /* at run time; a caller's lies inside its call instruction */
    const struct code_region *region; /* NULL if unmapped */
};

/* Starts zeroed, and serves walk after walk. */
struct unwinder {
    bool libunwind_only;             /* leave every step that has DWARF rules to libunwind */
    VEC(struct walked_frame) frames; /* of the last walk, leaf first */
    struct probe_passage *passage;   /* or NULL */
    struct libunwind *libunwind;
};

struct walk_input {
    const struct arch *arch;
    struct code_map *code;
    uint32_t tid;
    struct registers registers; /* at least pc and sp */
    struct stack_copy stack;
    /*
     * The user part of the kernel's callchain, if the sample has one. Frames that keep a frame
     * pointer are followed along it where the copy of the stack does not reach.
     */
    struct cursor chain;
};

/* Walks a stack. After WALK_OUT_OF_STACK, `input->stack.missed` is the address that it lacked. */
enum walk_end unwind_stack(struct unwinder *unwinder, struct walk_input *input);

/*
 * Takes the kernel's callchain as the stack, up to the first address that is not code, and judges
 * whether it is complete. The architecture and registers may be unknown; a link register supplies
 * the caller of a leaf.
 */
enum walk_end unwind_chain(struct unwinder *unwinder, const struct walk_input *input);

/* As unwind_chain(), for a leaf and the struct perf_branch_entry items of an LBR call stack. */
enum walk_end unwind_branches(struct unwinder *unwinder, struct code_map *code, uint64_t leaf,
                              struct cursor branches);

/* Releases the memory. */
void unwinder_free(struct unwinder *unwinder);

#endif
