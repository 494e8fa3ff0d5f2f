/* x86-64 and i386, with the few instructions that unwinding recognises in them. */
#include "arch/arch.h"

/* Steps over `size` bytes if the code starts with them. */
static bool skip_bytes(struct cursor *code, const char *bytes, size_t size)
{
    return code->left >= size && memcmp(code->at, bytes, size) == 0 && cursor_take(code, size);
}

#define SKIP(code, literal) skip_bytes(code, literal, sizeof(literal) - 1)

/* The length of an instruction of one opcode byte, from its ModRM byte and the byte after it. */
static size_t length_with_operand(uint8_t modrm, uint8_t sib)
{
    unsigned mode = modrm >> 6;
    bool has_sib = mode != 3 && (modrm & 7) == 4;
    bool lacks_base = mode == 0 && ((has_sib ? sib : modrm) & 7) == 5;
    size_t displacement = mode == 1 ? 1 : mode == 2 || lacks_base ? 4 : 0;
    return (has_sib ? 3U : 2U) + displacement;
}

static struct call_instruction call_before(const uint8_t *code)
{
    const uint8_t *end = code + CALL_WINDOW_BYTES;
    for (size_t length = 2; length < CALL_WINDOW_BYTES; length++) {
        const uint8_t *start = end - length;
        if (start[0] == 0xff && (start[1] >> 3 & 7) == 2 &&
            length_with_operand(start[1], length > 2 ? start[2] : 0) == length && end[-5] != 0xe8)
            return (struct call_instruction){.is_call = true};
    }
    struct cursor operand = cursor_over(end - 4, 4);
    cursor_set_big_endian(&operand, false);
    return (struct call_instruction){end[-5] == 0xe8, end[-5] == 0xe8,
                                     (int32_t)cursor_u32(&operand)};
}

static struct cfi_rule x86_rule_outside_frame(struct cursor code, int32_t word)
{
    if (SKIP(&code, "\x48\x89\xe5") || (word == 4 && SKIP(&code, "\x89\xe5")))
        return (struct cfi_rule){2 * word, -word, 0, CFI_FROM_SP, CFI_SAVES_RETURN};
    if (SKIP(&code, "\x55") ||             /* push %rbp */
        SKIP(&code, "\xc3") ||             /* ret */
        SKIP(&code, "\xf3\x0f\x1e") ||     /* endbr */
        SKIP(&code, "\x48\x83\xec\x08") || /* sub $8,%rsp, which opens .init and .fini */
        SKIP(&code, "\xff\x25") ||         /* the jumps of PLT stubs */
        SKIP(&code, "\xf2\xff\x25") || (word == 4 && SKIP(&code, "\xff\xa3")) ||
        (SKIP(&code, "\x41\xbb") && cursor_take(&code, 4) && SKIP(&code, "\xff\x25")))
        return (struct cfi_rule){word, -word, 0, CFI_FROM_SP, CFI_SAVES_RETURN};
    return (struct cfi_rule){.kind = CFI_NONE};
}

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
    bool is_vector = SKIP(&rest, "\x66");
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
    SKIP(&rest, "\x41");
    if ((cursor_u8(&rest) & 0xf8) != 0x50)
        return false;
    *code = rest;
    return true;
}

static int64_t x86_64_frame_size(struct cursor code)
{
    SKIP(&code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
    if (!SKIP(&code, "\x55"))        /* push %rbp */
        return -1;
    while (!SKIP(&code, "\x48\x89\xe5")) /* mov %rsp,%rbp */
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
        if (SKIP(&code, "\x48\x83\xec")) /* sub $byte,%rsp */
            size += (int8_t)cursor_u8(&code);
        else if (SKIP(&code, "\x48\x83\xc4")) /* add $byte,%rsp, as for -128 */
            size -= (int8_t)cursor_u8(&code);
        else if (SKIP(&code, "\x48\x81\xec")) /* sub $word,%rsp */
            size += (int32_t)cursor_u32(&code);
        else if (!SKIP(&code, "\x48\x83\x0c\x24\x00")) /* a stack probe */
            return size;
    }
}

enum {
    RAX = 0,
    RCX = 2,
    RBP = 6,
    RSP = 7,
    RIP = 16,
};

static struct cfi_rule x86_64_rule_outside_frame(struct cursor code,
                                                 const struct registers *registers)
{
    /* glibc's clone() has no rules from its system call on. The new thread gets 0 from it. */
    struct cursor rest = code;
    if (SKIP(&rest, "\x48\x85\xc0\x7c") && cursor_take(&rest, 1) && SKIP(&rest, "\x74\x01\xc3"))
        return registers_have(registers, RAX) && registers->values[RAX] == 0
                   ? (struct cfi_rule){.kind = CFI_OUTERMOST}
                   : (struct cfi_rule){8, -8, 0, CFI_FROM_SP, CFI_SAVES_RETURN};
    return x86_rule_outside_frame(code, 8);
}

/* The call's number is gone, but the syscall instruction leaves its return address in rcx. */
static bool may_be_leaving(const struct registers *registers)
{
    return registers_have(registers, RCX) && registers->values[RCX] == registers->pc;
}

const struct arch arch_x86_64 = {
    .name = "x86_64",
    .machine = EM_X86_64,
    .word_size = 8,
    .registers = {RIP + 1, RSP, RBP, RIP},
    .perf_pc = 8,
    /* rax rdx rcx rbx rsi rdi rbp rsp r8-r15 rip, as are the slots of the signal's ucontext */
    .perf_numbers = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8},
    .perf_arguments = {5, 4, 3},
    .compatible = &arch_i386,
    .signal_return = {"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05",
                      9,
                      168,
                      {144, 136, 152, 128, 112, 104, 120, 160, 40, 48, 56, 64, 72, 80, 88, 96}},
    .init_rule = {16, -8, 0, CFI_FROM_SP, CFI_SAVES_RETURN},
    .call_before = call_before,
    .rule_outside_frame = x86_64_rule_outside_frame,
    .frame_size = x86_64_frame_size,
    .may_be_leaving = may_be_leaving,
};

enum {
    ESP = 4,
    EBP = 5,
    EIP = 8,
};

static struct cfi_rule i386_rule_outside_frame(struct cursor code,
                                               const struct registers *registers)
{
    (void)registers;
    return x86_rule_outside_frame(code, 4);
}

const struct arch arch_i386 = {
    .name = "i386",
    .machine = EM_386,
    .word_size = 4,
    .registers = {EIP + 1, ESP, EBP, EIP},
    .perf_pc = 8,
    .perf_numbers = {0, 2, 3, 1, 7, 6, 4, 5, 8}, /* eax ecx edx ebx esp ebp esi edi eip */
    .perf_arguments = {1, 2, 3},
    .init_rule = {16, -4, 0, CFI_FROM_SP, CFI_SAVES_RETURN},
    .call_before = call_before,
    .rule_outside_frame = i386_rule_outside_frame,
};
