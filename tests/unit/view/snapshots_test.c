/* Every view, cell by cell. To accept a change, run with STACKTOP_ACCEPT=1 and read the diff. */
#include "base/file.h"
#include "support/screens.h"
#include "support/unit.h"

#include <locale.h>
#include <string.h>

static const char *const scenes[] = {
    "1",
    "k c / pars Enter",
    "g g",
    "2 E",
    "i *",
    "3",
    "3 Up Enter / write Enter",
    "4",
    "5 Right Right v Right Right Right Right",
    "6",
    "7",
    "8",
    "9",
    "o o",
    "5 v Right Right Right Right Right Right Right Right Right Right Right Right Enter 1 b",
    "a",
    "!",
    "?",
};

static void draw_scenes(struct buffer *out, int width, int height, bool unicode)
{
    for (size_t i = 0; i < COUNT_OF(scenes); i++) {
        struct test_screen *test = test_screen_of_server(TEST_LIVE);
        test->width = width;
        test->height = height;
        test->grid.unicode = unicode;
        test_screen_press(test, scenes[i]);
        buffer_printf(out, "======== keys: %s\n%s", scenes[i], test_screen_text(test));
        test_screen_free(test);
    }
}

static void check_same_lines(char *wanted, char *drawn)
{
    while (wanted && drawn)
        assert_string_equal(strsep(&wanted, "\n"), strsep(&drawn, "\n"));
    assert_true(!wanted && !drawn);
}

static void check_snapshot(int width, int height, bool unicode)
{
    if (unicode && !setlocale(LC_CTYPE, "C.UTF-8"))
        SKIP_BECAUSE("there is no C.UTF-8 locale");
    const char *source = getenv("STACKTOP_SOURCE");
    char *path = xasprintf("%s/tests/data/screens/%dx%d-%s.txt", source ? source : ".", width,
                           height, unicode ? "utf8" : "ascii");
    struct buffer drawn = {0};
    struct buffer wanted = {0};
    draw_scenes(&drawn, width, height, unicode);
    FILE *file = getenv("STACKTOP_ACCEPT") ? fopen(path, "w") : NULL;
    if (file) {
        fputs(buffer_text(&drawn), file);
        fclose(file);
    }
    assert_true(file_read(&wanted, "%s", path));
    check_same_lines(buffer_text(&wanted), buffer_text(&drawn));
    buffer_free(&drawn);
    buffer_free(&wanted);
    free(path);
}

TEST(small_ascii)
{
    check_snapshot(80, 24, false);
}

TEST(small_utf8)
{
    check_snapshot(80, 24, true);
}

TEST(large_ascii)
{
    check_snapshot(200, 50, false);
}

TEST(large_utf8)
{
    check_snapshot(200, 50, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_ascii),
        cmocka_unit_test(small_utf8),
        cmocka_unit_test(large_ascii),
        cmocka_unit_test(large_utf8),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
