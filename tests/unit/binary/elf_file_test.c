#include "support/unit.h"

#include "base/file.h"
#include "binary/dwarf/debug_info.h"
#include "binary/elf/symbol_table.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* A descriptor of a copy of this program. */
static int copy_of_ourselves(void)
{
    struct buffer contents = {0};
    assert_true(file_read(&contents, "/proc/self/exe"));
    int copy = memfd_create("copy", MFD_CLOEXEC);
    assert_true(file_write_all(copy, contents.bytes, contents.size));
    buffer_free(&contents);
    return copy;
}

TEST(a_file_that_shrinks_once_it_is_open_gives_nothing)
{
    struct elf_file *file = elf_file_from_descriptor(copy_of_ourselves());
    assert_non_null(file);
    assert_int_equal(ftruncate(file->descriptor, 100), 0);
    assert_true(elf_file_has_changed(file));

    struct symbol_table symbols = {0};
    symbol_table_load(&symbols, file, SYMBOL_FUNCTION);
    assert_int_equal(symbols.symbols.count, 0);
    assert_null(debug_info_open(file, &(struct debug_search){.path = "", .root = FILE_OWN_ROOT}));
    char code[4];
    assert_int_equal(elf_file_read_address(file, file->entry, code, sizeof code), 0);
    symbol_table_free(&symbols);
    elf_file_close(file);
}

TEST(a_file_that_is_mostly_holes_is_refused)
{
    int copy = copy_of_ourselves();
    assert_int_equal(ftruncate(copy, 64 * GIB), 0);
    assert_null(elf_file_from_descriptor(copy));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_that_shrinks_once_it_is_open_gives_nothing),
        cmocka_unit_test(a_file_that_is_mostly_holes_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
