#include "support/unit.h"
#include "unwind/walk_internal.h"

#include <dwarf.h>

enum {
    RSP = 7,
    RIP = 16,
    SP = 0x7000,
    CFA = 0x7010,
};

#define OP(name, ...) ((struct cfi_operation){.code = DW_OP_##name, __VA_ARGS__})
#define EVALUATE(pc, result, ...)                                                                  \
    evaluate((struct cfi_expression){(struct cfi_operation[]){__VA_ARGS__},                        \
                                     COUNT_OF(((struct cfi_operation[]){__VA_ARGS__}))},           \
             pc, result)

static enum walk_end evaluate(struct cfi_expression expression, uint64_t pc,
                              struct expression_result *result)
{
    static const uint64_t words[] = {11, 22, 33};
    struct registers registers = {0};
    struct stack_copy stack = {SP, cursor_over(words, sizeof words), sizeof words[0]};
    registers_set(&registers, RSP, SP);
    registers_set(&registers, RIP, pc);
    return expression_evaluate(expression, &(struct expression_context){&registers, &stack, CFA},
                               result);
}

TEST(a_plt_entry_has_pushed_a_word_from_its_eleventh_byte)
{
    struct expression_result cfa;
    for (uint64_t offset = 0; offset < 16; offset++) {
        assert_int_equal(EVALUATE(0x1020 + offset, &cfa, OP(breg7, .first = 8), OP(breg16, ),
                                  OP(lit15, ), OP(and, ), OP(lit11, ), OP(ge, ), OP(lit3, ),
                                  OP(shl, ), OP(plus, )),
                         WALK_GOES_ON);
        assert_int_equal(cfa.value, offset < 11 ? SP + 8 : SP + 16);
    }
}

TEST(locations_and_values_are_told_apart)
{
    struct expression_result result;
    EVALUATE(0, &result, OP(call_frame_cfa, ), OP(plus_uconst, .first = (uint64_t)-8));
    assert_true(result.is_address && result.value == CFA - 8);
    EVALUATE(0, &result, OP(breg7, .first = 8), OP(deref, ), OP(stack_value, ));
    assert_true(!result.is_address && result.value == 22);
    EVALUATE(5, &result, OP(regx, .first = RIP));
    assert_true(!result.is_address && result.value == 5);
}

TEST(rotation_puts_the_top_third)
{
    struct expression_result result;
    EVALUATE(0, &result, OP(lit1, ), OP(lit2, ), OP(lit9, ), OP(rot, ), OP(minus, ), OP(plus, ));
    assert_int_equal(result.value, 9 + (1 - 2));
}

TEST(a_branch_counts_encoded_bytes)
{
    struct expression_result result;
    EVALUATE(0, &result, OP(lit7, ), OP(lit1, .offset = 1), OP(bra, .first = 1, .offset = 2),
             OP(neg, .offset = 5), OP(dup, .offset = 6), OP(plus, .offset = 7));
    assert_int_equal(result.value, 14);
}

TEST(each_failure_has_its_reason)
{
    struct expression_result result;
    assert_int_equal(EVALUATE(0, &result, OP(breg3, )), WALK_UNKNOWN_REGISTER);
    assert_int_equal(EVALUATE(0, &result, OP(breg7, .first = 17), OP(deref, )), WALK_OUT_OF_STACK);
    assert_int_equal(EVALUATE(0, &result, OP(lit1, ), OP(plus, )), WALK_BAD_RULE);
    assert_int_equal(EVALUATE(0, &result, OP(lit1, ), OP(lit0, ), OP(div, )), WALK_BAD_RULE);
    assert_int_equal(EVALUATE(0, &result, OP(skip, .first = (uint64_t)-3)), WALK_BAD_RULE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plt_entry_has_pushed_a_word_from_its_eleventh_byte),
        cmocka_unit_test(locations_and_values_are_told_apart),
        cmocka_unit_test(rotation_puts_the_top_third),
        cmocka_unit_test(a_branch_counts_encoded_bytes),
        cmocka_unit_test(each_failure_has_its_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
