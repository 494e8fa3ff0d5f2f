/* The registers that lead to the caller, in terms of their values where a path of code began. */
#ifndef STACKTOP_BINARY_CODE_FRAME_STATE_H
#define STACKTOP_BINARY_CODE_FRAME_STATE_H

#include "binary/cfi/cfi.h"
#include "binary/code/stack_effect.h"

enum {
    MOST_FRAME_SLOTS = 6
};

/* The first value of a register plus an offset, or the word that was at that address. */
struct frame_value {
    int32_t offset;
    uint8_t base; /* enum frame_register; FRAME_OTHER if the value is unknown */
    bool is_loaded;
};

struct frame_slot {
    struct frame_value address;
    struct frame_value content;
};

struct frame_state {
    struct frame_value registers[FRAME_OTHER];
    struct frame_slot slots[MOST_FRAME_SLOTS]; /* where the path has saved any of them */
    uint8_t slot_count;
    struct frame_value overwritten; /* the highest place where it has stored anything else */
    struct frame_value at_call;     /* the stack pointer at the last call that needs it aligned */
    bool has_link_register;
    bool has_released; /* the stack pointer last moved up, and nothing was called since */
};

/* The state before the first instruction. */
struct frame_state frame_state_new(bool has_link_register);

/* Carries out an instruction. */
void frame_state_apply(struct frame_state *state, const struct stack_effect *effect);

/*
 * Passes over a call. Compilers align the stack for any but the simplest callees, so false if the
 * stack is aligned otherwise than at an earlier call: that one did not return, and the path has
 * run on into the next function.
 */
bool frame_state_call(struct frame_state *state, bool needs_alignment);

/* Whether the stack pointer is back where the path began. */
bool frame_state_is_balanced(const struct frame_state *state);

/*
 * Whether the path has left a frame by its frame pointer, and then moved the stack pointer by some
 * unknown amount, as a virtual machine's code does that drops its own arguments.
 */
bool frame_state_drops_arguments(const struct frame_state *state);

/* The rule at the start of a path that returns now. CFI_NONE if it cannot be a true return. */
struct cfi_rule frame_state_rule_at_start(const struct frame_state *state);

/* The rule at the end of a path that began at a function's entry, or CFI_NONE. */
struct cfi_rule frame_state_rule_at_end(const struct frame_state *state);

/* Whether a path that began at a function's entry has made the frame that a call needs. */
bool frame_state_may_call(const struct frame_state *state);

#endif
