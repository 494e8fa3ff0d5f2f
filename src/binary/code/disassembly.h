/* Decodes machine code of x86-64, i386 and aarch64, whatever the host is. */
#ifndef STACKTOP_BINARY_CODE_DISASSEMBLY_H
#define STACKTOP_BINARY_CODE_DISASSEMBLY_H

#include "base/cursor.h"
#include "base/error.h"

struct disassembler;

enum instruction_flow {
    FLOW_ONWARD,
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_UNKNOWN, /* it could not be decoded */
};

struct instruction {
    uint32_t size;
    enum instruction_flow flow;
    uint64_t target; /* of a direct jump or call, else 0 */
    char text[200];  /* x86 by default in AT&T syntax, as perf and objdump show it */
};

/* A decoder for an ELF machine number. NULL, with the reason, if we have none. */
struct disassembler *disassembler_new(uint16_t machine, struct error *error);

/* Has x86 instructions written as Intel writes them. Accepts NULL. */
void disassembler_use_intel_syntax(struct disassembler *disassembler);

/* Releases a decoder. Accepts NULL. */
void disassembler_free(struct disassembler *disassembler);

/* Decodes the instruction at `address` and steps over it, even an unknown one. False at the end. */
bool disassembler_next(struct disassembler *disassembler, struct cursor *code, uint64_t address,
                       struct instruction *instruction);

#endif
