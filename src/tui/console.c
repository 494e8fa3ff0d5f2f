#include "tui/console.h"

#include "base/clock.h"
#include "base/file.h"
#include "tui/decode.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

/* How long an Esc waits to become the start of another key. */
#define ESCAPE_PATIENCE (30 * MILLISECOND)

bool console_open(struct console *console, struct error *error)
{
    *console = (struct console){.keyboard = -1, .dirty = true};
    return signals_open(&console->signals, error);
}

/* A descriptor of our own can be made non-blocking without harm to the shell. */
static int open_keyboard(void)
{
    bool controlling = tcgetsid(STDOUT_FILENO) >= 0;
    int keyboard = controlling ? open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (keyboard >= 0)
        return keyboard;
    return fcntl(isatty(STDIN_FILENO) ? STDIN_FILENO : STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
}

bool console_take_terminal(struct console *console, const struct palette *palette, bool ascii,
                           struct error *error)
{
    console->keyboard = open_keyboard();
    if (console->keyboard < 0)
        return FAIL(error, "cannot open the terminal to read keys; raise ulimit -n");
    console->display = display_open(palette, ascii, error);
    return console->display != NULL;
}

static void read_keys(struct console *console)
{
    enum {
        CHUNK = 1024
    };
    ssize_t size = read(console->keyboard, buffer_reserve(&console->typed, CHUNK), CHUNK);
    if (size > 0) {
        console->typed.size += (size_t)size;
        console->typed_at = clock_now();
    } else if (size == 0 || (errno != EAGAIN && errno != EINTR)) {
        console->ended = true;
    }
}

static void read_signals(struct console *console)
{
    for (enum signal_news news; (news = signals_next(&console->signals)) != SIGNAL_NONE;) {
        console->dirty = true;
        console->ended |= news == SIGNAL_END;
        if (console->ended)
            return;
        if (news == SIGNAL_SUSPEND) {
            if (console->display)
                display_leave(console->display);
            signals_suspend();
        } else if (console->display) {
            display_distrust(console->display);
        }
    }
}

bool console_wait(struct console *console, int descriptor, uint64_t deadline)
{
    struct pollfd watched[] = {
        {console->keyboard, POLLIN},
        {console->signals.descriptor, POLLIN},
        {descriptor, POLLIN},
    };
    if (console->typed.size > 0)
        deadline = MIN(deadline, console->typed_at + ESCAPE_PATIENCE);
    if (poll(watched, COUNT_OF(watched), clock_timeout_until(deadline)) <= 0)
        return false;
    if (watched[0].revents)
        read_keys(console);
    if (watched[1].revents)
        read_signals(console);
    return watched[2].revents != 0;
}

/* Whether the rest of a sequence is overdue, and not merely unread because we were busy. */
static bool has_paused(const struct console *console)
{
    return clock_now() >= console->typed_at + ESCAPE_PATIENCE &&
           poll(&(struct pollfd){console->keyboard, POLLIN}, 1, 0) <= 0;
}

bool console_next_key(struct console *console, struct keystroke *stroke)
{
    struct buffer *typed = &console->typed;
    while (typed->size > 0) {
        size_t used = decode_keystroke(typed->bytes, typed->size, has_paused(console), stroke);
        if (used == 0)
            return false;
        buffer_consume(typed, used);
        if (stroke->key != PRESS_NONE)
            return true;
    }
    return false;
}

void console_close(struct console *console)
{
    if (console->display)
        display_close(console->display);
    signals_close(&console->signals);
    file_close(&console->keyboard);
    buffer_free(&console->typed);
}
