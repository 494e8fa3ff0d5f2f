/* From registers and a copy of the stack, or from the kernel's callchain, to the callers. */
#ifndef STACKTOP_UNWIND_WALK_H
#define STACKTOP_UNWIND_WALK_H

#include "process/loaded_file.h"

struct stack_copy {
    uint64_t base; /* the address of the first byte */
    struct cursor bytes;
    uint8_t word_size;
    uint64_t missed; /* the address of the last read that failed */
};

/* Reads the word at an address. False if it was not copied. */
static inline bool stack_read(struct stack_copy *stack, uint64_t address, uint64_t *value)
{
    struct cursor cursor = stack->bytes;
    cursor_take(&cursor, address - stack->base);
    *value = cursor_word(&cursor, stack->word_size);
    if (cursor.failed)
        stack->missed = address;
    return !cursor.failed;
}

/* Why a walk ended; for one step, WALK_GOES_ON is success. */
enum walk_end {
    WALK_GOES_ON,
    WALK_COMPLETE,          /* at an undefined return address, or a thread's or runtime's entry */
    WALK_OUT_OF_STACK,      /* the next frame is not in the copy */
    WALK_OUT_OF_CHAIN,      /* the kernel's callchain ended before an entry */
    WALK_UNMAPPED,          /* an address lies in no code */
    WALK_BAD_FRAME_POINTER, /* there is no rule, and the frame pointer fails its checks */
    WALK_UNKNOWN_REGISTER,  /* a rule needs a register that was not sampled or saved */
    WALK_BAD_RULE,          /* neither we nor libunwind can follow a rule */
    WALK_NO_PROGRESS,       /* a step did not lead up the stack */
};

struct walked_frame {
    uint64_t address;                 /* at run time; a caller's lies inside its call instruction */
    const struct code_region *region; /* NULL if unmapped */
    /* As they are while this frame runs. 0 where unknown, as all along a callchain. */
    uint64_t sp;
    uint64_t fp;
};

/* Where a call returns to, and the stack pointer there. */
struct return_point {
    uint64_t pc;
    uint64_t cfa;
};

/*
 * The kernel runs a probed instruction in a page of its own, which has no unwind rules. Probes are
 * at the edges of calls, so whoever placed them knows the caller of a thread in that page.
 */
struct probe_passage {
    /* That of the call whose probe a thread hit last, or zeros. */
    struct return_point (*find)(struct probe_passage *passage, uint32_t tid);
};

/* A frame without an unwind rule, as a language runtime sees it. */
struct frame_step {
    struct walked_frame frame;
    size_t index;         /* among the walk's frames */
    bool was_interrupted; /* pc is the next instruction to run, and not a return address */
    struct stack_copy *stack;
    struct registers *registers; /* the frame's; a step makes them its caller's */
};

/* Knows the frames of generated code. Embed it and use CONTAINER_OF. */
struct frame_stepper {
    /*
     * WALK_GOES_ON after setting pc, sp and any frame pointer, and forgetting the other registers.
     * WALK_BAD_RULE, with the registers untouched, leaves the frame to the usual methods. Anything
     * else ends the walk. A walk may start over from its leaf.
     */
    enum walk_end (*step)(struct frame_stepper *stepper, struct frame_step *step);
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
    struct frame_stepper *stepper; /* or NULL */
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
