/* The ways to get from one frame to its caller. Each returns WALK_GOES_ON or why not. */
#ifndef STACKTOP_UNWIND_WALK_INTERNAL_H
#define STACKTOP_UNWIND_WALK_INTERNAL_H

#include "unwind/walk.h"

enum {
    MOST_FRAMES = 16384 /* more than the largest copy of a stack can hold */
};

struct walk {
    struct unwinder *unwinder;
    struct walk_input *input;
    const struct arch *arch;
    struct stack_copy *stack;
    struct registers registers;
    struct walked_frame frame;
    bool was_interrupted; /* pc is the next instruction to run, and not a return address */
    uint64_t floor;       /* the stack pointer or, where that is unknown, a bound below it */
};

struct expression_context {
    const struct registers *registers;
    struct stack_copy *stack;
    uint64_t cfa;
};

struct expression_result {
    uint64_t value;
    bool is_address; /* as a location: the value is where the thing is, not the thing */
};

/* Evaluates a DWARF expression of a row, in a bounded number of steps. */
enum walk_end expression_evaluate(struct cfi_expression expression,
                                  const struct expression_context *context,
                                  struct expression_result *result);

/* The frame of a code address, with any signature taken off. */
struct walked_frame step_locate(const struct walk_input *input, uint64_t pc, bool is_exact);

/* Steps by a CFI_FROM_SP or CFI_FROM_FP rule. Only the stack and frame pointers stay known. */
enum walk_end step_by_rule(struct walk *walk, struct cfi_rule rule);

/*
 * Adds callers for as long as step_by_rule() would find them with nothing unusual on the way, as it
 * does for nearly all, and leaves the walk at the last. False if it made no step.
 */
bool step_while_plain(struct walk *walk);

/* Steps by the whole row, which restores every register. */
enum walk_end step_by_row(struct walk *walk);

/* Whether a word is a return address. Generated code cannot be read, so any of it will do. */
bool step_is_return_address(const struct walk *walk, uint64_t word);

/* The rule that the machine code implies for a frame without one, or CFI_NONE. */
struct cfi_rule step_derive_rule(const struct walk *walk);

/* Steps by such a rule. WALK_BAD_RULE if it leads to something else than a return address. */
enum walk_end step_by_derived_rule(struct walk *walk, struct cfi_rule rule);

/*
 * Whether the frame pointer may be a caller's, which a step along it would leave out. That caller's
 * return address would lie below it. Generated code is trusted to keep its own.
 */
bool step_may_skip_caller(const struct walk *walk);

/* Steps along the frame pointer, if it leads up the stack to an address that follows a call. */
enum walk_end step_by_frame_pointer(struct walk *walk);

/*
 * Steps out of code whose shape says where the return address is: a PLT stub, the first or last
 * instruction of a function, .init and .fini. WALK_BAD_RULE for any other.
 */
enum walk_end step_by_known_code(struct walk *walk);

/* Steps from the kernel's page for probes to the probed function's caller, if that is known. */
bool step_out_of_probe(struct walk *walk);

/* Whether the frame is a signal's return code, for which there is no rule. */
bool step_is_signal_return(const struct walk *walk);

/* Steps from a signal's return code to the interrupted frame. */
enum walk_end step_over_signal(struct walk *walk);

/* Works out an unknown frame pointer from the function's prologue. False if that is not safe. */
bool step_recover_frame_pointer(struct walk *walk);

/* Adds the remaining callers from the kernel's callchain. WALK_OUT_OF_STACK if it has none. */
enum walk_end step_along_chain(struct walk *walk);

/* Whether the frame returns to the first byte of a function, as makecontext() has the first do. */
bool step_is_context_start(const struct walk *walk);

/* The same of the frame that a step has just led to. */
bool step_is_context_return(const struct walk *walk);

/* Whether a frame that is not described by a rule of its own is known to have no caller. */
bool step_is_bare_start(struct walked_frame frame);

/*
 * Steps by libunwind, over the same stack and files. With `resume`, the previous step was
 * libunwind's too, and it carries on with the registers that it has restored. WALK_BAD_RULE if it
 * cannot serve: for code of another architecture, or a file without a search table.
 */
enum walk_end libunwind_step(struct walk *walk, bool resume);

/* Releases the state that libunwind_step() keeps in an unwinder. Accepts NULL. */
void libunwind_free(struct libunwind *state);

#endif
