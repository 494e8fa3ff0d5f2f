#include "support/unit.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Leaves a descriptor of an empty folder, and returns its path. */
static char *make_root(int *root)
{
    char *path = xstrdup("/tmp/stacktop-root-XXXXXX");
    assert_non_null(mkdtemp(path));
    *root = open(path, O_PATH | O_DIRECTORY);
    return path;
}

static void remove_root(char *path, int root, const char *only_entry)
{
    assert_int_equal(unlinkat(root, only_entry, 0), 0);
    assert_int_equal(rmdir(path), 0);
    close(root);
    free(path);
}

TEST(a_regular_file_opens_by_its_path_inside_the_root)
{
    int root;
    char *path = make_root(&root);
    int file = openat(root, "library", O_WRONLY | O_CREAT, 0600);
    assert_true(file_write_all(file, "code", 4));
    file_close(&file);

    struct buffer contents = {0};
    file = file_open_regular(root, "/library");
    assert_true(file_read_rest(file, &contents, 4));
    assert_string_equal(buffer_text(&contents), "code");
    assert_int_equal(lseek(file, 0, SEEK_SET), 0);
    assert_false(file_read_rest(file, &contents, 3));
    file_close(&file);
    buffer_free(&contents);
    remove_root(path, root, "library");
}

TEST(links_and_dots_do_not_lead_out_of_the_root)
{
    int root;
    char *path = make_root(&root);
    assert_int_equal(symlinkat("/etc/passwd", root, "link"), 0);
    assert_int_equal(file_open_regular(root, "/link"), -1);
    assert_int_equal(file_open_regular(root, "/../../etc/passwd"), -1);
    remove_root(path, root, "link");
}

TEST(fifos_devices_and_the_kernels_files_are_refused)
{
    int root;
    char *path = make_root(&root);
    assert_int_equal(mkfifoat(root, "fifo", 0600), 0);
    assert_int_equal(file_open_regular(root, "fifo"), -1);
    assert_int_equal(errno, EINVAL);
    assert_int_equal(file_open_regular(FILE_OWN_ROOT, "/dev/null"), -1);
    assert_int_equal(file_open_regular(FILE_OWN_ROOT, "/proc/self/status"), -1);
    assert_int_equal(file_open_regular(FILE_OWN_ROOT, "/sys/devices/system/cpu/online"), -1);
    remove_root(path, root, "fifo");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_regular_file_opens_by_its_path_inside_the_root),
        cmocka_unit_test(links_and_dots_do_not_lead_out_of_the_root),
        cmocka_unit_test(fifos_devices_and_the_kernels_files_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
