#include "cli/interrupts.h"

#include <signal.h>
#include <stddef.h>
#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t ending_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    /* A blocked signal is queued even when it is ignored, which would undo nohup. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    return signals;
}

void interrupts_block(void)
{
    sigset_t signals = ending_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

void interrupts_unblock(void)
{
    sigset_t signals = ending_signals();
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

int interrupts_open(void)
{
    sigset_t signals = ending_signals();
    interrupts_block();
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool interrupts_take(int descriptor, struct interrupt *interrupt)
{
    struct signalfd_siginfo info;
    if (read(descriptor, &info, sizeof info) != sizeof info)
        return false;
    *interrupt = (struct interrupt){(int)info.ssi_signo, info.ssi_code == SI_KERNEL};
    return true;
}

void interrupts_obey(struct interrupt interrupt)
{
    signal(interrupt.number, SIG_DFL);
    interrupts_unblock();
    raise(interrupt.number);
}
