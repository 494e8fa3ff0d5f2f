#include "tui/tui.h"

#include "base/clock.h"
#include "tui/console.h"
#include "view/picker.h"
#include "view/screen.h"

#include <unistd.h>

#define DEFAULT_REFRESH SECOND
#define QUICKEST_REFRESH (20 * MILLISECOND)
#define PROGRESS_REFRESH (100 * MILLISECOND)
#define STILL_AFTER_KEY (400 * MILLISECOND)
#define LOGIN_PATIENCE (2 * SECOND)

enum {
    REST_PER_WORK = 10 /* a refresh that takes long is followed by a longer pause */
};

struct loop {
    struct host host;
    struct session *session;
    struct console console;
    struct screen *screen;
    uint64_t interval;   /* between refreshes, once the screen has settled */
    uint64_t hurried_at; /* the last refresh that could not wait */
    uint64_t refreshed_at;
    uint64_t refresh_cost;
    uint64_t pressed_at;
    bool pumped; /* since the last refresh */
};

/* The keys and colours that the options ask for. */
struct preferences {
    struct keymap keymap;
    struct palette palette;
};

/* The caller frees the keymap, even after a failure. */
static bool read_preferences(struct preferences *preferences, const struct tui_options *options,
                             struct error *error)
{
    if (options->vi_keys)
        keymap_use_vi(&preferences->keymap);
    for (size_t i = 0; i < options->key_bindings.count; i++)
        if (!keymap_bind(&preferences->keymap, options->key_bindings.items[i], error))
            return false;
    if (!palette_load(&preferences->palette, options->palette, error))
        return false;
    for (size_t i = 0; i < options->colours.count; i++)
        if (!palette_change(&preferences->palette, options->colours.items[i], error))
            return false;
    return true;
}

static bool open_console(struct console *console, struct preferences *preferences,
                         const struct tui_options *options, struct error *error)
{
    if (read_preferences(preferences, options, error) && console_open(console, error))
        return true;
    keymap_free(&preferences->keymap);
    return false;
}

static struct session *session_of(struct host *host)
{
    return CONTAINER_OF(host, struct loop, host)->session;
}

static struct session_status host_status(struct host *host)
{
    return session_status(session_of(host));
}

static bool host_ask(struct host *host, const struct sampler_request *request)
{
    return session_ask(session_of(host), request);
}

static int host_open_module(struct host *host, const struct module_record *module)
{
    return session_open_module(session_of(host), module);
}

/*
 * The first rows wait only briefly for their names, and settle quickly, at doubling intervals. Rows
 * hold still while keys come, but not for more than one more interval.
 */
static uint64_t next_refresh(struct loop *loop)
{
    struct session_status status = session_status(loop->session);
    uint64_t least = MAX(QUICKEST_REFRESH, REST_PER_WORK * loop->refresh_cost);
    if (status.collecting && !status.sampling && !status.streaming)
        return loop->refreshed_at + PROGRESS_REFRESH;
    if (!loop->pumped)
        return UINT64_MAX;
    if (screen_is_impatient(loop->screen))
        return loop->refreshed_at + MIN(status.naming ? UINT64_MAX : least, PROGRESS_REFRESH);
    uint64_t settling = MAX(loop->refreshed_at - loop->hurried_at, PROGRESS_REFRESH);
    uint64_t due = loop->refreshed_at + MAX(MIN(settling, loop->interval), least);
    return MIN(MAX(due, loop->pressed_at + STILL_AFTER_KEY), due + loop->interval);
}

static void refresh(struct loop *loop)
{
    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool hurried = screen_is_impatient(loop->screen);
    screen_refresh(loop->screen);
    loop->refresh_cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
    loop->refreshed_at = clock_now();
    if (hurried)
        loop->hurried_at = loop->refreshed_at;
    loop->pumped = false;
    loop->console.dirty = true;
}

static void take_keys(struct loop *loop)
{
    struct console *console = &loop->console;
    for (struct keystroke stroke; !console->ended && console_next_key(console, &stroke);) {
        enum reaction reaction = screen_press(loop->screen, stroke);
        if (reaction == REACTION_REPAINT)
            display_distrust(console->display);
        console->ended = reaction == REACTION_QUIT;
        console->dirty = true;
        loop->pressed_at = clock_now();
    }
}

static bool has_data(struct session *session)
{
    struct profile *profile = session_profile(session);
    return profile_function_count(profile) > 0 || profile_duration(profile) > 0;
}

