/* A screen on a profile made from text, with a host that only takes notes. */
#ifndef STACKTOP_TESTS_SUPPORT_SCREENS_H
#define STACKTOP_TESTS_SUPPORT_SCREENS_H

#include "view/screen.h"

struct test_screen {
    struct host host;
    struct session_status status;   /* what the host reports; tests may change it */
    struct sampler_request request; /* the last one that the host was given */
    size_t request_count;
    struct keymap keymap;
    struct profile *profile;
    struct profile_feed *feed;
    struct screen *screen;
    struct grid grid; /* `unicode` may be changed */
    int width;        /* as may these, from 80x24 */
    int height;
    struct buffer text;
};

/* The status of a finished file, and of a launched command that is being sampled. */
#define TEST_OFFLINE ((struct session_status){.finished = true})
#define TEST_LIVE ((struct session_status){.sampling = true, .collecting = true})

/* Shows lines as test_profile() takes them. `start` may be NULL; its profile is ignored. */
struct test_screen *test_screen_new(const char *lines, struct session_status status,
                                    const struct export_request *start);

/* Releases the screen and its profile. */
void test_screen_free(struct test_screen *test);

/* Adds more lines, whose times count from the present end of the run, and refreshes. */
void test_screen_feed(struct test_screen *test, const char *lines);

/* Adds a record that needs no ids, and refreshes. */
void test_screen_put(struct test_screen *test, struct record record);

/* Presses keys by name, drawing before each: "2 Down Enter". Other words are typed as text. */
void test_screen_press(struct test_screen *test, const char *keys);

/* Uses the mouse where the first occurrence of `text`, on an ASCII screen, starts. */
void test_screen_point(struct test_screen *test, key_code key, const char *text);

/* Appends a grid's characters as lines of UTF-8, without trailing blanks. */
void grid_to_text(const struct grid *grid, struct buffer *out);

/* Draws the screen and returns its text, which is valid until the next call here. */
const char *test_screen_text(struct test_screen *test);

/* As test_screen_text(), but only the first line that has `part`; "" if none has. */
const char *test_screen_line(struct test_screen *test, const char *part);

/* Fail unless the screen has some text, lacks it, or has it on the first line with `which`. */
#define assert_shows(test, part) assert_contains(test_screen_text(test), part)
#define assert_hides(test, part) assert_string_equal(test_screen_line(test, part), "")
#define assert_line(test, which, part) assert_contains(test_screen_line(test, which), part)

/* A made-up server with two threads, waits, usage and traced calls, over four seconds. */
struct test_screen *test_screen_of_server(struct session_status status);

#endif
