#include "unwind/x86_code.h"

enum {
    ESP = 4,
    EBP = 5,
    EIP = 8,
};

static struct cfi_rule rule_outside_frame(struct cursor code, const struct registers *registers)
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
    .init_rule = {16, -4, 0, CFI_FROM_SP, CFI_SAVES_RETURN},
    .call_before = x86_call_before,
    .rule_outside_frame = rule_outside_frame,
};
