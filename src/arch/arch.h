/* What unwinding must know of an architecture. It is chosen at run time, for each sample. */
#ifndef STACKTOP_ARCH_ARCH_H
#define STACKTOP_ARCH_ARCH_H

#include "base/cursor.h"
#include "binary/cfi/cfi.h"

enum {
    MOST_REGISTERS = 32,
    CALL_WINDOW_BYTES = 8, /* enough of the code before a return address to find the call */
    PROLOGUE_WINDOW_BYTES = 96,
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

struct call_instruction {
    bool is_call;
    bool is_direct;
    int32_t displacement; /* of a direct call's target, from the return address */
};

/* A return from a signal handler that has no call frame information. */
struct signal_return {
    const char *code; /* NULL if the architecture has none */
    uint8_t code_size;
    uint16_t pc_slot;               /* where the interrupted pc is, in bytes above sp */
    uint16_t slots[MOST_REGISTERS]; /* and each register, by DWARF number; 0 if it is not there */
};

struct arch {
    const char *name;
    uint16_t machine; /* EM_ */
    uint8_t word_size;
    struct cfi_registers registers;
    /*
     * A call leaves the return address in a register, and the pair of saved frame pointer and
     * return address may lie anywhere in a frame.
     */
    bool has_link_register;
    bool signs_pointers;                  /* return addresses may have a signature in their top */
    uint8_t perf_pc;                      /* PERF_REG_ numbers */
    uint8_t perf_numbers[MOST_REGISTERS]; /* by DWARF number */
    uint8_t perf_arguments[3];            /* and those of a system call's first arguments */
    const struct arch *compatible;        /* of its 32-bit processes, or NULL */
    struct signal_return signal_return;
    struct cfi_rule init_rule; /* in the body of .init and .fini, if they keep no frame pointer */

    /* Judges the CALL_WINDOW_BYTES that end at a return address. */
    struct call_instruction (*call_before)(const uint8_t *code);
    /* The rule at an instruction that only occurs outside a frame, as in a stub; else CFI_NONE. */
    struct cfi_rule (*rule_outside_frame)(struct cursor code, const struct registers *registers);
    /* How far below the frame pointer a prologue leaves sp; negative if unclear. May be NULL. */
    int64_t (*frame_size)(struct cursor prologue);
    /* Whether a thread in the kernel may be in exec or exit. May be NULL. */
    bool (*may_be_leaving)(const struct registers *registers);
};

extern const struct arch arch_x86_64;
extern const struct arch arch_i386;
extern const struct arch arch_aarch64;

/* The architecture that `uname -m` calls so, or NULL. */
const struct arch *arch_named(const char *name);

/* The architecture of an ELF machine number, or NULL. */
const struct arch *arch_of_machine(uint16_t machine);

/* The architecture that we were built for, or NULL. */
const struct arch *arch_of_host(void);

/* The PERF_REG_ mask of the registers that rules can name. */
uint64_t arch_perf_mask(const struct arch *arch);

#endif
