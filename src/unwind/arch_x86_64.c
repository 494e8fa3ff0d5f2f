#include "unwind/x86_code.h"

enum {
    RAX = 0,
    RCX = 2,
    RBP = 6,
    RSP = 7,
    RIP = 16,
};

static struct cfi_rule rule_outside_frame(struct cursor code, const struct registers *registers)
{
    /* glibc's clone() has no rules from its system call on. The new thread gets 0 from it. */
    struct cursor rest = code;
    if (X86_SKIP(&rest, "\x48\x85\xc0\x7c") && cursor_take(&rest, 1) &&
        X86_SKIP(&rest, "\x74\x01\xc3"))
        return registers_have(registers, RAX) && registers->values[RAX] == 0
                   ? (struct cfi_rule){.kind = CFI_OUTERMOST}
                   : (struct cfi_rule){8, -8, 0, CFI_FROM_SP, CFI_SAVES_RETURN};
    return x86_rule_outside_frame(code, 8);
}

/* Steps over a move or xor between registers, which compilers mix into prologues. */
static bool skip_register_move(struct cursor *code)
{
    struct cursor rest = *code;
    uint8_t opcode = cursor_u8(&rest);
    if ((opcode & 0xf0) == 0x40)
        opcode = cursor_u8(&rest);
    if ((opcode != 0x89 && opcode != 0x31 && opcode != 0x63) || cursor_u8(&rest) < 0xc0)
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

static int64_t frame_size(struct cursor code)
{
    X86_SKIP(&code, "\xf3\x0f\x1e\xfa");
    if (!X86_SKIP(&code, "\x55"))
        return -1;
    while (!X86_SKIP(&code, "\x48\x89\xe5"))
        if (!skip_register_move(&code))
            return -1;
    for (int64_t size = 0;;) {
        if (skip_push(&code))
            size += 8;
        else if (X86_SKIP(&code, "\x48\x83\xec")) /* sub $byte,%rsp */
            size += (int8_t)cursor_u8(&code);
        else if (X86_SKIP(&code, "\x48\x83\xc4")) /* add $byte,%rsp, as for -128 */
            size -= (int8_t)cursor_u8(&code);
        else if (X86_SKIP(&code, "\x48\x81\xec")) /* sub $word,%rsp */
            size += (int32_t)cursor_u32(&code);
        else if (!X86_SKIP(&code, "\x48\x83\x0c\x24\x00") && !skip_register_move(&code))
            return size; /* the first is a stack probe */
    }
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
    .compatible = &arch_i386,
    .signal_return = {"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05",
                      9,
                      168,
                      {144, 136, 152, 128, 112, 104, 120, 160, 40, 48, 56, 64, 72, 80, 88, 96}},
    .init_rule = {16, -8, 0, CFI_FROM_SP, CFI_SAVES_RETURN},
    .call_before = x86_call_before,
    .rule_outside_frame = rule_outside_frame,
    .frame_size = frame_size,
    .may_be_leaving = may_be_leaving,
};
