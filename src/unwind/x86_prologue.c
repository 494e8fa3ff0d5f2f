#include "unwind/x86_prologue.h"

#include "unwind/x86_code.h"

/* The bits of a REX prefix. */
enum {
    EXTENDS_OPERAND = 1 << 0,
    EXTENDS_REGISTER = 1 << 2,
    IS_WIDE = 1 << 3,
};

/* Values in the fields of a ModRM byte. */
enum {
    MODE_REGISTER = 3,
    STACK_POINTER = 4, /* in a memory operand: an index byte follows */
    NO_BASE = 5,
};

enum {
    TWO_BYTE_OPCODE = 0x0f
};

static bool skip_address(struct cursor *code, uint8_t modrm)
{
    unsigned mode = modrm >> 6;
    unsigned base = (modrm & 7) == STACK_POINTER ? cursor_u8(code) & 7 : modrm & 7;
    cursor_take(code, mode == 1 ? 1 : mode == 2 || base == NO_BASE ? 4 : 0);
    return !code->failed;
}

/* Two registers, or a register and a constant, unless the second is the stack pointer. */
static bool skip_registers(struct cursor *code, uint8_t rex, size_t constant_bytes)
{
    uint8_t modrm = cursor_u8(code);
    cursor_take(code, constant_bytes);
    return modrm >> 6 == MODE_REGISTER && ((modrm & 7) != STACK_POINTER || (rex & EXTENDS_OPERAND));
}

/* The operands of a load or an lea, unless it goes to the stack pointer. */
static bool skip_load(struct cursor *code, uint8_t rex)
{
    uint8_t modrm = cursor_u8(code);
    return ((modrm >> 3 & 7) != STACK_POINTER || (rex & EXTENDS_REGISTER)) &&
           (modrm >> 6 == MODE_REGISTER || skip_address(code, modrm));
}

/* movapd, movq both ways, movzb, movzw and pxor, between registers. */
static bool skip_two_byte_move(struct cursor *code)
{
    static const uint8_t opcodes[] = {0x28, 0x6e, 0x7e, 0xb6, 0xb7, 0xef};
    return memchr(opcodes, cursor_u8(code), sizeof opcodes) &&
           cursor_u8(code) >> 6 == MODE_REGISTER;
}

static bool skip_operands(struct cursor *code, uint8_t rex, uint8_t opcode)
{
    switch (opcode) {
    case 0x01: /* add */
    case 0x29: /* sub */
    case 0x31: /* xor */
    case 0x89: /* mov */
        return skip_registers(code, rex, 0);
    case 0x83: /* arithmetic with a byte */
    case 0xc1: /* shifts */
        return skip_registers(code, rex, 1);
    case 0xc7: /* mov of a constant */
        return skip_registers(code, rex, 4);
    case 0x63: /* movslq */
    case 0x8b: /* mov */
    case 0x8d: /* lea */
        return skip_load(code, rex);
    case TWO_BYTE_OPCODE:
        return skip_two_byte_move(code);
    default: /* mov of a constant, with the register in the opcode */
        return (opcode & 0xf8) == 0xb8 && cursor_take(code, rex & IS_WIDE ? 8 : 4);
    }
}

/* Steps over an instruction that compilers mix into prologues, and that leaves the stack be. */
static bool skip_scheduled(struct cursor *code)
{
    struct cursor rest = *code;
    bool is_vector = X86_SKIP(&rest, "\x66");
    uint8_t opcode = cursor_u8(&rest);
    uint8_t rex = (opcode & 0xf0) == 0x40 ? opcode : 0;
    if (rex)
        opcode = cursor_u8(&rest);
    if ((is_vector && opcode != TWO_BYTE_OPCODE) || !skip_operands(&rest, rex, opcode) ||
        rest.failed)
        return false;
    *code = rest;
    return true;
}

static bool skip_push(struct cursor *code)
{
    struct cursor rest = *code;
    X86_SKIP(&rest, "\x41");
    if ((cursor_u8(&rest) & 0xf8) != 0x50)
        return false;
    *code = rest;
    return true;
}

int64_t x86_64_frame_size(struct cursor code)
{
    X86_SKIP(&code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
    if (!X86_SKIP(&code, "\x55"))        /* push %rbp */
        return -1;
    while (!X86_SKIP(&code, "\x48\x89\xe5")) /* mov %rsp,%rbp */
        if (!skip_scheduled(&code))
            return -1;
    int64_t size = 0;
    for (;;) {
        if (skip_push(&code))
            size += 8;
        else if (!skip_scheduled(&code))
            break;
    }
    /* Once room is made, a push is of a call's argument, and no part of the frame. */
    for (;;) {
        if (X86_SKIP(&code, "\x48\x83\xec")) /* sub $byte,%rsp */
            size += (int8_t)cursor_u8(&code);
        else if (X86_SKIP(&code, "\x48\x83\xc4")) /* add $byte,%rsp, as for -128 */
            size -= (int8_t)cursor_u8(&code);
        else if (X86_SKIP(&code, "\x48\x81\xec")) /* sub $word,%rsp */
            size += (int32_t)cursor_u32(&code);
        else if (!X86_SKIP(&code, "\x48\x83\x0c\x24\x00")) /* a stack probe */
            return size;
    }
}
