/* Replays each input in tests/fuzz/cases through the harness that it once found a fault with. */
#include "base/file.h"
#include "base/text.h"
#include "fuzz/harness.h"
#include "support/unit.h"

#include <glob.h>

TEST(inputs_that_found_faults_find_none)
{
    const char *source = getenv("STACKTOP_SOURCE");
    if (!source)
        SKIP_BECAUSE("STACKTOP_SOURCE does not name the source tree");
    char *pattern = xasprintf("%s/tests/fuzz/cases/*/*", source);
    glob_t cases;
    assert_int_equal(glob(pattern, 0, NULL, &cases), 0);
    for (size_t i = 0; i < cases.gl_pathc; i++) {
        char *path = cases.gl_pathv[i];
        print_message("# %s\n", path);
        struct buffer input = {0};
        assert_true(file_read(&input, "%s", path));
        *strrchr(path, '/') = '\0';
        fuzz_run(text_base_name(path), cursor_over(input.bytes, input.size));
        buffer_free(&input);
    }
    globfree(&cases);
    free(pattern);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inputs_that_found_faults_find_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
