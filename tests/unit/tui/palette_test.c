#include "support/unit.h"
#include "tui/palette.h"

TEST(every_palette_stays_readable_in_eight_colours)
{
    static const char *const names[] = {"dark", "light", "colour-blind", "none"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct palette palette;
        assert_true(palette_load(&palette, names[i], &(struct error){0}));
        for (const struct look *look = palette.looks; look < palette.looks + ROLE_COUNT; look++)
            if (look->background != COLOUR_DEFAULT)
                assert_int_not_equal(palette_basic_colour(look->foreground),
                                     palette_basic_colour(look->background));
        struct look selected = palette.looks[ROLE_SELECTED];
        assert_true(selected.reverse || selected.background != COLOUR_DEFAULT);
    }
}

TEST(a_role_can_be_changed)
{
    struct palette palette;
    struct error error = {0};
    assert_true(palette_load(&palette, NULL, &error));
    assert_true(palette_change(&palette, "box-user-2=bold white on 24", &error));
    struct look look = palette.looks[ROLE_BOX_USER_2];
    assert_true(look.bold && look.foreground == 7 && look.background == 24);
    assert_false(palette_change(&palette, "kernel=mauve", &error));
    assert_contains(error.text, "unknown colour");
    assert_false(palette_change(&palette, "kernal=red", &error));
    assert_contains(error.text, " kernel ");
    assert_false(palette_load(&palette, "neon", &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_palette_stays_readable_in_eight_colours),
        cmocka_unit_test(a_role_can_be_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
