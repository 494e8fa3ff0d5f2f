/* What a walk works on: the registers of one frame, and a copy of the stack. */
#ifndef STACKTOP_UNWIND_FRAME_H
#define STACKTOP_UNWIND_FRAME_H

#include "base/cursor.h"

enum {
    MOST_REGISTERS = 32
};

struct registers {
    uint64_t pc;
    uint32_t known;                  /* a bit for each register that has a value */
    uint64_t values[MOST_REGISTERS]; /* by DWARF number */
};

/* Whether a register has a value. */
static inline bool registers_have(const struct registers *registers, uint64_t number)
{
    return number < MOST_REGISTERS && (registers->known >> number & 1);
}

/* Gives a register, below MOST_REGISTERS, its value. */
static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= 1U << number;
}

/* Takes away the value of a register below MOST_REGISTERS. */
static inline void registers_forget(struct registers *registers, unsigned number)
{
    registers->known &= ~(1U << number);
}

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

#endif
