#include "base/alloc.h"
#include "binary/code/flow_step.h"
#include "binary/code/function_exits.h"
#include "support/unit.h"

#include <endian.h>

enum {
    HERE = 0x1000
};

static struct flow_step arm_step(uint32_t word)
{
    word = htole32(word);
    return flow_step_read(EM_AARCH64, cursor_over(&word, sizeof word), HERE);
}

static struct flow_step x86_step(const char *bytes, size_t size)
{
    return flow_step_read(EM_X86_64, cursor_over(bytes, size), HERE);
}

static bool is_taken(struct flow_step step, uint16_t machine, uint64_t flags)
{
    struct function_exit exit = {.untaken_when = step.untaken_when};
    return function_exit_is_taken(&exit, machine, flags);
}

TEST(x86_sizes_follow_the_prefixes)
{
    static const char *const instructions[] = {
        "\x66\x05\x11\x11",                         /* add $imm16,%ax */
        "\x66\x48\x05\x11\x11\x11\x11",             /* add $imm32,%rax */
        "\x48\xb8\x11\x11\x11\x11\x11\x11\x11\x11", /* movabs */
        "\x67\xa1\x11\x11\x11\x11",                 /* mov addr32,%eax */
        "\xf6\x44\x24\x08\x01",                     /* testb $1,8(%rsp) */
        "\xf7\xd8",                                 /* neg %eax */
        "\x66\x0f\x3a\x0f\xc1\x08",                 /* palignr */
        "\x8f\xe8\x78\xc2\xc1\x07",                 /* vprotd */
    };
    for (size_t i = 0; i < COUNT_OF(instructions); i++) {
        size_t size = strlen(instructions[i]);
        assert_int_equal(x86_step(instructions[i], size + 1).size, size);
        assert_int_equal(x86_step(instructions[i], size - 1).kind, STEP_UNKNOWN);
    }
}

TEST(x86_branches_go_by_the_flags)
{
    for (uint64_t flags = 0; flags < 0x1000; flags++) {
        bool c = flags & 1, p = flags & 4, z = flags & 0x40, s = flags & 0x80, o = flags & 0x800;
        const bool taken[] = {o, !o, c, !c, z,      !z,     c || z,      !c && !z,
                              s, !s, p, !p, s != o, s == o, z || s != o, !z && s == o};
        for (size_t i = 0; i < COUNT_OF(taken); i++) {
            const char code[] = {(char)(0x70 + i), 0};
            assert_int_equal(is_taken(x86_step(code, sizeof code), EM_X86_64, flags), taken[i]);
        }
    }
}

TEST(aarch64_branches_go_by_the_flags)
{
    for (uint64_t flags = 0; flags < 16; flags++) {
        bool n = flags & 8, z = flags & 4, c = flags & 2, v = flags & 1;
        const bool taken[] = {z,   !z,      c,       !c,     n,      !n,           v,
                              !v,  c && !z, !c || z, n == v, n != v, !z && n == v, z || n != v,
                              true};
        for (uint32_t i = 0; i < COUNT_OF(taken); i++)
            assert_int_equal(is_taken(arm_step(0x54000040 + i), EM_AARCH64, flags << 28), taken[i]);
    }
}

TEST(aarch64_instructions_have_their_flow)
{
    static const struct {
        uint32_t word;
        enum step_kind kind;
        enum step_probing probing;
        uint32_t target;
    } cases[] = {
        {0x17ffffff, STEP_JUMP, PROBING_WORKS, HERE - 4},    /* b */
        {0x9400003e, STEP_CALL, PROBING_WORKS, HERE + 248},  /* bl */
        {0x54ffffe1, STEP_BRANCH, PROBING_WORKS, HERE - 4},  /* b.ne */
        {0xb4000060, STEP_BRANCH, PROBING_WORKS, HERE + 12}, /* cbz */
        {0x360fffc0, STEP_BRANCH, PROBING_WORKS, HERE - 8},  /* tbz */
        {0xd65f03c0, STEP_RETURN, PROBING_WORKS, 0},         /* ret */
        {0xd65f0bff, STEP_RETURN, PROBING_FAILS, 0},         /* retaa */
        {0xd61f0200, STEP_COMPUTED_JUMP, PROBING_WORKS, 0},  /* br x16 */
        {0xd503233f, STEP_ONWARD, PROBING_NEXT, 0},          /* paciasp */
        {0x885f7c01, STEP_ONWARD, PROBING_FAILS, 0},         /* ldxr */
        {0xd4207d00, STEP_TRAP, PROBING_FAILS, 0},           /* brk */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct flow_step step = arm_step(cases[i].word);
        assert_int_equal(step.kind, cases[i].kind);
        assert_int_equal(step.probing, cases[i].probing);
        assert_int_equal(step.target, cases[i].target);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86_sizes_follow_the_prefixes),
        cmocka_unit_test(x86_branches_go_by_the_flags),
        cmocka_unit_test(aarch64_branches_go_by_the_flags),
        cmocka_unit_test(aarch64_instructions_have_their_flow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
