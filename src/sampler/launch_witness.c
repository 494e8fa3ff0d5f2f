#include "sampler/launch_witness.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/portable.h"
#include "os/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE (50 * MILLISECOND)
#define PENDING_FIELD "\nShdPnd:"

/* A fork of ours would not do: `pkill -f stacktop` would reach it too, and not the command. */
static pid_t spawn_cat(int input)
{
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t pid = 0;
    char name[] = "cat";
    int failure = posix_spawn(&pid, "/bin/cat", &actions, &attributes, (char *[]){name, NULL},
                              (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure ? 0 : pid;
}

struct witness witness_start(void)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return (struct witness){0};
    struct witness witness = {spawn_cat(ends[0]), ends[1]};
    file_close(&ends[0]);
    if (witness.pid == 0)
        file_close(&witness.lifeline);
    return witness;
}

bool witness_saw(const struct witness *witness, int signal_number)
{
    char status[16 * 1024];
    if (witness->pid == 0 ||
        !proc_read_task_file(witness->pid, witness->pid, "status", status, sizeof status))
        return false;
    const char *field = strstr(status, PENDING_FIELD);
    return field && (strtoull(field + strlen(PENDING_FIELD), NULL, 16) >> (signal_number - 1) & 1);
}

bool witness_await(const struct witness *witness, int signal_number)
{
    uint64_t deadline = clock_now() + PATIENCE;
    while (!witness_saw(witness, signal_number)) {
        if (witness->pid == 0 || clock_now() >= deadline)
            return false;
        poll(NULL, 0, 1);
    }
    return true;
}

void witness_close(struct witness *witness)
{
    if (witness->pid == 0)
        return;
    file_close(&witness->lifeline);
    kill(witness->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(witness->pid, NULL, 0));
    *witness = (struct witness){0};
}
