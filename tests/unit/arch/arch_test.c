#include "arch/arch.h"
#include "support/unit.h"

#define CODE(literal) cursor_over(literal, sizeof(literal) - 1)

/* Judges an instruction that has nops before it. */
static struct call_instruction site_of(const struct arch *arch, struct cursor instruction)
{
    uint8_t window[CALL_WINDOW_BYTES];
    memset(window, 0x90, sizeof window);
    memcpy(window + sizeof window - instruction.left, instruction.at, instruction.left);
    return arch->call_before(window);
}

TEST(x86_calls_of_every_length_are_found)
{
    assert_true(site_of(&arch_x86_64, CODE("\xff\xd0")).is_call);
    assert_true(site_of(&arch_x86_64, CODE("\xff\x50\x10")).is_call);
    assert_true(site_of(&arch_x86_64, CODE("\xff\x54\x24\x08")).is_call);
    assert_true(site_of(&arch_x86_64, CODE("\xff\x15\x01\x02\x03\x04")).is_call);
    assert_true(site_of(&arch_x86_64, CODE("\xff\x14\xc5\x01\x02\x03\x04")).is_call);
    assert_false(site_of(&arch_x86_64, CODE("\xff\xe0")).is_call);
    assert_false(site_of(&arch_x86_64, CODE("\xff\xd0\x90")).is_call);
    struct call_instruction direct = site_of(&arch_x86_64, CODE("\xe8\xf0\xff\xff\xff"));
    assert_true(direct.is_call && direct.is_direct && direct.displacement == -16);
}

TEST(aarch64_calls_are_told_from_jumps)
{
    struct call_instruction direct = site_of(&arch_aarch64, CODE("\xfe\xff\xff\x97"));
    assert_true(direct.is_call && direct.is_direct && direct.displacement == -12);
    assert_true(site_of(&arch_aarch64, CODE("\x20\x00\x3f\xd6")).is_call);  /* blr x1 */
    assert_true(site_of(&arch_aarch64, CODE("\x22\x08\x3f\xd7")).is_call);  /* blraa x1, x2 */
    assert_false(site_of(&arch_aarch64, CODE("\x20\x00\x1f\xd6")).is_call); /* br x1 */
}

TEST(a_prologue_gives_the_size_of_its_frame)
{
    /* endbr64; push %rbp; mov %rsp,%rbp; push %r12; mov %edi,%r12d; push %rbx; sub $0x120,%rsp */
    assert_int_equal(arch_x86_64.frame_size(CODE("\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\x41\x54\x41\x89"
                                                 "\xfc\x53\x48\x81\xec\x20\x01\x00\x00\xe8")),
                     16 + 0x120);
    /* push %rbp; mov %rsp,%rbp; add $-128,%rsp */
    assert_int_equal(arch_x86_64.frame_size(CODE("\x55\x48\x89\xe5\x48\x83\xc4\x80")), 128);
    assert_int_equal(arch_x86_64.frame_size(CODE("\x53\x48\x83\xec\x10")), -1);
}

TEST(a_prologue_is_read_across_the_instructions_that_are_mixed_into_it)
{
    /*
     * push %rbp; lea 0x10(%rip),%rsi; mov %rsp,%rbp; push %r15; mov $1,%edi; pxor %xmm0,%xmm0;
     * lea -8(%rdi,%rsi),%r12; push %rbx; mov $-1,%r8; sub $0x68,%rsp; push %rax
     */
    assert_int_equal(
        arch_x86_64.frame_size(CODE("\x55\x48\x8d\x35\x10\x00\x00\x00\x48\x89\xe5\x41\x57"
                                    "\xbf\x01\x00\x00\x00\x66\x0f\xef\xc0\x4c\x8d\x64\x37\xf8\x53"
                                    "\x49\xc7\xc0\xff\xff\xff\xff\x48\x83\xec\x68\x50")),
        16 + 0x68);
    /* push %rbp; mov %rsp,%rbp; and $-32,%rsp; sub $0x40,%rsp: what follows the and is unknown */
    assert_int_equal(
        arch_x86_64.frame_size(CODE("\x55\x48\x89\xe5\x48\x83\xe4\xe0\x48\x83\xec\x40")), 0);
}

TEST(the_registers_that_we_ask_for_are_ones_that_the_kernel_gives)
{
    assert_int_equal(arch_perf_mask(&arch_x86_64), 0xff01ff);
    assert_int_equal(arch_perf_mask(arch_named("i686")), 0x1ff);
    assert_int_equal(arch_perf_mask(arch_named("arm64")), 0x1ffffffff);
    assert_null(arch_named("riscv64"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86_calls_of_every_length_are_found),
        cmocka_unit_test(aarch64_calls_are_told_from_jumps),
        cmocka_unit_test(a_prologue_gives_the_size_of_its_frame),
        cmocka_unit_test(a_prologue_is_read_across_the_instructions_that_are_mixed_into_it),
        cmocka_unit_test(the_registers_that_we_ask_for_are_ones_that_the_kernel_gives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
