#include "support/unit.h"

#include "base/file.h"
#include "binary/elf/build_id.h"
#include "binary/elf/module_file.h"
#include "binary/symbolize/kallsyms.h"

#include <sys/mman.h>
#include <unistd.h>

static int file_holding(const void *bytes, size_t size)
{
    int descriptor = memfd_create("test", MFD_CLOEXEC);
    assert_true(file_write_all(descriptor, bytes, size));
    lseek(descriptor, 0, SEEK_SET);
    return descriptor;
}

static const char *name_at(const struct symbol_table *table, uint64_t address)
{
    const struct symbol *symbol = symbol_table_at(table, address);
    return symbol ? symbol->name : "none";
}

TEST(of_aliases_the_public_name_is_shown)
{
    static const struct symbol symbols[] = {
        {0x10, "__GI___libc_write", 8, SYMBOL_FUNCTION, SYMBOL_IS_LOCAL},
        {0x10, "__write", 8, SYMBOL_FUNCTION, 0},
        {0x10, "write", 8, SYMBOL_FUNCTION, SYMBOL_IS_WEAK},
        {0x20, "cfre", 8, SYMBOL_FUNCTION, SYMBOL_IS_OLD_VERSION},
        {0x20, "free", 8, SYMBOL_FUNCTION, 0},
        {0x30, "index", 8, SYMBOL_FUNCTION, SYMBOL_IS_WEAK},
        {0x30, "strchr", 8, SYMBOL_FUNCTION, 0},
    };
    struct symbol_table table = {0};
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        symbol_table_add(&table, symbols[i]);
    symbol_table_sort(&table);
    assert_string_equal(name_at(&table, 0x17), "write");
    assert_string_equal(name_at(&table, 0x20), "free");
    assert_string_equal(name_at(&table, 0x30), "strchr");
    symbol_table_free(&table);
}

TEST(a_symbol_names_only_what_it_covers)
{
    static const struct symbol symbols[] = {
        {0x100, "outer", 0x40, SYMBOL_FUNCTION, 0},
        {0x110, "nested", 0x08, SYMBOL_FUNCTION, 0},
        {0x120, "label", 0x1000, SYMBOL_FUNCTION, SYMBOL_SIZE_IS_GUESSED},
        {0x200, "assembly", 0x1000, SYMBOL_FUNCTION, SYMBOL_SIZE_IS_GUESSED},
        {0x280, "last", 0x10, SYMBOL_FUNCTION, 0},
    };
    struct symbol_table table = {0};
    for (size_t i = COUNT_OF(symbols); i-- > 0;)
        symbol_table_add(&table, symbols[i]);
    symbol_table_sort(&table);
    assert_string_equal(name_at(&table, 0xff), "none");
    assert_string_equal(name_at(&table, 0x117), "nested");
    assert_string_equal(name_at(&table, 0x118), "outer");
    assert_string_equal(name_at(&table, 0x128), "outer");
    assert_string_equal(name_at(&table, 0x140), "none");
    assert_string_equal(name_at(&table, 0x27f), "assembly");
    assert_string_equal(name_at(&table, 0x290), "none");
    symbol_table_free(&table);
}

static const struct symbol *only_match(const struct symbol_table *table, const char *pattern,
                                       unsigned kinds)
{
    symbol_matches matches = {0};
    symbol_table_find(table, pattern, kinds, &matches);
    const struct symbol *found = matches.count == 1 ? matches.items[0] : NULL;
    VEC_FREE(&matches);
    assert_non_null(found);
    return found;
}

uint32_t watched_variable[3] = {1, 2, 3};

TEST(our_own_functions_stubs_and_variables_are_found)
{
    struct elf_file *file = elf_file_open(FILE_OWN_ROOT, "/proc/self/exe");
    struct symbol_table table = {0};
    symbol_table_load(&table, file, SYMBOL_CODE | SYMBOL_DATA);
    const struct symbol *function = only_match(&table, "symbol_table_l?ad", SYMBOL_FUNCTION);
    const struct symbol *variable = only_match(&table, "watched_variable", SYMBOL_DATA);
    assert_int_equal((uintptr_t)watched_variable - (uintptr_t)symbol_table_load,
                     variable->address - function->address);
    uint32_t stored[3];
    assert_int_equal(elf_file_read_address(file, variable->address, stored, variable->size),
                     sizeof stored);
    assert_memory_equal(stored, watched_variable, sizeof stored);
    if (file->has_interpreter)
        only_match(&table, "elf_begin@plt", SYMBOL_PLT);
    symbol_table_free(&table);
    elf_file_close(file);
}

