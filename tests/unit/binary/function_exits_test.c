/* The exits of functions that are written out below, found in this very program. */
#include "base/file.h"
#include "binary/code/function_exits.h"
#include "support/unit.h"

#define PIECE(name, code)                                                                          \
    ".type " #name ",@function\n" #name ":\n" code "\n.size " #name ",.-" #name "\n"
#define FUNCTION(name, code) PIECE(name, ".cfi_startproc\n" code "\n.cfi_endproc")
#define ENTER "push %rbx; .cfi_def_cfa_offset 16;"
#define INSIDE ".cfi_def_cfa_offset 16;"
#define LEAVE "pop %rbx; .cfi_def_cfa_offset 8;"
#define COLD(code) ".subsection 1\n.cfi_startproc\n" code "\n.cfi_endproc\n.subsection 2\n"
#define DATA(values) ".pushsection .rodata\n" values "\n.popsection\n"
#define SWITCH(prefix)                                                                             \
    "lea 9f(%rip),%rdx; movslq (%rdx,%rdi,4),%rax; add %rdx,%rax;" prefix " jmp *%rax;"

#ifdef __x86_64__
/* clang-format off */
__asm__(
    ".pushsection .text\n.subsection 2\n"
    FUNCTION(callee, "ret")
    FUNCTION(prefixed, "endbr64; je 1f; rep ret; 1: js 2f; .byte 0xf2; ret; 2: ret $8")
    FUNCTION(new_instructions, "nop; .byte 0x0f,0x01,0xee, 0xf3,0x48,0x0f,0x1e,0xc8,"
                               "0x62,0xf3,0x7d,0x20,0x3f,0x47,0xc3,0xc3; ret")
    FUNCTION(data_in_code, "jmp 1f; .byte 0xc3,0xc3,0xb8; 1: ret; .byte 0xc3")
    FUNCTION(tails, "jne callee; js 1f; jmp callee; 1: jmp *8(%rdi)")
    FUNCTION(loops, "1: dec %edi; jne 1b; ret")
    FUNCTION(vector_first, "vzeroupper; lock incl (%rdi); nop; ret")
    FUNCTION(ends_in_call, ENTER "je 1f;" LEAVE "ret; 1:" INSIDE "call callee; nop")
    FUNCTION(after_call, "ret")
    FUNCTION(with_cold, ENTER "je 1f; 2:" LEAVE "ret") COLD(INSIDE "1: js 2b;" LEAVE "ret")
    FUNCTION(leaf_with_cold, "je 1f; 2: ret") COLD("1: inc %eax; jmp 2b")
    FUNCTION(leaf_switch, SWITCH("notrack") "1: ret; nop; 2: jmp *%rsi") DATA("9: .long 1b-9b,2b-9b")
    FUNCTION(cold_case, ENTER SWITCH("") "1:" LEAVE "ret") COLD(INSIDE "2:" LEAVE "ret")
    DATA("9: .long 1b-9b,2b-9b")
    FUNCTION(cold_first, "js 1f; lea 9f(%rip),%rdx; jmp *(%rdx,%rdi,8); 2: ret") COLD("1: ud2")
    ".pushsection .data\n9: .quad 1b,2b\n.popsection\n"
    FUNCTION(catches, ".cfi_lsda 0x1b,9f; 1:" ENTER "call callee;" LEAVE "ret;"
                      "2:" INSIDE LEAVE "ret")
    DATA("9: .byte 0xff,0xff,1,4, 1,5,2b-1b,0")
    PIECE(without_tables, "je 1f; ret; 1: jmp callee")

    FUNCTION(stuck, ENTER "call callee; ud2")
    FUNCTION(overlapping, "je 1f+1; 1: mov $0xc3c3c3c3,%eax; ret")
    FUNCTION(table_in_code, SWITCH("") "1: ret; 9: .long 0xc3c3c3c3")
    FUNCTION(computed_goto, "jmp *(%rdi); ret")
    FUNCTION(threaded, "lea 9f(%rip),%rdx; jmp *(%rdx,%rdi,8); 1: jmp *(%rdx,%rsi,8); 2: ret")
    ".pushsection .data\n9: .quad 1b,2b\n.popsection\n"
    FUNCTION(retpoline, "call 2f; 1: pause; jmp 1b; 2: mov %rax,(%rsp); ret")
    FUNCTION(untracked_tail, "notrack jmp *%rdi")
    FUNCTION(counted_tail, "1: loop 1b; ret")
    FUNCTION(pushes_target, "push %rdi; ret")
    FUNCTION(keeps_frame, ENTER "jmp callee")
    FUNCTION(runs_on, "je 1f; ret; 1: inc %eax")
    FUNCTION(mere_piece, INSIDE LEAVE "ret")
    PIECE(pointer_without_tables, "jmp *%rdi")
    ".popsection");
