/* What one instruction of x86-64 or aarch64 does to the registers that lead to the caller. */
#ifndef STACKTOP_BINARY_CODE_STACK_EFFECT_H
#define STACKTOP_BINARY_CODE_STACK_EFFECT_H

#include "base/cursor.h"

enum frame_register {
    FRAME_SP,
    FRAME_FP,
    FRAME_LINK,
    FRAME_OTHER, /* any value that is not followed */
};

enum frame_move_kind {
    MOVE_SUM,   /* subject = base + offset */
    MOVE_LOAD,  /* subject = the word at base + offset */
    MOVE_STORE, /* the word at base + offset = subject */
};

struct frame_move {
    enum frame_move_kind kind;
    enum frame_register subject;
    enum frame_register base;
    int64_t offset;
};

struct stack_effect {
    struct frame_move moves[3]; /* in order */
    size_t count;
};

/*
 * The effect of the instruction that `code` starts with; none for calls and returns. Every change
 * of the stack pointer is there. Arithmetic on the other two is not: code that does any has saved
 * them, and loads them again.
 */
struct stack_effect stack_effect_read(uint16_t machine, struct cursor code);

#endif