TEST(a_mapping_that_starts_in_the_segment_before_takes_the_codes_displacement)
{
    struct elf_segment as_lld_does[] = {{0, 0, 0x600, 0x600, false},
                                        {0x1600, 0x600, 0x200, 0x200, true}};
    struct elf_file file = {.segments = {as_lld_does, COUNT_OF(as_lld_does)}};
    uint64_t value = 0;
    assert_true(elf_file_mapping_address(&file, 0, 0x1000, &value));
    assert_int_equal(value, 0x1000);
    assert_true(elf_file_address_of(&file, 0x610, &value));
    assert_int_equal(value, 0x1610);
    assert_true(elf_file_offset_of(&file, 0x17ff, &value));
    assert_int_equal(value, 0x7ff);
    assert_false(elf_file_address_of(&file, 0x800, &value));
}

TEST(a_file_that_shrinks_gives_no_symbols_and_no_signal)
{
    struct buffer program = {0};
    assert_true(file_read(&program, "/proc/self/exe"));
    struct elf_file *file = elf_file_from_descriptor(file_holding(program.bytes, program.size));
    assert_int_equal(ftruncate(file->descriptor, 100), 0);
    struct symbol_table table = {0};
    symbol_table_load(&table, file, SYMBOL_CODE);
    assert_int_equal(table.symbols.count, 0);
    symbol_table_free(&table);
    elf_file_close(file);
    buffer_free(&program);
}

TEST(a_file_with_another_build_id_is_never_used)
{
    struct module_record module = {.path = "/proc/self/exe"};
    struct module_search search = {0};
    struct elf_file *file = module_file_open(&module, &search);
    module.build_id = file->build_id;
    elf_file_close(file);
    if (module.build_id.size == 0)
        SKIP_BECAUSE("the linker adds no build id");
    file = module_file_open(&module, &search);
    assert_non_null(file);
    elf_file_close(file);
    module.build_id.bytes[3]++;
    assert_null(module_file_open(&module, &search));
    assert_true(search.saw_other_build);
}

TEST(build_ids_may_be_padded_as_perf_does)
{
    struct build_id brief = build_id_from_bytes("\1\2\3\4\5\6\7\10", 8), padded = brief;
    padded.size = 20;
    assert_true(build_id_equal(&brief, &padded));
    padded.bytes[19] = 1;
    assert_false(build_id_equal(&brief, &padded));
    assert_false(build_id_equal(&(struct build_id){0}, &(struct build_id){0}));
}

static enum kallsyms_result read_list(struct kallsyms *kernel, const char *text)
{
    return kallsyms_read(kernel, file_holding(text, strlen(text)));
}

TEST(kallsyms_covers_modules_and_bpf_programs)
{
    struct kallsyms kernel = {0};
    assert_int_equal(read_list(&kernel, "0000000000000000 A fixed_percpu_data\n"
                                        "ffffffff81000000 T _stext\n"
                                        "ffffffff81000000 T startup_64\n"
                                        "ffffffff810000f0 T __pfx_vfs_read\n"
                                        "ffffffff81000100 T vfs_read\n"
                                        "ffffffff82000000 T _etext\n"
                                        "ffffffffc0200000 t bpf_prog_6deef7_filter\t[bpf]\n"
                                        "ffffffffc0100000 t ext4_bread\t[ext4]\n"),
                     KALLSYMS_READ);
    assert_int_equal(kernel.text_start, 0xffffffff81000000);
    assert_string_equal(name_at(&kernel.table, 0xffffffff81000004), "startup_64");
    assert_string_equal(name_at(&kernel.table, 0xffffffff81000120), "vfs_read");
    assert_string_equal(name_at(&kernel.table, 0xffffffffc0100010), "ext4_bread");
    assert_string_equal(name_at(&kernel.table, 0xffffffffc0200010), "bpf_prog_6deef7_filter");
    assert_string_equal(name_at(&kernel.table, 0xffffffffc0900000), "none");
    kallsyms_free(&kernel);
    assert_int_equal(read_list(&kernel, "0000000000000000 T _stext\n0000000000000000 T vfs_read\n"),
                     KALLSYMS_HIDDEN);
    kallsyms_free(&kernel);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(of_aliases_the_public_name_is_shown),
        cmocka_unit_test(a_symbol_names_only_what_it_covers),
        cmocka_unit_test(our_own_functions_stubs_and_variables_are_found),
        cmocka_unit_test(a_mapping_that_starts_in_the_segment_before_takes_the_codes_displacement),
        cmocka_unit_test(a_file_that_shrinks_gives_no_symbols_and_no_signal),
        cmocka_unit_test(a_file_with_another_build_id_is_never_used),
        cmocka_unit_test(build_ids_may_be_padded_as_perf_does),
        cmocka_unit_test(kallsyms_covers_modules_and_bpf_programs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