/* clang-format on */
#endif

/* Appends each exit's kind and first byte, with "?" if it is conditional. */
static void describe(const struct elf_file *file, const struct function_exits *exits,
                     struct buffer *text)
{
    static const char *const kinds[] = {"return", "tail", "restart"};
    VEC_EACH (exit, &exits->each) {
        uint8_t byte = 0;
        elf_file_read_address(file, exit->address, &byte, 1);
        buffer_printf(text, " %s%s:%02x", kinds[exit->kind], exit->untaken_when ? "?" : "", byte);
    }
}

/* Expects "+ENTRY EXITS...", or else a part of the reason why there are none. */
static void check(const char *name, const char *expected)
{
#ifndef __x86_64__
    SKIP_BECAUSE("the functions are x86-64 code");
#endif
    struct elf_file *file = elf_file_open(FILE_OWN_ROOT, "/proc/self/exe");
    struct symbol_table table = {0};
    symbol_table_load(&table, file, SYMBOL_CODE);
    symbol_matches found = {0};
    symbol_table_find(&table, name, SYMBOL_FUNCTION, &found);
    assert_int_equal(found.count, 1);
    struct exit_finder *finder = exit_finder_new(file, &table);
    struct function_exits exits;
    struct error why_not = {0};
    struct buffer text = {0};
    bool is_sure = function_exits_find(finder, found.items[0], &exits, &why_not);
    buffer_printf(&text, "+%d%s", (int)(exits.entry - found.items[0]->address), why_not.text);
    describe(file, &exits, &text);
    if (expected[0] == '+')
        assert_string_equal(buffer_text(&text), expected);
    else
        assert_contains(buffer_text(&text), expected);
    assert_int_equal(is_sure, expected[0] == '+');
    assert_int_equal(is_sure, exits.each.count > 0);
    buffer_free(&text);
    VEC_FREE(&exits.each);
    exit_finder_free(finder);
    VEC_FREE(&found);
    symbol_table_free(&table);
    elf_file_close(file);
}

TEST(returns_are_found_and_nothing_that_only_looks_like_one)
{
    check("callee", "+0 return:c3");
    check("prefixed", "+0 return:f3 return:f2 return:c2");
    check("new_instructions", "+0 return:c3");
    check("data_in_code", "+0 return:c3");
    check("ends_in_call", "+0 return:c3");
}

TEST(jumps_out_and_back_to_the_entry_are_told_apart)
{
    check("tails", "+0 tail?:75 tail:eb tail:ff");
    check("loops", "+0 restart?:75 return:c3");
    check("without_tables", "+0 return:c3 tail:e9");
}

TEST(the_entry_is_past_what_the_kernel_cannot_probe)
{
    check("vector_first", "+6 return:c3");
}

TEST(cold_parts_are_followed_without_their_symbols)
{
    check("with_cold", "+0 return:c3 return:c3");
    check("leaf_with_cold", "+0 return:c3");
    check("cold_case", "+0 return:c3 return:c3");
}

TEST(cases_and_landing_pads_are_followed)
{
    check("leaf_switch", "+0 return:c3 tail:ff");
    check("cold_first", "+0 return:c3");
    check("catches", "+0 return:c3 return:c3");
}

TEST(doubt_is_refused_with_its_reason)
{
    check("stuck", "never returns");
    check("overlapping", "overlap");
    check("table_in_code", "may hold data");
    check("computed_goto", "may lead anywhere");
    check("threaded", "may lead anywhere");
    check("retpoline", "calls into its own code");
    check("untracked_tail", "kernel cannot probe");
    check("counted_tail", "whether one of its jumps is taken");
    check("pushes_target", "does not return to its caller");
    check("keeps_frame", "stack frame");
    check("runs_on", "runs on");
    check("mere_piece", "not called and left");
    check("pointer_without_tables", "no unwind tables");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(returns_are_found_and_nothing_that_only_looks_like_one),
        cmocka_unit_test(jumps_out_and_back_to_the_entry_are_told_apart),
        cmocka_unit_test(the_entry_is_past_what_the_kernel_cannot_probe),
        cmocka_unit_test(cold_parts_are_followed_without_their_symbols),
        cmocka_unit_test(cases_and_landing_pads_are_followed),
        cmocka_unit_test(doubt_is_refused_with_its_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
