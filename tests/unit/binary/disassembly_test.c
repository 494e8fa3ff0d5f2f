#include "support/unit.h"

#include "base/containers/buffer.h"
#include "binary/code/disassembly.h"

#include <elf.h>
#include <inttypes.h>

/* Checks "SIZE" for each instruction at 0x1000, with "j" or "c" and the target where it has one. */
static void check_code(uint16_t machine, const void *bytes, size_t size, const char *expected,
                       const char *first_text)
{
#ifndef HAVE_CAPSTONE
    SKIP_BECAUSE("this build has no disassembler");
#endif
    struct error error = {0};
    struct disassembler *disassembler = disassembler_new(machine, &error);
    assert_non_null(disassembler);
    struct cursor code = cursor_over(bytes, size);
    struct buffer shapes = {0};
    struct instruction instruction;
    for (uint64_t at = 0x1000; disassembler_next(disassembler, &code, at, &instruction);
         at += instruction.size) {
        if (at == 0x1000)
            assert_contains(instruction.text, first_text);
        buffer_printf(&shapes, "%s%u", shapes.size > 0 ? " " : "", instruction.size);
        if (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_CALL)
            buffer_printf(&shapes, "%c%" PRIx64, instruction.flow == FLOW_JUMP ? 'j' : 'c',
                          instruction.target);
    }
    assert_string_equal(buffer_text(&shapes), expected);
    buffer_free(&shapes);
    disassembler_free(disassembler);
}

TEST(x86_jumps_and_calls_have_their_targets)
{
    static const uint8_t code[] = {0x55, 0x75, 0xfd, 0xe8, 0xf8, 0x00,
                                   0x00, 0x00, 0xff, 0xd0, 0xc3};
    check_code(EM_X86_64, code, sizeof code, "1 2j1000 5c1100 2c0 1", "%rbp");
    check_code(EM_386, code, sizeof code, "1 2j1000 5c1100 2c0 1", "%ebp");
}

TEST(avx_512_keeps_the_decoder_in_step)
{
    static const uint8_t code[] = {0xc5, 0xf8, 0x77, /* vzeroupper */
                                   0x62, 0xf3, 0x7d, 0x20, 0x3f,
                                   0x47, 0x01, 0x00,       /* vpcmpeqb 0x20(%rdi), %ymm16, %k0 */
                                   0xc5, 0xfb, 0x93, 0xc0, /* kmovd %k0, %eax */
                                   0xc4, 0xe1, 0xf9, 0x98, 0xc8, /* kortestd %k0, %k1 */
                                   0xc3};
    check_code(EM_X86_64, code, sizeof code, "3 8 4 5 1", "vzeroupper");
}

TEST(aarch64_jumps_and_calls_have_their_targets)
{
    static const uint8_t code[] = {0x00, 0x04, 0x00, 0xf1, /* subs x0, x0, 1 */
                                   0xe1, 0xff, 0xff, 0x54, /* b.ne */
                                   0x3e, 0x00, 0x00, 0x94, /* bl */
                                   0x40, 0x00, 0x08, 0x36, /* tbz w0, 1 */
                                   0xff, 0xff, 0xff, 0xff, 0x00};
    check_code(EM_AARCH64, code, sizeof code, "4 4j1000 4c1100 4j1014 4 1", "subs");
}

TEST(another_machine_is_refused_with_a_cure)
{
    struct error error = {0};
    assert_null(disassembler_new(EM_RISCV, &error));
    assert_contains(error.text, "; ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86_jumps_and_calls_have_their_targets),
        cmocka_unit_test(avx_512_keeps_the_decoder_in_step),
        cmocka_unit_test(aarch64_jumps_and_calls_have_their_targets),
        cmocka_unit_test(another_machine_is_refused_with_a_cure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
