/* Rules and their caches, on the call frame information of this very program. */
#include "arch/arch.h"
#include "base/file.h"
#include "support/unit.h"

#include <sys/mman.h>

enum {
    PAST_THE_CACHE = 140000, /* addresses: enough to make it start again */
};

struct subject {
    struct elf_file *file;
    const struct elf_section *text;
    struct cfi *cfi;
};

static struct subject open_subject(struct elf_file *file)
{
    struct subject self = {file};
    assert_non_null(self.file);
    const struct arch *arch = arch_of_machine(self.file->machine);
    if (arch)
        self.cfi = cfi_new(self.file, arch->registers);
    else
        SKIP_BECAUSE("this architecture cannot be unwound");
    self.text = elf_file_section(self.file, ".text");
    return self;
}

static struct subject open_self(void)
{
    return open_subject(elf_file_open(FILE_OWN_ROOT, "/proc/self/exe"));
}

/* A copy of this program in which no section is called .eh_frame. */
static struct subject open_self_renamed(void)
{
    static const char name[] = ".eh_frame";
    struct buffer contents = {0};
    assert_true(file_read(&contents, "/proc/self/exe"));
    for (char *found; (found = memmem(contents.bytes, contents.size, name, sizeof name));)
        *found = '_';
    int copy = memfd_create("renamed", MFD_CLOEXEC);
    assert_true(file_write_all(copy, contents.bytes, contents.size));
    buffer_free(&contents);
    return open_subject(elf_file_from_descriptor(copy));
}

static void close_self(struct subject self)
{
    cfi_free(self.cfi);
    elf_file_close(self.file);
}

static void assert_same_rule(struct cfi_rule first, struct cfi_rule second)
{
    assert_int_equal(first.kind, second.kind);
    assert_int_equal(first.flags, second.flags);
    assert_int_equal(first.cfa_offset, second.cfa_offset);
    assert_int_equal(first.return_offset, second.return_offset);
    assert_int_equal(first.frame_offset, second.frame_offset);
}

TEST(calls_that_share_a_place_keep_their_own_rules)
{
    struct subject self = open_self(), reference = open_self();
    uint64_t seed = random_seed(0);
    size_t described = 0;
    for (size_t i = 0; i < 20000; i++) {
        uint64_t address = self.text->address + random_below(&seed, self.text->size);
        struct cfi_rule rule = cfi_rule_at(reference.cfi, address);
        assert_same_rule(cfi_rule_at_call(self.cfi, address), rule);
        assert_same_rule(cfi_rule_at_call(self.cfi, address), rule);
        assert_int_equal(cfi_rule_at_call(self.cfi, address + 4 * GIB).kind, CFI_NONE);
        described += rule.kind != CFI_NONE;
    }
    assert_in_range(described, 10000, SIZE_MAX);
    close_self(self);
    close_self(reference);
}

TEST(rules_outlast_a_full_cache)
{
    struct subject self = open_self();
    struct cfi_rule rules[256];
    uint64_t step = self.text->size / COUNT_OF(rules);
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        rules[i] = cfi_rule_at_call(self.cfi, self.text->address + i * step);
    for (uint64_t i = 0; i < PAST_THE_CACHE; i++)
        assert_int_equal(cfi_rule_at(self.cfi, 3 * GIB + i).kind, CFI_NONE);
    for (size_t i = COUNT_OF(rules); i-- > 0;)
        assert_same_rule(cfi_rule_at_call(self.cfi, self.text->address + i * step), rules[i]);
    close_self(self);
}

TEST(a_file_without_the_section_has_its_rules_through_the_segment)
{
    struct subject renamed = open_self_renamed(), reference = open_self();
    assert_null(elf_file_section(renamed.file, ".eh_frame"));
    const cfi_function_list *functions = cfi_functions(reference.cfi);
    assert_in_range(functions->count, 10, SIZE_MAX);
    assert_int_equal(cfi_functions(renamed.cfi)->count, functions->count);
    VEC_EACH (function, functions)
        assert_same_rule(cfi_rule_at(renamed.cfi, function->end - 1),
                         cfi_rule_at(reference.cfi, function->end - 1));
    close_self(renamed);
    close_self(reference);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_that_share_a_place_keep_their_own_rules),
        cmocka_unit_test(rules_outlast_a_full_cache),
        cmocka_unit_test(a_file_without_the_section_has_its_rules_through_the_segment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
