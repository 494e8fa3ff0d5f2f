/*
 * Call frame information: how to get from a frame at some address to its caller. libdw's row for
 * an address is compiled once into a compact rule; the whole row is kept only where it is needed.
 */
#ifndef STACKTOP_BINARY_CFI_CFI_H
#define STACKTOP_BINARY_CFI_CFI_H

#include "binary/cfi/functions.h"
#include "binary/elf/elf_file.h"

/* An architecture's registers, by their DWARF numbers. */
struct cfi_registers {
    uint8_t count;
    uint8_t stack_pointer;
    uint8_t frame_pointer;
    uint8_t return_address;
};

enum cfi_kind {
    CFI_NONE,           /* nothing describes this address */
    CFI_FROM_SP,        /* the CFA is the stack pointer plus `cfa_offset` */
    CFI_FROM_FP,        /* the CFA is the frame pointer plus `cfa_offset` */
    CFI_NEEDS_ROW,      /* only cfi_row_at() can say it */
    CFI_UNREADABLE,     /* there is an entry, but libdw cannot read it */
    CFI_OUTERMOST,      /* there is no caller */
    CFI_SWITCHES_STACK, /* the caller may be on another stack, as in Go's runtime */
};

enum cfi_flag {
    CFI_SAVES_RETURN = 1 << 0, /* at `return_offset`; otherwise it is still in its register */
    CFI_SAVES_FRAME = 1 << 1,  /* the caller's frame pointer, at `frame_offset` */
    /* The slot at `frame_offset` is filled only while the frame pointer points at it. */
    CFI_FRAME_IS_LATE = 1 << 2,
    CFI_SIGNAL_FRAME = 1 << 3, /* the "caller" was interrupted, so its address is exact */
};

/* The offsets of slots count from the CFA, which is the caller's stack pointer. */
struct cfi_rule {
    int32_t cfa_offset;
    int32_t return_offset;
    int32_t frame_offset;
    uint8_t kind;  /* enum cfi_kind */
    uint8_t flags; /* enum cfi_flag */
};

/* One operation of a DWARF expression. */
struct cfi_operation {
    uint64_t first;
    uint64_t second;
    uint32_t offset; /* in the encoded expression, for branches */
    uint8_t code;    /* DW_OP_ */
};

struct cfi_expression {
    const struct cfi_operation *operations;
    uint32_t count;
};

/* Where the caller's value of one register is, as a DWARF location. */
struct cfi_saved_register {
    struct cfi_expression location;
    uint8_t number;
};

/* Registers that are not listed keep their values. */
struct cfi_row {
    struct cfi_expression cfa;
    const struct cfi_saved_register *saved;
    uint32_t saved_count;
    uint8_t return_address; /* the register that holds it */
};

struct cfi;

/* The information in a file, which must outlive it. Nothing is read until it is asked for. */
struct cfi *cfi_new(const struct elf_file *file, struct cfi_registers registers);

/* Gives the separate debug file that belongs to a file, or NULL. The caller closes it. */
typedef struct elf_file *cfi_debug_finder(void *context);

/* Has the .debug_frame of a debug file serve if the file has none. It is sought when needed. */
void cfi_use_debug_file(struct cfi *cfi, cfi_debug_finder *find, void *context);

/* Releases the tables. Accepts NULL. */
void cfi_free(struct cfi *cfi);

/* The rule at an ELF address, from Go's own tables, .eh_frame or .debug_frame. */
struct cfi_rule cfi_rule_at(struct cfi *cfi, uint64_t address);

/* As cfi_rule_at(), and quicker for the addresses of calls, which are few and recur. */
struct cfi_rule cfi_rule_at_call(struct cfi *cfi, uint64_t address);

/* The whole row at an ELF address, valid until the next call. NULL if there is none. */
const struct cfi_row *cfi_row_at(struct cfi *cfi, uint64_t address);

/* The range of every function that has an entry. */
const cfi_function_list *cfi_functions(struct cfi *cfi);

#endif
