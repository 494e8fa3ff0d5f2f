#include "support/screens.h"
#include "support/unit.h"
#include "view/widgets/grid.h"

#include <locale.h>

static void check_grid(struct grid *grid, const char *wanted)
{
    struct buffer text = {0};
    grid_to_text(grid, &text);
    assert_string_equal(buffer_text(&text), wanted);
    buffer_free(&text);
    grid_free(grid);
}

static void check_text(bool unicode, int width, const char *text, const char *wanted)
{
    if (unicode && !setlocale(LC_CTYPE, "C.UTF-8"))
        SKIP_BECAUSE("there is no C.UTF-8 locale");
    struct grid grid = {.unicode = unicode};
    struct pen pen = pane_pen(grid_reset(&grid, width, 1), 0);
    pen_text(&pen, ROLE_TEXT, text);
    check_grid(&grid, wanted);
}

TEST(text_that_is_cut_says_so)
{
    check_text(false, 5, "exact", "exact\n");
    check_text(false, 5, "longer", "long~\n");
    check_text(false, 0, "none", "\n");
}

TEST(wide_characters_are_never_halved)
{
    check_text(true, 6, "日本語", "日本語\n");
    check_text(true, 5, "日本語", "日本…\n");
    check_text(true, 4, "日本語", "日 …\n");
    check_text(true, 2, "e\xcc\x81x", "e\xcc\x81x\n");
}

TEST(controls_and_faulty_bytes_do_nothing)
{
    check_text(true, 20,
               "a\033[2J\n\xc2\x9b"
               "b",
               "a?[2J??b\n");
    check_text(false, 20, "é\xff", "??\n");
}

TEST(paragraphs_break_at_spaces)
{
    struct grid grid = {0};
    struct pane pane = grid_reset(&grid, 7, 3);
    assert_int_equal(pane_wrap(pane, 0, ROLE_TEXT, "one two unbreakable end of it"), 5);
    check_grid(&grid, "one two\nunbreak\nable e~\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_that_is_cut_says_so),
        cmocka_unit_test(wide_characters_are_never_halved),
        cmocka_unit_test(controls_and_faulty_bytes_do_nothing),
        cmocka_unit_test(paragraphs_break_at_spaces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
