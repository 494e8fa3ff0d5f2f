#include "base/file.h"
#include "pipeline/held_files.h"
#include "support/unit.h"

#include <sys/mman.h>
#include <unistd.h>

TEST(a_file_without_a_build_id_is_told_from_the_one_that_it_replaced)
{
    struct held_files held = {0};
    struct module_record module = {.path = "/bin/rebuilt"};
    for (module.stamp = 1; module.stamp <= 2; module.stamp++) {
        module.file = memfd_create("build", MFD_CLOEXEC);
        assert_int_equal(ftruncate(module.file, (off_t)module.stamp), 0);
        held_files_add(&held, &module);
        file_close(&module.file);
    }
    assert_int_equal(held_files_open(&held, &module), -1);
    for (module.stamp = 1; module.stamp <= 2; module.stamp++) {
        int file = held_files_open(&held, &module);
        assert_int_equal(lseek(file, 0, SEEK_END), module.stamp);
        file_close(&file);
    }
    held_files_free(&held);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_without_a_build_id_is_told_from_the_one_that_it_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
