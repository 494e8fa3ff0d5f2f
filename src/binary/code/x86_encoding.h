/*
 * Splits x86-64 instructions into their fields. The layout is regular where the instruction set is
 * not, so this also sizes what capstone does not know, such as much of AVX-512.
 */
#ifndef STACKTOP_BINARY_CODE_X86_ENCODING_H
#define STACKTOP_BINARY_CODE_X86_ENCODING_H

#include "base/cursor.h"

enum x86_prefix_group {
    X86_HAS_OPERAND_SIZE = 1 << 0,
    X86_HAS_ADDRESS_SIZE = 1 << 1,
    X86_HAS_LOCK = 1 << 2,
    X86_HAS_FLAT_SEGMENT = 1 << 3, /* cs, ds, es or ss; also notrack and the branch hints */
    X86_HAS_VECTOR = 1 << 4,       /* VEX, EVEX or XOP */
    X86_HAS_OTHER = 1 << 5,        /* rep, bnd, fs or gs */
};

enum x86_operand {
    X86_NO_OPERAND,
    X86_IN_REGISTER, /* number `rm` */
    X86_AT_RIP,      /* `displacement` from the end of the instruction */
    X86_AT_ABSOLUTE, /* `displacement`, and perhaps an index */
    X86_AT_REGISTER,
};

struct x86_encoding {
    uint8_t size;
    uint8_t prefixes; /* enum x86_prefix_group */
    uint8_t map;      /* 0 for one-byte opcodes, 1 after 0f, 2 after 0f 38, 3 after 0f 3a */
    uint8_t opcode;
    uint8_t reg; /* with the bit from REX, as `rm` is */
    uint8_t rm;  /* without an operand, the register in the opcode */
    enum x86_operand operand;
    uint8_t base; /* of X86_AT_REGISTER */
    bool has_index;
    bool is_wide; /* REX.W */
    int32_t displacement;
    int32_t immediate; /* if it has 1 or 4 bytes */
};

/* Reads the instruction that `code` starts with. False if there is none, or it is cut short. */
bool x86_encoding_read(struct cursor code, struct x86_encoding *encoding);

#endif
