#include "arch/arch.h"

enum {
    X8 = 8,
    FP = 29,
    LR = 30,
    SP = 31,
};

enum {
    CALL_EXIT = 93,
    CALL_EXIT_GROUP = 94,
    CALL_EXECVE = 221,
    CALL_EXECVEAT = 281,
};

/* Instructions are little-endian whatever the data is. */
static uint32_t instruction_at(struct cursor code)
{
    cursor_set_big_endian(&code, false);
    return cursor_u32(&code);
}

static struct call_instruction call_before(const uint8_t *code)
{
    uint32_t instruction = instruction_at(cursor_over(code + CALL_WINDOW_BYTES - 4, 4));
    if ((instruction & 0xfc000000) == 0x94000000) /* bl */
        return (struct call_instruction){true, true, (int32_t)(instruction << 6) / 16 - 4};
    /* blr, with or without authentication */
    return (struct call_instruction){.is_call = (instruction & 0xfefff000) == 0xd63f0000};
}

static struct cfi_rule rule_outside_frame(struct cursor code, const struct registers *registers)
{
    (void)registers;
    static const struct {
        uint32_t mask;
        uint32_t value;
    } patterns[] = {
        {0x9f00001f, 0x90000010}, /* a PLT stub: adrp x16 */
        {0xffc003ff, 0xf9400211}, /* ldr x17, [x16, #n] */
        {0xffc003ff, 0x91000210}, /* add x16, x16, #n */
        {0xffffffdf, 0xd61f0200}, /* br x16 or x17 */
        {0xffc07fff, 0xa9807bfd}, /* stp x29, x30, [sp, #n]! */
        {0xffffff3f, 0xd503233f}, /* paciasp, autiasp and those of the B key */
        {0xffffffff, 0xd503245f}, /* bti c */
        {0xffffffff, 0xd65f03c0}, /* ret */
    };
    uint32_t instruction = instruction_at(code);
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if ((instruction & patterns[i].mask) == patterns[i].value)
            return (struct cfi_rule){.kind = CFI_FROM_SP};
    return (struct cfi_rule){.kind = CFI_NONE};
}

static bool may_be_leaving(const struct registers *registers)
{
    uint64_t call = registers_have(registers, X8) ? registers->values[X8] : 0;
    return call == CALL_EXIT || call == CALL_EXIT_GROUP || call == CALL_EXECVE ||
           call == CALL_EXECVEAT;
}

/* The signal frame is a siginfo, then a ucontext whose registers start 184 bytes in. */
#define SLOT(number) (128 + 184 + 8 * (number))
#define EIGHT_FROM(f, n) f(n), f(n + 1), f(n + 2), f(n + 3), f(n + 4), f(n + 5), f(n + 6), f(n + 7)
#define EACH_REGISTER(f) EIGHT_FROM(f, 0), EIGHT_FROM(f, 8), EIGHT_FROM(f, 16), EIGHT_FROM(f, 24)
#define SAME(number) (number)

const struct arch arch_aarch64 = {
    .name = "aarch64",
    .machine = EM_AARCH64,
    .word_size = 8,
    .registers = {SP + 1, SP, FP, LR},
    .has_link_register = true,
    .signs_pointers = true,
    .perf_pc = 32,
    .perf_numbers = {EACH_REGISTER(SAME)},
    .perf_arguments = {0, 1, 2},
    .signal_return = {"\x68\x11\x80\xd2\x01\x00\x00\xd4", 8, SLOT(32), {EACH_REGISTER(SLOT)}},
    .call_before = call_before,
    .rule_outside_frame = rule_outside_frame,
    .may_be_leaving = may_be_leaving,
};
