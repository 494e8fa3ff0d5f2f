#include "tui/signals.h"

#include "base/file.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

static const int taken[] = {SIGINT,  SIGTERM, SIGHUP,    SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM,
                            SIGXCPU, SIGPROF, SIGVTALRM, SIGTSTP, SIGCONT, SIGWINCH};
static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGSYS, SIGTRAP};

/* Global, since a signal handler has no other way to it. */
static struct {
    atomic_bool armed;
    struct termios modes;
    char undo[256];
    struct sigaction earlier_actions[NSIG];
} rescue;

/* Never runs, since its signals are blocked. Curses leaves alone a signal that has a handler. */
static void hold(int number)
{
    (void)number;
}

bool signals_open(struct signals *signals, struct error *error)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        sigaddset(&set, taken[i]);
    signals->descriptor = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals->descriptor < 0)
        return FAIL(error, "cannot watch for signals: %s; raise ulimit -n", strerror(errno));
    pthread_sigmask(SIG_BLOCK, &set, &signals->earlier_mask);
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        sigaction(taken[i], &(struct sigaction){.sa_handler = hold},
                  &signals->earlier_actions[taken[i]]);
    return true;
}

enum signal_news signals_next(struct signals *signals)
{
    struct signalfd_siginfo info;
    if (read(signals->descriptor, &info, sizeof info) != sizeof info)
        return SIGNAL_NONE;
    switch (info.ssi_signo) {
    case SIGTSTP:
        return SIGNAL_SUSPEND;
    case SIGCONT:
        return SIGNAL_CONTINUED;
    case SIGWINCH:
        return SIGNAL_RESIZED;
    default:
        return SIGNAL_END;
    }
}

void signals_suspend(void)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    struct sigaction held;
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &held);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    sigaction(SIGTSTP, &held, NULL);
}

void signals_close(struct signals *signals)
{
    while (signals_next(signals) != SIGNAL_NONE)
        continue;
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        sigaction(taken[i], &signals->earlier_actions[taken[i]], NULL);
    pthread_sigmask(SIG_SETMASK, &signals->earlier_mask, NULL);
    file_close(&signals->descriptor);
}

void signals_rescue_terminal(void)
{
    if (!atomic_exchange(&rescue.armed, false))
        return;
    file_write_all(STDOUT_FILENO, rescue.undo, strlen(rescue.undo));
    tcsetattr(STDOUT_FILENO, TCSANOW, &rescue.modes);
}

/* A fault comes again on return, with its true address for the core file or a sanitizer. */
static void on_crash(int number, siginfo_t *info, void *context)
{
    (void)context;
    signals_rescue_terminal();
    sigaction(number, &rescue.earlier_actions[number], NULL);
    if (info->si_code <= 0 || number == SIGSYS || number == SIGTRAP)
        raise(number);
}

void signals_arm_rescue(const struct termios *modes, const char *undo)
{
    rescue.modes = *modes;
    snprintf(rescue.undo, sizeof rescue.undo, "%s", undo);
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        sigaction(crashes[i], &action, &rescue.earlier_actions[crashes[i]]);
    atomic_store(&rescue.armed, true);
}

void signals_disarm_rescue(void)
{
    atomic_store(&rescue.armed, false);
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        sigaction(crashes[i], &rescue.earlier_actions[crashes[i]], NULL);
}
