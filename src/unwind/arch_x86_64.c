#include "unwind/x86_code.h"
#include "unwind/x86_prologue.h"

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
    .frame_size = x86_64_frame_size,
    .may_be_leaving = may_be_leaving,
};
