#include "support/screens.h"

#include "base/clock.h"
#include "base/histogram.h"
#include "base/text.h"
#include "support/profiles.h"
#include "support/unit.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static struct session_status host_status(struct host *host)
{
    return CONTAINER_OF(host, struct test_screen, host)->status;
}

static bool host_ask(struct host *host, const struct sampler_request *request)
{
    struct test_screen *test = CONTAINER_OF(host, struct test_screen, host);
    test->request = *request;
    test->request_count++;
    return true;
}

static int host_open_module(struct host *host, const struct module_record *module)
{
    (void)host;
    (void)module;
    return -1;
}

struct test_screen *test_screen_new(const char *lines, struct session_status status,
                                    const struct export_request *start)
{
    struct test_screen *test = xmalloc(sizeof *test);
    *test = (struct test_screen){
        .host = {host_status, host_ask, host_open_module},
        .status = status,
        .profile = profile_new(0),
        .width = 80,
        .height = 24,
    };
    test->feed = profile_feed_new(test->profile);
    test_profile_send(lines, profile_feed_sink(test->feed));
    struct screen_config config = {.host = &test->host, .keymap = &test->keymap};
    if (start)
        config.start = *start;
    config.start.profile = test->profile;
    test->screen = screen_new(&config);
    return test;
}

void test_screen_free(struct test_screen *test)
{
    screen_free(test->screen);
    profile_feed_free(test->feed);
    profile_free(test->profile);
    keymap_free(&test->keymap);
    grid_free(&test->grid);
    buffer_free(&test->text);
    free(test);
}

/* The lines number their ids from 1 again, so they are a stream of their own. */
void test_screen_feed(struct test_screen *test, const char *lines)
{
    struct profile_feed *feed = profile_feed_new(test->profile);
    test_profile_send(lines, profile_feed_sink(feed));
    if (profile_feed_error(feed))
        fail_msg("%s", profile_feed_error(feed)->text);
    profile_feed_free(feed);
    screen_refresh(test->screen);
}

void test_screen_put(struct test_screen *test, struct record record)
{
    assert_true(sink_put(profile_feed_sink(test->feed), &record));
    screen_refresh(test->screen);
}

static void press(struct test_screen *test, struct keystroke stroke)
{
    test_screen_text(test);
    screen_press(test->screen, stroke);
}

void test_screen_press(struct test_screen *test, const char *keys)
{
    char *copy = xstrdup(keys);
    for (char *rest = copy, *word; (word = strsep(&rest, " "));) {
        if (key_from_name(word))
            press(test, (struct keystroke){key_from_name(word)});
        else
            for (; *word; word++)
                press(test, (struct keystroke){(unsigned char)*word});
    }
    free(copy);
}

void test_screen_point(struct test_screen *test, key_code key, const char *text)
{
    const char *screen = test_screen_text(test);
    assert_contains(screen, text);
    struct keystroke stroke = {key};
    for (const char *at = screen, *end = strstr(screen, text); at < end; at++) {
        stroke.x = *at == '\n' ? 0 : stroke.x + 1;
        stroke.y += *at == '\n';
    }
    press(test, stroke);
}

void grid_to_text(const struct grid *grid, struct buffer *out)
{
    for (int y = 0; y < grid->height; y++) {
        const struct grid_cell *cells = grid_line(grid, y);
        int end = grid->width;
        while (end > 0 && cells[end - 1].character == ' ')
            end--;
        for (int x = 0; x < end; x++) {
            if (cells[x].character)
                text_add_character(out, cells[x].character);
            if (cells[x].accent)
                text_add_character(out, cells[x].accent);
        }
        buffer_add_char(out, '\n');
    }
}

const char *test_screen_text(struct test_screen *test)
{
    screen_draw(test->screen, grid_reset(&test->grid, test->width, test->height));
    test->text.size = 0;
    grid_to_text(&test->grid, &test->text);
    return buffer_text(&test->text);
}

const char *test_screen_line(struct test_screen *test, const char *part)
{
    test_screen_text(test);
    for (char *rest = test->text.bytes, *line; (line = strsep(&rest, "\n"));)
        if (strstr(line, part))
            return line;
    return "";
}

#define LOOP "server!_start;server!main@main.c:40;server!event_loop@loop.c:12;"
#define REQUEST LOOP "server!handle_request@request.c:88;"
#define MAIN_THREAD " thread=server pid=4121 tid=4121"
#define SAVER_THREAD " thread=saver pid=4121 tid=4125"
#define SAVER "libc.so.6!start_thread;server!saver_main;"
#define SERVER_TICK (10 * MILLISECOND)