static bool failed_without_data(struct session *session, struct error *error)
{
    struct session_status status = session_status(session);
    if (status.collecting || !status.failure || has_data(session))
        return false;
    *error = *status.failure;
    return true;
}

static bool run_screen(struct loop *loop, struct error *error)
{
    struct console *console = &loop->console;
    while (!console->ended) {
        if (failed_without_data(loop->session, error))
            return false;
        if (clock_now() >= next_refresh(loop))
            refresh(loop);
        if (console->dirty) {
            screen_draw(loop->screen, display_begin(console->display));
            display_show(console->display);
            console->dirty = false;
        }
        if (console_wait(console, session_descriptor(loop->session), next_refresh(loop))) {
            session_pump(loop->session);
            loop->pumped = true;
        }
        take_keys(loop);
    }
    return true;
}

static bool asks_for_password(void)
{
    struct termios modes;
    return tcgetattr(STDOUT_FILENO, &modes) == 0 && (modes.c_lflag & (ECHO | ICANON)) == ICANON;
}

/* The far end of a pipe is often ssh or sudo, which may need the terminal first. */
static void let_source_log_in(struct loop *loop)
{
    uint64_t deadline = clock_now() + LOGIN_PATIENCE;
    while (!loop->console.ended && clock_now() < deadline) {
        struct session_status status = session_status(loop->session);
        if (status.sampling || isatty(STDIN_FILENO) || !status.streaming || !status.collecting ||
            profile_event_count(session_profile(loop->session)) > 0)
            return;
        if (console_wait(&loop->console, session_descriptor(loop->session),
                         clock_now() + PROGRESS_REFRESH))
            session_pump(loop->session);
        if (asks_for_password())
            deadline = clock_now() + LOGIN_PATIENCE;
    }
}

bool tui_check(struct error *error)
{
    return display_check(error);
}

bool tui_check_options(const struct tui_options *options, struct error *error)
{
    struct preferences preferences = {0};
    bool valid = read_preferences(&preferences, options, error);
    keymap_free(&preferences.keymap);
    return valid;
}

bool tui_run(struct session *session, const struct tui_options *options, struct error *error)
{
    struct loop loop = {
        .host = {host_status, host_ask, host_open_module},
        .session = session,
        .interval = options->refresh ? options->refresh : DEFAULT_REFRESH,
        .pumped = true,
    };
    struct preferences preferences = {0};
    if (!open_console(&loop.console, &preferences, options, error))
        return false;
    struct screen_config config = {
        .start = options->start,
        .host = &loop.host,
        .keymap = &preferences.keymap,
        .annotate = options->annotate,
        .source = options->source,
        .symfs = options->symfs,
        .source_map = options->source_map,
    };
    config.start.profile = session_profile(session);
    let_source_log_in(&loop);
    loop.screen = screen_new(&config);
    bool shown =
        console_take_terminal(&loop.console, &preferences.palette, options->ascii, error) &&
        run_screen(&loop, error);
    console_close(&loop.console);
    screen_free(loop.screen);
    keymap_free(&preferences.keymap);
    return shown;
}

/* The first reading has only lifetime averages, so the second follows soon. */
#define FIRST_PICKER_REFRESH (300 * MILLISECOND)
#define PICKER_REFRESH (1500 * MILLISECOND)

static void run_picker(struct console *console, struct picker *picker)
{
    struct process_list processes = {0};
    uint64_t due = 0;
    while (!console->ended && !picker->done) {
        if (clock_now() >= due) {
            process_list_refresh(&processes);
            picker_update(picker, &processes);
            due = clock_now() + (due ? PICKER_REFRESH : FIRST_PICKER_REFRESH);
        }
        picker_draw(picker, display_begin(console->display));
        display_show(console->display);
        console_wait(console, -1, due);
        for (struct keystroke stroke; !picker->done && console_next_key(console, &stroke);)
            picker_press(picker, stroke);
    }
    process_list_free(&processes);
}

bool tui_pick_process(const struct tui_options *options, uint32_t *pid, struct error *error)
{
    struct console console;
    struct preferences preferences = {0};
    if (!open_console(&console, &preferences, options, error))
        return false;
    struct picker picker = {.keymap = &preferences.keymap};
    bool shown = console_take_terminal(&console, &preferences.palette, options->ascii, error);
    if (shown)
        run_picker(&console, &picker);
    *pid = picker.chosen;
    picker_free(&picker);
    console_close(&console);
    keymap_free(&preferences.keymap);
    return shown;
}
