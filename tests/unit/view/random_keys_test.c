/* Any sequence of keys, clicks, resizes and new data leaves a valid screen. */
#include "base/clock.h"
#include "base/text.h"
#include "support/profiles.h"
#include "support/screens.h"
#include "support/unit.h"

#include <inttypes.h>
#include <locale.h>
#include <string.h>
#include <wchar.h>

enum {
    ROUNDS = 5,
    STEPS = 500,
};

static void check_cell(const struct grid *grid, const struct grid_cell *cells, int x)
{
    uint32_t character = cells[x].character;
    assert_true(cells[x].role < ROLE_COUNT);
    if (character == 0) {
        assert_true(x > 0 && wcwidth((wchar_t)cells[x - 1].character) == 2);
    } else if (character < ' ' || character > '~') {
        assert_true(grid->unicode && text_is_harmless(character));
        bool has_half = x + 1 < grid->width && cells[x + 1].character == 0;
        assert_int_equal(wcwidth((wchar_t)character), has_half ? 2 : 1);
    }
}

static void check_screen(struct test_screen *test)
{
    const char *text = test_screen_text(test);
    for (int y = 0; y < test->height; y++)
        for (int x = 0; x < test->width; x++)
            check_cell(&test->grid, grid_line(&test->grid, y), x);
    if (test->width >= 80 && test->height >= 24)
        assert_true(strstr(text, "? help") || strstr(text, "search: /") || strstr(text, "in Hz: "));
}

static void feed_random_stack(struct test_screen *test, uint64_t *seed)
{
    static const char *const frames[] = {
        "server!main", "server!parse", "lib!関数の名前", "e\xcc\x81t\xff\xfe", "\033[2Jwipe\a",
        "inner_[i]",   "jitted_[j]",   "sys_read_[k]",   "a<b<c>>::f(int)",
    };
    struct buffer line = {0};
    for (uint64_t depth = 1 + random_below(seed, random_below(seed, 8) ? 6 : 120); depth > 0;
         depth--)
        buffer_printf(&line, "%s%s", frames[random_below(seed, COUNT_OF(frames))],
                      depth > 1 ? ";" : "");
    uint64_t thread = random_below(seed, 4);
    buffer_printf(&line, " %" PRIu64 " thread=糸%" PRIu64 " pid=9 tid=1%" PRIu64 " at=%" PRIu64,
                  random_below(seed, SECOND), thread, thread, random_below(seed, SECOND));
    test_screen_feed(test, buffer_text(&line));
    buffer_free(&line);
}

/* Any key but those that write files. */
static struct keystroke random_stroke(const struct test_screen *test, uint64_t *seed)
{
    if (random_below(seed, 6) == 0)
        return (struct keystroke){
            PRESS_WHEEL_UP + (key_code)random_below(seed, PRESS_RELEASE - PRESS_WHEEL_UP + 1),
            (int)random_below(seed, (uint64_t)test->width + 3),
            (int)random_below(seed, (uint64_t)test->height + 3)};
    static const key_code common[] = {PRESS_ESCAPE, PRESS_ENTER, PRESS_DOWN, PRESS_RIGHT,
                                      PRESS_TAB};
    if (random_below(seed, 3) == 0)
        return (struct keystroke){common[random_below(seed, COUNT_OF(common))]};
    enum action action = (enum action)(1 + random_below(seed, ACTION_COUNT - 1));
    bool writes = action == ACTION_SNAPSHOT || action == ACTION_SAVE;
    return (struct keystroke){writes ? 'a' : action_info(action)->keys[0]};
}

static void take_random_step(struct test_screen *test, uint64_t *seed)
{
    uint64_t choice = random_below(seed, 100);
    if (choice < 6) {
        bool tiny = random_below(seed, 3) == 0;
        test->width = (int)random_below(seed, tiny ? 12 : 150);
        test->height = (int)random_below(seed, tiny ? 6 : 40);
        test->grid.unicode = random_below(seed, 2);
    } else if (choice < 16 && test->status.collecting) {
        feed_random_stack(test, seed);
    } else if (choice < 18) {
        test_screen_press(test, "Esc / a Enter");
    } else {
        struct keystroke stroke = random_stroke(test, seed);
        bool on_footer = stroke.key == PRESS_CLICK && stroke.y == test->height - 1;
        if (!on_footer) /* which has buttons that write files */
            screen_press(test->screen, stroke);
    }
}

static void wander(struct test_screen *test, uint64_t walk)
{
    uint64_t seed = random_seed(walk);
    check_screen(test);
    for (int step = 0; step < STEPS; step++) {
        int width = test->width;
        int height = test->height;
        take_random_step(test, &seed);
        if (width != test->width || height != test->height || random_below(&seed, 4) > 0)
            check_screen(test); /* keys also come in bursts, with no frame between them */
    }
    test_screen_free(test);
}

TEST(a_live_server)
{
    for (uint64_t round = 0; round < random_rounds(ROUNDS); round++)
        wander(test_screen_of_server(TEST_LIVE), 4 * round);
}

TEST(a_recording)
{
    for (uint64_t round = 0; round < random_rounds(ROUNDS); round++)
        wander(test_screen_of_server(TEST_OFFLINE), 4 * round + 1);
}

TEST(a_run_that_starts_empty)
{
    for (uint64_t round = 0; round < random_rounds(ROUNDS); round++)
        wander(test_screen_new("", TEST_LIVE, NULL), 4 * round + 2);
}

TEST(a_difference_of_files_without_times)
{
    struct profile *before = test_profile("main;a;b 5\nmain;gone;c 7\nmain 0");
    for (uint64_t round = 0; round < random_rounds(ROUNDS); round++)
        wander(test_screen_new("main;a;b 9\nmain;new 3\nmain;none 0", TEST_OFFLINE,
                               &(struct export_request){.baseline = before}),
               4 * round + 3);
    profile_free(before);
}

int main(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_live_server),
        cmocka_unit_test(a_recording),
        cmocka_unit_test(a_run_that_starts_empty),
        cmocka_unit_test(a_difference_of_files_without_times),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