enum {
    SERVER_TICKS = 400
};

/* Serves requests, but rehashes from 1.5 to 2 s. The saver works in the last second. */
static void add_server_tick(struct buffer *lines, uint64_t tick)
{
    static const char *const stacks[] = {
        REQUEST "server!parse@parse.c:31",
        REQUEST "server!parse@parse.c:35;server!skip_spaces@parse.c:9_[i]",
        REQUEST "server!reply;libc.so.6!write;[kernel]!ksys_write_[k];[kernel]!tcp_sendmsg_[k]",
        REQUEST "server!parse@parse.c:31",
        REQUEST "server!std::map<int, std::vector<int, std::allocator<int> > >::find(int const&)",
        REQUEST "server!reply;libc.so.6!write;[kernel]!ksys_write_[k];[kernel]!tcp_sendmsg_[k]",
        REQUEST "server!parse@parse.c:31",
        LOOP "libc.so.6!epoll_wait;[kernel]!do_epoll_wait_[k]",
        REQUEST "server!parse@parse.c:33;server!parse@parse.c:31",
    };
    const char *stack = tick > 150 && tick <= 200 ? LOOP "server!rehash@table.c:70"
                                                  : stacks[tick % COUNT_OF(stacks)];
    if (tick == 7)
        stack = "[truncated];libz.so.1!deflate";
    buffer_printf(lines, "%s %" PRIu64 MAIN_THREAD " at=%" PRIu64 "\n", stack, SERVER_TICK,
                  tick * SERVER_TICK - 1);
    buffer_printf(lines, SAVER "%s %" PRIu64 SAVER_THREAD " at=%" PRIu64 "%s\n",
                  tick > 300 ? "server!save_書庫;libc.so.6!fsync;[kernel]!ext4_sync_file_[k]"
                             : "libc.so.6!pthread_cond_wait;[wait: lock]",
                  SERVER_TICK, tick * SERVER_TICK - (tick > 300),
                  tick > 300 ? "" : " event=off-cpu");
}

static void add_server_calls(struct test_screen *test)
{
    const struct tally latencies[] = {{histogram_bucket(3000), 9000},
                                      {histogram_bucket(9000), 950},
                                      {histogram_bucket(70000), 50}};
    const struct tally errors[] = {{EAGAIN, 12}};
    struct calls_record calls = {
        .name = "write",
        .flags = CALLS_ARE_SYSTEM_CALLS,
        .callers = 3,
        .time = TEST_PROFILE_ORIGIN + 2 * SECOND,
        .count = 10000,
        .total = 39050000,
        .longest = 70000,
        .latencies = {latencies, COUNT_OF(latencies)},
        .errors = {errors, COUNT_OF(errors)},
    };
    test_screen_put(test, (struct record){RECORD_CALLS, .calls = calls});
}

struct test_screen *test_screen_of_server(struct session_status status)
{
    struct buffer lines = {0};
    for (uint64_t tick = 1; tick <= SERVER_TICKS; tick++)
        add_server_tick(&lines, tick);
    buffer_add_text(&lines, REQUEST "server!reply;write 9 event=syscalls at=1\n");
    buffer_add_text(&lines, SAVER "write 1 event=syscalls at=1\n");
    struct test_screen *test = test_screen_new(buffer_text(&lines), status, NULL);
    buffer_free(&lines);
    test_screen_put(test, (struct record){RECORD_META, .meta = {META_TARGET, "server"}});
    test_screen_put(test, (struct record){RECORD_META, .meta = {META_PIDS, "4121"}});
    struct event_record event = *profile_event(test->profile, 1);
    event.frequency = 100;
    test_screen_put(test, (struct record){RECORD_EVENT, .event = event});
    for (uint64_t second = 1; second <= 4; second++) {
        struct usage_record usage = {TEST_PROFILE_ORIGIN + second * SECOND, SECOND,
                                     720 * MILLISECOND, (second == 4 ? 1280 : 280) * MILLISECOND,
                                     .threads = 2};
        test_screen_put(test, (struct record){RECORD_USAGE, .usage = usage});
    }
    test_screen_put(test, (struct record){RECORD_TICK, .tick = {TEST_PROFILE_ORIGIN + 4 * SECOND}});
    add_server_calls(test);
    test_screen_press(test, "Esc");
    return test;
}
