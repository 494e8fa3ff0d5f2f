#include "binary/code/derived_rules.h"
#include "support/unit.h"

enum {
    CODE = 0x1000
};

struct image {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    uint8_t code[128];
};

static struct cfi_rule derive(uint16_t machine, const void *code, size_t size,
                              struct resumption place)
{
    struct image image = {
        .header = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   ET_EXEC,
                   machine,
                   EV_CURRENT,
                   .e_phoff = offsetof(struct image, segment),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = 1},
        .segment = {PT_LOAD, PF_X, offsetof(struct image, code), CODE, CODE, size, size}};
    memcpy(image.code, code, size);
    struct elf_file *file = elf_file_from_memory(&image, sizeof image);
    assert_non_null(file);
    struct derived_rules *rules = derived_rules_new(file);
    place.address += CODE;
    struct cfi_rule rule = derived_rule_at(rules, place);
    derived_rules_free(rules);
    elf_file_close(file);
    return rule;
}

#define X86(code, ...) derive(EM_X86_64, code, sizeof(code) - 1, (struct resumption){__VA_ARGS__})
#define ARM(code, ...) derive(EM_AARCH64, code, sizeof(code), (struct resumption){__VA_ARGS__})

static void assert_rule(struct cfi_rule rule, enum cfi_kind kind, int32_t cfa, unsigned flags)
{
    assert_int_equal(rule.kind, kind);
    assert_int_equal(rule.cfa_offset, cfa);
    assert_int_equal(rule.flags, flags);
}

TEST(each_instruction_of_a_frame_has_its_rule)
{
    /* push %rbp; sub $16,%rsp; add $16,%rsp; pop %rbp; ret */
    static const char code[] = "\x55\x48\x83\xec\x10\x48\x83\xc4\x10\x5d\xc3";
    assert_rule(X86(code, 0), CFI_FROM_SP, 8, CFI_SAVES_RETURN);
    assert_rule(X86(code, 1), CFI_FROM_SP, 16, CFI_SAVES_RETURN | CFI_SAVES_FRAME);
    assert_rule(X86(code, 5), CFI_FROM_SP, 32, CFI_SAVES_RETURN | CFI_SAVES_FRAME);
    assert_int_equal(X86(code, 5).frame_offset, -16);
    assert_rule(X86(code, 10), CFI_FROM_SP, 8, CFI_SAVES_RETURN);
}

TEST(a_frame_of_unknown_size_goes_by_its_pointer)
{
    /* sub %rax,%rsp; leave; ret */
    assert_rule(X86("\x48\x29\xc4\xc9\xc3", 0), CFI_FROM_FP, 16,
                CFI_SAVES_RETURN | CFI_SAVES_FRAME);
    /* leave; pop %rcx; lea (%rsp,%rax,8),%rsp; push %rcx; ret */
    assert_rule(X86("\xc9\x59\x48\x8d\x24\xc4\x51\xc3", 0), CFI_FROM_FP, 16,
                CFI_SAVES_RETURN | CFI_SAVES_FRAME);
    /* sub %rax,%rsp; ret */
    assert_int_equal(X86("\x48\x29\xc4\xc3", 0).kind, CFI_NONE);
}

TEST(the_function_after_a_last_call_is_another)
{
    /* sub $24,%rsp; call *%rax; and next: push %rbx; pop %rbx; ret */
    assert_rule(X86("\x48\x83\xec\x18\xff\xd0\x53\x5b\xc3", 6, true), CFI_FROM_SP, 32,
                CFI_SAVES_RETURN);
}

TEST(a_switch_is_no_tail_call)
{
    /* jmp *%rax; a case: add $24,%rsp; ret */
    assert_rule(X86("\xff\xe0\x48\x83\xc4\x18\xc3", 0), CFI_FROM_SP, 32, CFI_SAVES_RETURN);
    /* pop %rbx; jmp *%rax; another block: pop %rbx; ret */
    assert_rule(X86("\x5b\xff\xe0\x5b\xc3", 0), CFI_FROM_SP, 16, CFI_SAVES_RETURN);
}

TEST(aarch64_has_its_return_address_in_a_register_until_it_is_saved)
{
    /* stp x29,x30,[sp,#-32]!; blr x1; ldp x29,x30,[sp],#32; ret */
    static const uint32_t code[] = {0xa9be7bfd, 0xd63f0020, 0xa8c27bfd, 0xd65f03c0};
    assert_rule(ARM(code, 0), CFI_FROM_SP, 0, 0);
    assert_rule(ARM(code, 8, true), CFI_FROM_SP, 32, CFI_SAVES_RETURN | CFI_SAVES_FRAME);
    assert_int_equal(ARM(code, 8, true).return_offset, -24);
    assert_rule(ARM(code, 12), CFI_FROM_SP, 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_instruction_of_a_frame_has_its_rule),
        cmocka_unit_test(a_frame_of_unknown_size_goes_by_its_pointer),
        cmocka_unit_test(the_function_after_a_last_call_is_another),
        cmocka_unit_test(a_switch_is_no_tail_call),
        cmocka_unit_test(aarch64_has_its_return_address_in_a_register_until_it_is_saved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
