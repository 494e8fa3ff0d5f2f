#include "collect/calls/syscall_names.h"

#include "base/errno_name.h"
#include "support/unit.h"

#include <errno.h>

TEST(each_architecture_has_its_own_numbers)
{
    assert_string_equal(syscall_name(SYSCALLS_X86_64, 0).text, "read");
    assert_string_equal(syscall_name(SYSCALLS_X86_64, 257).text, "openat");
    assert_string_equal(syscall_name(SYSCALLS_X86_64, 334).text, "rseq");
    assert_string_equal(syscall_name(SYSCALLS_I386, 295).text, "openat");
    assert_string_equal(syscall_name(SYSCALLS_AARCH64, 56).text, "openat");
    assert_string_equal(syscall_name(SYSCALLS_AARCH64, 62).text, "lseek");
    assert_string_equal(syscall_name(SYSCALLS_AARCH64, 79).text, "newfstatat");
    assert_string_equal(syscall_name(SYSCALLS_AARCH64, 222).text, "mmap");
    assert_string_equal(syscall_name(SYSCALLS_AARCH64, 260).text, "wait4");
}

TEST(new_calls_are_shared_and_unknown_ones_keep_their_number)
{
    assert_string_equal(syscall_name(SYSCALLS_AARCH64, 435).text, "clone3");
    assert_string_equal(syscall_name(SYSCALLS_X86_64, 462).text, "mseal");
    assert_string_equal(syscall_name(SYSCALLS_AARCH64, 250).text, "syscall_250");
    assert_string_equal(syscall_name(SYSCALLS_X86_64, 400).text, "syscall_400");
    assert_string_equal(syscall_name(SYSCALLS_UNKNOWN, UINT32_MAX).text, "syscall_4294967295");
}

TEST(errors_have_their_usual_names)
{
    assert_string_equal(errno_name(EPERM).text, "EPERM");
    assert_string_equal(errno_name(EAGAIN).text, "EAGAIN");
    assert_string_equal(errno_name(EHWPOISON).text, "EHWPOISON");
    assert_string_equal(errno_name(516).text, "ERESTART_RESTARTBLOCK");
    assert_string_equal(errno_name(0).text, "E0");
    assert_string_equal(errno_name(41).text, "E41");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_architecture_has_its_own_numbers),
        cmocka_unit_test(new_calls_are_shared_and_unknown_ones_keep_their_number),
        cmocka_unit_test(errors_have_their_usual_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
